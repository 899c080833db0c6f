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
        """Called with a description of a wait that is not part of the job, such as a first compilation."""
        self.on_loop: Callable[[], Callable[[float], None]] | None = None
        """Called when a loop begins. It returns a callback, which gets the share of the loop that is done, up to 1."""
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

    def in_turn(self, items: Sequence[Item], costs: Sequence[float]) -> Iterator[Item]:
        """Yield long items of known relative `costs`. Between them it reports, and stops if interrupted."""
        report = self.on_loop() if self.on_loop and len(items) > 1 else None
        done = [*itertools.accumulate(costs)]
        if report:
            report(1e-9)  # or the loops inside the first item would be taken for the whole work
        for item, cost in zip(items, done):
            self.check()
            yield item
            if report:
                report(cost / done[-1])

    def has_idle(self) -> bool:
        idle = self._idle.acquire(blocking=False)
        if idle:
            self._idle.release()
        return idle

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], most: int | None = None) -> list[Result]:
        """``[function(item) for item in items]``, on this thread and on any that are or become idle.

        `most` caps the number of items that are in progress at a time.
        """
        lanes = max(1, min(len(items), most or self.threads))
        share = max(1, self.threads // lanes)
        with blas.at_most(share) if self.limits_blas and share < visible_cores() else nullcontext():
            return _Loop(self, function, items, lanes).run()


class _Loop:
    """One call of `Workers.map`, on the calling thread and on up to ``lanes - 1`` helpers.

    It is a class because closures that call each other form a reference cycle, which would keep the caller's arrays
    alive until the garbage collector runs.
    """

    def __init__(self, workers: Workers, function: Callable[[Any], Any], items: Sequence[Any], lanes: int) -> None:
        self.workers = workers
        self.function = function
        self.items = items
        self.lanes = lanes
        self.results: list[Any] = [None] * len(items)
        self.errors: list[BaseException] = []
        self.helpers: list[tuple[threading.Thread, threading.Event]] = []
        self.todo = iter(range(len(items)))
        self.done = itertools.count(1)
        self.report = workers.on_loop() if workers.on_loop and len(items) > 1 else None

    def run(self) -> list[Any]:
        idle = self.workers._idle
        try:
            self._work()
            if self.helpers:
                idle.release()  # this thread's core is free while it waits
                self._wait_for_helpers()
                idle.acquire()
        except BaseException:
            self.workers._interrupted = True
            self._wait_for_helpers()  # they stop at their next check; a second Ctrl-C does not wait for that
            raise
        if not self.errors:
            return self.results
        try:
            # Ctrl-C first, and last the errors that only echo it.
            raise min(self.errors, key=lambda error: isinstance(error, Exception) + isinstance(error, CancelledError))
        finally:
            self.errors.clear()  # their tracebacks refer to this object

    def _work(self, finished: threading.Event | None = None) -> None:
        """Take items until none is left. A helper sets `finished` at the end; the calling thread recruits helpers."""
        try:
            for at in self.todo:
                self.workers.check()
                if self.errors:
                    break
                if finished is None:
                    self._recruit(min(len(self.items) - at, self.lanes - len(self.helpers)) - 1)
                self.results[at] = self.function(self.items[at])
                if self.report:
                    self.report(next(self.done) / len(self.items))
        except BaseException as error:
            self.workers._interrupted |= not isinstance(error, Exception)
            self.errors.append(error)
        finally:
            if finished:
                self.workers._idle.release()
                finished.set()

    def _recruit(self, count: int) -> None:
        """Start up to `count` helpers, as far as cores are idle."""
        for _ in range(count):
            if not self.workers._idle.acquire(blocking=False):
                break
            finished = threading.Event()
            thread = threading.Thread(target=self._work, args=(finished,), daemon=True)
            self.helpers.append((thread, finished))
            try:
                thread.start()
            except RuntimeError:  # no memory for another stack; the threads that run do its part
                self.workers._idle.release()

    def _wait_for_helpers(self) -> None:
        """Before Python 3.13 an interrupted `join` takes its thread for dead, and on Windows no wait is interrupted."""
        for thread, finished in self.helpers:
            if thread.ident is not None:
                while not finished.wait(0.2):
                    pass
                thread.join()
