"""The values of a job that have been found so far."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from .job import Job, Values
from .progress import Progress


class Ledger:
    """The values of a job with one target. Each is entered once, whether from a thread, a worker or a checkpoint.

    `progress` hears of those that are begun and new. With `only`, just those subsets are wanted.
    """

    def __init__(self, job: Job, progress: Progress | None, only: np.ndarray | None = None) -> None:
        self.job, count = job, job.selection.count
        self.values: Values = {name: np.empty((count, job.width(name))) for name in job.measures}
        self.backends: set[str] = set()
        self.record: Callable[[str, np.ndarray, str, np.ndarray], None] | None = None
        """Hears of each new entry."""
        self._progress = progress if progress and progress.may_show else None
        self.missing: Any = np.full((len(job.measures), count), only is None)
        if only is not None:
            self.missing[:, only] = True
        self._by_measure = dict(zip(job.measures, self.missing))

    def begin(self, ids: np.ndarray, name: str) -> None:
        """Work starts on a measure for the subsets `ids`."""
        if self._progress:
            self._progress.begin(int(self._by_measure[name][ids].sum()) * self.job.weights[name])

    def enter(self, backend: str, ids: np.ndarray, name: str, values: np.ndarray) -> None:
        """Take a measure's values for the subsets `ids`. Threads may do so at once, for different subsets."""
        new = self._by_measure[name][ids]
        if not new.all():
            ids, values = ids[new], values[new]
        if len(ids):
            self.values[name][ids] = values
            self._by_measure[name][ids] = False
            self.backends.add(backend)
            if self.record:
                self.record(backend, ids, name, values)
            if self._progress:
                self._progress.advance(len(ids) * self.job.weights[name])

    def lacking(self, ids: np.ndarray) -> tuple[str, ...]:
        """The measures that any of these subsets lacks."""
        return tuple(compress(self.values, self.missing[:, ids].any(axis=1).tolist()))


def unfinished(ledgers: Sequence[Ledger]) -> np.ndarray:
    """Whether each subset lacks a value under any target."""
    return np.logical_or.reduce(np.concatenate([ledger.missing for ledger in ledgers]))
