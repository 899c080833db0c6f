"""The two steps of Lanczos's iteration on the GPU, each in one launch for a whole stack of matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..algorithms.lanczos import NEGLIGIBLE
from ..compiled.dialect import f64, i32, sqrt
from ..protocol import Array
from .collectives import block_sum, warp_item, warp_sum
from .intrinsics import block, block_thread, block_threads, lane, warp, warps

if TYPE_CHECKING:
    from . import CupyBackend

MIN_LENGTH = f64(NEGLIGIBLE)


def matvec(backend: CupyBackend, matrices: Array, vectors: Array) -> Array:
    out = backend.xp.empty(matrices.shape[:2])
    backend.launch_warps(_matvec, out.size, matrices, vectors, out)
    backend.pace(64 * matrices.size)
    return out


def _matvec(count: int, matrices: Array, vectors: Array, out: Array) -> None:
    b, total = warp_item() // i32(out.shape[1]), f64(0)
    i = warp_item() - b * i32(out.shape[1])
    if warp_item() < count:
        for j in range(lane(), i32(vectors.shape[1]), 32):
            total += matrices[b, i, j] * vectors[b, j]
        out[b, i] = warp_sum(total)


def extend_basis(backend: CupyBackend, basis: Array, step: int, image: Array, unit: Array, tridiagonal: Array) -> None:
    count, _, size = basis.shape
    arguments = basis, step, image, unit, tridiagonal, backend.xp.empty((count, step))
    backend.launch_blocks(_extend_basis, count, backend.threads_for(size), *arguments)


def _extend_basis(basis: Array, step: int, image: Array, unit: Array, tridiagonal: Array, parts: Array) -> None:
    """Classical Gram-Schmidt twice: against the last two vectors, and then against all."""
    b, size, squares = block(), i32(basis.shape[2]), f64(0)
    for i in range(block_thread(), size, block_threads()):
        image[b, i] /= unit[b]
    for again in range(2):
        first = 0 if again else max(step - 2, 0)
        jit.syncthreads()
        for j in range(first + warp(), step, warps()):
            total = f64(0)
            for i in range(lane(), size, 32):
                total += basis[b, j, i] * image[b, i]
            total = warp_sum(total)
            parts[b, j] = total
            if j == step - 1 and not again:
                tridiagonal[b, 0, j] = total
        jit.syncthreads()
        for i in range(block_thread(), size, block_threads()):
            value = image[b, i]
            for j in range(first, step):
                value -= parts[b, j] * basis[b, j, i]
            image[b, i], squares = value, squares + value * value * again
    length = sqrt(block_sum(squares))
    for i in range(block_thread(), size, block_threads()):
        basis[b, step, i] = image[b, i] / length if length > MIN_LENGTH else f64(0)
    if step:
        tridiagonal[b, 1, step - 1] = length if length > MIN_LENGTH else f64(0)
