"""Fisher's ratios: how far apart the classes' means are, against their spread."""

from __future__ import annotations

from functools import partial
from typing import Any

from gpucomplexity_backends import Array

from ..geometry.batch import Batch, shared
from ..geometry.class_blocks import ClassBlocks, each_class, each_pair, standardised
from .classes import class_memory, mean_over_pairs, pair_memory, pair_seconds, several_classes
from .registry import measure
from .sources import DCOL, HO_BASU, LORENA

RIDGE = 1e-14
"""Times 100 more than the columns: well above the rounding error in the covariances of standardised data."""
MAX_RATIO = 1e10
"""A greater ratio counts as infinite."""
MAX_RIDGE_SHARE = 1e-7
"""A ratio of which the ridge took more than this share is found again without one."""
NO_SPREAD = 1e-11
"""A direction of standardised data with a lesser deviation has none."""


@shared
def class_summary(batch: Batch) -> tuple[Array, ...]:
    """Each class's least and greatest values, mean above the least, and deviation; (n_subsets, classes, width)."""
    xp, points = batch.xp, batch.coordinates().points

    def summary(blocks: ClassBlocks) -> Array:
        columns = blocks.columns(points)
        low, high = (extreme(columns, axis=2, keepdims=True) for extreme in (xp.min, xp.max))
        z = standardised(blocks, columns)
        return xp.concat([low, high, (z.origin - low) + z.unit * z.mean, z.unit * z.deviation], axis=2)

    found = each_class(batch, summary, batch.coordinates().labels)
    return tuple(xp.asarray(found[..., at], copy=True) for at in range(4))


@measure(
    title="Fisher's ratio of the best feature",
    meaning="How much the classes blur together along the single feature that best tells their means apart.",
    formula="1/(1 + r), where r is the greatest over features of the sum of squares between classes over that "
    "within them; constant features are left out",
    source=f"{HO_BASU}; {LORENA}",
    complexity="n m",
    memory=class_memory,
)
def f1(batch: Batch) -> Array:
    xp, counts = batch.xp, batch.class_counts()[:, None, :]
    low, high, above, deviation = (xp.matrix_transpose(part) for part in class_summary(batch))
    least = xp.min(xp.where(counts > 0, low, xp.inf), axis=2, keepdims=True)
    span = xp.max(xp.where(counts > 0, high, least), axis=2, keepdims=True) - least
    span = xp.where(span > 0, span, 1.0)
    means = (xp.where(counts > 0, low, least) - least + above) / span
    between = batch.backend.tree_sum(
        counts * (means - batch.backend.tree_sum(counts * means)[:, :, None] / batch.n_rows) ** 2
    )
    within = batch.backend.tree_sum(xp.maximum(counts - 1, 0.0) * (deviation / span) ** 2)
    shares = xp.where(between > 0, within / xp.where(between > 0, within + between, 1.0), 1.0)
    return xp.where(xp.isnan(several_classes(batch)), xp.nan, xp.min(shares, axis=1))


@measure(
    title="Fisher's ratio of the best direction",
    meaning="How much two classes blur together along the combination of features that best tells them apart.",
    formula="for each pair of classes 1/(1 + d' W^-1 d), where d is the difference of the means and W the mean of "
    "the covariances, weighted by class size; 0 if d has a part along which W is zero; the mean over pairs",
    source=f"{DCOL}; {LORENA}",
    complexity="n m K min(m, n/K)",
    seconds=partial(pair_seconds, passes=3),
    memory=pair_memory,
)
def f1v(batch: Batch) -> Array:
    return mean_over_pairs(batch, each_pair(batch, partial(_best_direction, batch.coordinates().points)))


def _best_direction(points: Array, blocks: ClassBlocks) -> Array:
    """f1v of each pair, by Fisher's linear discriminant.

    A tiny ridge makes W invertible. `flat` is what that takes from the ratio, to first order.
    """
    xp, (_, n), width = blocks.backend.xp, blocks.side.shape, blocks.width
    z = standardised(blocks, blocks.columns(points)).columns
    in_class = xp.astype(xp.stack([blocks.side > 0, blocks.side < 0], axis=1), xp.float64)
    counts = xp.stack([blocks.first, blocks.second], axis=1)[:, None, :]
    means = z @ xp.matrix_transpose(in_class) / counts
    z -= means @ in_class
    z *= xp.sqrt(counts / (xp.maximum(counts - 1, 1.0) * (blocks.first + blocks.second)[:, None, None])) @ in_class
    apart, rows, ridge = means[:, :, :1] - means[:, :, 1:], xp.matrix_transpose(z), RIDGE * (100 + width)
    diagonal = ridge * xp.eye(min(n, width), device=blocks.backend.device)
    if width <= n:
        direction = xp.linalg.solve(z @ rows + diagonal, apart)
        ratio, flat = (xp.sum(direction * other, axis=(1, 2)) for other in (apart, ridge * direction))
    else:  # the part of the difference that the rows do not span nearly always makes the ratio infinite
        mix = xp.linalg.solve(rows @ z + diagonal, rows @ apart)
        ratio = flat = xp.sum((apart - z @ mix) ** 2, axis=(1, 2)) / ridge
    values = xp.where(ratio > MAX_RATIO, 0.0, 1 / (1 + xp.maximum(ratio + flat, 0.0)))
    doubtful = (xp.abs(flat) >= MAX_RIDGE_SHARE * xp.abs(ratio)) & (ratio <= MAX_RATIO)
    if not bool(xp.any(doubtful)):
        return values
    settled = _by_singular_values(xp, *(xp.take(array, xp.nonzero(doubtful)[0], axis=0) for array in (z, apart)))
    rank = xp.cumulative_sum(xp.astype(doubtful, xp.int64)) - 1
    return xp.where(doubtful, xp.take(settled, xp.maximum(rank, 0)), values)


def _by_singular_values(xp: Any, z: Array, apart: Array) -> Array:
    """The same by the SVD, which never squares the data, and so tells very little spread from none."""
    axes, spread, _ = xp.linalg.svd(z, full_matrices=False)
    real = spread[:, :, None] > NO_SPREAD
    along = xp.where(real, xp.matrix_transpose(axes) @ apart, 0.0)
    ratio = xp.sum((along / xp.where(real, spread[:, :, None], 1.0)) ** 2, axis=(1, 2))
    return xp.where(xp.max(xp.abs(apart - axes @ along), axis=(1, 2)) > 100 * NO_SPREAD, 0.0, 1 / (1 + ratio))
