"""One step of k-means++ seeding (Arthur and Vassilvitskii, 2007) on the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..algorithms.kmeans import TINY
from ..compiled.dialect import f64
from ..protocol import Array, Grid
from . import lazy_kmeans
from .simd import ceiling, greater, greatest_lane, lane_sum, lesser, load, load_one, splat, store

if TYPE_CHECKING:
    from . import NumbaBackend

STRIP = 256


def draw_seeds(
    backend: NumbaBackend, grid: Grid, nearest: Array, newest: Array, uniforms: Array
) -> tuple[Array, Array]:
    if isinstance(grid, lazy_kmeans.LazyGrid):
        return lazy_kmeans.draw_seeds(backend, grid, nearest, newest, uniforms)
    batch, d, n = grid.columns.shape
    strips = -(-n // STRIP)
    drawn, greatest = np.empty(newest.shape, np.int64), np.empty((*newest.shape, strips))
    seeds = backend.take_rows(grid.points, newest)
    cost = len(uniforms) * min(n, STRIP) * (1 + d) / 16
    backend.launch(_lower_distances, batch * strips, grid.columns, seeds, nearest, greatest, cost=cost)
    scales = 2.0**grid.bits / np.maximum(greatest.max(axis=2), TINY)
    backend.launch(_draw, drawn.size, nearest, scales, uniforms, greatest, drawn, cost=n / 4)
    return drawn, nearest


def _lower_distances(first: int, stop: int, columns: Array, seeds: Array, nearest: Array, greatest: Array) -> None:
    """An item is a strip of rows, which is read from memory once for all runs."""
    (_, d, n), runs = columns.shape, seeds.shape[1]
    for item in range(first, stop):
        b, strip = divmod(item, greatest.shape[2])
        low, high = strip * STRIP, min(n, (strip + 1) * STRIP)
        for run in range(runs):
            seed, distance, most = seeds[b, run], nearest[b, run], splat(0.0)
            for i in range(low, high - 31, 32):
                s0 = s1 = s2 = s3 = splat(0.0)
                for f in range(d):
                    value, at = load_one(seed, f), (b * d + f) * n + i
                    t0, t1 = value - load(columns, at), value - load(columns, at + 8)
                    t2, t3 = value - load(columns, at + 16), value - load(columns, at + 24)
                    s0, s1, s2, s3 = s0 + t0 * t0, s1 + t1 * t1, s2 + t2 * t2, s3 + t3 * t3
                most = greater(most, greater(_lower(distance, i, s0), _lower(distance, i + 8, s1)))
                most = greater(most, greater(_lower(distance, i + 16, s2), _lower(distance, i + 24, s3)))
            greatest[b, run, strip] = greatest_lane(most)
            for i in range(high & -32, high):
                total = 0.0
                for f in range(d):
                    total += (seed[f] - columns[b, f, i]) ** 2
                distance[i] = min(distance[i], total)
                greatest[b, run, strip] = max(greatest[b, run, strip], distance[i])


def _lower(distance: Array, i: int, found: Array) -> Array:
    found = lesser(found, load(distance, i))
    store(distance, i, found)
    return found


def _draw(first: int, stop: int, nearest: Array, scales: Array, uniforms: Array, strips: Array, drawn: Array) -> None:
    """An item is one run's draw: the strip is found from the strips' weights, and then the row within it."""
    for item in range(first, stop):
        b, run = divmod(item, len(uniforms))
        distance, weights, scale, total = nearest[b, run], strips[b, run], scales[b, run], 0.0
        for strip in range(len(weights)):
            weights[strip] = _weight(distance[strip * STRIP : (strip + 1) * STRIP], scale)
            total += weights[strip]
        left, row = np.floor(total * uniforms[run]), 0
        if left < total:
            while left >= weights[row // STRIP]:
                left, row = left - weights[row // STRIP], row + STRIP
            while left >= np.ceil(distance[row] * scale):
                left, row = left - np.ceil(distance[row] * scale), row + 1
        drawn[b, run] = row


def _weight(distance: Array, scale: float) -> float:
    lanes = splat(f64(0))
    for i in range(0, len(distance) - 7, 8):
        lanes = lanes + ceiling(load(distance, i) * splat(scale))
    total = lane_sum(lanes)
    for i in range(len(distance) & -8, len(distance)):
        total += np.ceil(distance[i] * scale)
    return total
