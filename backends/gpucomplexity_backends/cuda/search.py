"""The search on the GPU: which of its three forms serves a batch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.float32_filter import SQUARES
from ..compiled.search import Search
from ..compiled.unique_points import UniquePoints
from .brute_search import brute_search
from .product_search import product_search
from .tree_search import tree_search

if TYPE_CHECKING:
    from . import CupyBackend


def search(backend: CupyBackend, unique: UniquePoints, search: Search) -> None:
    if unique.boxes.size:
        tree_search(backend, unique, search)
    elif unique.packed.scaling.form == SQUARES and unique.packed.x.shape[1] >= backend.wide_features:
        product_search(backend, unique, search)
    else:
        brute_search(backend, unique, search)
