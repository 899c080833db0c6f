"""The placeholders of `compiled.dialect` that take a line of code on CUDA."""

from ..compiled.dialect import i32, jit


def thread() -> int:
    return i32(jit.grid(1))


def threads() -> int:
    return i32(jit.gridsize(1))


def unfused(product: float) -> float:
    return max(product, 0.0)


ALL = (thread, threads, unfused)
