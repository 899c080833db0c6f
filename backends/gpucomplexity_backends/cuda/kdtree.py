"""Splitting a level of the k-d tree on the GPU, by sorting each node."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import f32, f64, thread, threads
from ..compiled.kdtree import rows_of
from ..compiled.rough import ROUGH_FAR, Frame
from ..protocol import Array

if TYPE_CHECKING:
    from . import CudaBackend


def split_nodes(backend: CudaBackend, points: Array, sizes: Array, frame: Frame, axes: Array, keys: Array) -> None:
    """With a float32 coordinate in its upper half, a key read as a float64 orders as the coordinate does."""
    size = keys.shape[1] // axes.shape[1]
    bits = size.bit_length() - 1, keys.shape[1].bit_length() - 1
    halves = rows_of(keys), keys.view(f32).reshape(*keys.shape, 2)
    backend.launch(_write_keys, keys.size, points, sizes, axes, frame.centre, frame.scale, *bits, *halves)
    keys.view(f64).reshape(-1, size).sort(axis=1)


def _write_keys(
    first: int, stop: int, points: Array, sizes: Array, axes: Array, centre: Array, scale: Array,
    node_bits: int, member_bits: int, rows: Array, coordinates: Array,
) -> None:  # fmt: skip
    for item in range(first + thread(), stop, threads()):
        b = item >> member_bits
        at = item - (b << member_bits)
        row, f = rows[b, at, 0], axes[b, at >> node_bits]
        coordinates[b, at, 1] = f32((points[b, row, f] - centre[b, f]) * scale[b]) if row < sizes[b] else ROUGH_FAR
