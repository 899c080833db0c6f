"""Numba's cache of compiled kernels on disk, made safe against damaged files and a full disk."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba

from ..cache import source_digest
from .pipeline import KERNEL_OPTIONS


@cache
def target() -> tuple[str, str, str]:
    """What Numba compiles for: LLVM's triple, the CPU's name and its features, as in "+avx2,-sha"."""
    settings: Any = numba.config
    name = llvm.get_host_cpu_name() if settings.CPU_NAME is None else settings.CPU_NAME
    features = _host_features(settings.ENABLE_AVX) if settings.CPU_FEATURES is None else settings.CPU_FEATURES
    return llvm.get_process_triple(), name, features


def _host_features(allows_avx: bool) -> str:
    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on this system
        return ""
    features.update({name: False for name in features if name.startswith("avx") and not allows_avx})
    return features.flatten()


def cached_name(kernel: Callable) -> str:
    """The name under which a kernel is filed. It changes with any kernel's source, the compiler and the CPU.

    Numba itself notices edits to the kernel's own file only, and keeps the code for all CPUs under one name.
    """
    build = source_digest("compiled", "cpu", "sparse"), numba.__version__, sys.version_info[:2], target()
    return f"{kernel.__name__}_{hashlib.sha256(repr(build).encode()).hexdigest()[:10]}"


class CachedKernel:
    """A function that Numba compiles at its first call, or loads from disk."""

    def __init__(self, function: Any) -> None:
        function.__qualname__ = cached_name(function)
        self.function = function
        try:
            self.dispatcher = numba.njit(cache=True, **KERNEL_OPTIONS)(function)
        except (RuntimeError, OSError):  # no folder is writable
            self.dispatcher = numba.njit(**KERNEL_OPTIONS)(function)

    @property
    def folder(self) -> str | None:
        """Where its code is kept, if anywhere."""
        return self.dispatcher.stats.cache_path

    def __call__(self, *arguments: Any) -> Any:
        """Run it. A kernel raises nothing, so after an error its files are dropped and it is compiled without them."""
        dispatcher = self.dispatcher
        try:
            return dispatcher(*arguments)
        except Exception:  # unpickling a damaged file can raise nearly anything
            if dispatcher.stats.cache_path is None:
                raise
        self._discard()
        self.dispatcher = numba.njit(**KERNEL_OPTIONS)(self.function)
        return self.dispatcher(*arguments)

    def is_on_disk(self) -> bool:
        """Whether there is an index, and code for it to point to."""
        with suppress(OSError):
            return {file.suffix for file in self._files() if file.stat().st_size} == {".nbi", ".nbc"}
        return False

    def _files(self) -> list[Path]:
        folder = self.folder
        return list(Path(folder).glob(f"*.{self.function.__qualname__}-*.nb[ic]")) if folder else []

    def _discard(self) -> None:
        """The index goes with the code, or it could later point to the code of another signature."""
        with suppress(OSError):
            for file in self._files():
                file.unlink(missing_ok=True)
