"""Which balls meet, judged in float32 wherever that is sure.

The root of an approximate distance, or under power 1 the distance itself, is within (d + 4)u of the exact length
in relative terms, plus u|z| for each end (see `float32_filter`). So each ball gets a `low` and a `high` radius,
moved by four times its share of that. A pair within the sum of the lows meets, one beyond the sum of the highs
does not, and `balls_intersect` settles the rest.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..protocol import Array, Balls
from .dialect import f32, i32, sqrt
from .float32_filter import Float32Scaling, Packed, distance, pack, relative_error

if TYPE_CHECKING:
    from . import CompiledBackend

WIDEST = {1: 2.0**118, 2: 2.0**59}
"""By power, a scaled radius that holds every point, while sums of two and their squares still fit float32."""


@dataclass(frozen=True)
class Side:
    """Balls, padded to whole blocks. The arrays are (batch, width)."""

    packed: Packed
    rows: Array
    """int32: where each centre is in `RadiusQuery.x`."""
    radius: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class RadiusQuery:
    """The arguments of `NeighbourIndex.radius_reduce`, ready for a kernel."""

    ours: Side
    theirs: Side
    ranges: Array
    """(2, batch, m) int32: the first and the stop of their balls that each of ours may meet."""
    values: Array
    greatest: int
    x: Array
    """The points of the whole batch, (batch * rows, features)."""


def side_of(backend: CompiledBackend, points: Array, scaling: Float32Scaling, balls: Balls) -> Side:
    xp, (batch, n, d), m = backend.xp, points.shape, balls.rows.shape[1]
    packed = pack(backend, backend.take_rows(points, balls.rows), scaling)
    rows, radius = xp.zeros((batch, packed.width), dtype=i32), xp.zeros((batch, packed.width))
    rows[:, :m], radius[:, :m] = balls.rows + backend.arange(batch)[:, None] * n, balls.radius
    approx = xp.minimum(radius * scaling.scale[:, None], WIDEST[scaling.power])
    margin = xp.abs(approx) * float(relative_error(d)) + packed.abs_error.reshape(batch, -1)
    return Side(packed, rows, radius, (approx - margin).astype(f32), (approx + margin).astype(f32))


def balls_intersect(x: Array, i: int, j: int, radii: float, caps: Array, b: int, power: int) -> bool:
    """The exact test: whether the length between rows i and j is less than the sum of two radii."""
    exact = distance(x, i, j, caps, b, power)
    return (sqrt(exact) if power == 2 else exact) < radii
