"""Sites in the order of their groups, so that a search skips whole leaves of a group that it does not seek."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..protocol import PADDING, Array
from .dialect import i32
from .kdtree import bounding_boxes
from .rough import pack
from .sites import FIRST, PLACE, STOP, Sites

if TYPE_CHECKING:
    from . import CompiledBackend


def by_group(backend: CompiledBackend, sites: Sites, group: Array) -> Sites:
    """The same sites, sorted by `group`, which has an entry for each. Within a group they keep their order."""
    xp, batch, numbers = backend.xp, len(sites.sizes), backend.arange(sites.count)
    keys = xp.where(sites.spans[:, FIRST] < sites.spans[:, STOP], group, PADDING).reshape(batch, -1)
    order = (xp.argsort(keys, axis=1, stable=True) + backend.arange(batch)[:, None] * sites.width).ravel()
    packed = pack(backend, sites.packed.x[order].reshape(batch, sites.width, -1), sites.packed.frame)
    spans, renumbered = sites.spans[order], xp.empty(sites.count, dtype=i32)
    spans[:, PLACE], renumbered[order] = numbers, numbers
    boxes, axes = bounding_boxes(backend, packed, sites.sizes) if sites.boxes.size else (sites.boxes, sites.axes)
    return replace(sites, packed=packed, spans=spans, home=renumbered[sites.home], boxes=boxes, axes=axes)
