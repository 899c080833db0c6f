"""The k-d tree on the CPU: splitting a level by branch-free quickselect, and walking it without a stack."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compiled.float32_filter import LEAF, Float32Scaling
from ..compiled.kdtree import levels_for
from ..protocol import Array

if TYPE_CHECKING:
    from . import NumbaBackend

ROW = 0xFFFFFFFF


def split_nodes(
    backend: NumbaBackend, points: Array, sizes: Array, scaling: Float32Scaling, axes: Array, keys: Array
) -> None:
    backend.launch(_split_nodes, axes.size, points, sizes, scaling.centre, axes, keys, cost=4 * keys.size / axes.size)


def _split_nodes(first: int, stop: int, points: Array, sizes: Array, centre: Array, axes: Array, keys: Array) -> None:
    size = keys.shape[1] // axes.shape[1]
    for item in range(first, stop):
        b, node = divmod(item, axes.shape[1])
        part, column = keys[b, node * size : min((node + 1) * size, sizes[b])], points[b, :, axes[b, node]]
        if len(part) > size // 2:
            origin = centre[b, axes[b, node]]
            for at in range(len(part)):
                row = part[at] & ROW
                bits = np.float64(column[row] - origin).view(np.int64)
                part[at] = ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~ROW) | row
            select(part, size // 2)


def select(keys: Array, rank: int) -> None:
    """Bring the `rank` least of distinct keys to the front."""
    low, high = 0, len(keys)
    while low < rank < high:
        quarter = (high - low) >> 2
        a, b, c = keys[low + quarter], keys[(low + high) >> 1], keys[high - 1 - quarter]
        pivot, split = max(min(a, b), min(max(a, b), c)), low
        if high - low == 2:
            pivot = max(a, b)
        for at in range(np.uint64(low), np.uint64(high)):
            key = keys[at]
            keys[at], keys[np.uint64(split)] = keys[np.uint64(split)], key
            split += key < pivot
        low, high = (split, high) if split < rank else (low, split)


def near_child(boxes: Array, b: int, node: int, axis: int, coordinate: float) -> int:
    """The child of a node on whose side of the split a coordinate lies."""
    return 2 * node + (1 if coordinate >= boxes[b, 2 * node + 1, axis, 0] else 0)


def next_node(node: int, trail: int, height: int) -> tuple[int, int, int]:
    """Leave a node for the nearest sibling not yet seen; node 0 ends the walk.

    A walk starts at node 1 with trail 1, and doubles the trail as it descends. A set bit marks a level
    whose second child is being visited, so no stack is needed.
    """
    while trail & 1:
        node, trail, height = node >> 1, trail >> 1, height + 1
    return (node ^ 1 if node > 0 else node), trail + 1, height


def points_by_node(values: Array, join: np.ufunc) -> Array:
    """(batch, nodes): the (batch, width) values of the points under each node, joined. Padding counts as 0."""
    leaves = join.reduce(values.reshape(len(values), -1, LEAF), axis=2, dtype=values.dtype)
    count = 1 << levels_for(values.shape[1])
    nodes = np.zeros((len(values), 2 * count), values.dtype)
    nodes[:, count : count + leaves.shape[1]] = leaves
    while count := count // 2:
        children = nodes[:, 2 * count : 4 * count]
        nodes[:, count : 2 * count] = join(children[:, ::2], children[:, 1::2])
    return nodes
