"""Regression: how well single features follow the target, by Spearman's rank correlation.

Ranks here are average ranks, centred and doubled, which makes them whole numbers: a row's is the number of rows below
it less the number above. A *lane* is one feature of one subset.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, to_host

from ..geometry.batch import Batch, label_free, shared
from .registry import Shape, measure
from .regression import if_target_varies, scaled_columns, targets_of
from .sources import MACIEL

GOAL = 0.9 - 1e-12
"""The correlation that reg_c3 must reach. The allowance keeps rounding from deciding exactly 0.9."""
WIDTH = 0.1
"""reg_c4: a line explains a row whose residual is no greater."""
MAX_DELETION_WORK = 25_000_000_000
"""Rows squared times features."""
MAX_LINE_WORK = 5_000_000_000
"""Rows times features squared."""
STEPS = np.unique(np.geomspace(1, 1 << 14, 60).astype(np.int64))
"""The numbers of deletions that may be made without a look at the correlation."""

_by_ranks = partial(measure, source=MACIEL, memory=lambda shape: 80 * shape.rows * (shape.features + 1))


def _dense_codes(backend: Backend, values: Array) -> Array:
    """(lanes, rows): the position of each value among the distinct ones of its lane."""
    xp, order = backend.xp, backend.xp.argsort(values, axis=1, stable=False)
    ordered = backend.take_rows(values, order)
    codes = xp.cumulative_sum(xp.astype(ordered[:, 1:] != ordered[:, :-1], xp.int64), axis=1, include_initial=True)
    return backend.take_rows(codes, xp.argsort(order, axis=1, stable=False))


def _ranks(backend: Backend, codes: Array, present: Array | None = None) -> Array:
    """(..., rows) float64 ranks among the `present` rows, and 0 for others, given codes below the number of rows."""
    xp, n = backend.xp, codes.shape[-1]
    counted = codes if present is None else xp.where(present, codes, n)
    counts = backend.bincount(xp.reshape(counted, (-1, n)), n)
    ends = xp.cumulative_sum(counts, axis=1)
    by_code = xp.astype(2 * ends - counts - ends[:, -1:], xp.float64)
    ranks = xp.reshape(backend.take_rows(by_code, xp.reshape(codes, (-1, n))), codes.shape)
    return ranks if present is None else xp.where(present, ranks, 0.0)


def _correlation(xp: Any, a: Array, b: Array) -> Array:
    """Pearson's, along the last axis of centred values; 0 if either side is constant."""
    squares = xp.sum(a * a, axis=-1) * xp.sum(b * b, axis=-1)
    return xp.sum(a * b, axis=-1) / xp.sqrt(xp.where(squares > 0, squares, 1.0))


@label_free
def _feature_codes(batch: Batch) -> Array:
    """(n_subsets, width, rows), in canonical order, which other targets change only among duplicates."""
    columns = batch.xp.matrix_transpose(batch.coordinates().points)
    return batch.xp.reshape(_dense_codes(batch.backend, batch.xp.reshape(columns, (-1, batch.n_rows))), columns.shape)


@shared
def _target_codes(batch: Batch) -> Array:
    return _dense_codes(batch.backend, batch.coordinates().labels)[:, None, :]


@shared
def _spearman(batch: Batch) -> tuple[Array, Array]:
    """(n_subsets, width) each: a feature's correlation with the target, and whether the feature varies."""
    xp, features = batch.xp, _feature_codes(batch)
    a, b = _ranks(batch.backend, features), _ranks(batch.backend, _target_codes(batch))
    return _correlation(xp, a, b), xp.max(features, axis=2) > 0


@_by_ranks(
    title="Weakness of the best correlation",
    meaning="How far the best single feature is from rising or falling steadily with the target.",
    formula="1 - the greatest absolute Spearman correlation of a feature with the target",
    complexity="m n log n",
)
@if_target_varies
def reg_c1(batch: Batch) -> Array:
    return 1 - batch.xp.max(batch.xp.abs(_spearman(batch)[0]), axis=1)


@_by_ranks(
    title="Weakness of the average correlation",
    meaning="How far the features are, on average, from rising or falling steadily with the target.",
    formula="1 - the mean absolute Spearman correlation with the target, over the features that vary",
    complexity="m n log n",
)
@if_target_varies
def reg_c2(batch: Batch) -> Array:
    xp, (rho, varies) = batch.xp, _spearman(batch)
    count = xp.astype(xp.count_nonzero(varies, axis=1), xp.float64)
    return 1 - batch.backend.exact_sum(xp.abs(rho)) / xp.maximum(count, 1.0)


def _past_deletion_limit(shape: Shape) -> str | None:
    if shape.rows**2 * shape.features <= MAX_DELETION_WORK:
        return None
    return (
        f"reg_c3 takes quadratic time, so rows squared times features may be at most {MAX_DELETION_WORK:,}, as for "
        "50,000 rows of 10; survey parts of the rows with DataSplit"
    )


@_by_ranks(
    title="Rows in the way of a high correlation",
    meaning="The share of rows that must go before some feature follows the target closely.",
    formula="the least, over features, share of rows deleted to reach a Spearman correlation of 0.9 in size; each "
    "step deletes the row whose two ranks differ most; 1 if fewer than 3 rows or a constant side is left",
    complexity="m n^2",
    seconds=lambda shape: 1e-9 * shape.rows**2 * shape.features,
    refusal=_past_deletion_limit,
)
@if_target_varies
def reg_c3(batch: Batch) -> Array:
    """All lanes lose a row at each step, and those of a subset stop when the first of them reaches the goal."""
    xp, backend, n, rho = batch.xp, batch.backend, batch.n_rows, _spearman(batch)[0]
    x, y = _feature_codes(batch), _target_codes(batch)
    x, y = xp.reshape(x, (-1, n)), xp.reshape(xp.where(rho[:, :, None] < 0, n - 1 - y, y), (-1, n))
    order = xp.argsort(-(x * n + y), axis=1, stable=False)  # so that the first of equal gaps has the greatest ranks
    ranks = _ranks(backend, xp.stack([backend.take_rows(side, order) for side in (x, y)]))
    subset, found = np.repeat(np.arange(batch.n_subsets), rho.shape[1]), np.ones(batch.n_subsets)
    while (left := ranks.shape[2]) >= 3:
        gaps = ranks[0, ...] - ranks[1, ...]
        of_gaps = xp.stack([xp.sum(gaps * gaps, axis=1), xp.max(xp.abs(gaps), axis=1)])
        a, b, squares, widest = to_host(xp.concat([xp.sum(ranks * ranks, axis=2), of_gaps]))
        varies = a * b > 0
        reached = varies & ((a + b - squares) / 2 >= GOAL * np.sqrt(a * b))
        found[subset[reached]] = 1 - left / n
        lanes = np.flatnonzero(varies & (found[subset] == 1))
        if not len(lanes) or left == 3:
            break
        steps = min(left - 3, _steps_to_next_look(left, *(part[lanes, None] for part in (a, b, squares, widest))))
        ranks, subset = _after_deleting(backend, xp.take(ranks, backend.asarray(lanes), axis=1), steps), subset[lanes]
        backend.workers.check()
    return backend.asarray(found)


def _steps_to_next_look(n: int, a: np.ndarray, b: np.ndarray, squares: np.ndarray, widest: np.ndarray) -> int:
    """A number of deletions, short of which no lane of n rows can reach the goal.

    The arguments are (lanes, 1): the sums of squares of the two ranks and of their gaps, and the widest gap. The
    correlation is 1 - (squares - (sqrt(a) - sqrt(b))**2) / (2 sqrt(a b)). A deletion moves a gap by at most 2, and
    lowers a and b by at most n**2.
    """
    least_gaps = np.sqrt(np.maximum(squares - STEPS * widest**2, 0)) - 2 * STEPS * np.sqrt(n)
    mismatch = np.sqrt(np.maximum(a, b)) - np.sqrt(np.maximum(np.minimum(a, b) - STEPS * n**2, 0))
    is_short = np.maximum(least_gaps, 0) ** 2 - mismatch**2 > (1 - GOAL + 1e-9) * 2 * np.sqrt(a * b)
    return 1 + int(STEPS[is_short.all(axis=0)].max(initial=0))


def _after_deleting(backend: Backend, ranks: Array, steps: int) -> Array:
    """The (2, lanes, rows - steps) ranks that are left after deleting, so many times, the row of the widest gap."""
    xp, (_, lanes, n) = backend.xp, ranks.shape
    small = xp.int16 if n < 1 << 14 else xp.int32
    ranks = xp.astype(ranks, small)
    gaps, kept = ranks[0, ...] - ranks[1, ...], backend.full((lanes, n), 1, small)
    places, starts = xp.astype(backend.arange(n), small), xp.reshape(backend.arange(2 * lanes) * n, (2, lanes))
    flat = xp.reshape(ranks, (-1,))  # the first ranks order the rows as all later ones do
    for _ in range(steps):
        worst = xp.argmax(xp.abs(gaps), axis=1)
        sides = xp.sign(ranks - xp.reshape(xp.take(flat, xp.reshape(starts + worst, (-1,))), (2, lanes, 1)))
        kept *= xp.astype(places != xp.astype(worst, small)[:, None], small)
        gaps += sides[1, ...] - sides[0, ...]
        gaps *= kept
    order = xp.argsort(-kept, axis=1, stable=True)[:, : n - steps]
    new = _ranks(backend, (xp.astype(ranks, xp.int64) + n) // 2, kept > 0)  # different ranks are at least 2 apart
    return xp.stack([backend.take_rows(new[side, ...], order) for side in range(2)])


def _past_line_limit(shape: Shape) -> str | None:
    if shape.rows * shape.features**2 <= MAX_LINE_WORK:
        return None
    return (
        f"reg_c4 ranks every feature again after each one, so rows times features squared may be at most "
        f"{MAX_LINE_WORK:,}; survey subspaces, or parts of the rows with DataSplit"
    )


@_by_ranks(
    title="Rows that no single feature explains",
    meaning="The share of rows that are left after each feature in turn has explained those near its straight line.",
    formula="take the unused feature with the greatest absolute Spearman correlation on the rows left, fit a line to "
    "them, and remove those within 0.1 of it; the rows left in the end, over n",
    complexity="m^2 n",
    seconds=lambda shape: 5e-8 * shape.rows * shape.features**2,
    refusal=_past_line_limit,
)
@if_target_varies
def reg_c4(batch: Batch) -> Array:
    """Each step depends on the last, and takes one feature for every subset."""
    xp, backend, y = batch.xp, batch.backend, targets_of(batch, batch.coordinates().labels)
    codes = xp.concat([_feature_codes(batch), _target_codes(batch)], axis=1)
    columns, (rho, unused), left = scaled_columns(batch), _spearman(batch), backend.full(y.shape, True, xp.bool)
    while True:
        goes_on = xp.any(unused, axis=1)[:, None]
        best = xp.argmax(xp.where(unused, xp.round(xp.abs(rho) * 1e12), -1.0), axis=1)[:, None]
        unused = unused & (backend.arange(unused.shape[1]) != best)
        residuals = _off_the_line(backend, backend.take_rows(columns, best)[:, 0, :], y, left)
        left = left & ((xp.abs(residuals) > WIDTH) | ~goes_on)
        if not bool(xp.any(xp.any(unused, axis=1) & xp.any(left, axis=1))):
            return xp.astype(xp.count_nonzero(left, axis=1), xp.float64) / batch.n_rows
        ranks = _ranks(backend, codes, left[:, None, :])
        rho = _correlation(xp, ranks[:, :-1, :], ranks[:, -1:, :])
        backend.workers.check()


def _off_the_line(backend: Backend, x: Array, y: Array, present: Array) -> Array:
    """(n_subsets, rows): the `present` rows' residuals from their least-squares line, the same bits anywhere."""
    xp, weights = backend.xp, backend.xp.astype(present, backend.xp.float64)
    count, first = xp.maximum(backend.tree_sum(weights), 1.0)[:, None], xp.argmax(weights, axis=1)[:, None]

    def centred(values: Array) -> Array:
        values = (values - backend.take_rows(values, first)) * weights  # a constant is then exactly 0
        return (values - backend.tree_sum(values)[:, None] / count) * weights

    u, v = centred(x), centred(y)
    squares = backend.tree_sum(u * u)
    return v - (backend.tree_sum(u * v) / xp.where(squares > 0, squares, 1.0))[:, None] * u
