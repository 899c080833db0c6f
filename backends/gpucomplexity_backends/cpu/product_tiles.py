"""Sweeping the pairs of two lists of rounded rows, tile by tile and on all threads.

A kernel gets a tile and asks `lower_bounds` for one register tile of it at a time. Integer products are made there
and then. A float32 product, which any CPU can make, comes from BLAS for the whole tile.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..algorithms.range_blocks import are_mutual
from ..compiled.dialect import f32, i32
from ..properties import cached_property
from ..protocol import Array
from .integer_product import COLUMNS, ROWS, UNSIGNED_OFFSET, multiply_int8, multiply_int16
from .jit import compiled
from .product_filter import Rounded
from .simd import LANES, aligned, load, load_columns, load_one, mul_add, splat, store

if TYPE_CHECKING:
    from . import NumbaBackend

MULTIPLE = 192
"""Of both ROWS and COLUMNS."""
STEP, LOW, SLACK = range(3)
NO_WORDS, NO_PRODUCTS = np.empty((0, 0), i32), np.empty((0, 0), f32)


class Operand:
    """The rows `index` of `rounded`, padded to whole register tiles with rows that are infinitely far away.

    With a `sign` of -1 the bounds are those of negated distances.
    """

    def __init__(self, backend: NumbaBackend, rounded: Rounded, index: Array, sign: float = 1.0) -> None:
        self.backend, self.rounded, self.index, self.count = backend, rounded, index, len(index)
        self.padded, self.bits = self.pad(index, 0), 8 * rounded.values.itemsize
        self.terms = np.stack([rounded.step, rounded.low, rounded.slack]).take(self.padded, axis=1)
        self.sign = sign
        if sign < 0:
            self.terms[LOW] = -(self.terms[LOW] + self.terms[SLACK])
        self.terms[LOW, self.count :] = np.inf
        self.starts = rounded.total[self.padded] * i32(-UNSIGNED_OFFSET * (self.bits == 8))

    def pad(self, values: Array, fill: float) -> Array:
        """A value for each row, and `fill` for the padding."""
        return np.concatenate([values, np.full(-len(values) % MULTIPLE, fill, values.dtype)])

    @cached_property
    def values(self) -> Array:
        return self.rounded.values.take(self.padded, axis=0)

    @cached_property
    def panels(self) -> Array:
        words = self.rounded.values.view(i32)
        panels = aligned((len(self.padded) // COLUMNS, words.shape[1], COLUMNS), i32, np.empty)
        flip = np.full(4, UNSIGNED_OFFSET * (self.bits == 8), np.uint8).view(i32)[0]
        self.backend.launch(_pack_panels, len(panels), words, self.padded, flip, panels, cost=panels[0].size / 2)
        return panels.reshape(len(panels), -1)


def _pack_panels(first: int, stop: int, words: Array, index: Array, flip: int, panels: Array) -> None:
    """Gather and transpose the rows `index` into panels, with the bits of `flip` inverted."""
    width = words.shape[1]
    for panel in range(first, stop):
        for c in range(0, COLUMNS, LANES):
            rows = index[panel * COLUMNS + c :]
            for low in range(0, width if width >= LANES else 0, LANES):
                at = min(low, width - LANES)
                for w, column in enumerate(load_columns(words, rows, at)):
                    store(panels, (panel * width + at + w) * COLUMNS + c, column ^ splat(flip))
            for w in range(0 if width >= LANES else width):
                for lane in range(LANES):
                    panels[panel, w, c + lane] = words[rows[lane], w] ^ flip


class Sought(NamedTuple):
    """Row i is paired with the columns first[i] <= j < stop[i], or if not `inside` with all the others."""

    first: Array
    stop: Array
    inside: bool = True

    def is_mutual(self) -> bool:
        """Whether, with rows and columns the same, each row is sought by those that it seeks."""
        return are_mutual(self.first, self.stop)


def sweep(rows: Operand, columns: Operand, sought: Sought, kernel: Callable, *args: object, both: bool = False) -> None:
    """Call ``kernel(tile, *args)`` on tiles that cover the sought pairs. No two calls at a time share a row.

    With `both`, rows and columns are the same, and the kernel gets only pairs with i <= j and may update both ends.
    """
    if not rows.count or not columns.count:
        return
    backend, function, in_blas = rows.backend, compiled(kernel), rows.bits == 32
    side = 768 if rows.rounded.values.shape[1] >= 256 or in_blas else 1536  # a tile is a few milliseconds' work
    height = min(side, MULTIPLE * -(-rows.count // (MULTIPLE * (4 * backend.workers.threads - 3))))
    width = height if both else side
    words, panels = (NO_WORDS, NO_WORDS) if in_blas else (rows.values.view(i32), columns.panels)
    ours, theirs = (rows.values, columns.values) if in_blas else (NO_PRODUCTS, NO_PRODUCTS)
    operands = rows.bits, words, rows.starts, rows.terms, panels, columns.terms, f32(-2 * rows.sign)
    ranges = rows.pad(sought.first.astype(i32), 0), rows.pad(sought.stop.astype(i32), 0), sought.inside, both
    locks = [threading.Lock() for _ in range(0, rows.count, height)]

    def visit(corner: Array) -> None:
        top, left = corner.tolist()
        with np.errstate(all="ignore"):  # macOS's BLAS raises false flags (numpy#28687)
            products = ours[top : top + height] @ theirs[left : left + width].T if in_blas else NO_PRODUCTS
        extent = top, min(top + height, rows.count), left, min(left + width, columns.count)
        with locks[top // height], locks[left // height] if both and left != top else nullcontext():
            function((extent, ranges, operands, products, aligned((ROWS, COLUMNS), f32)), *args)

    backend.workers.map(visit, _corners(sought, columns.count, height, width, both))


def _corners(sought: Sought, columns: int, height: int, width: int, both: bool) -> Array:
    """(tiles, 2): where the tiles with a sought pair begin. The order is round-robin, so that threads seldom wait.

    The diagonal goes first: if the rows are in a tree's order, their neighbours are there.
    """
    tops, lefts = np.arange(0, len(sought.first), height), np.arange(0, columns, width)
    widest, narrowest = (np.minimum, np.maximum), (np.maximum, np.minimum)
    first, stop = (f.reduceat(ends, tops)[:, None] for f, ends in zip(widest if sought.inside else narrowest, sought))
    rights = np.minimum(lefts + width, columns)
    needed = (first < rights) & (lefts < stop) if sought.inside else (lefts < first) | (stop < rights)
    band, strip = np.nonzero(np.triu(needed) if both else needed)
    order = np.argsort(np.where(band == strip, -1, (band + strip) % len(lefts)) if both else strip, kind="stable")
    return np.column_stack([tops[band], lefts[strip]])[order]


def count_register_tiles(tile: tuple) -> int:
    top, bottom, left, right = tile[0]
    return -((top - bottom) // ROWS) * -((left - right) // COLUMNS)


def register_tile(tile: tuple, at: int) -> tuple[int, int]:
    """The first row and column of the register tile number `at`.

    Integer products go down a panel while it is in the cache, and those from BLAS are read along their rows.
    """
    top, bottom, left, right = tile[0]
    if tile[3].size:
        i, j = divmod(at, -((left - right) // COLUMNS))
    else:
        j, i = divmod(at, -((top - bottom) // ROWS))
    return top + i * ROWS, left + j * COLUMNS


def sought_columns(tile: tuple, i: int, j: int) -> int:
    """The mask of the COLUMNS from j on that row i is paired with."""
    (_, bottom, _, right), (first, stop, inside, both) = tile[0], tile[1]
    mask = _below(stop[i] - j) & ~_below(first[i] - j)
    return (mask if inside else ~mask) & _below(right - j) & ~_below(i - j if both else 0) if i < bottom else 0


def _below(count: int) -> int:
    return -1 if count >= COLUMNS else (1 << max(count, 0)) - 1


def lower_bounds(tile: tuple, i: int, j: int) -> bool:
    """Put the bounds of the register tile at (i, j) in the tile's last array. False if it has no sought pair."""
    (top, _, left, _), _, (bits, words, starts, ours, panels, theirs, factor), products, out = tile
    r = 0
    while r < ROWS and not sought_columns(tile, i + r, j):
        r += 1
    if r == ROWS:
        return False
    if bits == 8:
        multiply_int8(words, i, panels, j, starts, out)
    elif bits == 16:
        multiply_int16(words, i, panels, j, starts, out)
    else:
        for r in range(ROWS):
            for c in range(0, COLUMNS, LANES):
                store(out, r * COLUMNS + c, load(products, (i - top + r) * products.shape[1] + j - left + c))
    for c in range(0, COLUMNS, LANES):
        step, low = load(theirs, j + c) * splat(factor), load(theirs, LOW * theirs.shape[1] + j + c)
        for r in range(ROWS):
            product, norms = load(out, r * COLUMNS + c) * step, load_one(ours, LOW * ours.shape[1] + i + r) + low
            store(out, r * COLUMNS + c, mul_add(product, load_one(ours, i + r), norms))
    return True
