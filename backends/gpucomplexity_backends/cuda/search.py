"""The search on the GPU: which of its three forms serves a batch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.float32_filter import CAPPED_SQUARES, SQUARES
from ..compiled.search import Search
from ..compiled.unique_points import UniquePoints
from .brute_search import brute_search
from .product_search import filters_well, product_search
from .tree_search import tree_search

if TYPE_CHECKING:
    from . import CupyBackend


def search(backend: CupyBackend, unique: UniquePoints, search: Search) -> None:
    form = unique.packed.scaling.form
    if unique.boxes.size:
        tree_search(backend, unique, search)
    elif form != SQUARES or unique.packed.x.shape[1] < backend.wide_features:
        brute_search(backend, unique, search, form)
    elif filters_well(backend, unique, search):
        product_search(backend, unique, search)
    else:  # under caps that are infinite, this form is the same distance, from differences rather than products
        brute_search(backend, unique, search, CAPPED_SQUARES)
