"""What tells whether compiled kernels on disk belong to this source."""

from __future__ import annotations

import hashlib
import os
import sys
from functools import cache
from pathlib import Path


@cache
def source_digest(*folders: str) -> str:
    """A hash of these folders of the package, and of what all kernels may read their constants from."""
    root = Path(__file__).parent
    files = [root / "protocol.py", *(f for name in ("algorithms", *folders) for f in sorted(root.glob(f"{name}/*.py")))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:10]


def gpu_record() -> Path:
    """The list of CUDA kernels that have passed their checks. It lies among CuPy's, and so is lost with them."""
    return Path(_cupy_folder(), f"gpucomplexity-{source_digest('compiled', 'cuda')}.txt")


def _cupy_folder() -> str:
    """Where CuPy keeps its kernels. From 14.1 it reads CUPY_CACHE_DIR once, at import, and has no public way to ask."""
    try:
        return sys.modules["cupy.cuda.compiler"]._kernel_cache_backend._cache_dir
    except (KeyError, AttributeError):  # it is yet to be imported, or reads the variable each time
        return os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")
