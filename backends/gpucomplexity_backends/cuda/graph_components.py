"""The connected components of dense graphs on the GPU, by union-find."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import i32
from ..compiled.union_find import roots_of, unite
from ..protocol import Array
from .collectives import warp_item
from .intrinsics import lane

if TYPE_CHECKING:
    from . import CupyBackend


def graph_components(backend: CupyBackend, joined: Array) -> Array:
    count, size, _ = joined.shape
    parent = backend.xp.arange(count * size, dtype=i32)
    backend.launch_warps(_unite_neighbours, count * size, joined, parent)
    return roots_of(backend, parent, count)


def _unite_neighbours(count: int, joined: Array, parent: Array) -> None:
    row, size = warp_item(), i32(joined.shape[1])
    b = row // size
    for j in range(lane(), row - b * size if row < count else 0, 32):
        if joined[b, row - b * size, j]:
            unite(parent, row, b * size + j)
