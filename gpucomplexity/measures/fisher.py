"""Fisher's ratios: how far apart the classes' means are, against their spread."""

from __future__ import annotations

from functools import partial
from typing import Any

from gpucomplexity_backends import Array, tree_sum

from ..batching.batch import Batch, shared
from ..batching.class_blocks import ClassBlocks, each_class, each_pair, standardised
from .mfe import mean_over_pairs
from .registry import Shape, measure

HO_BASU = "Ho and Basu (2002)"
LORENA = "Lorena, Garcia, Lehmann, Souto and Ho (2019)"
DCOL = "Orriols-Puig, Macià and Ho (2010)"
RIDGE = 1e-14
"""Times 100 more than the columns: well above the rounding error in the covariances of standardised data."""
ENDLESS = 1e10
"""A greater ratio counts as infinite."""
DOUBT = 1e-7
"""A ratio of which the ridge took more than this share is found again without one."""
NO_SPREAD = 1e-11
"""A direction of standardised data with a lesser deviation has none."""


def several_classes(batch: Batch) -> Array:
    """(n_subsets,): how many classes each subset has, or NaN for one."""
    count = batch.xp.astype(batch.xp.count_nonzero(batch.class_counts(), axis=1), batch.xp.float64)
    return batch.xp.where(count > 1, count, batch.xp.nan)


def class_memory(shape: Shape) -> float:
    return (48 * shape.rows + 160 * shape.classes) * shape.features


def pair_memory(shape: Shape) -> float:
    return 56 * shape.rows * (shape.features + 4) + 120 * shape.classes**2


def pair_seconds(shape: Shape, passes: float) -> float:
    """Of some passes over the rows of every pair, each with a product of matrices."""
    cells = shape.rows * min(shape.classes - 1, shape.rows) * (shape.features + 4)
    return passes * cells * (4e-9 + 6e-11 * min(shape.features, 2 * shape.rows / shape.classes))


@shared
def class_summary(batch: Batch) -> tuple[Array, ...]:
    """Each class's least and greatest values, mean above the least, and deviation; (n_subsets, classes, width)."""
    xp, points = batch.xp, batch.coordinates().points

    def summary(blocks: ClassBlocks) -> Array:
        columns = blocks.columns(points)
        low, high = (extreme(columns, axis=2, keepdims=True) for extreme in (xp.min, xp.max))
        z = standardised(blocks, columns)
        return xp.concat([low, high, (z.origin - low) + z.unit * z.mean, z.unit * z.deviation], axis=2)

    found = each_class(batch, summary)
    return tuple(xp.asarray(found[..., at], copy=True) for at in range(4))


@measure(
    title="Fisher's ratio of the best feature",
    meaning="How much the classes blur together along the single feature that best tells their means apart.",
    formula="1/(1 + r), where r is the greatest over features of the sum of squares between classes over that "
    "within them; constant features are left out",
    source=f"{HO_BASU}; {LORENA}",
    cost="n m",
    memory=class_memory,
)
def f1(batch: Batch) -> Array:
    xp, counts = batch.xp, batch.class_counts()[:, None, :]
    low, high, above, deviation = (xp.matrix_transpose(part) for part in class_summary(batch))
    least = xp.min(xp.where(counts > 0, low, xp.inf), axis=2, keepdims=True)
    span = xp.max(xp.where(counts > 0, high, least), axis=2, keepdims=True) - least
    span = xp.where(span > 0, span, 1.0)
    means = (xp.where(counts > 0, low, least) - least + above) / span
    between = tree_sum(xp, counts * (means - tree_sum(xp, counts * means)[:, :, None] / batch.n_rows) ** 2)
    within = tree_sum(xp, xp.maximum(counts - 1, 0.0) * (deviation / span) ** 2)
    shares = xp.where(between > 0, within / xp.where(between > 0, within + between, 1.0), 1.0)
    return xp.where(xp.isnan(several_classes(batch)), xp.nan, xp.min(shares, axis=1))


@measure(
    title="Fisher's ratio of the best direction",
    meaning="How much two classes blur together along the combination of features that best tells them apart.",
    formula="for each pair of classes 1/(1 + d' W^-1 d), where d is the difference of the means and W the mean of "
    "the covariances, weighted by class size; 0 if d has a part along which W is zero; the mean over pairs",
    source=f"{DCOL}; {LORENA}",
    cost="n m K min(m, n/K)",
    seconds=partial(pair_seconds, passes=3),
    memory=pair_memory,
)
def f1v(batch: Batch) -> Array:
    return mean_over_pairs(batch, each_pair(batch, partial(_best_direction, batch.coordinates().points)))


def _best_direction(points: Array, blocks: ClassBlocks) -> Array:
    """A tiny ridge makes W invertible. `flat` is what that takes from the ratio, to first order."""
    xp, (_, n), width = blocks.backend.xp, blocks.side.shape, blocks.width
    z = standardised(blocks, blocks.columns(points)).columns
    member = xp.astype(xp.stack([blocks.side > 0, blocks.side < 0], axis=1), xp.float64)
    counts = xp.stack([blocks.first, blocks.second], axis=1)[:, None, :]
    means = z @ xp.matrix_transpose(member) / counts
    z -= means @ member
    z *= xp.sqrt(counts / (xp.maximum(counts - 1, 1.0) * (blocks.first + blocks.second)[:, None, None])) @ member
    apart, rows, ridge = means[:, :, :1] - means[:, :, 1:], xp.matrix_transpose(z), RIDGE * (100 + width)
    diagonal = ridge * xp.eye(min(n, width), device=blocks.backend.device)
    if width <= n:
        direction = xp.linalg.solve(z @ rows + diagonal, apart)
        ratio, flat = (xp.sum(direction * other, axis=(1, 2)) for other in (apart, ridge * direction))
    else:  # the part of the difference that the rows do not span nearly always makes the ratio endless
        mix = xp.linalg.solve(rows @ z + diagonal, rows @ apart)
        ratio = flat = xp.sum((apart - z @ mix) ** 2, axis=(1, 2)) / ridge
    values = xp.where(ratio > ENDLESS, 0.0, 1 / (1 + xp.maximum(ratio + flat, 0.0)))
    doubtful = (xp.abs(flat) >= DOUBT * xp.abs(ratio)) & (ratio <= ENDLESS)
    if not bool(xp.any(doubtful)):
        return values
    settled = _by_singular_values(xp, *(xp.take(array, xp.nonzero(doubtful)[0], axis=0) for array in (z, apart)))
    rank = xp.cumulative_sum(xp.astype(doubtful, xp.int64)) - 1
    return xp.where(doubtful, xp.take(settled, xp.maximum(rank, 0)), values)


def _by_singular_values(xp: Any, z: Array, apart: Array) -> Array:
    """Slower, but it never squares the data, so it tells directions of very little spread from those of none."""
    axes, spread, _ = xp.linalg.svd(z, full_matrices=False)
    real = spread[:, :, None] > NO_SPREAD
    along = xp.where(real, xp.matrix_transpose(axes) @ apart, 0.0)
    ratio = xp.sum((along / xp.where(real, spread[:, :, None], 1.0)) ** 2, axis=(1, 2))
    return xp.where(xp.max(xp.abs(apart - axes @ along), axis=(1, 2)) > 100 * NO_SPREAD, 0.0, 1 / (1 + ratio))
