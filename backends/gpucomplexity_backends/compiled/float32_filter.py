"""The float32 filter: a copy of the points that does the bulk of the arithmetic, and its error bound.

Points are centred, scaled and rounded to float32, which moves each coordinate z by at most u|z|, where
u = 2**-24. An *approximate* distance s from a point of norm |z| is then within
(d + 4)us + 4u|z|sqrt(s) + (2u|z|)**2 of the exact one, or within (d + 4)us + 2u|z| for power 1, fused or not.
Comparing two doubles that, and `error_bound` doubles it again. The exact `distance` settles all that is closer.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import sample_median
from ..lazy_points import LazyPoints
from ..properties import cached_property
from ..protocol import Array, Norm
from .dialect import bits_of, f32, f64, fabs, i32, lift, sqrt, thread, threads, u64, unfused

if TYPE_CHECKING:
    from . import CompiledBackend

LEAF = 32
"""Rows in a block of the float32 copy, and in a leaf of the tree."""
MAX_COORDINATE = f64(2.0**45)
"""The largest scaled coordinate. Its squares cannot overflow float32, and leave room for far outliers."""
MIN_RADIUS = f64(1e-290)
"""Points that lie closer to their centre are not scaled, since the factor would overflow."""
APPROX_FAR = f32(1e36)
EPS = f32(2.0**-24)
MIN_ABS_ERROR = f64(2.0**-50)
"""Covers coordinates and squares that underflow."""

SQUARES, SIDES, CAPPED_SQUARES, CAPPED_SIDES = range(4)
"""The forms of a distance: power 2 or 1, without categories or with them."""


@dataclass(frozen=True)
class Float32Scaling:
    """How each subset's points map to float32, as ``(x - centre) * scale``, and their norm."""

    centre: Array
    scale: Array
    caps: Array
    approx_caps: Array
    power: int
    form: int

    @property
    def has_caps(self) -> bool:
        return self.form >= CAPPED_SQUARES


@dataclass(frozen=True)
class Packed:
    """Points in both precisions. Row i of subset b is row ``b * width + i``."""

    xp: Any
    scaling: Float32Scaling
    width: int
    points: Array
    """(rows, features) float64; or `LazyPoints`, which have no float32 form."""
    rounded: Callable[[], Sequence[Array]]
    """Gives `blocks`, `norms` and `abs_error`, made on first use: the CPU's product filter needs none of them."""
    queries: Array | None = None
    """Further float64 rows, numbered from the block after the last point's."""
    derived: dict[Any, Any] = field(default_factory=dict, init=False)
    """What a backend's search has made of these points, for its next call."""

    @cached_property
    def x(self) -> Array:
        """The points and any queries in one array. The CPU's product filter does without this copy."""
        if self.queries is None:
            return self.points
        (n, d), xp = self.points.shape, self.xp
        return xp.concat([self.points, xp.broadcast_to(self.points[-1], (-n % LEAF, d)), self.queries])

    @property
    def blocks(self) -> Array:
        """(rows / LEAF, features, LEAF) float32."""
        return self.rounded()[0]

    @property
    def norms(self) -> Array:
        """(rows,) float32: |z|."""
        return self.rounded()[1]

    @property
    def abs_error(self) -> Array:
        """(rows,) float32: 16u|z|."""
        return self.rounded()[2]

    def joined(self, more: Packed) -> Packed:
        rounded = cache(lambda: [self.xp.concat(parts) for parts in zip(self.rounded(), more.rounded())])
        return replace(self, queries=more.points, rounded=rounded)


def form_of(norm: Norm) -> int:
    return (norm.power == 1) + 2 * (norm.caps is not None)


def caps_of(backend: CompiledBackend, points: Array, norm: Norm) -> Array:
    """`Norm.caps` as a kernel takes them. The result must not be written to."""
    if norm.caps is None:
        return backend.infinities(points.shape[0], points.shape[2])
    return backend.xp.ascontiguousarray(norm.caps)


def fit_scaling(backend: CompiledBackend, points: Array, norm: Norm, others: Array = None) -> Float32Scaling:
    """The scaling of these points, under which any `others` are safe too.

    Each block of lazy points gets a scaling of its own, so for those it only records the norm.
    """
    if isinstance(points, LazyPoints):
        points = points.read(backend, slice(0, 1))
    xp, caps = backend.xp, caps_of(backend, points, norm)
    centre = xp.ascontiguousarray(sample_median(xp, points))
    scale, approx_caps = xp.empty(len(points)), xp.empty(caps.shape, dtype=f32)
    radius = _radius(backend, points, centre)
    if others is not None:
        radius = xp.maximum(radius, _radius(backend, others, centre))
    backend.launch(_scales, len(points), radius, caps, scale, approx_caps)
    return Float32Scaling(centre, scale, caps, approx_caps, norm.power, form_of(norm))


def _scales(first: int, stop: int, radius: Array, caps: Array, scale: Array, approx_caps: Array) -> None:
    for b in range(first + thread(), stop, threads()):
        scale[b] = MAX_COORDINATE / radius[b] if radius[b] > MIN_RADIUS else f64(1)
        for f in range(caps.shape[1]):
            approx_caps[b, f] = f32(min(caps[b, f] * scale[b], f64(APPROX_FAR)))


def fits(backend: CompiledBackend, points: Array, scaling: Float32Scaling) -> bool:
    """Whether other points than the scaling was fitted to are safe from overflow under it."""
    return bool(backend.xp.all(_radius(backend, points, scaling.centre) <= 2 * MAX_COORDINATE / scaling.scale))


def _radius(backend: CompiledBackend, points: Array, centre: Array) -> Array:
    """(batch,): the largest offset of a coordinate from the centre's."""
    radius = backend.xp.zeros(len(points), dtype=u64)
    backend.launch(_largest_offset, len(points) * points.shape[1], backend.xp.ascontiguousarray(points), centre, radius)
    return radius.view(f64)


def _largest_offset(first: int, stop: int, points: Array, centre: Array, radius: Array) -> None:
    n = i32(points.shape[1])
    for row in range(first + thread(), stop, threads()):
        b, most = row // n, u64(0)
        for f in range(points.shape[2]):
            most = max(most, bits_of(fabs(points[b, row - b * n, f] - centre[b, f])))
        lift(radius, b, most)


def pack(backend: CompiledBackend, points: Array, scaling: Float32Scaling) -> Packed:
    """The points in both precisions. Each subset is padded to whole blocks with copies of its last row.

    A lone subset on the host is padded in float32 only, which spares a copy of the table.
    """
    xp = backend.xp
    batch, n, d = points.shape
    spare = -n % LEAF
    if isinstance(points, LazyPoints):
        return Packed(xp, scaling, n + spare, points, tuple)
    if spare and (batch > 1 or xp is not np):
        points = xp.concat([points, xp.broadcast_to(points[:, -1:], (batch, spare, d))], axis=1)
    x, count = xp.ascontiguousarray(points).reshape(-1, d), batch * (n + spare)

    @cache
    def rounded() -> tuple[Array, ...]:
        out = xp.empty((count // LEAF, d, LEAF), dtype=f32), xp.empty(count, dtype=f32), xp.empty(count, dtype=f32)
        backend.launch(_pack, count, x, scaling.centre, scaling.scale, scaling.power, n + spare, *out, cost=2 * d)
        return out

    return Packed(xp, scaling, n + spare, x, rounded)


def _pack(
    first: int, stop: int, x: Array, centre: Array, scale: Array, power: int, width: int,
    blocks: Array, norms: Array, abs_error: Array,
) -> None:  # fmt: skip
    for row in range(first + thread(), stop, threads()):
        b, source = row // width, min(row, i32(x.shape[0] - 1))
        total = f64(0)
        for f in range(x.shape[1]):
            z = (x[source, f] - centre[b, f]) * scale[b]
            blocks[row >> 5, f, row & 31] = f32(z)
            total += unfused(z, z) if power == 2 else fabs(z)
        norm = sqrt(total) if power == 2 else total
        norms[row], abs_error[row] = f32(norm), f32(unfused(norm, f64(16 * EPS)) + MIN_ABS_ERROR)


def relative_error(d: int) -> float:
    """The part of `error_bound` that grows with the distance, as a share of it."""
    return f32(4 * d + 16) * EPS


def error_bound(approx: float, abs_error: float, d: int, power: int) -> float:
    """The gap beyond which two approximate distances from one point are in the order of the exact ones."""
    relative = relative_error(d) * approx
    return relative + (abs_error * (sqrt(approx) + abs_error) if power == 2 else abs_error)


def to_approx(exact: float, scale: float, power: int) -> float:
    """An exact distance in the units of approximate ones."""
    return f32(min(exact * scale * scale if power == 2 else exact * scale, f64(APPROX_FAR)))


def least_rival(exact: float, scale: float, abs_error: float, d: int, power: int) -> float:
    """The approximate distance below which a pair is surely nearer than `exact`."""
    value = to_approx(exact, scale, power)
    return f32(value - error_bound(value, abs_error, d, power))


def approx_term(side: float, cap: float, form: int) -> float:
    """One feature's part of an approximate distance."""
    if form >= CAPPED_SQUARES and fabs(side) > cap:
        side = cap
    return fabs(side) if form & 1 else side * side


def term(side: float, cap: float, power: int) -> float:
    """One feature's part of an exact distance."""
    side = fabs(side) if fabs(side) < cap else cap
    return unfused(side, side) if power == 2 else side


def distance(x: Array, i: int, j: int, caps: Array, b: int, power: int) -> float:
    """The exact distance between two rows of subset b."""
    total = f64(0)
    for f in range(x.shape[1]):
        total += term(x[i, f] - x[j, f], caps[b, f], power)
    return total
