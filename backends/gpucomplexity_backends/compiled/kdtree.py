"""A k-d tree for each subset of a batch, built level by level for all at once.

The tree is complete: the root is node 1, the children of node m are 2m and 2m + 1, and leaf l holds rows
l * LEAF onwards. Nodes past a subset's last row are empty.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..protocol import Array
from .dialect import f32, f64, i32, thread, threads, unfused
from .float32_filter import APPROX_FAR, LEAF, Float32Scaling, Packed

if TYPE_CHECKING:
    from . import CompiledBackend

SAMPLE = 16
"""Rows from which a node's widest feature is judged."""


def levels_for(rows: int) -> int:
    return ((rows - 1) // LEAF).bit_length()


def tree_order(backend: CompiledBackend, points: Array, sizes: Array, scaling: Float32Scaling, width: int = 0) -> Array:
    """(batch, `width` or rows): the first `sizes` rows of each subset in the order of the leaves, then any rows."""
    xp = backend.xp
    batch, n, d = points.shape
    points, span = xp.ascontiguousarray(points), LEAF << levels_for(n)
    keys = xp.tile(backend.arange(span), (batch, 1))
    for level in range(levels_for(n) + backend.splits_leaves):
        axes = xp.empty((batch, 1 << level), dtype=i32)
        backend.launch(_choose_axes, axes.size, points, sizes, rows_of(keys), span >> level, axes, cost=2 * SAMPLE * d)
        backend.split_nodes(points, sizes, scaling, axes, keys)
    return xp.minimum(rows_of(keys)[:, : width or n, 0], n - 1).astype(xp.int64)


def rows_of(keys: Array) -> Array:
    """A key's lower half, at [..., 0], is a row number. The upper half is for ordering."""
    return keys.view(i32).reshape(*keys.shape, 2)


def _choose_axes(first: int, stop: int, points: Array, sizes: Array, rows: Array, size: int, axes: Array) -> None:
    """For each node of a level, the feature in which a sample of its rows varies most."""
    for item in range(first + thread(), stop, threads()):
        b = item // axes.shape[1]
        node = item - b * axes.shape[1]
        widest, axis = f64(-1), 0
        for f in range(points.shape[2] if node * size < sizes[b] else 0):
            origin = points[b, min(rows[b, node * size, 0], sizes[b] - 1), f]
            total, squares = f64(0), f64(0)
            for sample in range(SAMPLE):
                row = min(rows[b, node * size + sample * (size // SAMPLE), 0], sizes[b] - 1)
                side = points[b, row, f] - origin
                total += side
                squares += unfused(side, side)
            spread = squares - unfused(total, total / SAMPLE)
            if spread > widest:
                widest, axis = spread, f
        axes[b, node] = axis


def bounding_boxes(backend: CompiledBackend, packed: Packed, sizes: Array) -> tuple[Array, Array]:
    """(batch, nodes, features, 2) float32 boxes, and the feature that best parts each node's children."""
    xp, batch, d = backend.xp, len(sizes), packed.points.shape[1]
    leaves = 1 << levels_for(packed.width)
    boxes, axes = xp.empty((batch, 2 * leaves, d, 2), dtype=f32), xp.zeros((batch, leaves), dtype=i32)
    backend.launch(_leaf_boxes, batch * leaves, packed.blocks, sizes, packed.width, leaves, boxes, cost=30 * d)
    while leaves := leaves // 2:
        backend.launch(_parent_boxes, batch * leaves, leaves, boxes, axes)
    return boxes, axes


def _leaf_boxes(first: int, stop: int, blocks: Array, sizes: Array, width: int, leaves: int, boxes: Array) -> None:
    for item in range(first + thread(), stop, threads()):
        b = item // leaves
        leaf = item - b * leaves
        for f in range(blocks.shape[1]):
            low, high = APPROX_FAR, -APPROX_FAR
            for lane in range(min(LEAF, sizes[b] - leaf * LEAF)):
                z = blocks[b * (width >> 5) + leaf, f, lane]
                low, high = z if z < low else low, z if z > high else high
            boxes[b, leaves + leaf, f, 0], boxes[b, leaves + leaf, f, 1] = low, high


def _parent_boxes(first: int, stop: int, nodes: int, boxes: Array, axes: Array) -> None:
    for item in range(first + thread(), stop, threads()):
        b = item // nodes
        node = item - b * nodes + nodes
        clearest = -APPROX_FAR
        for f in range(boxes.shape[2]):
            boxes[b, node, f, 0] = min(boxes[b, 2 * node, f, 0], boxes[b, 2 * node + 1, f, 0])
            boxes[b, node, f, 1] = max(boxes[b, 2 * node, f, 1], boxes[b, 2 * node + 1, f, 1])
            gap = boxes[b, 2 * node + 1, f, 0] - boxes[b, 2 * node, f, 1]
            if gap > clearest and boxes[b, node, f, 0] < boxes[b, node, f, 1]:
                clearest, axes[b, node] = gap, f
