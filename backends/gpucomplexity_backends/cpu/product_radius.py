"""`NeighbourIndex.radius_reduce` behind the product filter. Only pairs whose bounds straddle a radius are measured."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compiled.dialect import f32
from ..compiled.float32_filter import EPS, LEAF
from ..compiled.radius_reduce import WIDEST, balls_intersect
from ..protocol import Array, Balls
from .integer_product import COLUMNS, ROWS
from .product_filter import ProductFilter
from .product_tiles import (
    SLACK,
    Operand,
    Sought,
    count_register_tiles,
    lower_bounds,
    register_tile,
    sought_columns,
    sweep,
)
from .simd import LANES, blend, first_lane, greater, load, load_one, splat, store
from .tile import joined, lanes_below, nearer

if TYPE_CHECKING:
    from . import NumbaBackend


def reduce_by_products(
    backend: NumbaBackend, points: ProductFilter, ours: Balls, theirs: Balls, sought: Sought, values: Array,
    greatest: bool,
) -> Array | None:  # fmt: skip
    """`NeighbourIndex.radius_reduce` for one subset's balls about `points`. None if the filter would not pay."""
    if (rounded := points.rounded(coarse=False)) is None:
        return None
    rows, both = Operand(backend, rounded, ours.rows), np.array_equal(ours.rows, theirs.rows) and sought.is_mutual()
    columns = rows if both else Operand(backend, rounded, theirs.rows)
    radii = _radii(rows, ours, points.scale), _radii(columns, theirs, points.scale)
    weights = columns.pad(values, 0)
    out, caps = np.zeros(len(rows.padded)), backend.infinities(1, points.points.shape[1])
    sweep(rows, columns, sought, _reduce_tile, *radii, weights, int(greatest), points.points, caps, out, both=both)
    return out[: rows.count]


def _radii(operand: Operand, balls: Balls, scale: float) -> tuple:
    """Each ball's point and radius, and float32 bounds on that radius in the units of the filter."""
    radius = operand.pad(balls.radius, 0)
    scaled = np.clip(radius * scale, -WIDEST[2], WIDEST[2])
    margin = np.abs(scaled) * (16 * float(EPS))
    return operand.padded, radius, (scaled - margin).astype(f32), (scaled + margin).astype(f32)


def _reduce_tile(
    tile: tuple, our_balls: tuple, their_balls: tuple, values: Array, greatest: int, x: Array, caps: Array, out: Array
) -> None:
    """Join the values of the balls that meet into `out`: for the rows, and if pairs count both ways the columns."""
    both = tile[1][3]
    for number in range(count_register_tiles(tile)):
        i, j = register_tile(tile, number)
        for r in range(ROWS if lower_bounds(tile, i, j) else 0):
            row, sought = i + r, sought_columns(tile, i + r, j)
            for c in range(0, COLUMNS, LEAF):
                at, column = r * COLUMNS + c, j + c
                near = _meeting(tile, at, row, column, sought >> c, our_balls, their_balls, x, caps)
                if near:
                    out[row] = joined(out[row], values, column, near, greatest)
                if both:
                    others = sought >> c & ~lanes_below(row + 1 - column)
                    near = _meeting(tile, at, row, column, others, their_balls, our_balls, x, caps)
                    for lane in range(0, LEAF if near else 0, 8):
                        known, value = load(out, column + lane), load_one(values, row)
                        if greatest:
                            store(out, column + lane, blend(near >> lane, greater(known, value), known))
                        else:
                            store(out, column + lane, blend(near >> lane, known + value, known))


def _meeting(
    tile: tuple, at: int, row: int, column: int, sought: int, row_balls: tuple, column_balls: tuple, x: Array,
    caps: Array,
) -> int:  # fmt: skip
    """The mask of the `sought` among 32 balls from `column` on that meet the ball of `row`. Their bounds are `at`."""
    (_, _, _, ours, _, theirs, _), bounds = tile[2], tile[4]
    (our_points, our_radius, our_low, our_high), (points, radius, low, high) = row_balls, column_balls
    first, second = load(bounds, at), load(bounds, at + LANES)
    near = nearer(first, second, load_one(our_high, row), high, column, 2) & sought
    if not near:
        return 0
    slack, at = splat(ours[SLACK, row]), SLACK * theirs.shape[1] + column
    first, second = first + (load(theirs, at) + slack), second + (load(theirs, at + LANES) + slack)
    close = near & ~nearer(first, second, load_one(our_low, row), low, column, 2)
    while close:
        lane, close = first_lane(close), close & (close - 1)
        radii = our_radius[row] + radius[column + lane]
        if not balls_intersect(x, our_points[row], points[column + lane], radii, caps, 0, 2):
            near ^= 1 << lane
    return near
