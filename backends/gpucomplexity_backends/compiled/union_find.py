"""A union-find forest that many threads may use at once. A root is the lowest element of its set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..protocol import Array
from .dialect import atomic_cas, i32, i64, thread, threads

if TYPE_CHECKING:
    from . import CompiledBackend


def find_root(parent: Array, at: int) -> int:
    """The root, with path splitting. Only an ancestor is ever written, so other threads may do the same."""
    above = parent[at]
    while above != at:
        higher = parent[above]
        if higher != above:
            parent[at] = higher
        at, above = above, higher
    return i32(at)


def unite(parent: Array, i: int, j: int) -> None:
    a, b = find_root(parent, i), find_root(parent, j)
    while a != b:
        low, high = min(a, b), max(a, b)
        seen = atomic_cas(parent, high, high, low)
        if seen == high:
            break
        a, b = find_root(parent, seen), low  # another thread hung it first; `seen` is lower, so this ends


def roots_of(backend: CompiledBackend, parent: Array, batch: int) -> Array:
    """(batch, n): the roots in `batch` forests of one size, each counted from its own first element."""
    roots = backend.xp.empty((batch, len(parent) // batch), dtype=i64)
    backend.launch(_roots, len(parent), parent, roots)
    return roots


def _roots(first: int, stop: int, parent: Array, roots: Array) -> None:
    n = i32(roots.shape[1])
    for at in range(first + thread(), stop, threads()):
        b = at // n
        roots[b, at - b * n] = find_root(parent, at) - b * n
