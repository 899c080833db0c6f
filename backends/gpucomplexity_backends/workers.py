"""Threads for one job, shared between its batches and the work inside each.

Kernels are serial and release the GIL. Threads live no longer than a call, so calls from several
threads and after a fork are safe, which Numba's own parallel layers are not.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Keeps at most `threads` threads busy, however calls to `map` nest."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._idle = threading.Semaphore(threads - 1)
        self._interrupted = False

    def check(self) -> None:
        """Raise if the job was interrupted in another thread."""
        if self._interrupted:
            raise CancelledError

    def has_idle(self) -> bool:
        idle = self._idle.acquire(blocking=False)
        if idle:
            self._idle.release()
        return idle

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """``[function(item) for item in items]``, on this thread and on any that are or become idle."""
        results: list[Any] = [None] * len(items)
        todo = iter(range(len(items)))
        errors: list[BaseException] = []
        helpers: list[threading.Thread] = []

        def work(recruit: bool) -> None:
            try:
                for at in todo:
                    self.check()
                    if errors:
                        break
                    for _ in range(len(items) - at - 1 if recruit else 0):
                        if not self._idle.acquire(blocking=False):
                            break
                        helper = threading.Thread(target=work, args=(False,), daemon=True)
                        helper.start()
                        helpers.append(helper)
                    results[at] = function(items[at])
            except BaseException as error:
                errors.append(error)
                self._interrupted |= not isinstance(error, Exception)
            finally:
                if not recruit:
                    self._idle.release()

        work(recruit=True)
        if helpers:
            self._wait_for(helpers)
        if errors:
            raise errors[0]
        return results

    def _wait_for(self, helpers: list[threading.Thread]) -> None:
        self._idle.release()  # this thread's core is free while it waits
        try:
            for helper in helpers:
                helper.join()
            self._idle.acquire()
        except BaseException:
            self._interrupted = True
            raise
