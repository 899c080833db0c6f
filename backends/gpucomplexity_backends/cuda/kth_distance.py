"""The k-th nearest row on the GPU, by a radix select in each row of the tile."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import i32, u64
from ..protocol import NO_TIE, Array, KthDistance
from .collectives import radix_select
from .intrinsics import block, block_thread, block_threads

if TYPE_CHECKING:
    from . import CupyBackend


def kth_nearest(backend: CupyBackend, found: Array, tile: slice, k: int) -> KthDistance:
    xp, (batch, m, n) = backend.xp, found.shape
    last, key = xp.empty((batch, m)), xp.empty((batch, m), dtype=i32)
    arguments = found.view(u64).reshape(-1, n), tile.start, m, k, last.view(u64).ravel(), key.ravel()
    backend.launch_blocks(_select_kth, batch * m, backend.threads_for(n), *arguments)
    return KthDistance(last, key)


def _select_kth(bits: Array, top: int, m: int, k: int, last: Array, key: Array) -> None:
    """If the k-th distance ties with the next, the row is overwritten with the tied rows' keys, to select again."""
    row, n, tie = block(), i32(bits.shape[1]), u64(NO_TIE)
    value, rank, equals = radix_select(bits, row, n, k, True)
    if rank + 1 < equals:
        for j in range(block_thread(), n, block_threads()):
            bits[row, j] = u64(((top + row % m) ^ j) if bits[row, j] == value else NO_TIE)
        tie = radix_select(bits, row, n, rank, True)[0]
    if block_thread() == 0:
        last[row], key[row] = value, i32(tie)
