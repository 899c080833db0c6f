"""Several labels laid out on one k-d tree. Class c of label l is the *set* 2l + c; a mask of sets fits an int64."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..compiled.dialect import i32, u32
from ..compiled.float32_filter import LEAF
from ..compiled.unique_points import FIRST, STOP, UniquePoints
from ..protocol import Array
from .kdtree import by_node
from .simd import aligned

if TYPE_CHECKING:
    from . import NumbaBackend


class LabelSets(NamedTuple):
    """Which points have rows in each set."""

    copies: Array
    """(blocks, sets, LEAF) int32: how many rows."""
    members: Array
    """(blocks, sets) uint32: the mask of the block's points that have any."""
    present: Array
    """(batch, nodes) int64: the mask of the sets that have rows under each node."""


def label_sets(backend: NumbaBackend, unique: UniquePoints, labels: Array) -> LabelSets:
    """The sets of (labels, batch, rows) flags."""
    shape, batch = (unique.count // LEAF, 2 * len(labels), LEAF), len(unique.sizes)
    sets = aligned(shape, i32), np.zeros(shape[:2], u32)
    backend.launch(_fill_blocks, shape[0], labels, unique.spans, unique.members, *sets, cost=100 * len(labels))
    present = np.bitwise_or.reduce((sets[1] != 0) << np.arange(shape[1]), axis=1)
    return LabelSets(*sets, by_node(present.reshape(batch, -1), np.bitwise_or, 0))


def _fill_blocks(
    first: int, stop: int, labels: Array, spans: Array, rows_by_point: Array, copies: Array, members: Array
) -> None:
    for point in range(first * LEAF, stop * LEAF):
        block, lane = point >> 5, point & 31
        for at in range(spans[point, FIRST], spans[point, STOP]):
            b, row = at // labels.shape[2], rows_by_point[at]
            for label in range(len(labels)):
                s = 2 * label + labels[label, b, row]
                copies[block, s, lane] += 1
                members[block, s] |= 1 << lane
