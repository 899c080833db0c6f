"""Exact Euclidean search of wide rows on the GPU, behind a float16 matrix product from cuBLAS.

Each point is scaled to one length and rounded to float16, which moves it by at most 2**-11 of that. The product
accumulates in float32; tensor cores truncate, so each term is allowed 2**-21 of the sum of magnitudes, which also
covers coordinates that underflow. So |q|^2 + |p|^2 - 2 q.p is off by less than `_error` times |q|^2 + |p|^2.
TF32 plays no part. Only points whose lower bound is within a query's threshold are measured.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import cupy
import numpy as np

from ..compiled.dialect import f32, i32
from ..compiled.float32_filter import LEAF
from ..compiled.search import Search
from ..compiled.unique_points import PLACE, UniquePoints
from ..protocol import Array
from .refine import HALF_LENGTH, PRODUCTS, refine
from .ties import is_short, sample_size

if TYPE_CHECKING:
    from . import CupyBackend

MIN_NORM = f32(2.0**-60)
"""A shorter point counts as the origin, which `MIN_ABS_ERROR` allows for."""
VISIT_COST = 32
"""About how many pairs the tiled kernel measures in the time that a warp takes for one."""
PRODUCT_GAIN = 8
"""About how many features a product takes in the time of one in a kernel."""


def _error(d: int) -> float:
    return 2.0**-10 + (d + 16) * 2.0**-20


def filters_well(backend: CupyBackend, unique: UniquePoints, search: Search) -> bool:
    """Whether the product rules out nearly all points for a sample of the queries, or the search is too short to care.

    It does not where clusters are much tighter than they are far apart, or where most distances tie.
    """
    batch, side = len(unique.sizes), min(unique.width, backend.product_side)
    if is_short(backend, unique, search.most):
        return True
    if "filters well" not in unique.derived:
        sample, visits = sample_size(backend, unique, search.most), backend.xp.zeros(1, dtype=i32)
        _search_tiles(backend, unique, replace(search, most=sample), side, visits)
        allowed = batch * sample * (2 * search.near.shape[1] + side // VISIT_COST)
        unique.derived["filters well"] = int(visits[0]) <= allowed
    return unique.derived["filters well"]


def product_search(backend: CupyBackend, unique: UniquePoints, search: Search) -> None:
    _search_tiles(backend, unique, search, unique.width)


def _search_tiles(backend: CupyBackend, unique: UniquePoints, search: Search, stop: int, visits: Array = None) -> None:
    """Search among the points up to `stop`."""
    xp, batch, d = backend.xp, len(unique.sizes), unique.packed.x.shape[1]
    if "halves" not in unique.derived:
        unique.derived["halves"] = _halves(backend, unique)
    halves = unique.derived["halves"]
    points, approx = halves[: unique.count].reshape(batch, unique.width, -1), xp.empty(search.near.shape, dtype=f32)
    side, shrink = min(unique.width, backend.product_side), f32(1 - _error(d))
    places = unique.spans[xp.clip(search.todo[:, : search.most], 0, len(unique.spans) - 1), PLACE]
    work = batch * side * (d // PRODUCT_GAIN + 32)
    for low, high in backend.strips(search.most, work, batch * (4 * side + 2 * d), multiple=LEAF):
        queries = halves.take(places[:, low:high], axis=0)
        for first in range(0, stop, side):
            products = _products(queries, points[:, first : first + side])
            refine(backend, unique, search, approx, low, products, first, shrink, PRODUCTS, visits=visits)
            del products
            backend.pace(work * (high - low) if first else 0)


def _halves(backend: CupyBackend, unique: UniquePoints) -> Array:
    """(rows, features) float16 of length HALF_LENGTH, with zeros up to a multiple of 8 features for tensor cores."""
    xp, packed, d = backend.xp, unique.packed, unique.packed.x.shape[1]
    factors = (HALF_LENGTH / xp.where(packed.norms < MIN_NORM, f32(np.inf), packed.norms)).reshape(-1, LEAF, 1)
    halves = xp.zeros((len(factors), LEAF, d + -d % 8), dtype=np.float16)
    xp.multiply(packed.blocks.transpose(0, 2, 1), factors, out=halves[:, :, :d])
    return halves.reshape(len(packed.x), -1)


def _products(queries: Array, points: Array) -> Array:
    """(batch, m, n) float32 from float16 (batch, m, d) and (batch, n, d). CuPy's own would round to float16."""
    cublas, runtime = cupy.cuda.cublas, cupy.cuda.runtime
    (batch, m, d), n = queries.shape, points.shape[1]
    out, one, zero = cupy.empty((batch, m, n), dtype=f32), np.ones(1, f32), np.zeros(1, f32)
    cublas.gemmStridedBatchedEx(
        cupy.cuda.Device().cublas_handle, cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, n, m, d, one.ctypes.data,
        points.data.ptr, runtime.CUDA_R_16F, d, points.strides[0] // 2,
        queries.data.ptr, runtime.CUDA_R_16F, d, m * d, zero.ctypes.data,
        out.data.ptr, runtime.CUDA_R_32F, n, m * n, batch, cublas.CUBLAS_COMPUTE_32F, cublas.CUBLAS_GEMM_DEFAULT,
    )  # fmt: skip
    return out
