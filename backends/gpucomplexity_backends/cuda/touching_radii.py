"""The radii of balls that touch their nearest enemy's, on the GPU: each row follows its own chain of enemies."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import f64, i32, thread, threads
from ..protocol import Array
from .intrinsics import local_array

if TYPE_CHECKING:
    from . import CupyBackend

MAX_CHAIN = 64
"""Links that one launch follows. Longer chains are rare, and take further launches."""


def touching_radii(backend: CupyBackend, enemy: Array, length: Array) -> Array:
    xp, radius = backend.xp, backend.full(enemy.shape, -1.0)
    for _ in range(0, enemy.shape[1], MAX_CHAIN - 1):
        backend.launch(_follow_chains, enemy.size, xp.ascontiguousarray(enemy), xp.ascontiguousarray(length), radius)
        if radius.min() >= 0:
            return radius
    raise RuntimeError("a chain of enemies did not end; please report this")


def _follow_chains(first: int, stop: int, enemy: Array, length: Array, radius: Array) -> None:
    """A radius is -1 until it is known. A thread that finds another's missing computes the same value itself."""
    chain, n = local_array(f64, MAX_CHAIN), i32(enemy.shape[1])
    for item in range(first + thread(), stop, threads()):
        b = item // n
        row, links = item - b * n, 0
        known = radius[b, row]
        while known < 0 and links < MAX_CHAIN:
            other = i32(enemy[b, row])
            if other < 0 or enemy[b, other] == row:
                known = length[b, row] / 2
            else:
                chain[links], links, row, known = length[b, row], links + 1, other, radius[b, other]
        if known >= 0:
            for link in range(links - 1, -1, -1):
                known = chain[link] - known
            radius[b, item - b * n] = known
