"""Threads for one job, shared between its batches and the work inside each.

Kernels are serial and release the GIL. Threads live no longer than a call, so calls from several
threads and after a fork are safe, which Numba's own parallel layers are not.
"""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from typing import Any, TypeVar

from .blas import blas

Item = TypeVar("Item")
Result = TypeVar("Result")


def visible_cores() -> int:
    """The cores that this process may run on, for each of which BLAS starts a thread."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """The cores that it may keep busy, which a container's quota can make fewer. The first call takes 50 ms."""
    import joblib

    return min(visible_cores(), joblib.cpu_count())


class Workers:
    """Keeps at most `threads` threads busy, however calls to `map` nest. BLAS gets what they leave."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.limits_blas = True
        """Work that is too small for BLAS to start threads turns this off, and never loads threadpoolctl."""
        self.abandoned: Callable[[], bool] = lambda: False
        """Whether another process, which asked for the job, has given it up."""
        self.announce: Callable[[str], None] = lambda activity: None
        """Hears of a wait that is no part of the job, such as a first compilation."""
        self.on_loop: Callable[[], Callable[[float], None]] | None = None
        """Hears that a loop begins. What it returns hears which share of that loop is done, and at the end 1."""
        self._idle = threading.Semaphore(threads - 1)
        self._interrupted = False

    def check(self) -> None:
        """Raise if the job was interrupted in another thread or process."""
        if self._interrupted or self.abandoned():
            raise CancelledError

    def pieces(self, count: int, step: int) -> Iterator[tuple[int, int]]:
        """Ranges of `count` items, `step` at a time. Between them it reports, and stops if interrupted."""
        report = self.on_loop() if self.on_loop and count > step else None
        for first in range(0, count, step):
            self.check()
            yield first, min(first + step, count)
            if report:
                report(min(first + step, count) / count)

    def has_idle(self) -> bool:
        idle = self._idle.acquire(blocking=False)
        if idle:
            self._idle.release()
        return idle

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], most: int | None = None) -> list[Result]:
        """``[function(item) for item in items]``, on this thread and on any that are or become idle.

        At `most` so many items are under way at a time.
        """
        lanes = max(1, min(len(items), most or self.threads))
        share = max(1, self.threads // lanes)
        with blas.at_most(share) if self.limits_blas and share < visible_cores() else nullcontext():
            return self._map(function, items, lanes)

    def _map(self, function: Callable[[Item], Result], items: Sequence[Item], lanes: int) -> list[Result]:
        results: list[Any] = [None] * len(items)
        todo = iter(range(len(items)))
        report, done = self.on_loop() if self.on_loop and len(items) > 1 else None, itertools.count(1)
        errors: list[BaseException] = []
        helpers: list[tuple[threading.Thread, threading.Event]] = []

        def work(finished: threading.Event | None = None) -> None:
            try:
                for at in todo:
                    self.check()
                    if errors:
                        break
                    for _ in range(0 if finished else min(len(items) - at, lanes - len(helpers)) - 1):
                        if not self._idle.acquire(blocking=False):
                            break
                        recruit()
                    results[at] = function(items[at])
                    if report:
                        report(next(done) / len(items))
            except BaseException as error:
                self._interrupted |= not isinstance(error, Exception)
                errors.append(error)
            finally:
                if finished:
                    self._idle.release()
                    finished.set()

        def recruit() -> None:
            finished = threading.Event()
            helpers.append((threading.Thread(target=work, args=(finished,), daemon=True), finished))
            try:
                helpers[-1][0].start()
            except RuntimeError:  # no memory for another stack; the threads that run do its part
                self._idle.release()

        try:
            work()
            if helpers:
                self._idle.release()  # this thread's core is free while it waits
                _wait_for(helpers)
                self._idle.acquire()
        except BaseException:
            self._interrupted = True
            _wait_for(helpers)  # they stop at their next check; a second Ctrl-C does not wait for that
            raise
        if errors:
            # Ctrl-C first, and last the errors that only echo it.
            raise min(errors, key=lambda error: isinstance(error, Exception) + isinstance(error, CancelledError))
        return results


def _wait_for(helpers: list[tuple[threading.Thread, threading.Event]]) -> None:
    """Before Python 3.13 an interrupted `join` takes its thread for dead, and on Windows no wait is interrupted."""
    for thread, finished in helpers:
        if thread.ident is not None:
            while not finished.wait(0.2):
                pass
            thread.join()
