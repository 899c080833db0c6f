"""How many threads BLAS may use while ours are busy."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

LONGEST_DOT = 8192
"""OpenBLAS shares longer ones among its threads. Their number then changes the rounding, and afterwards they spin for
a tenth of a second on the cores that ours need.
"""


class Blas:
    """The setting belongs to the process, so the strictest limit holds and the last to leave restores it."""

    def __init__(self) -> None:
        self._libraries: list[Any] = []
        self._modules = 0
        self._before: dict[str, int] = {}
        self.forget_limits()

    def forget_limits(self) -> None:
        """The threads that hold them do not exist in a forked child."""
        self._lock = threading.Lock()
        self._limits: dict[object, int] = {}

    @contextmanager
    def at_most(self, threads: int) -> Iterator[None]:
        holder = object()
        try:
            with self._lock:
                self._limits[holder] = threads
                self._apply()
            yield
        finally:
            with self._lock:
                self._limits.pop(holder, None)
                self._apply()

    def _apply(self) -> None:
        if self._modules != len(sys.modules):  # the search takes milliseconds, and only an import adds a library
            from threadpoolctl import ThreadpoolController

            self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            self._modules = len(sys.modules)
        for library in self._libraries:
            now = library.num_threads or 1
            wanted = min([self._before.setdefault(library.filepath, now), *self._limits.values()])
            if wanted != now:
                library.set_num_threads(wanted)
        if not self._limits:
            self._before.clear()


blas = Blas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=blas.forget_limits)
