"""The greatest distances: the diameter, and the farthest row of one's own class."""

from __future__ import annotations

from ..arrays import pick, reduce_rows, transposed
from ..protocol import Array, Backend, Norm, Rows
from .radius_counts import length_of

MANY_ENDS, PROBES = 4096, 16
"""With so many rows that may end the diameter, it pays to measure a few in full."""


def diameter(backend: Backend, rows: Rows, norm: Norm) -> Array:
    """(batch,): the greatest distance between two rows.

    By the triangle inequality, a pair can beat the best one known only if its two radii about the centre
    add up to more. That leaves few pairs, unless there are very many features.
    """
    xp, points = backend.xp, rows.points
    columns = transposed(xp, points)

    def distances_from(point: Array) -> Array:
        return backend.distances(point[:, None, :], columns, norm)[:, 0, :]

    radius = found = length_of(xp, distances_from(xp.mean(columns, axis=2)), norm)
    for _ in range(2):
        found = distances_from(pick(backend, points, xp.argmax(found, axis=1)))
    known = xp.max(found, axis=1)
    to_beat = length_of(xp, known, norm)[:, None] * (1 - 1e-9)  # far more than rounding can take from the radii
    may_end = rows.is_first & (radius + xp.max(radius, axis=1, keepdims=True) >= to_beat)
    count = int(xp.max(xp.count_nonzero(may_end, axis=1)))
    if count > MANY_ENDS:  # rows of few values lie in the corners of their box, and often in two opposite ones
        known = xp.maximum(known, reduce_rows(xp, xp.max, backend.distances(points[:, :PROBES, :], columns, norm)))
        low, high = xp.min(columns, axis=2)[:, None, :], xp.max(columns, axis=2, keepdims=True)
        if bool(xp.all(known >= backend.distances(low, high, norm)[:, 0, 0])):
            return known
    ends = xp.argsort(xp.astype(~may_end, xp.int8), axis=1, stable=True)[:, :count]
    radius = backend.take_rows(xp.where(may_end, radius, -xp.inf), ends)
    order = xp.argsort(-radius, axis=1, stable=False)
    outermost, radius = backend.take_rows(ends, order), backend.take_rows(radius, order)
    first = xp.broadcast_to(backend.arange(count), outermost.shape)
    # Both halves ascend, so a threshold's place in the merged order counts the radii that pass it.
    merged = xp.argsort(xp.concat([-radius, xp.flip(radius - to_beat, axis=1)], axis=1), axis=1, stable=True)
    stop = xp.flip(xp.argsort(merged, axis=1, stable=False)[:, count:] - first, axis=1)
    candidates = backend.take_rows(points, outermost)
    return xp.max(backend.farthest(candidates, first, stop, known, norm), axis=1)


def farthest_friend(backend: Backend, rows: Rows, norm: Norm) -> Array:
    """(batch, rows): each row's distance to the farthest row with its label."""
    xp = backend.xp
    by_label = xp.argsort(rows.labels, axis=1, stable=True)
    labels = backend.take_rows(rows.labels, by_label)
    counts = backend.bincount(labels, int(xp.max(labels)) + 1)
    stop = backend.take_rows(xp.cumulative_sum(counts, axis=1), labels)
    first = stop - backend.take_rows(counts, labels)
    floor = backend.full((labels.shape[0],), 0.0)
    found = backend.farthest(backend.take_rows(rows.points, by_label), first, stop, floor, norm)
    return backend.take_rows(found, xp.argsort(by_label, axis=1, stable=False))
