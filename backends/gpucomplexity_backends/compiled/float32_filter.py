"""The float32 copy that does the bulk of the arithmetic, and how far it can be trusted.

Points are centred, scaled and rounded to float32, which moves each coordinate z by at most u|z|, where
u = 2**-24. A *rough* distance s from a point of norm |z| is then within (d + 4)us + 4u|z|sqrt(s) + (2u|z|)**2
of the exact one, or within (d + 4)us + 2u|z| for power 1, fused or not. Comparing two doubles that, and
`error_bound` doubles it again. Whatever lies within the doubt is settled by `distance`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..arrays import sample_median
from ..protocol import Array, Norm
from .dialect import f32, f64, fabs, sqrt, thread, threads, unfused

if TYPE_CHECKING:
    from . import CompiledBackend

LEAF = 32
"""Rows in a block of the float32 copy, and in a leaf of the tree."""
MAX_COORDINATE = 2.0**45
"""The largest scaled coordinate. Its squares cannot overflow float32, and leave room for far outliers."""
APPROX_FAR = f32(1e36)
EPS = f32(2.0**-24)
MIN_ABS_ERROR = f64(2.0**-50)
"""Covers coordinates and squares that underflow."""

SQUARES, SIDES, CAPPED_SQUARES, CAPPED_SIDES = range(4)


@dataclass(frozen=True)
class Float32Scaling:
    """How each member's points map to float32, and their norm."""

    centre: Array
    scale: Array
    caps: Array
    approx_caps: Array
    power: int
    form: int
    """Which inner loop serves this norm: SQUARES, SIDES, CAPPED_SQUARES or CAPPED_SIDES."""


@dataclass(frozen=True)
class Packed:
    """Points in both precisions. Row i of member b is row ``b * width + i``."""

    scaling: Float32Scaling
    width: int
    x: Array
    """(rows, features) float64."""
    blocks: Array
    """(rows / LEAF, features, LEAF) float32."""
    abs_error: Array
    """(rows,) float32: 16u|z|."""

    def joined(self, xp: Any, more: Packed) -> Packed:
        arrays = {name: xp.concat([getattr(self, name), getattr(more, name)]) for name in ("x", "blocks", "abs_error")}
        return replace(self, **arrays)


def caps_of(backend: CompiledBackend, points: Array, norm: Norm) -> Array:
    if norm.caps is None:
        return backend.full((len(points), points.shape[2]), backend.xp.inf)
    return backend.xp.ascontiguousarray(norm.caps)


def fit_scaling(backend: CompiledBackend, points: Array, norm: Norm) -> Float32Scaling:
    xp = backend.xp
    centre = xp.ascontiguousarray(sample_median(xp, points))
    radius = _radius(xp, points, centre)
    scale = MAX_COORDINATE / xp.where(radius > 1e-290, radius, MAX_COORDINATE)
    caps = caps_of(backend, points, norm)
    approx_caps = xp.minimum(caps * scale[:, None], APPROX_FAR).astype(f32)
    return Float32Scaling(centre, scale, caps, approx_caps, norm.power, (norm.power == 1) + 2 * (norm.caps is not None))


def fits(backend: CompiledBackend, points: Array, scaling: Float32Scaling) -> bool:
    """Whether other points than the frame was made for are still safe from overflow in it."""
    return bool((_radius(backend.xp, points, scaling.centre) <= 2 * MAX_COORDINATE / scaling.scale).all())


def _radius(xp: Any, points: Array, centre: Array) -> Array:
    offsets = (points - centre[:, None, :]).reshape(len(points), -1)
    return xp.maximum(offsets.max(axis=1), -offsets.min(axis=1))


def pack(backend: CompiledBackend, points: Array, scaling: Float32Scaling) -> Packed:
    """Each member is padded to whole blocks with copies of its last row."""
    xp = backend.xp
    batch, n, d = points.shape
    if spare := -n % LEAF:
        points = xp.concat([points, xp.broadcast_to(points[:, -1:], (batch, spare, d))], axis=1)
    x = xp.ascontiguousarray(points).reshape(-1, d)
    blocks, abs_error = xp.empty((len(x) // LEAF, d, LEAF), dtype=f32), xp.empty(len(x), dtype=f32)
    shape = scaling.centre, scaling.scale, scaling.power, n + spare
    backend.launch(_pack, len(x), x, *shape, blocks, abs_error, cost=2 * d)
    return Packed(scaling, n + spare, x, blocks, abs_error)


def _pack(
    first: int,
    stop: int,
    x: Array,
    centre: Array,
    scale: Array,
    power: int,
    width: int,
    blocks: Array,
    abs_error: Array,
) -> None:
    for row in range(first + thread(), stop, threads()):
        b = row // width
        norm = f64(0)
        for f in range(x.shape[1]):
            z = (x[row, f] - centre[b, f]) * scale[b]
            blocks[row >> 5, f, row & 31] = f32(z)
            norm += unfused(z * z) if power == 2 else fabs(z)
        abs_error[row] = f32(unfused((sqrt(norm) if power == 2 else norm) * (16 * EPS)) + MIN_ABS_ERROR)


def error_bound(approx: float, abs_error: float, d: int, power: int) -> float:
    """Rough distances from one point that differ by more than this are in the order of the exact ones."""
    relative = f32(4 * d + 16) * EPS * approx
    return relative + (abs_error * (sqrt(approx) + abs_error) if power == 2 else abs_error)


def to_approx(exact: float, scale: float, power: int) -> float:
    """An exact distance in the units of rough ones."""
    return f32(min(exact * scale * scale if power == 2 else exact * scale, f64(APPROX_FAR)))


def least_rival(exact: float, scale: float, abs_error: float, d: int, power: int) -> float:
    """The rough distance below which a pair is surely nearer than `exact`."""
    value = to_approx(exact, scale, power)
    return f32(value - error_bound(value, abs_error, d, power))


def approx_term(side: float, cap: float, form: int) -> float:
    if form >= CAPPED_SQUARES and fabs(side) > cap:
        side = cap
    return fabs(side) if form & 1 else side * side


def term(side: float, cap: float, power: int) -> float:
    side = fabs(side) if fabs(side) < cap else cap
    return unfused(side * side) if power == 2 else side


def distance(x: Array, i: int, j: int, caps: Array, b: int, power: int) -> float:
    """The exact distance between two rows of member b."""
    total = f64(0)
    for f in range(x.shape[1]):
        total += term(x[i, f] - x[j, f], caps[b, f], power)
    return total
