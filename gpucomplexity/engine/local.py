"""Running batches in this process, and recovering from a lack of memory or a failing GPU."""

from __future__ import annotations

import copy
import gc
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from gpucomplexity_backends import Backend, BackendError, Cost, to_host
from gpucomplexity_backends.selector import OVERRIDE

from ..data.dataset import Dataset
from ..data.memory import size_text, usable_memory
from ..errors import InputError
from ..geometry.device_table import DeviceTable
from ..options import Resources
from .job import Job
from .ledger import Ledger, unfinished

T = TypeVar("T")

MIN_BUDGET = 16 << 20
"""The memory budget is never lowered below this: smaller tiles would slow the work and free next to nothing."""
MIN_MEMORY = 128 << 20
"""Any machine has this much. A job that needs less skips importing psutil, which takes longer than a small profile."""


class LocalExecutor:
    """Runs work on this process's threads or GPU, and keeps the last table on the device.

    `choose_backend` is `backend_for`. `on_failure` is called with the cause if the GPU is given up. Several executors
    may share one dict of `device_tables`.
    """

    def __init__(
        self,
        resources: Resources,
        choose_backend: Callable[[Dataset, Resources, float | Cost], Backend],
        on_failure: Callable[[str], None],
        gpu_failed: bool = False,
        device_tables: dict[str, DeviceTable] | None = None,
    ) -> None:
        self._resources = resources
        self._choose_backend = choose_backend
        self._on_failure = on_failure
        self._gpu_failed = gpu_failed
        self._backend: Backend | None = None
        self._device_tables = {} if device_tables is None else device_tables
        self._host_copies: WeakKeyDictionary[Dataset, Dataset] = WeakKeyDictionary()
        self._max_batch_bytes = math.inf
        """Lowered each time a batch runs out of memory."""

    def attempt(self, dataset: Dataset, work: Callable[[Dataset, Backend], T], seconds: float | Cost | None) -> T:
        """Run `work(dataset, backend)`, and again on the CPU if a GPU that "auto" chose fails."""
        if self._gpu_failed:
            return work(self._on_host(dataset), self._cpu(dataset))
        backend = self._backend if seconds is None else None
        try:
            backend = backend or self._choose_backend(dataset, self._resources, seconds or 0.0)
            self._backend = backend
            return work(dataset, backend)
        except (InputError, CancelledError, Warning):
            raise
        except Exception as error:  # drivers, libraries and compilers each fail in their own way
            is_auto = self._resources.backend == "auto" and os.environ.get(OVERRIDE, "") in ("", "auto")
            on_gpu = backend is None or backend.name == "cupy"  # only a GPU can fail to start
            if not is_auto or not on_gpu or self._cpu(dataset).name == "cupy":
                raise
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        self._gpu_failed = True
        self._max_batch_bytes = math.inf
        self._device_tables.clear()
        self._on_failure(cause)
        return self.attempt(dataset, work, seconds)

    def _cpu(self, dataset: Dataset) -> Backend:
        return self._choose_backend(self._on_host(dataset), replace(self._resources, backend="numpy"), math.inf)

    def _on_host(self, dataset: Dataset) -> Dataset:
        if not isinstance(dataset.values, np.ndarray) and not dataset.is_sparse and dataset not in self._host_copies:
            try:
                self._host_copies[dataset] = replace(dataset, values=to_host(dataset.values))
            except Exception as error:
                raise BackendError(
                    "the GPU failed, and X, which is on it, can no longer be read; restart Python, and pass X as "
                    "a NumPy array so that the CPU can take over"
                ) from error
        return self._host_copies.get(dataset, dataset)

    def device_table(self, dataset: Dataset, backend: Backend) -> DeviceTable:
        """The table on this backend, with everything that earlier work has cached on it."""
        if any(table.dataset is not dataset for table in list(self._device_tables.values())):
            self._device_tables.clear()
        table = copy.copy(self._device_tables.setdefault(backend.name, DeviceTable(dataset, backend)))
        table.backend = backend  # which has this caller's threads and budget
        try:
            table.load()  # here, since no smaller batch would make room for it
        except MemoryError as error:
            need = size_text(8 * len(dataset.rows) * len(dataset.columns))
            raise MemoryError(f"there is no room for a working copy of the table, which needs {need}") from error
        return table

    def forget_table(self) -> None:
        self._device_tables.clear()

    def max_concurrent(self, job: Job, backend: Backend) -> int:
        """How many of the job's largest subsets fit in memory at once. Raises MemoryError if none does."""
        is_lazy = job.is_lazy(backend)
        largest = max(job.bytes_for(shape, is_lazy) for shape, _ in job.groups)
        memory = usable_memory() if 2 * largest * backend.workers.threads > MIN_MEMORY else MIN_MEMORY
        # Linux grants memory that it does not have, and kills the process that uses it. The estimate is generous.
        if backend.xp is np and largest > 2 * memory:
            raise MemoryError(job.too_large(f"This machine has only {size_text(memory)}", is_lazy=is_lazy))
        return max(1, (self._resources.memory_limit or memory // 2) // largest)

    def run(self, job: Job, backend: Backend, ledgers: Sequence[Ledger]) -> None:
        """Compute the values that the ledgers lack. Batches that run out of memory are halved."""
        concurrent = self.max_concurrent(job, backend) if unfinished(ledgers).any() else 1
        last_chance = False
        while failed := self._round(job, backend, ledgers, concurrent):
            gc.collect()
            divisible = [ids for ids in failed if len(ids) > 1]
            if divisible:
                self._max_batch_bytes = min(self._max_batch_bytes, *(job.bytes_of(ids) // 2 for ids in divisible))
            elif last_chance:
                where = "The GPU" if backend.name == "cupy" else "This machine"
                raise MemoryError(job.too_large(f"{where} ran out of memory", failed[0]))
            else:  # a subset that is alone already gets the machine to itself, and small tiles
                concurrent = 1
                last_chance = True
            backend.memory = min(backend.memory, max(MIN_BUDGET, backend.memory // (2 if divisible else 16)))

    def _round(self, job: Job, backend: Backend, ledgers: Sequence[Ledger], concurrent: int) -> list[np.ndarray]:
        """Run batches, `concurrent` at a time, until all are done or memory runs out. Returns those that failed."""
        batches = list(job.batches(backend, unfinished(ledgers), self._max_batch_bytes))
        failed: list[np.ndarray] = []

        def evaluate(ids: np.ndarray) -> None:
            try:
                if not failed:
                    job.evaluate(table, ids, ledgers)
            except MemoryError:
                failed.append(ids)

        if batches:
            table = self.device_table(job.dataset, backend)
            table.subsets_per_column = job.subsets_per_column()
            with backend.exclusive:
                backend.workers.map(evaluate, batches, most=concurrent)
        return failed
