"""The values of a job that have been computed so far."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from .job import Job, Values
from .progress import Progress


class Ledger:
    """The values of a job with one target, and a record of which are still missing.

    Each value is entered once, whether it comes from a thread, a cluster's worker or a checkpoint. With `only`, just
    those subsets are wanted.
    """

    def __init__(self, job: Job, progress: Progress | None, only: np.ndarray | None = None) -> None:
        n_subsets = job.selection.count
        self.job = job
        n_allocated = n_subsets if n_subsets > 1 else 0  # a single subset's values can be large, and are kept as given
        self.values: Values = {name: np.empty((n_allocated, job.width(name))) for name in job.measures}
        self.backends: set[str] = set()
        self.record: Callable[[str, np.ndarray, str, np.ndarray], None] | None = None
        """A callback, which gets the arguments of `enter` for the values that are new."""
        self._progress = progress if progress and progress.may_show else None
        self.missing: Any = np.full((len(job.measures), n_subsets), only is None)
        """(measures, n_subsets) bool."""
        if only is not None:
            self.missing[:, only] = True
        self._missing_of = dict(zip(job.measures, self.missing))

    def begin(self, ids: np.ndarray, name: str) -> None:
        """Tell the progress bar that work starts on a measure for the subsets `ids`."""
        if self._progress:
            self._progress.begin(int(self._missing_of[name][ids].sum()) * self.job.weights[name])

    def enter(self, backend: str, ids: np.ndarray, name: str, values: np.ndarray) -> None:
        """Store a measure's values for the subsets `ids`. Threads may do so at once, for different subsets."""
        is_new = self._missing_of[name][ids]
        if not is_new.all():
            ids = ids[is_new]
            values = values[is_new]
        if len(ids):
            if self.job.selection.count == 1:
                self.values[name] = np.asarray(values, np.float64)
            else:
                self.values[name][ids] = values
            self._missing_of[name][ids] = False
            self.backends.add(backend)
            if self.record:
                self.record(backend, ids, name, values)
            if self._progress:
                self._progress.advance(len(ids) * self.job.weights[name])

    def lacking(self, ids: np.ndarray) -> tuple[str, ...]:
        """The measures that are missing for any of these subsets."""
        return tuple(compress(self.values, self.missing[:, ids].any(axis=1).tolist()))


def unfinished(ledgers: Sequence[Ledger]) -> np.ndarray:
    """(n_subsets,) bool: whether a subset lacks a value in any of the ledgers."""
    return np.logical_or.reduce(np.concatenate([ledger.missing for ledger in ledgers]))
