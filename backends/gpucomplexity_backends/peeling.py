"""`Backend.peel` as a function."""

from __future__ import annotations

from .protocol import Array, Backend


def peel(backend: Backend, columns: Array, signs: Array) -> Array:
    return backend.peel(columns, signs)
