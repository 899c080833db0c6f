"""Linear discriminant analysis in the array API. It needs one pass over the rows where logistic regression needs many.

A split's class sums and scatter are those of all rows less those of the rows that it does not train on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from gpucomplexity_backends import Array, Backend, to_host

from ..features import Features
from ..problem import Problem
from ..splits import Split
from ..tasks import Classification, Task
from .base import Learner, floored
from .blocks import by_blocks, take_rows
from .linear_models import is_logistic_dear

MAX_WIDTH = 2048
"""Each split solves a system of this size. Logistic regression is quicker on wider tables."""
WIDTH_PER_CLASS = 16
"""With very many classes it is not, up to this width for each."""
BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Discriminant(Learner):
    """It has a variant for each shrinkage of the covariance towards a sphere."""

    name = "linear"
    description = "a linear model"
    suits_many_classes = True
    shrinkages: tuple[float, ...] = (0.05, 0.7)

    def applies(self, features: Features, task: Task) -> bool:
        is_narrow = features.width <= max(MAX_WIDTH, WIDTH_PER_CLASS * task.n_outputs * task.is_shortlisted)
        return isinstance(task, Classification) and not features.is_sparse and is_narrow

    def is_raced(self, features: Features, task: Task) -> bool:
        """Not where logistic regression is."""
        return not is_logistic_dear(features, task)

    def seconds(self, features: Features, task: Task, n_rows: int) -> float:
        by_class = len(self.shrinkages) * task.n_outputs * (1e-9 + 3e-12 * features.width)
        return n_rows * (1e-11 * features.width**2 + by_class)

    def narrowed(self, variants: Sequence[int]) -> Self:
        return replace(self, shrinkages=tuple(self.shrinkages[at] for at in variants))

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        def scores(backend: Backend, inputs: Array) -> np.ndarray:
            finish = partial(floored, backend.xp, task=problem.task)
            return discriminant_logits(backend, inputs, problem.task, splits, self.shrinkages, finish)

        return problem.on_backend(scores)


def discriminant_logits(
    backend: Backend,
    inputs: Array,
    task: Task,
    splits: Sequence[Split],
    shrinkages: Sequence[float],
    finish: Callable[[Array], np.ndarray] = to_host,
) -> np.ndarray:
    """(shrinkages, rows, classes) for the splits' test rows. Each block of rows passes through `finish`."""
    xp = backend.xp
    width = inputs.shape[1]
    identity = xp.eye(width, dtype=xp.float64, device=backend.device)
    found = []
    in_turn = backend.workers.in_turn(splits, [len(split.test) for split in splits])
    for split, moments in zip(in_turn, _training_moments(backend, inputs, task, splits)):
        sizes = np.bincount(task.y[split.train], minlength=task.n_outputs)
        sums = moments[: task.n_outputs, :]
        means = sums / backend.asarray(np.maximum(sizes, 1.0))[:, None]
        covariance = (moments[task.n_outputs :, :] - sums.T @ means) / len(split.train)
        sphere = (xp.sum(covariance * identity) / width + 1e-5) * identity
        models = []
        for shrinkage in shrinkages:
            slopes = xp.linalg.solve((1 - shrinkage) * covariance + shrinkage * sphere, means.T)
            offsets = backend.asarray(np.log(sizes + 1e-30)) - xp.sum(means.T * slopes, axis=0) / 2
            models.append((xp.astype(slopes, xp.float32), xp.astype(offsets, xp.float32)))
        found.append(by_blocks(backend, inputs, split.test, task.n_outputs, partial(_logits, models, finish)))
    return np.concatenate(found, axis=1)


def _logits(models: list[tuple[Array, Array]], finish: Callable[[Array], np.ndarray], points: Array) -> np.ndarray:
    return np.stack([finish(points @ slopes + offsets) for slopes, offsets in models])


def _training_moments(backend: Backend, inputs: Array, task: Task, splits: Sequence[Split]) -> Iterator[Array]:
    """For each split, the `_moments` of its training rows. Folds that part the rows take one pass over them."""
    moments = partial(_moments, backend, inputs, task)
    is_trained = np.zeros((len(splits), max(split.train[-1] for split in splits) + 1), bool)
    for mask, split in zip(is_trained, splits):
        mask[split.train] = True
    n_trainers = is_trained.sum(axis=0)
    if n_trainers.sum() <= 2 * np.count_nonzero(n_trainers):
        yield from (moments(split.train) for split in splits)
        return
    left_out = backend.workers.map(moments, [np.flatnonzero((n_trainers > 0) & ~mask) for mask in is_trained])
    is_partition = np.isin(n_trainers, [0, len(splits) - 1]).all()
    total = sum(left_out) if is_partition else moments(np.flatnonzero(n_trainers))
    yield from (total - each for each in left_out)


def _moments(backend: Backend, inputs: Array, task: Task, rows: np.ndarray) -> Array:
    """The sums of each class's rows, stacked on the products of the columns."""
    xp = backend.xp
    total = backend.full((task.n_outputs + inputs.shape[1], inputs.shape[1]), 0.0)
    rows = rows[np.argsort(task.y[rows], kind="stable")]  # so that a block has few classes
    for start in range(0, len(rows), BLOCK_ROWS):
        backend.workers.check()
        block = rows[start : start + BLOCK_ROWS]
        points = take_rows(backend, inputs, block)
        labels = task.y[block]
        classes = slice(int(labels[0]), int(labels[-1]) + 1)
        indicators = backend.asarray((np.arange(classes.start, classes.stop)[:, None] == labels).astype(np.float32))
        total[classes, :] += xp.astype(indicators @ points, xp.float64)
        total[task.n_outputs :, :] += xp.astype(points.T @ points, xp.float64)
    return total
