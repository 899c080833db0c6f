"""Numba's cache of compiled kernels on disk, made safe against damaged files and a full disk."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target

from ..cache import source_digest


@cache
def target() -> tuple[str, str, str]:
    """What Numba compiles for: LLVM's triple, the CPU's name and its features, as in "+avx2,-sha"."""
    return cpu_target.target_context.codegen().magic_tuple()


def cached_name(kernel: Callable) -> str:
    """The name under which a kernel is filed. It changes with any kernel's source, the compiler and the CPU.

    Numba itself notices edits to the kernel's own file only, and keeps the code for all CPUs under one name.
    """
    build = source_digest("compiled", "cpu", "sparse"), numba.__version__, sys.version_info[:2], target()
    return f"{kernel.__name__}_{hashlib.sha256(repr(build).encode()).hexdigest()[:10]}"


class KernelCache(FunctionCache):
    """One kernel's files. If they cannot be read or written they are dropped, and the kernel is compiled afresh."""

    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        self._pattern = f"*.{function.__qualname__}-*.nb[ic]"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise nearly anything
            self._discard()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            self._discard()

    def is_filled(self) -> bool:
        """Whether there is an index, and code for it to point to."""
        with suppress(OSError):
            return {file.suffix for file in self._files() if file.stat().st_size} == {".nbi", ".nbc"}
        return False

    def _files(self) -> list[Path]:
        return list(Path(self.cache_path).glob(self._pattern))

    def _discard(self) -> None:
        """The index goes with the code, or it could later point to the code of another signature."""
        with suppress(OSError):
            for file in self._files():
                file.unlink(missing_ok=True)
