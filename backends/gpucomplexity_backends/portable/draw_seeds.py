"""One step of k-means++ seeding (Arthur and Vassilvitskii, 2007), defined in array code."""

from __future__ import annotations

from ..algorithms.kmeans import TINY
from ..protocol import Array, Backend, Grid, Norm


def draw_seeds(backend: Backend, grid: Grid, nearest: Array, newest: Array, uniforms: Array) -> tuple[Array, Array]:
    """Lower `nearest` by the distances from the `newest` seed, and draw a row in proportion to it.

    Weights are rounded up to whole numbers, so their running sum is exact and only a seed's duplicates
    have none. If no row has any, row 0 is drawn. Returns the rows and `nearest`, which may be reused.
    """
    xp = backend.xp
    nearest = xp.minimum(nearest, backend.distances(backend.take_rows(grid.points, newest), grid.columns, Norm()))
    return draw(backend, grid, nearest, uniforms), nearest


def draw(backend: Backend, grid: Grid, nearest: Array, uniforms: Array) -> Array:
    """(batch, runs): a row for each run, drawn in proportion to its `nearest` distance."""
    xp = backend.xp
    most = xp.max(nearest, axis=2, keepdims=True)
    running = xp.cumulative_sum(xp.ceil(nearest * (2.0**grid.bits / xp.maximum(most, TINY))), axis=2)
    target = xp.floor(running[:, :, -1:] * uniforms[:, None])
    return xp.argmax(xp.astype(running > target, xp.int8), axis=2)
