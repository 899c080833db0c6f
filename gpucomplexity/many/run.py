"""Reading the data sets in turn, measuring each where that is quickest, and keeping what is finished."""

from __future__ import annotations

import os
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from gpucomplexity_backends import select_backend
from gpucomplexity_backends.selector import OVERRIDE
from gpucomplexity_backends.workers import usable_cores

from ..data.validation.left_out import reasons_text
from ..engine.checkpoint import Log
from ..engine.progress import Progress
from ..errors import InputError, warn
from ..io import Table, read_table
from ..io.read import KEYWORDS
from ..io.whole_frame import column_choices, whole_frame
from ..measures import resolve, task_of, words
from ..options import TaskKeywords, sort_keywords
from .measuring import Measured, Work, measure
from .pools import Cluster, Pool, Processes
from .sources import Source

MAX_SMALL_ROWS = 5_000
MAX_SMALL_CELLS = 1_000_000
"""A larger table keeps all cores busy on its own, and several at once might not fit in memory."""
START_SECONDS = 2.0
"""About what a process takes to import the library. Small tables are measured here until they have taken as long."""
COLUMN_KEYWORDS = ("keep", "drop", "categorical")
"""The reader takes these for a file, and `profile` for a table in memory."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """All that is known of one data set."""

    source: Source
    target: Any = None
    about: str = ""
    """What was read from its file."""
    measured: Measured = Measured()


class ManyProfiles:
    """One call on many data sets.

    `options` are keywords of `profile`, and `reading` those of `read_table`. `report` is given each outcome as soon as
    it is known.
    """

    def __init__(
        self,
        options: Mapping[str, Any],
        reading: Mapping[str, Any],
        with_error: bool,
        report: Callable[[Outcome], None],
    ) -> None:
        keywords = {name: value for name, value in options.items() if name not in ("measures", "baseline")}
        _, settings, self._resources = sort_keywords(keywords, TaskKeywords)
        named = None if options.get("measures") is None else words(options["measures"])
        task = task_of(named or (), options.get("task"))
        self.measures = resolve(("regression" if task == "regression" else "paper") if named is None else named, task)
        self.with_error = with_error
        self._options = {**options, **vars(settings), **vars(self._resources), "measures": named, "task": task}
        self._options |= {"baseline": bool(options.get("baseline")), "progress": False}
        del self._options["client"], self._options["checkpoint"]
        columns = {name: options[name] for name in COLUMN_KEYWORDS if options.get(name) is not None}
        self._reading = {**columns, **reading, "task": task, "sparse": True, "aside": with_error}
        self._report = report
        self._pool: Pool | None = None
        if self._resources.client is None:
            select_backend(self._resources.backend, seconds=0)  # one that cannot run would fail every data set
        else:
            self._pool = Cluster(self._resources)
        path = self._resources.checkpoint
        self._log = None if path is None else Log(path, partial(warn, category=RuntimeWarning))
        records = [record for record in self._log.records if isinstance(record, dict)] if self._log else []
        self._saved = {str(record["data_set"]): record for record in records if "data_set" in record}
        self._running: dict[Future[Measured], tuple[Outcome, Work, str]] = {}
        self._finished: dict[Source, Outcome] = {}
        self._small_seconds = 0.0

    def run(self, sources: Sequence[Source]) -> list[Outcome]:
        """The outcome of each data set, in their order."""
        self._progress = Progress(len(sources), self._resources.progress)
        try:
            for at, source in enumerate(sources):
                self._start(source, len(sources) - at)
            self._wait_until(0)
        except KeyboardInterrupt:
            for future, (_, _, key) in self._running.items():
                if future.done() and not future.cancelled() and not future.exception():
                    self._save(key, future.result())
            raise
        finally:
            self._progress.close()
            if self._pool:
                self._pool.close()
        return [self._finished[source] for source in sources]

    def _start(self, source: Source, n_left: int) -> None:
        """Read a data set, and then take its result from the checkpoint, measure it, or hand it to a worker."""
        try:
            outcome, work = self._read(source)
            key = work.key() if self._log else ""
        except Exception as failure:
            self._finish(Outcome(source), Measured(failure=failure))
            return
        if saved := self._restored(key):
            self._finish(outcome, saved)
            return
        is_small = _is_small(work.X)
        if is_small and n_left > 1 and self._pool is None and self._small_seconds > START_SECONDS:
            self._pool = self._processes(n_left)
        if self._pool and (is_small or isinstance(self._pool, Cluster)):
            self._running[self._pool.submit(work, is_small)] = outcome, work, key
            self._wait_until(2 * self._pool.size() - 1)  # which bounds the tables in memory
            return
        self._wait_until(0)
        began = time.monotonic()
        measured = measure(work)
        self._small_seconds += is_small * (time.monotonic() - began)
        self._save(key, measured)
        self._finish(outcome, measured)

    def _read(self, source: Source) -> tuple[Outcome, Work]:
        table = source.data
        options = self._options
        if source.path is not None:
            table = _read_file(
                source.path, self._reading | ({} if source.target is None else {"target": source.target})
            )
            options = {name: value for name, value in options.items() if name not in COLUMN_KEYWORDS}
        X, y = (table.X, table.y) if isinstance(table, Table) else table
        target = ", ".join(map(str, y.columns)) if hasattr(y, "columns") else getattr(y, "name", None)
        about = "" if source.path is None else table.describe()
        for_diagnosis: Any = (X, {}) if self.with_error else None
        if self.with_error and source.path is not None:
            for_diagnosis = whole_frame(table), column_choices(table, self._reading.get("categorical"))
        return Outcome(source, target, about), Work(X, y, options, for_diagnosis)

    def _processes(self, n_left: int) -> Pool | None:
        """A pool on this machine, unless there is one core, or all work is meant for the GPU."""
        cores = min(self._resources.n_jobs or usable_cores(), n_left)
        backend = os.environ.get(OVERRIDE) if self._resources.backend == "auto" else self._resources.backend
        return Processes(cores, self._resources.memory_limit) if cores > 1 and backend != "cupy" else None

    def _wait_until(self, n_running: int) -> None:
        """Collect what the workers have finished, until at most so many data sets are left with them."""
        while self._pool and (len(self._running) > n_running or any(future.done() for future in self._running)):
            wait(self._running, timeout=0.2, return_when=FIRST_COMPLETED)  # on Windows no wait is interrupted
            for future in [future for future in self._running if future.done()]:
                outcome, work, key = self._running[future]
                error = CancelledError() if future.cancelled() else future.exception()
                measured = self._pool.recover(work, error) if error else future.result()
                self._save(key, measured)
                del self._running[future]
                self._finish(outcome, measured)

    def _restored(self, key: str) -> Measured | None:
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            return Measured.from_record(self._saved[key])
        return None

    def _save(self, key: str, measured: Measured) -> None:
        if self._log and measured.failure is None:
            self._log.append({"data_set": key, **measured.to_record()})

    def _finish(self, outcome: Outcome, measured: Measured) -> None:
        if measured.failure is not None:
            traceback.clear_frames(measured.failure.__traceback__)  # they hold the table
        outcome = replace(outcome, measured=measured)
        self._finished[outcome.source] = outcome
        with tqdm.external_write_mode(sys.stderr, nolock=True):
            self._report(outcome)
        self._progress.advance(1)


def _read_file(path: str, reading: dict[str, Any]) -> Table:
    """`read_table`, whose advice names the keyword for one file's target. A file of only text or dates is refused."""
    try:
        table = read_table(path, **reading)
    except InputError as error:
        raise InputError(str(error).replace("(target=)", "(targets=)"), argument=(*KEYWORDS, "targets")) from None
    if not table.X.shape[1]:
        raise InputError(
            f"{path}: the measures leave out {reasons_text(table.unused)}, so no feature is left; "
            "'diagnose' reads text and dates, and gives the error"
        )
    return table


def _is_small(X: Any) -> bool:
    """Whether a table is small, and in this machine's main memory."""
    shape = getattr(X, "shape", ())
    if hasattr(X, "__cuda_array_interface__") or not shape:
        return False
    return shape[0] <= MAX_SMALL_ROWS and getattr(X, "nnz", np.prod(shape)) <= MAX_SMALL_CELLS
