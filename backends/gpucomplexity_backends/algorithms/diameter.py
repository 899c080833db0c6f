"""The greatest distances: the diameter, and the farthest row of one's own class."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..arrays import reduce_rows, to_host, transposed
from ..lazy_points import LazyPoints, read_rows, select_rows
from ..protocol import Array, Backend, Norm, Rows
from .radius_counts import length_of
from .range_blocks import range_steps

MANY_ENDS, PROBES = 4096, 16
"""With so many rows that may end the diameter, it pays to measure a few in full."""
CENTRE_ROWS = 512
"""Lazy points are centred on the mean of so many. In canonical order, the first rows are a random sample."""


def diameter(backend: Backend, rows: Rows, norm: Norm) -> Array:
    """(batch,): the greatest distance between two rows.

    By the triangle inequality, a pair can beat the best one known only if its two radii about the centre
    add up to more. That leaves few pairs, unless there are very many features.
    """
    xp, points = backend.xp, rows.points
    columns = None if isinstance(points, LazyPoints) else transposed(xp, points)

    def by_strip(function: Callable[[Array], Array]) -> Array:
        """`function` of the columns, or of each strip of them, joined along the last axis."""
        if columns is not None:
            return function(columns)
        return xp.concat(points.by_strip(backend, lambda strip: function(transposed(xp, strip))), axis=2)

    def distances_from(queries: Array) -> Array:
        return by_strip(lambda part: backend.distances(queries, part, norm))

    # Any centre gives the same answer, so that of some rows will do.
    some = transposed(xp, points.read(backend, slice(0, CENTRE_ROWS))) if columns is None else columns
    radius = found = length_of(xp, distances_from(xp.mean(some, axis=2)[:, None, :])[:, 0, :], norm)
    del some
    for _ in range(2):
        found = distances_from(read_rows(backend, points, xp.argmax(found, axis=1)[:, None]))[:, 0, :]
    known = xp.max(found, axis=1)
    to_beat = length_of(xp, known, norm)[:, None] * (1 - 1e-9)  # far more than rounding can take from the radii
    may_end = rows.is_first & (radius + xp.max(radius, axis=1, keepdims=True) >= to_beat)
    count = int(xp.max(xp.count_nonzero(may_end, axis=1)))
    # Rows of few values lie in the corners of their box, and often in two opposite ones. Wide rows hardly ever do.
    if count > MANY_ENDS and columns is not None:
        known = xp.maximum(known, reduce_rows(xp, xp.max, backend.distances(points[:, :PROBES, :], columns, norm)))
        low, high = xp.min(columns, axis=2)[:, None, :], xp.max(columns, axis=2, keepdims=True)
        if bool(xp.all(known >= backend.distances(low, high, norm)[:, 0, 0])):
            return known
    columns = None  # which makes room for the candidates
    ends = xp.argsort(xp.astype(~may_end, xp.int8), axis=1, stable=True)[:, :count]
    radius = backend.take_rows(xp.where(may_end, radius, -xp.inf), ends)
    order = xp.argsort(-radius, axis=1, stable=False)
    outermost, radius = backend.take_rows(ends, order), backend.take_rows(radius, order)
    first = xp.broadcast_to(backend.arange(count), outermost.shape)
    # Both halves ascend, so a threshold's place in the merged order counts the radii that pass it.
    merged = xp.argsort(xp.concat([-radius, xp.flip(radius - to_beat, axis=1)], axis=1), axis=1, stable=True)
    stop = xp.flip(xp.argsort(merged, axis=1, stable=False)[:, count:] - first, axis=1)
    return xp.max(_farthest(backend, select_rows(backend, points, outermost), first, stop, known, norm), axis=1)


def farthest_friend(backend: Backend, rows: Rows, norm: Norm) -> Array:
    """(batch, rows): each row's distance to the farthest row with its label."""
    xp = backend.xp
    by_label = xp.argsort(rows.labels, axis=1, stable=True)
    labels = backend.take_rows(rows.labels, by_label)
    counts = backend.bincount(labels, int(xp.max(labels)) + 1)
    stop = backend.take_rows(xp.cumulative_sum(counts, axis=1), labels)
    first = stop - backend.take_rows(counts, labels)
    floor = backend.full((labels.shape[0],), 0.0)
    found = _farthest(backend, select_rows(backend, rows.points, by_label), first, stop, floor, norm)
    return backend.take_rows(found, xp.argsort(by_label, axis=1, stable=False))


def _farthest(backend: Backend, points: Array, first: Array, stop: Array, floor: Array, norm: Norm) -> Array:
    """`Backend.farthest`, in pairs of blocks if the points are lazy."""
    if not isinstance(points, LazyPoints):
        return backend.farthest(points, first, stop, floor, norm)
    _, n, d = points.shape
    out = np.full(n, to_host(floor)[0])
    for step in range_steps(backend, to_host(first)[0], to_host(stop)[0], n, True, backend.search_rows(d, 1, n, norm)):
        rows = step.ours
        ranges = np.stack([step.first, step.stop])
        if step.theirs is not step.ours:  # theirs follow ours, and meet no row
            rows = np.concatenate([step.ours, step.theirs])
            ranges = np.pad(ranges, ((0, 0), (0, len(step.theirs)))) + len(step.ours)
        local_first, local_stop = (backend.asarray(ends[None]) for ends in ranges)
        known = backend.asarray(out[step.ours].min(keepdims=True))
        found = to_host(backend.farthest(points.read(backend, rows), local_first, local_stop, known, norm))
        out[step.ours] = np.maximum(out[step.ours], found[0, : len(step.ours)])
    return backend.asarray(out[None])
