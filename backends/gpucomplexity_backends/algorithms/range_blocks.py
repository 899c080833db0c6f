"""Work in which each row meets a range of other rows, cut into pairs of blocks for `LazyPoints`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from ..lazy_points import runs_of_groups
from ..protocol import Backend


class RangeStep(NamedTuple):
    """Row ``ours[i]`` meets the rows ``theirs[first[i] : stop[i]]``. All are on the host."""

    ours: np.ndarray
    theirs: np.ndarray
    """The very array `ours`, if the two sides are the same rows."""
    first: np.ndarray
    stop: np.ndarray


def are_mutual(first: np.ndarray, stop: np.ndarray) -> bool:
    """Whether the ranges cut the rows into runs that each meet themselves, or one other run that meets them."""
    begins = np.diff(first, prepend=-1) != 0
    edges = np.append(np.flatnonzero(begins), len(first))
    own = np.cumsum(begins) - 1
    met = own[np.minimum(first, len(first) - 1)]
    return bool(((first == edges[met]) & (stop == edges[met + 1]) & (met[edges[met]] == own)).all())


def range_steps(
    backend: Backend, first: np.ndarray, stop: np.ndarray, n_theirs: int, are_same: bool, rows_at_once: int
) -> Iterator[RangeStep]:
    """Steps in which each of our rows i meets each of theirs from first[i] to stop[i], once.

    If both sides `are_same` rows and meet mutually, one step serves two blocks, since a product may serve both.
    """
    is_mutual = are_same and are_mutual(first, stop)
    size = rows_at_once if are_same and n_theirs <= rows_at_once else rows_at_once // 2
    ours = list(runs_of_groups(first if is_mutual else np.zeros(len(first)), size))
    theirs = ours if are_same else list(runs_of_groups(np.zeros(n_theirs), size))

    def ranges(rows: slice, among: slice) -> np.ndarray:
        return np.clip(np.stack([first[rows], stop[rows]]), among.start, among.stop) - among.start

    pairs = []
    costs = []
    for rows, among in product(ours, theirs):
        n_met = np.maximum(np.diff(ranges(rows, among), axis=0), 0).sum()
        if n_met and not (is_mutual and among.start < rows.start):
            pairs.append((rows, among))
            costs.append(n_met / (2 if is_mutual and rows is among else 1))
    for rows, among in backend.workers.in_turn(pairs, costs):
        one, other = (np.arange(block.start, block.stop) for block in (rows, among))
        if rows is among:
            yield RangeStep(one, one, *ranges(rows, rows))
        elif is_mutual:
            both = np.concatenate([one, other])
            yield RangeStep(both, both, *np.hstack([ranges(rows, among) + len(one), ranges(among, rows)]))
        else:
            yield RangeStep(one, other, *ranges(rows, among))
