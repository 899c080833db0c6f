"""The product filter: bounds on the squared Euclidean distances of wide rows, from a matrix product of few bits.

A centred and scaled row z is rounded to ``step * q``, with q in 8 bits, 16 bits or float32. For any two rows,
``|z|^2 + |z'|^2 - 2 step step' q.q'`` is then within ``e + e'`` of their exact distance, where each row has its own e:

- Integer products are exact. If rounding moves the rows by r and r', twice their product moves by at most
  ``2 (r |z'| + r' |z| + r r')``. As ``2ab <= a^2 / t + t b^2`` for any t > 0, ``e = t |z|^2 + r^2 / t + r^2`` will do.
  All rows share one t. The bound is tightest where it equals ``r / |z|``.
- A float32 product of d terms, summed in any order, is off by at most ``g |z| |z'|``, where
  ``g = (d + 2) u / (1 - (d + 2) u)`` and u = 2**-24 (Higham, 2002, section 3.1). So ``e = g |z|^2`` will do.

Each e also gets 16u |z|^2 for the few float32 operations around the product, and a constant for underflow.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import sample_median
from ..compiled.dialect import f32, i32
from ..compiled.float32_filter import EPS, LEAF, MIN_ABS_ERROR
from ..properties import cached_property
from ..protocol import Array
from .integer_product import DOT_LANES
from .jit import compiled
from .simd import absolute, greater, greatest_lane, lane_sum, load, load_first, mul_add, nearest_whole, splat, store_as

if TYPE_CHECKING:
    from . import NumbaBackend

MAX_FEATURES = 1 << 16
"""Up to here no integer sum overflows, and no bound reaches `APPROX_FAR`."""
MAX_LENGTH = 46_000.0
"""Of a row of 16-bit integers before rounding, which adds at most 128. By Cauchy and Schwarz, products fit 32 bits."""
MIN_STEP = 2.0**-70
"""Keeps a step, and a step times an integer, clear of float32's underflow."""
SAMPLE = 8
"""Rows whose distances to all others decide on the precision."""
TERMS_PER_CYCLE = {"int8": 128, "int16": 64, "float32": 28}
"""The precisions, and about how many terms of a product a core with AVX-512 adds in one cycle."""
DIRECT_TERMS_PER_CYCLE = 12
"""The same for differences in float32."""
PAIR_CYCLES, LEAF_CYCLES = 0.7, 45
"""Beside the arithmetic: to check one pair's bound, and for a walk to reach one leaf."""
RECORD_CYCLES = 60
"""To note a candidate. About log(n / k) are noted for each that is left at the end."""
SPARE_CANDIDATES = 96
"""Room for a query's candidates, beyond 2k."""
CROWDED = 1 / 8
"""The share of a row's |z|^2 within which its candidates must lie for a nearer centre to help."""
CROWD_CYCLES, LEADER_CYCLES = 15_000, 3e6
"""To gather a crowded query's candidates twice, and to set up a search about a nearer centre."""
MANY_ASKING = 0.5
"""With so many queries for each point, setting up all crowds takes about as long as the product, at worst."""


@dataclass(frozen=True)
class Rounded:
    """Rows in one precision."""

    values: Array
    """(rows, features or a few more): q."""
    step: Array
    low: Array
    """|z|^2 - e, so that the product gives a lower bound."""
    slack: Array
    """2e: a pair's upper bound is its lower bound plus the slack of both."""
    total: Array
    """The sum of q, as int32."""
    typical_error: float
    """t, which rows that are multiplied with these must share."""


class ProductFilter:
    """One subset's (rows, features) `points`, rounded when first needed, as coarsely as pays.

    If the points have a k-d tree, its (nodes, features, 2) `boxes` tell what a walk would cost instead.
    """

    def __init__(self, backend: NumbaBackend, points: Array, centre: Array, scale: float, boxes: Array = ()) -> None:
        self.backend, self.points, self._boxes = backend, np.ascontiguousarray(points), boxes
        self.centre, self.scale = centre, float(scale)
        self._rounded: dict[str, Rounded] = {}
        self._costs: dict[str | None, tuple] = {}

    def recentred(self, rows: Array) -> ProductFilter:
        """The filter of some of the points, about their own centre."""
        points = self.points.take(rows, axis=0)
        return ProductFilter(self.backend, points, sample_median(np, points[None])[0].copy(), self.scale)

    @cached_property
    def is_whole(self) -> bool:
        """Whether all features are whole numbers. Then so are distances, and bounds closer than 1 give them exactly."""
        return is_whole(self.points)

    def rounded(self, k: int = 1, coarse: bool = True, asking: float = 0.0) -> Rounded | None:
        """The points in the precision that finds k neighbours soonest; or None, if plain differences do.

        Work that has close calls far from a row's neighbours should not allow the `coarse` 8 bits. A search that
        recentres for crowded queries can afford more of those: it says how many are `asking` for each point.
        """
        costs = {p: cycles for p, cycles in self._cycles(k, asking).items() if coarse or p != "int8"}
        precision = self.backend.precision or min(costs, key=costs.__getitem__)
        return self.in_precision(precision) if precision else None

    def repays_recentring(self, k: int, asking: float) -> bool:
        """Whether, with so many queries for each point, a crowd of them is worth a search of its own."""
        return asking >= MANY_ASKING or min(self._cycles(k, asking).values()) < min(self._cycles(k, 0).values())

    def _cycles(self, k: int, asking: float) -> dict[str | None, float]:
        self._costs = self._costs or self._estimate_costs(k)
        return {
            precision: np.mean(np.minimum(direct, again + set_up / asking) if asking else direct)
            for precision, (direct, again, set_up) in self._costs.items()
        }

    def in_precision(self, precision: str) -> Rounded:
        if precision not in self._rounded:
            self._rounded[precision] = self._round(self.points, precision)
        return self._rounded[precision]

    def round_like(self, rounded: Rounded, x: Array) -> Rounded:
        """Other rows, in a form that can be multiplied with the `rounded` points."""
        return self._round(x, rounded.values.dtype, rounded.typical_error)

    def _round(self, x: Array, precision: Any, typical_error: float = 0.0) -> Rounded:
        (n, d), dtype = x.shape, np.dtype(precision)
        values, sums = np.empty((n, d + -d % 8), dtype), np.empty((4, n))
        largest = 0.0 if dtype == f32 else float(np.iinfo(dtype).max)
        self.backend.launch(_round_rows, n, x, self.centre, self.scale, largest, values, sums, cost=d)
        step, squares, moved, total = sums
        if dtype == f32:
            error = squares * ((d + 2) * float(EPS) / (1 - (d + 2) * float(EPS)))
        else:
            relative = np.sqrt(moved / np.maximum(squares, MIN_STEP**2))
            typical_error = typical_error or max(float(np.median(relative[:: n // 256 + 1])), 0.25 / largest)
            error = typical_error * squares + moved / typical_error + moved
        error += 16 * float(EPS) * (squares + error) + MIN_ABS_ERROR**2
        low, slack = (squares - error).astype(f32), (2 * error).astype(f32)
        return Rounded(values, step.astype(f32), low, slack, total.astype(i32), typical_error)

    def _estimate_costs(self, k: int) -> dict[str | None, tuple]:
        """Cycles for each sampled row's search in each precision: its products, candidates and exact distances.

        They are those without recentring, those with it, and the row's part of setting that up.
        """
        n, d = self.points.shape
        sample = self.points[np.arange(SAMPLE) * n // SAMPLE]
        found = sample_distances(self.backend, self.points, np.arange(n), sample)
        kth = np.partition(found, min(k, n - 1), axis=1)[:, min(k, n - 1)]

        def within(margin: Array) -> Array:
            return np.count_nonzero(found <= (kth + margin)[:, None], axis=1)

        walk = min(n * d / DIRECT_TERMS_PER_CYCLE, self._leaves_within(sample, kth[:, None]) * (LEAF_CYCLES + 4 * d))
        costs: dict[str | None, tuple] = {None: (walk + within(kth * 1e-5) * (4 * d + 100), np.inf, 0)}
        for precision in TERMS_PER_CYCLE if DOT_LANES else ["float32"]:
            rounded = self._round(sample, precision)
            slack, squares = (values.astype(float) / self.scale / self.scale for values in (rounded.slack, rounded.low))
            pair, candidates = d / TERMS_PER_CYCLE[precision] + PAIR_CYCLES, within(2 * slack)
            exact = 0 if slack.max() < 0.4 and self.is_whole else 1.5 * d + 100
            direct = n / 2 * pair + candidates * RECORD_CYCLES * np.log1p(n / k) + within(slack) * exact
            crowded = (candidates > 2 * k + SPARE_CANDIDATES) & (kth + slack < CROWDED * squares)
            again = np.where(crowded, (n / 2 + candidates) * pair + CROWD_CYCLES + 2 * k * exact, np.inf)
            costs[precision] = direct, again, (n * d / 4 + LEADER_CYCLES) / candidates + 3 * d
        return costs

    def _leaves_within(self, sample: Array, kth: Array) -> float:
        """How many of the tree's leaves a walk from a row of the `sample` cannot rule out."""
        if not len(self._boxes):
            return np.inf
        leaves = self._boxes[len(self._boxes) // 2 :][: -(-len(self.points) // LEAF)]
        z = ((sample - self.centre) * self.scale).astype(f32)[:, None, :]
        gaps = z - np.clip(z, np.ascontiguousarray(leaves[:, :, 0]), np.ascontiguousarray(leaves[:, :, 1]))
        return np.count_nonzero(np.vecdot(gaps, gaps) <= kth * self.scale * self.scale) / SAMPLE


def is_whole(x: Array) -> bool:
    return compiled(_all_whole)(x)


def _all_whole(x: Array) -> bool:
    for i in range(len(x)):
        fractions = 0
        for f in range(x.shape[1]):
            fractions += x[i, f] != np.floor(x[i, f])
        if fractions:
            return False
    return True


def _round_rows(
    first: int, stop: int, x: Array, centre: Array, scale: float, largest: float, values: Array, sums: Array
) -> None:
    """`sums` gets each row's step, |z|^2, r^2 and sum of q. `largest` is the greatest q, or 0 for float32."""
    zero, width = splat(0.0), values.shape[1]
    for i in range(first, stop):
        squares = most = moved = total = zero
        for f in range(0, width, 8):
            z = _centred(x, i, f, centre) * splat(scale)
            squares, most = mul_add(z, z, squares), greater(most, absolute(z))
        step = 1.0
        if largest:
            step = max(greatest_lane(most) / largest, np.sqrt(lane_sum(squares)) / MAX_LENGTH, MIN_STEP)
            step = np.float64(f32(step))
        for f in range(0, width, 8):
            q = z = _centred(x, i, f, centre) * splat(scale)
            if largest:
                q = nearest_whole(z * splat(1 / step))
                rest = z - q * splat(step)
                moved, total = mul_add(rest, rest, moved), total + q
            store_as(values, i * width + f, q)
        sums[0, i], sums[1, i], sums[2, i], sums[3, i] = step, lane_sum(squares), lane_sum(moved), lane_sum(total)


def _centred(x: Array, i: int, f: int, centre: Array) -> Any:
    """Eight features of row i from f on, with zeros past the last."""
    d = x.shape[1]
    if f + 8 <= d:
        return load(x, i * d + f) - load(centre, f)
    return load_first(x, i * d + f, d - f) - load_first(centre, f, d - f)


def sample_distances(backend: NumbaBackend, x: Array, rows: Array, sample: Array) -> Array:
    """(SAMPLE, rows): squared distances from a `sample` to some rows of x, summed in any order."""
    found = np.empty((SAMPLE, len(rows)))
    backend.launch(_sample_distances, len(rows), x, rows.astype(i32), sample, found, cost=x.shape[1])
    return found


def _sample_distances(first: int, stop: int, x: Array, rows: Array, sample: Array, found: Array) -> None:
    for j in range(first, stop):
        point = x[rows[j]]
        for s in range(0, SAMPLE, 4):
            t0 = t1 = t2 = t3 = splat(0.0)
            for f in range(0, len(point), 8):
                a, b = _centred(sample, s, f, point), _centred(sample, s + 1, f, point)
                c, e = _centred(sample, s + 2, f, point), _centred(sample, s + 3, f, point)
                t0, t1, t2, t3 = mul_add(a, a, t0), mul_add(b, b, t1), mul_add(c, c, t2), mul_add(e, e, t3)
            found[s, j], found[s + 1, j] = lane_sum(t0), lane_sum(t1)
            found[s + 2, j], found[s + 3, j] = lane_sum(t2), lane_sum(t3)
