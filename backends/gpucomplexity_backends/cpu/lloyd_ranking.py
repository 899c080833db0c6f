"""Ranking the centres of k-means for 16 rows at once, and the notes by which Hamerly's bounds then skip those rows."""

from __future__ import annotations

from typing import Any

from ..compiled.dialect import f32, i32
from ..compiled.float32_filter import APPROX_FAR, EPS, SQUARES
from ..protocol import Array
from .simd import at_most, blend, equal, greater, lesser, load, root, splat, store, where_less
from .tile import tile_of


def rank_centres(blocks: Array, block: int, approx: Array, run: int, caps: Array) -> tuple:
    """For each half of a block its *ranking*: the least float32 distances, the second least, and the labels."""
    _, k, d = approx.shape
    low = high = (splat(APPROX_FAR), splat(APPROX_FAR), splat(i32(0)))
    for c in range(0, k - 1, 2):
        found = tile_of(blocks, block, approx, (run * k + c) * d, (run * k + c + 1) * d, 1, caps, 0, SQUARES)
        low = _consider(_consider(low, found[0], c), found[2], c + 1)
        high = _consider(_consider(high, found[1], c), found[3], c + 1)
    if k & 1:
        last = (run * k + k - 1) * d
        found = tile_of(blocks, block, approx, last, last, 1, caps, 0, SQUARES)
        low, high = _consider(low, found[0], k - 1), _consider(high, found[1], k - 1)
    return low, high


def _consider(ranking: Any, found: Any, c: int) -> Any:
    best, second, label = ranking
    return lesser(best, found), lesser(second, greater(best, found)), where_less(found, best, splat(i32(c)), label)


def recall_ranking(notes: Array, noted: int, labels: Array, run: int, at: int) -> Any:
    width = labels.shape[1]
    return load(notes, noted), load(notes, noted + width), load(labels, run * width + at)


def update_ranking(ranking: Any, found: Any, c: int) -> Any:
    """The ranking after centre c has moved. The labels stay, and the second distance stays a lower bound."""
    best, second, label = ranking
    own = equal(label, splat(i32(c)))
    return blend(own, found, best), blend(own, second, lesser(second, found)), label


def _bound_gap(ranking: Any, abs_error: Any, d: int) -> Any:
    """`compiled.lloyd.bound_gap`, for 16 rows."""
    return root(ranking[1]) * splat(f32(1) - f32(2 * d + 16) * EPS) - root(ranking[0]) - abs_error


def note_expiry(notes: Array, at: int, now: Any, ranking: Any, abs_error: Any, d: int) -> int:
    """Note the total shift at which each row becomes unsettled. Returns the mask of close calls."""
    bound_gap = _bound_gap(ranking, abs_error, d)
    store(notes, at, now + bound_gap)
    return at_most(bound_gap, splat(f32(0)))


def note_distances(notes: Array, at: int, step: int, ranking: Any, abs_error: Any, d: int) -> int:
    """Note each row's two least distances. Returns the mask of close calls, which stay unsettled until ranked anew."""
    close = at_most(_bound_gap(ranking, abs_error, d), splat(f32(0)))
    store(notes, at, ranking[0])
    store(notes, at + step, blend(close, splat(f32(0)), ranking[1]))
    return close
