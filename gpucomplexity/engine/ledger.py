"""The values of a job that have been found so far."""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from .job import Job, Values


class Ledger:
    """Each value is entered once, whether it comes from a thread, a worker or a checkpoint."""

    def __init__(self, job: Job, advance: Callable[[int], None], only: np.ndarray | None = None) -> None:
        count = job.selection.count
        self.values: Values = {name: np.empty((count, job.width(name))) for name in job.measures}
        self.backends: set[str] = set()
        self.record: Callable[[str, np.ndarray, str, np.ndarray], None] | None = None
        """Hears of each new entry."""
        self._advance = advance
        self._missing: Any = np.full((len(job.measures), count), only is None)
        if only is not None:
            self._missing[:, only] = True
        self._lines = dict(zip(job.measures, self._missing))

    def enter(self, backend: str, ids: np.ndarray, name: str, lines: np.ndarray) -> None:
        """Take a measure's lines for the subsets `ids`. Threads may do so at once, for different subsets."""
        new = self._lines[name][ids]
        if not new.all():
            ids, lines = ids[new], lines[new]
        if len(ids):
            self.values[name][ids] = lines
            self._lines[name][ids] = False
            self.backends.add(backend)
            if self.record:
                self.record(backend, ids, name, lines)
            self._advance(len(ids))

    def unfinished(self) -> np.ndarray:
        """Whether each subset lacks a value."""
        return self._missing.any(axis=0)

    def lacking(self, ids: np.ndarray) -> tuple[str, ...]:
        """The measures that any of these subsets lacks."""
        return tuple(compress(self.values, self._missing[:, ids].any(axis=1).tolist()))
