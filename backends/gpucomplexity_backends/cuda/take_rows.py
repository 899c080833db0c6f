"""A batched gather in one launch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import i32, thread, threads
from ..portable import take_rows as portable
from ..protocol import Array

if TYPE_CHECKING:
    from . import CupyBackend


WORDS = {8: "uint64", 4: "uint32", 1: "uint8"}
"""By their size, what values are copied as. Each is a form of the kernel."""


def take_rows(backend: CupyBackend, array: Array, index: Array) -> Array:
    xp, (batch, n, *rest) = backend.xp, array.shape
    if array.itemsize not in WORDS:
        return portable.take_rows(backend, array, index)
    out, word = xp.empty((*index.shape, *rest), dtype=array.dtype), WORDS[array.itemsize]
    if out.size:
        width, index = out.size // index.size, xp.asarray(index, dtype=xp.int64).reshape(batch, -1)
        parts = max(1, min(width, 32, backend.max_items // index.size))
        arrays = array.reshape(batch, n, width).view(word), index, out.reshape(-1, width).view(word)
        backend.launch(_take_rows, index.size * parts, parts, *arrays, form=list(WORDS).index(array.itemsize))
    return out


def _take_rows(first: int, stop: int, parts: int, array: Array, index: Array, out: Array) -> None:
    """Neighbouring threads share a row, in `parts`. The index -1, which means "no row", reads row 0."""
    m = i32(index.shape[1])
    for item in range(first + thread(), stop, threads()):
        row = item // parts
        b = row // m
        source = max(i32(index[b, row - b * m]), 0)
        for f in range(item - row * parts, i32(out.shape[1]), parts):
            out[row, f] = array[b, source, f]
