"""Two published scores of how well a linear head suits an embedding. Higher is easier, and neither is held out.

Points are (n_subsets, rows, width). `ClassSums` turns any such array into (n_subsets, classes, width) sums.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpucomplexity_backends import Array

from ..geometry.batch import Batch
from ..geometry.class_blocks import ClassBlocks, each_class, widths
from .classes import several_classes
from .registry import Shape, measure

ClassSums = Callable[[Array], Array]

TINY = 1e-12
"""An eigenvalue that is a smaller share of the greatest is rounding error. It also keeps LogME's precisions finite."""
ROUNDS = 11
"""Of LogME's fixed-point iteration, as in its authors' code."""


def points_with_products(xp: Any, products: Array) -> Array:
    """Points in a basis of their own span, given the (..., rows, rows) products of their rows."""
    values, vectors = xp.linalg.eigh(products)
    return vectors * xp.sqrt(xp.maximum(values, 0.0))[..., None, :]


def _spectrum(xp: Any, points: Array, class_sums: ClassSums) -> tuple[Array, Array]:
    """(n_subsets, 1, r) squared singular values, and each class's (n_subsets, classes, r) squared sums along them."""
    if points.shape[2] > points.shape[1]:
        points = points_with_products(xp, points @ xp.matrix_transpose(points))
    values, vectors = xp.linalg.eigh(xp.matrix_transpose(points) @ points)
    kept = (values > TINY * values[:, -1:])[:, None, :]
    return xp.where(kept, values[:, None, :], 0.0), xp.where(kept, (class_sums(points) @ vectors) ** 2, 0.0)


def _over(xp: Any, top: Array, bottom: Array) -> Array:
    """The quotient, where `top` is 0 wherever `bottom` is."""
    return top / xp.where(bottom > 0, bottom, 1.0)


def shrinkage_h_score(xp: Any, points: Array, class_sums: ClassSums, sizes: Array, width: Array) -> Array:
    """(n_subsets,): the H-score in `width` dimensions, of which the points may use fewer. `sizes` are the classes'."""
    centred, n = points - points[:, :1, :], points.shape[1]
    centred = _over(xp, centred, xp.max(xp.abs(centred), axis=(1, 2), keepdims=True))
    centred -= xp.mean(centred, axis=1, keepdims=True)
    values, sums = _spectrum(xp, centred, class_sums)
    mean_variance, squares = xp.sum(values, axis=(1, 2)) / n / width, xp.sum(values**2, axis=(1, 2)) / n**2
    spread = squares - width * mean_variance**2
    noise = (xp.mean(xp.sum(centred**2, axis=2) ** 2, axis=1) - squares) / n
    shrinkage = xp.where(spread > TINY * squares, xp.clip(_over(xp, noise, spread), 0.0, 1.0), 0.0)
    variances = (1 - shrinkage)[:, None, None] * values / n + (shrinkage * mean_variance)[:, None, None]
    return (1 - shrinkage) * xp.sum(_over(xp, sums, variances * sizes[:, :, None]), axis=(1, 2)) / max(1, n - 1)


def log_evidence(xp: Any, points: Array, class_sums: ClassSums, sizes: Array) -> Array:
    """(n_subsets,): LogME, the mean over the classes that have rows."""
    n, (s, sums) = points.shape[1], _spectrum(xp, points, class_sums)
    explained = _over(xp, sums, s)
    rest = sizes - xp.sum(explained, axis=2)
    rest = xp.where(rest > 1e-9 * sizes, rest, 0.0)  # or rounding would decide the evidence of a perfect fit
    ratio = xp.ones_like(sizes)
    for _ in range(ROUNDS):
        damped = s + ratio[:, :, None]
        freedom = xp.sum(s / damped, axis=2)
        length = xp.sum(sums / damped**2, axis=2)
        residual = xp.sum(explained * (ratio[:, :, None] / damped) ** 2, axis=2) + rest
        alpha = xp.maximum(freedom, TINY) / (length + TINY)
        beta = xp.maximum(n - freedom, TINY) / (residual + TINY)
        ratio = alpha / beta
    evidence = n * xp.log(beta / (2 * math.pi)) - xp.sum(xp.log1p(s / ratio[:, :, None]), axis=2)
    evidence = xp.where(sizes > 0, evidence - beta * residual - alpha * length, 0.0)
    return xp.sum(evidence, axis=1) / xp.astype(xp.count_nonzero(sizes, axis=1), xp.float64) / (2 * n)


def _of_batch(batch: Batch, score: Callable[..., Array]) -> Array:
    """A score of the scaled coordinates, or NaN for a subset with one class."""
    xp, (rows, unit) = batch.xp, batch.scaled_points(batch.settings.scale, True)
    points = rows.points
    if (unit != 1).any():  # their squares would overflow or vanish
        largest = xp.max(xp.abs(points), axis=(1, 2), keepdims=True)
        points = _over(xp, points, xp.where(batch.backend.asarray(unit != 1)[:, None, None], largest, 1.0))

    def class_sums(values: Array) -> Array:
        def of_blocks(blocks: ClassBlocks) -> Array:
            return xp.sum(blocks.columns(values) * blocks.side[:, None, :], axis=2)

        return each_class(batch, of_blocks, rows.labels)

    return xp.where(several_classes(batch) > 1, score(xp, points, class_sums, batch.class_counts()), xp.nan)


def _seconds(shape: Shape) -> float:
    return shape.rows * shape.features * (5e-8 + 2e-10 * min(shape.rows, shape.features))


def _memory(shape: Shape) -> float:
    side = min(shape.rows, shape.features)
    return 32 * shape.rows * shape.features + 32 * side * (side + 2 * shape.classes)


_score = partial(measure, direction="lower is harder", complexity="n m min(n, m)", seconds=_seconds, memory=_memory)


@_score(
    title="H-score",
    meaning="How far apart the classes' means lie, against the spread of all rows. It is meant for embeddings: with "
    "uncorrelated features of equal spread it is near 0, however easy the classes are.",
    formula="(1 - a) trace(inverse(S) B), where S is the Ledoit-Wolf covariance of the scaled rows, a its shrinkage, "
    "and B the covariance of the rows' class means",
    range="0 or more",
    source="Bao, Li, Huang, Zhang, Zheng, Zamir and Guibas (2019); Ibrahim, Ponomareva and Mazumder (2022)",
)
def h_score(batch: Batch) -> Array:
    return _of_batch(batch, partial(shrinkage_h_score, width=batch.backend.asarray(widths(batch).astype(np.float64))))


@_score(
    title="LogME",
    meaning="How well a linear model explains the classes, allowing for the freedom that it has.",
    formula="the maximised log evidence of Bayesian ridge regression, without an intercept, of a class's indicator on "
    "the scaled rows, over n; the mean over classes",
    range="any number",
    source="You, Liu, Wang and Long (2021)",
)
def logme(batch: Batch) -> Array:
    return _of_batch(batch, log_evidence)
