"""The CUDA backend without a GPU: each kernel's own source runs in Python, a greenlet for each thread.

Threads run in a shuffled order, from barrier to barrier, on memory that starts out as rubbish. This finds
wrong logic and reads out of bounds, but not a CuPy function that differs from its NumPy namesake.
"""

import random
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
from greenlet import getcurrent, greenlet

from gpucomplexity_backends.compiled.dialect import callees, rebound
from gpucomplexity_backends.cuda import CudaBackend

LAUNCHES = {}
"""The argument types of each (kernel, form) that has run."""
here = SimpleNamespace(threadIdx=None, blockIdx=None, shared=None, first=0, total=0)


class Memory:
    """An array as a kernel sees it: no negative index, no slice."""

    def __init__(self, array):
        assert array.flags.c_contiguous
        self.array, self.shape, self.size = array, array.shape, array.size

    def __getitem__(self, at):
        assert (min(at) if type(at) is tuple else at) >= 0
        return self.array[at]

    def __setitem__(self, at, value):
        assert (min(at) if type(at) is tuple else at) >= 0
        self.array[at] = value


def rubbish(shape, dtype=float):
    return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max // 3, dtype)


def atomic(combine):
    def apply(array, at, *values):
        before = array[at]
        array[at] = combine(before, *values)
        return before

    return apply


here.shared_memory = lambda dtype, size, alignment=None: (
    here.shared.get((dtype, size)) or here.shared.setdefault((dtype, size), Memory(rubbish(size, dtype)))
)
here.syncthreads = lambda: getcurrent().parent.switch()
DIALECT = {
    "jit": here,
    "thread": lambda: here.first + here.threadIdx.x,
    "threads": lambda: here.total,
    "sqrt": np.sqrt,
    "fabs": abs,
    "unfused": lambda product: product,
    "atomic_add": atomic(lambda old, value: old + value),
    "atomic_min": atomic(min),
    "atomic_max": atomic(max),
    "atomic_cas": atomic(lambda old, expected, value: value if old == expected else old),
}


@cache
def bound(function, form):
    return rebound(function, DIALECT | {"FORM": form}, partial(bound, form=form))


@cache
def has_barrier(function):
    return "syncthreads" in function.__code__.co_names or any(has_barrier(f) for _, f in callees(function))


class Namespace:
    """NumPy under another name, so that no host-only shortcut is taken."""

    __name__ = "simulated_cupy"
    used = set()  # noqa: RUF012
    empty = staticmethod(rubbish)

    def __getattr__(self, name):
        self.used.add(name)
        return getattr(np, name)


class SimulatedGpu(CudaBackend):
    def __init__(self, tree=None, memory=1 << 30):
        super().__init__(Namespace(), "cpu", memory, threads=1)
        self.tree, self.rng, self.launches = tree, random.Random(0), 0

    def prefers_tree(self, rows, features):
        return super().prefers_tree(rows, features) if self.tree is None else self.tree

    def run_kernel(self, kernel, grid, threads, *args, form=0):
        assert all(isinstance(arg, int | np.ndarray | np.generic) for arg in args), "a Python float is a float32"
        assert min(grid) > 0
        assert max(grid[1:], default=0) <= 65535
        types = tuple((np.dtype("i4"), 0) if isinstance(arg, int) else (arg.dtype, arg.ndim) for arg in args)
        LAUNCHES.setdefault((kernel, form), set()).add(types)
        self.launches += 1
        call = partial(bound(kernel, form), *(Memory(arg) if isinstance(arg, np.ndarray) else arg for arg in args))
        places = list(np.ndindex(*(*grid, 1, 1)[:3]))
        indices = [SimpleNamespace(x=t) for t in range(threads)]
        with np.errstate(all="ignore"):
            for x, y, z in self.rng.sample(places, len(places)):
                here.blockIdx, here.shared = SimpleNamespace(x=x, y=y, z=z), {}
                here.first, here.total = x * threads, grid[0] * threads
                self.rng.shuffle(indices)
                self._run_block(call, indices, has_barrier(kernel))

    def _run_block(self, call, indices, barriers):
        fibres = [greenlet(call) for _ in indices] if barriers else None
        while True:
            for at, here.threadIdx in enumerate(indices):
                fibres[at].switch() if barriers else call()
            if not barriers or all(fibre.dead for fibre in fibres):
                return
            assert not any(fibre.dead for fibre in fibres), "some threads skipped a barrier"
