"""Running batches in this process, through a lack of memory and a failing GPU."""

from __future__ import annotations

import copy
import gc
import math
import os
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from gpucomplexity_backends import Backend, BackendError, to_host
from gpucomplexity_backends.selector import OVERRIDE

from ..batching.device_table import DeviceTable
from ..data.dataset import Dataset
from ..errors import InputError
from ..options import Resources
from .job import Job, size_text
from .ledger import Ledger

Outcome = TypeVar("Outcome")

MIN_BUDGET = 16 << 20
"""Smaller tiles would slow the work and free nothing to speak of."""


class LocalExecutor:
    """`pick` is `backend_for`. `on_failure` hears why the GPU was given up."""

    def __init__(
        self,
        resources: Resources,
        pick: Callable[[Dataset, Resources, float], Backend],
        on_failure: Callable[[str], None],
        gpu_failed: bool = False,
    ) -> None:
        self._resources, self._pick, self._on_failure, self._gpu_failed = resources, pick, on_failure, gpu_failed
        self._backend: Backend | None = None
        self._copies: WeakKeyDictionary[Dataset, Dataset] = WeakKeyDictionary()
        self._room = math.inf
        """The bytes that a batch may have, once one has run out."""

    def attempt(self, dataset: Dataset, work: Callable[[Dataset, Backend], Outcome], seconds: float | None) -> Outcome:
        """`work(dataset, backend)`, and again on the CPU if a GPU that "auto" chose fails."""
        if self._gpu_failed:
            return work(self._on_host(dataset), self._cpu(dataset))
        backend = self._backend if seconds is None else None
        try:
            self._backend = backend = backend or self._pick(dataset, self._resources, seconds or 0.0)
            return work(dataset, backend)
        except (InputError, CancelledError, Warning):
            raise
        except Exception as error:  # drivers, libraries and compilers each fail in their own way
            free = self._resources.backend == "auto" and os.environ.get(OVERRIDE, "") in ("", "auto")
            on_gpu = backend is None or backend.name == "cupy"  # only a GPU can fail to start
            if not free or not on_gpu or self._cpu(dataset).name == "cupy":
                raise
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        self._gpu_failed, self._room = True, math.inf
        self._on_failure(cause)
        return self.attempt(dataset, work, seconds)

    def _cpu(self, dataset: Dataset) -> Backend:
        return self._pick(self._on_host(dataset), replace(self._resources, backend="numpy"), math.inf)

    def _on_host(self, dataset: Dataset) -> Dataset:
        if not isinstance(dataset.values, np.ndarray) and dataset not in self._copies:
            try:
                self._copies[dataset] = replace(dataset, values=to_host(dataset.values))
            except Exception as error:
                raise BackendError(
                    "the GPU failed, and X, which is on it, can no longer be read; restart Python, and pass X as "
                    "a NumPy array so that the CPU can take over"
                ) from error
        return self._copies.get(dataset, dataset)

    def run(self, job: Job, backend: Backend, ledger: Ledger, device_tables: dict[str, DeviceTable]) -> None:
        """Find what the ledger lacks. `device_tables` keeps the table on each backend, for other runs of the job."""
        largest = max(job.bytes_for(shape) for shape, _ in job.groups)
        # Linux grants memory that it does not have, and kills the process that uses it. The estimate is generous.
        if backend.xp is np and largest > 2 * _physical_memory() and ledger.unfinished().any():
            raise MemoryError(job.too_large(f"This machine has only {size_text(_physical_memory())}"))
        lanes = max(1, int(min(self._resources.memory_limit or _physical_memory() / 2, 2**62) // largest))
        last_chance = False
        while failed := self._round(job, backend, ledger, device_tables, lanes):
            gc.collect()
            several = [ids for ids in failed if len(ids) > 1]
            if several:
                self._room = min(self._room, *(job.bytes_of(ids) // 2 for ids in several))
            elif last_chance:
                where = "The GPU" if backend.name == "cupy" else "This machine"
                raise MemoryError(job.too_large(f"{where} ran out of memory", failed[0]))
            else:  # a subset that is alone already gets the machine to itself, and small tiles
                lanes, last_chance = 1, True
            backend.memory = min(backend.memory, max(MIN_BUDGET, backend.memory // (2 if several else 16)))

    def _round(
        self, job: Job, backend: Backend, ledger: Ledger, device_tables: dict[str, DeviceTable], lanes: int
    ) -> list[np.ndarray]:
        """Run batches until all are done or memory runs out. Returns those for which it did."""
        batches = list(job.batches(backend, ledger.unfinished(), self._room))
        failed: list[np.ndarray] = []

        def evaluate(ids: np.ndarray) -> None:
            try:
                if not failed:
                    keep = partial(ledger.enter, backend.name, ids)
                    job.only(ledger.lacking(ids)).evaluate(device_table, ids, keep)
            except MemoryError:
                failed.append(ids)

        if batches:
            device_table = _device_table(job, backend, device_tables)
            backend.workers.map(evaluate, batches, most=lanes)
        return failed


def _device_table(job: Job, backend: Backend, device_tables: dict[str, DeviceTable]) -> DeviceTable:
    if backend.name not in device_tables:
        try:
            device_tables.setdefault(backend.name, job.device_table(backend))
        except MemoryError as error:
            need = size_text(8 * len(job.dataset.rows) * len(job.dataset.columns))
            raise MemoryError(f"there is no room for a working copy of the table, which needs {need}") from error
    device_table = copy.copy(device_tables[backend.name])
    device_table.backend = backend
    return device_table


@cache
def _physical_memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
