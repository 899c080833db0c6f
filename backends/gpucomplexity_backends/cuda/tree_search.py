"""Depth-first search of the k-d tree on the GPU, nearest box first.

A warp serves one query. It descends five levels at a time, so that its lanes test 32 boxes, and in a leaf they
measure 32 points.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..compiled.dialect import FORM, f32, i32, u64
from ..compiled.float32_filter import LEAF, approx_term
from ..compiled.kdtree import levels_for
from ..compiled.search import Search, first_threshold, geometry, group_runs, sole_group
from ..compiled.unique_points import PLACE, UniquePoints
from ..protocol import Array
from .collectives import warp_item, warp_min
from .intrinsics import block_thread, fmax, lane, max_registers
from .launches import THREADS
from .neighbour_lists import VISITED, begin, lane_key, limit_of, settle, visit_block, within
from .ties import Ties
from .tile import first_feature

if TYPE_CHECKING:
    from . import CupyBackend

REGISTERS = 64
"""The kernel waits on memory, so more warps gain more than the spills in its rare exact comparisons lose."""
STRIDE = 5
"""Levels in one descent."""
MAX_DESCENTS = 5
"""Enough for 2 ** 30 points."""


def tree_search(backend: CupyBackend, unique: UniquePoints, search: Search) -> None:
    xp, packed, scaling, batch = backend.xp, unique.packed, unique.packed.scaling, len(unique.sizes)
    if "boxes" not in unique.derived:
        unique.derived["boxes"] = _boxes_in_blocks(backend, unique.boxes)
    tree = unique.derived["boxes"], levels_for(unique.width), group_runs(backend, unique, search.group)
    points = packed.blocks.ravel(), packed.abs_error, scaling.scale, scaling.approx_caps, unique.sizes, unique.width
    wanted = search.group, search.alike, search.bound.view(u64)
    lists = search.base, search.near, xp.empty(search.near.shape, dtype=f32), search.dist, search.floor
    d = packed.x.shape[1]
    work = 8 * (d + 8) * min(unique.width, LEAF * search.near.shape[1] << d)  # a walk meets about 2 ** d leaves
    for low, high, ties in Ties(backend, unique, search).strips(search.most, batch * work):
        queries = search.todo, search.counts, low, high - low
        arguments = *queries, *tree, *points, *wanted, *lists, *geometry(unique), ties
        backend.launch_warps(_walk, batch * (high - low), *arguments, form=scaling.form)


def _boxes_in_blocks(backend: CupyBackend, boxes: Array) -> Array:
    """The nodes of all subsets, flat, and laid out like points whose features are the ends of their sides."""
    xp, nodes = backend.xp, boxes.reshape(-1, 2 * boxes.shape[2])
    if spare := -len(nodes) % LEAF:
        nodes = xp.concat([nodes, xp.zeros((spare, nodes.shape[1]), dtype=f32)])
    return nodes.reshape(-1, LEAF, nodes.shape[1]).transpose(0, 2, 1).ravel()


def _walk(
    count: int, todo: Array, counts: Array, low: int, m: int, boxes: Array, levels: int, runs: Array,
    blocks: Array, abs_errors: Array, scale: Array, approx_caps: Array, sizes: Array, width: int,
    group: Array, alike: int, bound: Array,
    base: int, near: Array, approx: Array, dist: Array, floor: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int, ties: Array,
) -> None:  # fmt: skip
    """The lanes hold 32 nodes of one `height`, from `start` on in leaves. Those of the descents above wait."""
    max_registers(REGISTERS)
    waiting = jit.shared_memory(i32, MAX_DESCENTS * THREADS)
    b = warp_item() // m
    if warp_item() >= count or low + warp_item() - b * m >= counts[b]:
        return
    q, d, size = todo[b, low + warp_item() - b * m], i32(x.shape[1]), sizes[b]
    place, own, slot = spans[q, PLACE], group[q], q - base
    abs_error, limit = abs_errors[place], limit_of(bound, own)
    threshold = first_threshold(limit, scale[b], abs_error, d, power)
    begin(slot, near, approx)
    start, height, depth, key, arrived = 0, max(levels - 1, 0) // STRIDE * STRIDE, 0, VISITED, True
    while True:
        if arrived:
            leaf = start + (lane() << height)
            sole, key, arrived = sole_group(group, runs, b * width, size, leaf, height), VISITED, False
            if sole == -1 or (sole >= 0 and (sole == own) == (alike == 1)):
                node, gap = (b << (levels + 1)) + (((1 << levels) + leaf) >> height), f32(0)
                ours, box = first_feature(place, d), first_feature(node, 2 * d)
                for f in range(x.shape[1]):
                    z, at = blocks[ours + f * LEAF], box + 2 * f * LEAF
                    side = fmax(fmax(boxes[at] - z, z - boxes[at + LEAF]), f32(0))
                    gap += approx_term(side, approx_caps[b, f], FORM)
                key = lane_key(gap)
        least = warp_min(key)
        if within(least, threshold):
            key, leaf = VISITED if key == least else key, start + ((least & 31) << height)
            if height:
                waiting[depth * THREADS + block_thread()] = key
                start, height, depth, arrived = leaf, height - STRIDE, depth + 1, True
            else:
                threshold = visit_block(
                    b * width + leaf * LEAF, size - leaf * LEAF, threshold, b, place, own,
                    blocks, approx_caps, group, alike, q, abs_error, slot, near, approx,
                    spans, members, x, caps, power, ties,
                )  # fmt: skip
        elif depth:
            height, depth = height + STRIDE, depth - 1
            start, key = start & -(32 << height), waiting[depth * THREADS + block_thread()]
        else:
            break
    settle(q, own, limit, bound, slot, near, dist, floor, spans, x, caps, power)
