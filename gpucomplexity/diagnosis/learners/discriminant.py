"""Linear discriminant analysis in the array API. It needs one pass over the rows where logistic regression needs many.

A split's class sums and scatter are those of all rows less those of the rows that it does not train on.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from gpucomplexity_backends import Array, Backend, to_host

from ..features import Features
from ..problem import Problem
from ..splits import Split
from ..tasks import Classification, Task
from .base import Learner, floored
from .linear_models import MAX_CHEAP_WORK, take_rows

MAX_WIDTH = 2048
"""Each split solves a system of this size. Logistic regression is quicker on wider tables."""
BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Discriminant(Learner):
    """It has a variant for each shrinkage of the covariance towards a sphere."""

    name = "linear"
    description = "a linear model"
    shrinkages: tuple[float, ...] = (0.05, 0.7)

    def applies(self, features: Features, task: Task) -> bool:
        inputs = features.inputs
        return isinstance(task, Classification) and not issparse(inputs) and inputs.shape[1] <= MAX_WIDTH

    def is_raced(self, features: Features, task: Task) -> bool:
        """Not with many classes, where logistic regression is."""
        return features.inputs.shape[1] * task.n_outputs <= MAX_CHEAP_WORK

    def narrowed(self, variants: Sequence[int]) -> Self:
        return replace(self, shrinkages=tuple(self.shrinkages[at] for at in variants))

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        task = problem.task
        logits = problem.on_backend(
            lambda backend, inputs: discriminant_logits(backend, inputs, task, splits, self.shrinkages)
        )
        return floored(logits, task)


def discriminant_logits(
    backend: Backend, inputs: Array, task: Task, splits: Sequence[Split], shrinkages: Sequence[float]
) -> np.ndarray:
    """(shrinkages, rows, classes) for the splits' test rows."""
    xp = backend.xp
    identity = xp.eye(inputs.shape[1], dtype=xp.float64, device=backend.device)

    def moments(rows: np.ndarray) -> Any:
        """The sums of each class's rows, stacked on the products of the columns."""
        total = backend.full((task.n_outputs + inputs.shape[1], inputs.shape[1]), 0.0)
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            points = take_rows(backend, inputs, block)
            products = xp.concat([backend.asarray(task.targets(block)).T @ points, points.T @ points])
            total += xp.astype(products, xp.float64)
        return total

    every_row = np.unique(np.concatenate([split.train for split in splits]))
    is_shared = sum(len(split.train) for split in splits) > 2 * len(every_row)
    of_every_row = moments(every_row) if is_shared else None

    def logits(split: Split) -> np.ndarray:
        own = of_every_row - moments(np.setdiff1d(every_row, split.train)) if is_shared else moments(split.train)
        sizes = np.bincount(task.y[split.train], minlength=task.n_outputs)
        sums = own[: task.n_outputs, :]
        means = sums / backend.asarray(np.maximum(sizes, 1.0))[:, None]
        covariance = (own[task.n_outputs :, :] - sums.T @ means) / len(split.train)
        sphere = (xp.sum(covariance * identity) / inputs.shape[1] + 1e-5) * identity
        points = take_rows(backend, inputs, split.test)
        found = []
        for shrinkage in shrinkages:
            slopes = xp.linalg.solve((1 - shrinkage) * covariance + shrinkage * sphere, means.T)
            offsets = np.log(sizes + 1e-30) - to_host(xp.sum(means.T * slopes, axis=0)) / 2
            found.append(to_host(points @ xp.astype(slopes, xp.float32)) + offsets.astype(np.float32))
        return np.stack(found)

    return np.concatenate(backend.workers.map(logits, splits), axis=1)
