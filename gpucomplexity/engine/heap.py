"""Keeping freed memory on a Dask worker while our tasks run.

Dask tells glibc to hand every freed array back to the system. Faulting the pages in again for each batch made
a survey about 30 % slower.
"""

from __future__ import annotations

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3
DASKS = {TRIM_THRESHOLD: 65536, MMAP_THRESHOLD: 128 << 10}
OURS = {TRIM_THRESHOLD: 128 << 20, MMAP_THRESHOLD: 32 << 20}

_lock = threading.Lock()
_tasks = 0


@contextmanager
def freed_memory_kept() -> Iterator[None]:
    """Dask's setting returns when the last task ends. One that the user chose is left alone."""
    chosen = {name: value for name, value in os.environ.items() if name.startswith("MALLOC_") and "THRESHOLD" in name}
    if chosen != {"MALLOC_TRIM_THRESHOLD_": str(DASKS[TRIM_THRESHOLD])} or platform.libc_ver()[0] != "glibc":
        yield
        return
    _count(1)
    try:
        yield
    finally:
        _count(-1)


def _count(change: int) -> None:
    global _tasks
    with _lock:
        _tasks += change
        for parameter, value in (OURS if _tasks else DASKS).items():
            ctypes.CDLL(None).mallopt(parameter, value)
