"""The farthest row, and the balls that meet, for wide rows behind the product filter."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compiled.dialect import f32
from ..compiled.float32_filter import EPS, LEAF, distance
from ..compiled.radius_reduce import WIDEST, balls_intersect
from ..protocol import Array, Balls
from .integer_product import COLUMNS, ROWS
from .product_filter import ProductFilter
from .product_tiles import SLACK, Operand, Sought, lower_bounds, sought_columns, sweep
from .simd import LANES, at_most, blend, first_lane, greater, greatest_lane, load, load_one, splat
from .tile import joined, nearer

if TYPE_CHECKING:
    from . import NumbaBackend


def farthest_by_products(backend: NumbaBackend, points: ProductFilter, sought: Sought, out: Array) -> bool:
    """Raise `out` to each point's greatest distance to those that it seeks. False if the filter would not pay."""
    if (rounded := points.rounded(coarse=False)) is None:
        return False
    rows, caps = Operand(backend, rounded, np.arange(len(out))), backend.infinities(1, points.points.shape[1])
    threshold = rows.pad((out * points.scale * points.scale).astype(f32), np.inf)
    pending = np.full(len(out), -1), np.empty(len(out), f32)
    sweep(rows, rows, sought, _raise_farthest, threshold, *pending, points.points, caps, out)
    backend.launch(_measure_pending, len(out), pending[0], points.points, caps, out, cost=caps.size)
    return True


def _raise_farthest(
    tile: tuple, threshold: Array, pending: Array, pending_high: Array, x: Array, caps: Array, out: Array
) -> None:
    """A row's threshold is its greatest lower bound. Its latest rival is `pending`: a later one often rules it out."""
    (top, bottom, left, right), _, (_, _, _, ours, _, theirs), _, bounds = tile
    for j in range(left, right, COLUMNS):
        for i in range(top, bottom, ROWS):
            for r in range(ROWS if lower_bounds(tile, i, j) else 0):
                row, sought, most, rivals = i + r, sought_columns(tile, i + r, j), load_one(threshold, i + r), 0
                for c in range(0, COLUMNS, LANES):
                    most = blend(sought >> c, greater(most, load(bounds, r * COLUMNS + c)), most)
                threshold[row] = greatest_lane(most)
                for c in range(0, COLUMNS, LANES):
                    slack = splat(ours[SLACK, row]) + load(theirs, SLACK * theirs.shape[1] + j + c)
                    rivals |= at_most(splat(threshold[row]), load(bounds, r * COLUMNS + c) + slack) << c
                rivals &= sought
                while rivals:
                    c, rivals = first_lane(rivals), rivals & (rivals - 1)
                    if pending[row] >= 0 and pending_high[row] >= threshold[row]:
                        out[row] = max(out[row], distance(x, row, pending[row], caps, 0, 2))
                    pending[row], pending_high[row] = j + c, bounds[r, c] + (ours[SLACK, row] + theirs[SLACK, j + c])


def _measure_pending(first: int, stop: int, pending: Array, x: Array, caps: Array, out: Array) -> None:
    for row in range(first, stop):
        if pending[row] >= 0:
            out[row] = max(out[row], distance(x, row, pending[row], caps, 0, 2))


def reduce_by_products(
    backend: NumbaBackend, points: ProductFilter, ours: Balls, theirs: Balls, sought: Sought, values: Array,
    greatest: bool,
) -> Array | None:  # fmt: skip
    """`NeighbourIndex.radius_reduce` for one subset's balls about `points`. None if the filter would not pay."""
    if (rounded := points.rounded(coarse=False)) is None:
        return None
    rows, columns = Operand(backend, rounded, ours.rows), Operand(backend, rounded, theirs.rows)
    radii = _radii(rows, ours, points.scale), _radii(columns, theirs, points.scale)
    out, caps = np.zeros(rows.count), backend.infinities(1, points.points.shape[1])
    sweep(rows, columns, sought, _reduce_tile, *radii, columns.pad(values, 0), int(greatest), points.points, caps, out)
    return out


def _radii(operand: Operand, balls: Balls, scale: float) -> tuple:
    """Each ball's point and radius, and float32 bounds on that radius in the units of the filter."""
    radius = operand.pad(balls.radius, 0)
    scaled = np.clip(radius * scale, -WIDEST[2], WIDEST[2])
    margin = np.abs(scaled) * (16 * float(EPS))
    return operand.padded, radius, (scaled - margin).astype(f32), (scaled + margin).astype(f32)


def _reduce_tile(
    tile: tuple, our_balls: tuple, their_balls: tuple, values: Array, greatest: int, x: Array, caps: Array, out: Array
) -> None:
    (top, bottom, left, right), _, (_, _, _, ours, _, theirs), _, bounds = tile
    (our_points, our_radius, our_low, our_high), (points, radius, low, high) = our_balls, their_balls
    for j in range(left, right, COLUMNS):
        for i in range(top, bottom, ROWS):
            for r in range(ROWS if lower_bounds(tile, i, j) else 0):
                row, sought = i + r, sought_columns(tile, i + r, j)
                for c in range(0, COLUMNS, LEAF):
                    left_half, right_half = load(bounds, r * COLUMNS + c), load(bounds, r * COLUMNS + c + LANES)
                    near = nearer(left_half, right_half, load_one(our_high, row), high, j + c, 2) & (sought >> c)
                    if not near:
                        continue
                    slack, at = splat(ours[SLACK, row]), SLACK * theirs.shape[1] + j + c
                    left_half, right_half = left_half + load(theirs, at), right_half + load(theirs, at + LANES)
                    close = near & ~nearer(left_half + slack, right_half + slack, load_one(our_low, row), low, j + c, 2)
                    while close:
                        lane, close = first_lane(close), close & (close - 1)
                        radii = our_radius[row] + radius[j + c + lane]
                        if not balls_intersect(x, our_points[row], points[j + c + lane], radii, caps, 0, 2):
                            near ^= 1 << lane
                    out[row] = joined(out[row], values, j + c, near, greatest)
