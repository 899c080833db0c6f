"""A stand-in for `cupy` over NumPy, as strict as the real one, for machines without a GPU.

The product's own CUDA backend runs on it unchanged. Each call is bound against the real function's signature, each
ufunc's dtype is resolved by CuPy's own loops, and each kernel is transpiled by the real cupyx.jit and compiled with
g++, with every index checked. It acts as two T4s under CuPy 14.0, and counts launches, waits and memory in `card`.

It shows no race finer than a barrier, none of cuBLAS's or cuSOLVER's rounding, and no time.
"""

import os
import platform
import shutil
import sys
import tempfile
from importlib.util import find_spec

from .card import card

__all__ = ["card", "install"]


def install():
    """Put the stand-in in the place of `cupy`, switched off. Returns why that cannot be done, or None."""
    if not (find_spec("cupy") and shutil.which("g++") and (sys.platform, platform.machine()) == ("linux", "x86_64")):
        return "the stand-in for a GPU needs CuPy and g++, on x86-64 Linux"
    from . import namespace

    os.environ["CUPY_CACHE_DIR"] = (cache := tempfile.TemporaryDirectory(prefix="cupy-")).name
    card.cache = cache
    vars(sys.modules["cupy.cuda.compiler"]).pop("_kernel_cache_backend", None)  # which 14.0 lacks
    namespace.install()
    return None
