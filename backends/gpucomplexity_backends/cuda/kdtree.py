"""Splitting a level of the k-d tree on the GPU, by sorting each node."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import f32, f64, thread, threads
from ..compiled.float32_filter import APPROX_FAR, Float32Scaling
from ..compiled.kdtree import rows_of
from ..protocol import Array

if TYPE_CHECKING:
    from . import CudaBackend


def split_nodes(
    backend: CudaBackend, points: Array, sizes: Array, scaling: Float32Scaling, axes: Array, keys: Array
) -> None:
    """With a float32 coordinate in its upper half, a key read as a float64 orders as the coordinate does."""
    size = keys.shape[1] // axes.shape[1]
    bits = size.bit_length() - 1, keys.shape[1].bit_length() - 1
    halves = rows_of(keys), keys.view(f32).reshape(*keys.shape, 2)
    backend.launch(_write_keys, keys.size, points, sizes, axes, scaling.centre, scaling.scale, *bits, *halves)
    keys.view(f64).reshape(-1, size).sort(axis=1)


def _write_keys(
    first: int, stop: int, points: Array, sizes: Array, axes: Array, centre: Array, scale: Array,
    node_bits: int, subset_bits: int, rows: Array, coordinates: Array,
) -> None:  # fmt: skip
    for item in range(first + thread(), stop, threads()):
        b = item >> subset_bits
        at = item - (b << subset_bits)
        row, f = rows[b, at, 0], axes[b, at >> node_bits]
        coordinates[b, at, 1] = f32((points[b, row, f] - centre[b, f]) * scale[b]) if row < sizes[b] else APPROX_FAR
