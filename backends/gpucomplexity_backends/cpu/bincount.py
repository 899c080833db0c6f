"""Batched bincount on the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..protocol import Array

if TYPE_CHECKING:
    from . import NumbaBackend


def bincount(backend: NumbaBackend, ids: Array, size: int) -> Array:
    batch = len(ids)
    flat = (ids + np.arange(batch)[:, None] * (size + 1)).ravel()
    return np.bincount(flat, minlength=batch * (size + 1)).reshape(batch, size + 1)[:, :size]
