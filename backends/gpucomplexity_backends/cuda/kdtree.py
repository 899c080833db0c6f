"""Splitting a level of the k-d tree on the GPU: a block for each node selects its median and partitions it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..compiled.dialect import atomic_add, f32, i32, u64
from ..compiled.float32_filter import Float32Scaling
from ..protocol import Array
from .collectives import radix_select
from .intrinsics import (
    ballot,
    block,
    block_thread,
    block_threads,
    count_lanes,
    float_bits,
    from_lane,
    lane,
    lanes_before,
)  # fmt: skip

if TYPE_CHECKING:
    from . import CupyBackend

ROW = u64(0xFFFFFFFF)


def split_nodes(
    backend: CupyBackend, points: Array, sizes: Array, scaling: Float32Scaling, axes: Array, keys: Array
) -> None:
    nodes = keys.view(u64).reshape(axes.size, -1)
    arrays = points, sizes, axes, scaling.centre, scaling.scale, nodes, backend.xp.empty_like(nodes)
    backend.launch_blocks(_split_nodes, len(nodes), backend.threads_for(nodes.shape[1]), *arrays)


def _split_nodes(
    points: Array, sizes: Array, axes: Array, centre: Array, scale: Array, nodes: Array, keys: Array
) -> None:
    """A key is a float32 coordinate, in bits that order as it does, above the row's number."""
    filled = jit.shared_memory(i32, 2)
    size, b = i32(nodes.shape[1]), block() // i32(axes.shape[1])
    node = block() - b * i32(axes.shape[1])
    count, f = min(sizes[b] - node * size, size), axes[b, node]
    if 2 * count <= size:
        return
    origin, factor = centre[b, f], scale[b]
    for at in range(block_thread(), count, block_threads()):
        row = nodes[block(), at] & ROW
        bits = float_bits(f32((points[b, i32(row), f] - origin) * factor))
        ordered = (bits ^ ((bits >> 31) & 0x7FFFFFFF)) >> 1  # 31 bits, with a sign
        keys[block(), at] = (u64(ordered + (1 << 30)) << u64(32)) | row
    if block_thread() == 0:
        filled[0], filled[1] = 0, size >> 1
    median = radix_select(keys, block(), count, size >> 1, False)[0]

    for start in range(block_thread() - lane(), count, block_threads()):
        key, real = keys[block(), min(start + lane(), count - 1)], start + lane() < count
        below, above, place = ballot(real and key < median), ballot(real and key >= median), 0
        if lane() < 2:
            place = atomic_add(filled, lane(), count_lanes(above if lane() else below))
        place = from_lane(place, 0 if key < median else 1)
        if real:
            nodes[block(), place + count_lanes((below if key < median else above) & lanes_before())] = key
