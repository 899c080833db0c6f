"""The search on the GPU, a thread for each query: through the tree, or over every pair."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import FAR, FORM, f32, i32, jit, thread, threads
from ..compiled.float32_filter import APPROX_FAR, LEAF, approx_term
from ..compiled.kdtree import levels_for, near_child, next_node
from ..compiled.search import Search, begin, first_reach, geometry, group_runs, offer, settle, sole_group
from ..compiled.unique_points import PLACE, UniquePoints
from ..protocol import Array
from .tile import QUERIES, block_distances, by_feature

if TYPE_CHECKING:
    from . import CudaBackend

BLOCKS_TO_FILL = 1056
"""Eight for each multiprocessor of an H100. With fewer, the sites are split among several blocks."""


def search(backend: CudaBackend, unique: UniquePoints, search: Search) -> None:
    xp, packed, scaling = backend.xp, unique.packed, unique.packed.scaling
    batch, k = len(unique.sizes), search.near.shape[1]
    asked = backend.arange(search.most) < search.counts[:, None]
    todo = xp.ascontiguousarray(xp.where(asked, search.todo[:, : search.most], -1), i32)
    queries = by_feature(backend, packed.blocks, unique.spans[xp.maximum(todo, 0), PLACE])
    points = queries, packed.blocks, packed.abs_error, scaling.approx_caps, unique.sizes, unique.width
    lists = search.base, search.near, xp.empty(search.near.shape, dtype=f32), search.dist, search.floor
    if unique.boxes.size:
        tree = unique.boxes, unique.axes, levels_for(unique.width), group_runs(backend, unique, search.group)
        wanted = search.group, search.alike, search.bound, scaling.scale
        backend.launch(_walk, todo.size, todo, *points, *tree, *wanted, *lists, *geometry(unique), form=scaling.form)
        return

    blocks = queries.shape[2] // QUERIES
    splits = max(1, min(BLOCKS_TO_FILL // (blocks * batch), unique.width // (2 * LEAF), 64))
    parts = backend.full((todo.size * splits, k), -1, i32), backend.full((todo.size * splits, k), APPROX_FAR, f32)
    scan = todo, *points, search.group, search.alike, splits, *parts, *geometry(unique)
    backend.run_kernel(_scan, (blocks, batch, splits), QUERIES, *scan, form=scaling.form)
    backend.launch(_merge, todo.size, todo.ravel(), packed.abs_error, splits, *parts, *lists, *geometry(unique))


def _walk(
    first: int, stop: int, todo: Array,
    queries: Array, blocks: Array, abs_error: Array, approx_caps: Array, sizes: Array, width: int,
    boxes: Array, axes: Array, levels: int, runs: Array,
    group: Array, alike: int, bound: Array, scale: Array,
    base: int, near: Array, approx: Array, dist: Array, floor: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int,
) -> None:  # fmt: skip
    d, most = i32(blocks.shape[1]), i32(todo.shape[1])
    for item in range(first + thread(), stop, threads()):
        b = item // most
        slot = item - b * most
        q = todo[b, slot]
        if q < 0:
            continue
        own, spare, line = group[q], abs_error[spans[q, PLACE]], q - base
        limit = bound[own] if bound.size > 0 else FAR
        reach = first_reach(limit, scale[b], spare, d, power)
        begin(line, near, approx)
        node, trail, height = 1, 1, levels
        while node > 0:
            leaf = (node << height) - (1 << levels)
            sole = sole_group(group, runs, b * width, sizes[b], leaf, height)
            enter = sole == -1 or (sole >= 0 and (sole == own) == (alike == 1))
            if enter:
                gap = f32(0)
                for f in range(d):
                    below, above = (
                        boxes[b, node, f, 0] - queries[b, f, slot],
                        queries[b, f, slot] - boxes[b, node, f, 1],
                    )
                    side = below if below > above else above
                    gap += approx_term(side if side > 0 else f32(0), approx_caps[b, f], FORM)
                enter = gap <= reach
            if enter and height > 0:
                node = near_child(boxes, b, node, axes[b, node], queries[b, axes[b, node], slot])
                trail, height = 2 * trail, height - 1
                continue
            block = b * (width >> 5) + leaf
            for lane in range(min(LEAF, sizes[b] - leaf * LEAF) if enter else 0):
                value, point = f32(0), block * LEAF + lane
                for f in range(d):
                    value += approx_term(queries[b, f, slot] - blocks[block, f, lane], approx_caps[b, f], FORM)
                if value <= reach and (group[point] == own) == (alike == 1):
                    reach = min(
                        reach, offer(value, point, q, spare, line, near, approx, spans, members, x, caps, power)
                    )
            node, trail, height = next_node(node, trail, height)
        least = settle(q, limit, line, near, dist, floor, spans, x, caps, power)
        if bound.size > 0 and least < bound[own]:
            bound[own] = least  # racing threads may leave a looser bound, which is still one


def _scan(
    todo: Array, queries: Array, blocks: Array, abs_error: Array, approx_caps: Array, sizes: Array, width: int,
    group: Array, alike: int, splits: int, near: Array, approx: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int,
) -> None:  # fmt: skip
    """Each split of a member's blocks gives each query a list of its own. No bound would save any work."""
    values = jit.shared_memory(f32, LEAF * QUERIES)
    t, b, split, most = i32(jit.threadIdx.x), i32(jit.blockIdx.y), i32(jit.blockIdx.z), i32(todo.shape[1])
    slot = i32(jit.blockIdx.x) * QUERIES + t
    if todo[b, slot - t] < 0:
        return
    q = todo[b, slot] if slot < most else i32(-1)
    own, spare, line = group[max(q, 0)], abs_error[spans[max(q, 0), PLACE]], (b * most + slot) * splits + split
    reach = APPROX_FAR if q >= 0 else f32(-1)
    for leaf in range(split, (sizes[b] + LEAF - 1) >> 5, splits):
        block = b * (width >> 5) + leaf
        if block_distances(queries, b, slot, blocks, block, approx_caps, reach, values):
            for lane in range(min(LEAF, sizes[b] - leaf * LEAF)):
                value, point = values[lane * QUERIES + t], block * LEAF + lane
                if value <= reach and (group[point] == own) == (alike == 1):
                    reach = offer(value, point, q, spare, line, near, approx, spans, members, x, caps, power)


def _merge(
    first: int, stop: int, todo: Array, abs_error: Array, splits: int, part_near: Array, part_approx: Array,
    base: int, near: Array, approx: Array, dist: Array, floor: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int,
) -> None:  # fmt: skip
    for item in range(first + thread(), stop, threads()):
        q = todo[item]
        if q < 0:
            continue
        spare, line, reach = abs_error[spans[q, PLACE]], q - base, APPROX_FAR
        begin(line, near, approx)
        for part in range(item * splits, (item + 1) * splits):
            for j in range(near.shape[1]):
                value, point = part_approx[part, j], part_near[part, j]
                if point >= 0 and value <= reach:
                    reach = offer(value, point, q, spare, line, near, approx, spans, members, x, caps, power)
        settle(q, FAR, line, near, dist, floor, spans, x, caps, power)
