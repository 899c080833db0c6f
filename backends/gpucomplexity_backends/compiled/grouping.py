"""Unique points in the order of their groups, so that a search skips whole leaves of a group that it does not seek."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..protocol import PADDING_LABEL, Array
from .dialect import i32
from .float32_filter import pack
from .kdtree import bounding_boxes
from .unique_points import FIRST, PLACE, STOP, UniquePoints

if TYPE_CHECKING:
    from . import CompiledBackend


def by_group(backend: CompiledBackend, unique: UniquePoints, group: Array) -> UniquePoints:
    """The same points, sorted by `group`, which has an entry for each. Within a group they keep their order."""
    xp, batch, numbers = backend.xp, len(unique.sizes), backend.arange(unique.count)
    keys = xp.where(unique.spans[:, FIRST] < unique.spans[:, STOP], group, PADDING_LABEL).reshape(batch, -1)
    order = (xp.argsort(keys, axis=1, stable=True) + backend.arange(batch)[:, None] * unique.width).ravel()
    x = unique.packed.x[xp.minimum(order, len(unique.packed.x) - 1)]
    packed = pack(backend, x.reshape(batch, unique.width, -1), unique.packed.scaling)
    spans, renumbered = unique.spans[order], xp.empty(unique.count, dtype=i32)
    spans[:, PLACE], renumbered[order] = numbers, numbers
    boxes, axes = bounding_boxes(backend, packed, unique.sizes) if unique.boxes.size else (unique.boxes, unique.axes)
    return replace(unique, packed=packed, spans=spans, inverse=renumbered[unique.inverse], boxes=boxes, axes=axes)
