"""What tells whether compiled kernels on disk belong to this source."""

from __future__ import annotations

import hashlib
import os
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
    folder = os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")
    return Path(folder, f"gpucomplexity-{source_digest('compiled', 'cuda')}.txt")
