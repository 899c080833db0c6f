"""Kernel learners: linear models on Nystroem's features, in the array API.

Some rows are drawn as landmarks, and each row is described by its similarity to those. With as many landmarks as
rows, this is the exact kernel method. The features read no label, so all splits share them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from gpucomplexity_backends import Array, Backend

from ..features import Features
from ..groups import at_most
from ..problem import Problem
from ..shortlists import row_blocks
from ..splits import Split
from ..tasks import Classification, Task
from .base import Learner, floored
from .blocks import ComputedInputs, take_rows
from .linear_models import linear_scores, solver_seconds

REFERENCE_ROWS = 3000
MAX_FEATURE_CELLS = 1e8
"""Rows times landmarks, which then fit the default memory limit. A very tall table gets fewer landmarks."""
MIN_EIGENVALUE = 1e-7
"""As a share of the greatest. Smaller ones are the rounding of float32."""
MEMORY_SHARE = 0.75
LOGITS_PER_UNIT = 3.5
"""Least squares score a class from 0 to 1 at most. This, times the root of the classes, stretches that to logits."""


def gaussian(xp: Any, squares: Array) -> Array:
    """A wide Gaussian, which acts as a polynomial of low degree. `squares` are squared distances of mean 2."""
    return xp.exp(xp.clip(squares, max=200.0) / -4)


def rational_quadratic(xp: Any, squares: Array) -> Array:
    """A mixture of Gaussians of all widths, which can follow local detail."""
    return 1 / (1 + squares)


@dataclass(frozen=True)
class Kernel(Learner):
    """It has a variant for each penalty."""

    name = "kernel"
    description = "a kernel method, such as an SVM"
    similarity: Callable[[Any, Array], Array]
    landmarks: int
    """For `REFERENCE_ROWS` training rows. Their number grows as the fourth root of the rows."""
    penalties: tuple[float, ...]
    least_squares: bool = False
    """Whether classes too are fitted by least squares. That takes few steps, but blurs a thin class between others."""
    suits_embeddings: bool = True

    def seconds(self, features: Features, task: Task, n_rows: int) -> float:
        count = min(self.landmarks * (n_rows / REFERENCE_ROWS) ** 0.25, MAX_FEATURE_CELLS / n_rows, n_rows)
        to_make = 1e-10 * count**3 + n_rows * count * (3e-9 + 6e-12 * count)
        return to_make + len(self.penalties) * solver_seconds(n_rows, count, task.n_outputs) / 2

    def narrowed(self, variants: Sequence[int]) -> Self:
        return replace(self, penalties=tuple(self.penalties[at] for at in variants))

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        train = np.unique(np.concatenate([split.train for split in splits]))
        rows = np.union1d(train, np.concatenate([split.test for split in splits]))
        count = min(self.landmarks * (len(train) / REFERENCE_ROWS) ** 0.25, MAX_FEATURE_CELLS / len(rows))
        landmarks = at_most(train, count, problem.rng("landmarks"))
        among_rows = [Split(*(np.searchsorted(rows, part) for part in split)) for split in splits]
        task = problem.task.take(rows[rows < problem.features.n_rows])

        def scores(backend: Backend, inputs: Any) -> np.ndarray:
            xp = backend.xp

            def finish(found: Array) -> np.ndarray:
                if self.least_squares and isinstance(task, Classification):
                    found = LOGITS_PER_UNIT * task.n_outputs**0.5 * xp.clip(found, -1.0, 2.0)
                return floored(xp, found, task)

            features = nystroem_features(backend, inputs, rows, landmarks, self.similarity)
            return linear_scores(
                backend,
                features,
                task,
                among_rows,
                self.penalties,
                is_decorrelated=True,
                least_squares=self.least_squares,
                finish=finish,
            )

        return problem.on_backend(scores)


def nystroem_features(
    backend: Backend, inputs: Any, rows: np.ndarray, landmarks: np.ndarray, similarity: Callable[[Any, Array], Array]
) -> Any:
    """(rows, at most landmarks): centred features whose products are those of the kernel, as the landmarks span it.

    They are `ComputedInputs` if they do not fit the memory limit.
    """
    xp = backend.xp
    anchors = take_rows(backend, inputs, landmarks)

    def squared_norms(points: Any) -> Array:
        return (points * points).sum(axis=1) if issparse(points) else xp.vecdot(points, points)

    anchor_norms = squared_norms(anchors)

    def kernel(points: Any) -> Array:
        products = points @ anchors.T
        squares = -2 * (products.toarray() if issparse(products) else products)
        squares += anchor_norms
        squares += squared_norms(points)[:, None]
        return similarity(xp, xp.clip(squares, min=0.0))

    among_landmarks = kernel(anchors)
    values, vectors = xp.linalg.eigh(xp.astype(among_landmarks, xp.float64))
    first = int(xp.count_nonzero(values <= MIN_EIGENVALUE * values[-1]))
    whitening = xp.astype(vectors[:, first:] / xp.sqrt(values[first:]), xp.float32)
    centre = xp.mean(among_landmarks, axis=0)

    def compute(block: slice) -> Array:
        return (kernel(take_rows(backend, inputs, rows[block])) - centre) @ whitening

    shape = len(rows), whitening.shape[1]
    blocks = row_blocks(len(rows), len(landmarks))
    if 4 * shape[0] * shape[1] > MEMORY_SHARE * backend.memory:
        return ComputedInputs(shape, blocks, compute)
    features = xp.empty(shape, dtype=xp.float32, device=backend.device)

    def fill(block: slice) -> None:
        features[block, :] = compute(block)

    backend.workers.map(fill, blocks)
    return features
