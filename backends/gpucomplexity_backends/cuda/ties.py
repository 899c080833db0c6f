"""The work that ties add to a search, by which its launches are cut shorter.

A point that float32 cannot tell from the last of a query's list is compared with it in float64. Among one-hot rows
that is nearly every point, and among Gaussian ones hardly any.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..compiled.dialect import i32
from ..compiled.search import Search
from ..compiled.unique_points import UniquePoints
from ..protocol import Array

if TYPE_CHECKING:
    from . import CupyBackend

TIE_OPERATIONS = 2 * 3 * 32
"""In float64, for each feature: two distances of three operations, which hold up all 32 lanes."""
SAMPLE = 32
"""The most queries of each subset in a sample."""


def is_short(backend: CupyBackend, unique: UniquePoints, queries: int) -> bool:
    """Whether so many queries of each subset fit one launch, even if every point ties."""
    return queries * unique.count * _work_of_a_tie(backend, unique) <= backend.launch_work


def sample_size(backend: CupyBackend, unique: UniquePoints, queries: int) -> int:
    """How many of each subset's queries to launch while it is not known whether they tie."""
    fit = backend.launch_work // (unique.count * _work_of_a_tie(backend, unique))
    return min(queries, SAMPLE, max(fit, _fewest_queries(backend, unique)))


def _work_of_a_tie(backend: CupyBackend, unique: UniquePoints) -> int:
    return TIE_OPERATIONS * backend.float64_slowdown * unique.packed.x.shape[1]


def _fewest_queries(backend: CupyBackend, unique: UniquePoints) -> int:
    """Of each subset. They keep the card's float64 units busy, so a launch of fewer would take just as long."""
    warps = backend.multiprocessors * max(4, 64 // backend.float64_slowdown)
    return -(-warps // len(unique.sizes))


class Ties:
    """The ties of one search, as its first few queries show them."""

    def __init__(self, backend: CupyBackend, unique: UniquePoints, search: Search) -> None:
        self._backend = backend
        self._unique = unique
        self._work = 0 if is_short(backend, unique, search.most) else None
        """For one query of each subset, once that is known."""

    def strips(self, count: int, work: int = 0) -> Iterator[tuple[int, int, Array]]:
        """Ranges of `count` queries of this `work` beside their ties, each with the kernel's argument `ties`."""
        backend = self._backend
        unique = self._unique
        sample = 0
        if self._work is None:
            sample = sample_size(backend, unique, count)
            counter = backend.xp.zeros(1, dtype=i32)
            yield 0, sample, counter
            found = int(counter[0]) * _work_of_a_tie(backend, unique) // sample
            self._work = min(found, backend.launch_work // _fewest_queries(backend, unique))
        no_counter = backend.xp.empty(0, dtype=i32)
        for low, high in backend.strips(count - sample, work + self._work):
            yield sample + low, sample + high, no_counter
