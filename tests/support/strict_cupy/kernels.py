"""Running the C++ that cupyx.jit generates on the host, in the place of NVRTC and the driver."""

import ctypes
import hashlib
import os
import re
import subprocess
import tempfile
import threading
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from cupyx.jit import _cuda_types

from .arrays import bare, ndarray
from .card import card

SHIM = Path(__file__).with_name("shim.h")
BUILT = Path(tempfile.gettempdir(), f"strict-cupy-{os.getuid()}")
# Like CUDA's compiler, this one fuses a product and a sum wherever it may.
COMPILER = (
    "g++ -std=c++20 -w -shared -fPIC -Wl,-Bsymbolic -O1 -fexpensive-optimizations -march=native -ffp-contract=fast "
    "-U_FORTIFY_SOURCE -fno-sanitize-recover=all "
    "-fsanitize=signed-integer-overflow,shift-exponent,float-cast-overflow,integer-divide-by-zero"
)
TYPE = r"(float|double|int|unsigned int|long long|unsigned long long)"

SOURCES = {}
"""The source of every kernel that has been compiled, and its options."""
_one_at_a_time = threading.Lock()


@cache
def _type_name(dtype, *layout):
    return str(_cuda_types.CArray(dtype, *layout) if layout else _cuda_types.Scalar(dtype))


def _fits(arg, declared):
    """Whether a parameter's type is true of its argument. It may claim less: no contiguity, or 64-bit offsets."""
    if not isinstance(arg, ndarray):
        return _type_name(arg.dtype) == declared
    layouts = product({False, arg.flags.c_contiguous}, {False, arg._index_32_bits})
    return any(_type_name(arg.dtype, arg.ndim, *layout) == declared for layout in layouts)


class RawKernel:
    def __init__(self, source, name, options):
        SOURCES[source] = options
        self.name, self.synchronises = name, int("_sync" in source)
        parameters = re.search(rf"__global__ void {name}\((.*)\)", source)[1]
        self.types = re.findall(r"\s*(CArray<[^>]*>|[\w ]+?) \w+(?:,|$)", parameters)
        self.library = ctypes.CDLL(str(_build(name, source)))
        self.library.run.restype = ctypes.c_char_p

    def __call__(self, grid, block, args):
        assert min(grid) > 0
        assert grid[0] < 1 << 31
        assert max(grid[1:], default=0) <= 65535
        assert 0 < block[0] <= 1024
        assert block[0] % 32 == 0
        assert len(args) == len(self.types)
        assert all(_fits(arg, declared) for arg, declared in zip(args, self.types)), self.name
        held = [
            np.array([bare(a).ctypes.data, a.size, *a.shape, *a.strides]) if isinstance(a, ndarray) else np.array([a])
            for a in args
        ]
        pointers, accesses = (ctypes.c_void_p * len(held))(*(a.ctypes.data for a in held)), (ctypes.c_long * 2)()
        with _one_at_a_time:
            fault = self.library.run(pointers, *map(int, (*grid, 1, 1)[:3]), block[0], self.synchronises, accesses)
        assert not fault, f"{self.name}: {fault.decode()}"
        card.kernels[self.name] += 1
        card.longest_thread = max(card.longest_thread, accesses[0])
        card.largest_launches[self.name] = max(card.largest_launches[self.name], accesses[1])


def _build(name, source):
    """A shared library, which later runs reuse. Shared and local arrays get checked types."""
    from gpucomplexity_backends.cuda.prelude import PRELUDE, TUPLES

    code = re.sub(r"#include.*", "", source.removeprefix(PRELUDE))
    span = r"<\1, \3> \2_; Span<\1> \2 = \2_;"
    code = re.sub(rf"(?:__align__\(\d+\))? *__shared__ {TYPE} (\w+)\[(\d+)\];", f"static Shared{span}", code)
    code = re.sub(rf"{TYPE} (_local\d+)\[(\d+)\];", f"Local{span}", code)
    code = re.sub(rf"\b{TYPE}\*", r"Span<\1>", code)
    headers = f"#define __device__ static inline\n{TUPLES}{SHIM.read_text()}"
    code = f"{headers}\n{code}\nstatic void call() {{ invoke({name}); }}\n"
    library = BUILT / f"{name}-{hashlib.sha256((COMPILER + code).encode()).hexdigest()[:16]}.so"
    if not library.exists():
        BUILT.mkdir(mode=0o700, exist_ok=True)
        partial = library.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        done = subprocess.run(
            [*COMPILER.split(), "-xc++", "-", "-o", partial], input=code.encode(), capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()[:3000]
        partial.replace(library)
    return library
