"""Regression: how linear and how smooth the target is. It is scaled to 0..1 over the whole table."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from gpucomplexity_backends import Array

from ..geometry.batch import Batch, shared
from ..geometry.interpolation import nearest_to
from ..geometry.metric_batch import MetricBatch, scale_under
from ..geometry.responses import responses
from .neighbours import BY_K_NEAREST, neighbours_of
from .registry import Shape, measure, never, per_row
from .sources import MACIEL

RANK_CUTOFF = 1e-11
"""Least squares leaves out the directions whose singular value is a smaller share of the greatest."""
UNIT_RANGE = "0 to 1, without far targets"


def targets_of(batch: Batch, codes: Array) -> Array:
    """The scaled targets that an array of the batch's labels stands for."""
    return responses(batch.device_table, batch.settings.scale, codes)


@shared
def _target_varies(batch: Batch) -> Array:
    return batch.xp.max(batch.labels(), axis=1) > batch.xp.min(batch.labels(), axis=1)


def if_target_varies(function: Callable[[Any], Array]) -> Callable[[Any], Array]:
    """Make a measure NaN for a subset with a constant target, as that of a single row is."""

    @wraps(function)
    def checked(given: Any) -> Array:
        batch = given.batch if isinstance(given, MetricBatch) else given
        if batch.n_rows == 1:
            return batch.backend.full((batch.n_subsets,), np.nan)
        return batch.xp.where(_target_varies(batch), function(given), batch.xp.nan)

    return checked


def _mean(batch: Batch, values: Array) -> Array:
    return batch.backend.tree_sum(values) / values.shape[-1]


def _over_variance(batch: Batch, errors: Array, y: Array) -> Array:
    variance = _mean(batch, (y - _mean(batch, y)[:, None]) ** 2)
    return errors / batch.xp.where(variance > 0, variance, batch.xp.nan)


@shared
def scaled_columns(batch: Batch) -> Array:
    """(n_subsets, width, rows): the coordinates scaled by their ranges, in the order of `Batch.coordinates`."""
    xp, columns = batch.xp, batch.columns(scale_under("gower", batch.settings.scale), True)
    return xp.matrix_transpose(batch.backend.take_rows(xp.matrix_transpose(columns), batch.coordinates().order))


@shared
def _residuals(batch: Batch) -> Array:
    """(n_subsets, rows), in canonical order: what least squares with an intercept leaves of the target."""
    xp, columns, y = batch.xp, scaled_columns(batch), targets_of(batch, batch.coordinates().labels)
    columns = columns - columns[:, :, :1]
    size = xp.max(xp.abs(columns), axis=2, keepdims=True)
    columns /= xp.where(size > 0, size, 1.0)
    columns -= xp.mean(columns, axis=2, keepdims=True)
    basis, lengths, _ = xp.linalg.svd(xp.matrix_transpose(columns), full_matrices=False)
    y = y - _mean(batch, y)[:, None]
    weights = xp.where(lengths > RANK_CUTOFF * lengths[:, :1], (y[:, None, :] @ basis)[:, 0, :], 0.0)
    return y - (basis @ weights[:, :, None])[:, :, 0]


def _linear_seconds(shape: Shape) -> float:
    return shape.rows * shape.features * (5e-8 + 1e-9 * min(shape.rows, shape.features))


_linear = partial(
    measure,
    source=MACIEL,
    range=UNIT_RANGE,
    complexity="n m min(n, m)",
    seconds=_linear_seconds,
    memory=lambda shape: 48 * shape.rows * shape.features,
)
_smooth = partial(measure, source=MACIEL, range=UNIT_RANGE, metric="gower")


@_linear(
    title="Absolute error of a linear fit",
    meaning="How far the targets lie from the best flat fit, on average.",
    formula="the mean absolute residual of least squares with an intercept",
)
@if_target_varies
def reg_l1(batch: Batch) -> Array:
    return _mean(batch, batch.xp.abs(_residuals(batch)))


@per_row(reg_l1, "How far its target lies from the best flat fit.")
def _l1_by_row(batch: Batch) -> Array:
    places = batch.xp.argsort(batch.coordinates().order, axis=1, stable=False)
    return batch.backend.take_rows(batch.xp.abs(_residuals(batch)), places)


@_linear(
    title="Squared error of a linear fit",
    meaning="How far the targets lie from the best flat fit, with large misses counting for more.",
    formula="the mean squared residual of least squares with an intercept",
)
@if_target_varies
def reg_l2(batch: Batch) -> Array:
    return _mean(batch, _residuals(batch) ** 2)


def _by_target(batch: Batch, codes: Array, values: Array) -> tuple[Array, Array]:
    """The `values` of the lower and of the upper row in each pair that is adjacent by target."""
    ordered = batch.backend.take_rows(values, batch.xp.argsort(codes, axis=1, stable=True))
    return ordered[:, :-1, ...], ordered[:, 1:, ...]


@_linear(
    title="Non-linearity of a linear fit",
    meaning="How far the best flat fit misses new points that lie between two rows with similar targets.",
    formula="its expected squared error on the segment between two rows that are adjacent by target, "
    "(a^2 + a b + b^2)/3 for the residuals a and b; the mean over the n - 1 pairs",
)
@if_target_varies
def reg_l3(batch: Batch) -> Array:
    a, b = _by_target(batch, batch.coordinates().labels, _residuals(batch))
    return _mean(batch, a * a + a * b + b * b) / 3


@_linear(
    title="Variance that a linear fit leaves",
    meaning="The share of the target's variance that the best flat fit does not explain.",
    formula="reg_l2 over the variance of the target, which is 1 - R^2 on the rows that were fitted",
    range="0 to 1",
    source="Wright (1921)",
)
@if_target_varies
def reg_unexplained(batch: Batch) -> Array:
    return _over_variance(batch, reg_l2(batch), targets_of(batch, batch.coordinates().labels))


@shared
def _targets(space: MetricBatch) -> Array:
    return targets_of(space.batch, space.labels)


def _gaps_along_tree(space: MetricBatch) -> Array:
    u, v = (space.backend.take_rows(_targets(space), end) for end in (space.tree().u, space.tree().v))
    return space.xp.abs(u - v)


@_smooth(
    title="Jumps of the target along the spanning tree",
    meaning="How much the target changes between rows that the shortest network linking all rows joins.",
    formula="the mean absolute difference of the targets over the n - 1 edges of the minimum spanning tree",
    needs={"tree"},
)
@if_target_varies
def reg_s1(space: MetricBatch) -> Array:
    return space.backend.exact_sum(_gaps_along_tree(space)) / (space.n_rows - 1)


@per_row(reg_s1, "How much the target changes along its links, in the shortest network joining all rows.")
def _s1_by_row(space: MetricBatch) -> Array:
    """The edges come in no particular order, so they are sorted to make each row's sum repeat."""
    xp, backend, tree, gaps = space.xp, space.backend, space.tree(), _gaps_along_tree(space)
    ends, gaps = xp.concat([tree.u, tree.v], axis=1), xp.concat([gaps, gaps], axis=1)
    order = xp.argsort(gaps, axis=1, stable=False)
    sums = backend.weighted_bincount(backend.take_rows(ends, order), backend.take_rows(gaps, order), space.n_rows)
    return sums / xp.astype(backend.bincount(ends, space.n_rows), xp.float64)


@_smooth(
    title="Distance between rows with similar targets",
    meaning="How far apart rows are whose targets are next to each other.",
    formula="the mean distance over the n - 1 pairs of rows that are adjacent by target",
    range="0 or more",
    complexity="n m",
    seconds=lambda shape: 5e-8 * shape.rows * shape.features,
    sparse=never,
)
@if_target_varies
def reg_s2(space: MetricBatch) -> Array:
    xp, (lower, upper) = space.xp, _by_target(space.batch, space.labels, space.rows.points)
    terms = xp.abs(upper - lower)
    if space.norm.caps is not None:
        terms = xp.minimum(terms, space.norm.caps[:, None, :])
    return _mean(space.batch, space.length(xp.sum(terms**space.norm.power, axis=2)))


def _squared_misses(space: MetricBatch, k: int) -> Array:
    """(n_subsets, rows): the squared error of the mean target of each row's k nearest other rows."""
    theirs = space.backend.take_rows(_targets(space), space.nearest(neighbours_of(space, k)).index)
    return (_mean(space.batch, theirs) - _targets(space)) ** 2


@_smooth(
    title="Error of the nearest neighbour's target",
    meaning="How far a row's target is from that of its nearest other row.",
    formula="the leave-one-out mean squared error of the 1-nearest-neighbour regressor",
    needs={"neighbours"},
    neighbours=lambda _: 1,
)
@if_target_varies
def reg_s3(space: MetricBatch) -> Array:
    return _mean(space.batch, _squared_misses(space, 1))


@measure(
    "per_row",
    title="Error of its neighbours' targets",
    meaning="How far its target is from the mean of its nearest neighbours' targets.",
    formula="the squared error of the mean target of the k nearest other rows",
    source=MACIEL,
    **BY_K_NEAREST,
)
def reg_knn_error(space: MetricBatch) -> Array:
    return _squared_misses(space, space.settings.k)


@measure(
    "per_row",
    title="Rank by hardness",
    meaning="Its place among all rows, from the hardest.",
    formula="by falling s3, then in canonical order",
    range="1 to n",
    direction="lower is harder",
    source=MACIEL,
    **BY_K_NEAREST,
)
def reg_rank(space: MetricBatch) -> Array:
    return space.xp.argsort(space.xp.argsort(-reg_knn_error(space), axis=1, stable=True), axis=1, stable=False) + 1


@_smooth(
    title="Non-linearity of the nearest neighbour's target",
    meaning="How far the nearest row's target misses new points that lie between two rows with similar targets.",
    formula="the mean squared error of the 1-nearest-neighbour regressor on a random point of the segment between "
    "each two rows that are adjacent by target; a category comes from the nearer end",
    needs={"queries"},
    sparse=never,
    memory=lambda shape: 48 * shape.rows * shape.features,
)
@if_target_varies
def reg_s4(space: MetricBatch) -> Array:
    return error_between(space, np.random.default_rng(space.settings.random_state).random(space.n_rows - 1))


def error_between(space: MetricBatch, shares: np.ndarray) -> Array:
    """`reg_s4`, with each new point so far along its segment."""
    xp, batch, y, t = space.xp, space.batch, _targets(space), space.backend.asarray(shares[:, None])
    (lower, upper), (low, high) = (_by_target(batch, space.labels, values) for values in (space.rows.points, y))
    points = lower + t * (upper - lower)
    if space.norm.caps is not None:
        points = xp.where(space.norm.caps[:, None, :] < xp.inf, xp.where(t < 0.5, lower, upper), points)
    found = space.backend.take_rows(y, nearest_to(space, points))
    return _mean(batch, (found - (low + t[:, 0] * (high - low))) ** 2)


@_smooth(
    title="Share of noise in the target",
    meaning="About how much of the target's variance no model can explain; near 1 when the features say nothing. "
    "It overstates that share when rows are few for their features.",
    formula="reg_s3 over twice the variance of the target (the Delta test)",
    range="0 or more",
    source="Pi and Peterson (1994)",
    needs={"neighbours"},
    neighbours=lambda _: 1,
)
@if_target_varies
def reg_noise(space: MetricBatch) -> Array:
    return _over_variance(space.batch, reg_s3(space) / 2, _targets(space))
