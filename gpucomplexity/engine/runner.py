"""Running jobs: choosing the backend, and sharing the batches among threads or a cluster's workers."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self, TypeVar

from gpucomplexity_backends import Backend, Cost, select_backend
from gpucomplexity_backends.selector import HOST_MEMORY

from ..data.dataset import Dataset
from ..errors import warn
from ..geometry.device_table import DeviceTable, is_wide
from ..options import Resources
from .job import Job
from .ledger import Ledger
from .local import LocalExecutor
from .progress import Progress

T = TypeVar("T")

MIN_BLAS_SECONDS = 0.1
"""In a job that is estimated to be shorter, matrix products are too small for BLAS to share among threads."""
GPU_GAIN = 50
"""Roughly how many CPU cores one GPU is worth. It sizes a cluster's tasks and paces the progress bar."""
MAX_CORE_GAIN = 10
"""One core is hardly ever more than this many times as fast as a job's estimate, which assumes two cores."""


def backend_for(
    dataset: Dataset, resources: Resources, seconds: float | Cost, progress: Progress | None = None
) -> Backend:
    """The backend for work that would take the portable backend about `seconds`. Sparse tables need Numba's."""
    if dataset.is_sparse:
        resources = replace(resources, backend="numpy")
    if is_wide(dataset) and 16 * len(dataset.rows) * len(dataset.columns) > (resources.memory_limit or HOST_MEMORY):
        seconds = Cost.of(seconds)._replace(portable=math.inf)  # it would hold the points and their transpose
    backend = select_backend(
        resources.backend, data=dataset.values, seconds=seconds, threads=resources.n_jobs, memory=resources.memory_limit
    )
    backend.workers.limits_blas = Cost.of(seconds).portable > MIN_BLAS_SECONDS
    if progress is not None:
        backend.workers.announce = progress.announce
        backend.workers.on_loop = progress.loop if progress.may_show else None
    return backend


class _Warnings:
    """The warnings of one call, each of which is given at most once."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def gpu_failed(self, cause: str) -> None:
        self._warn("gpu", f"the GPU failed ({cause}); the CPU does the rest, and no finished value is lost")

    def about_checkpoint(self, message: str) -> None:
        self._warn("checkpoint", message)

    def _warn(self, topic: str, message: str) -> None:
        if topic not in self._given:
            self._given.add(topic)
            warn(message, RuntimeWarning)


class Runner:
    """Runs the jobs of one public call under one progress bar, which counts up to `total` values.

    Nothing that it owns refers back to it. The working copy of the table is therefore freed as soon as the call
    returns, without waiting for the garbage collector.
    """

    def __init__(self, resources: Resources, total: int, progress: Progress | None = None) -> None:
        self.resources = resources
        self.progress = progress or Progress(total, resources.progress)
        self.keeps_backend = False
        """Whether later jobs reuse the last backend. A call that has chosen one for all its jobs together sets this,
        or "auto" would count their time twice when it decides whether compiling kernels is worthwhile."""
        warnings = _Warnings()
        self._dask = None
        self._checkpoint = None
        if resources.client is not None:
            from .dask import DaskExecutor

            self._dask = DaskExecutor(resources, warnings.gpu_failed)
            if resources.backend == "cupy":  # it is the workers that need a GPU
                resources = replace(resources, backend="auto")
        if resources.checkpoint is not None:
            from .checkpoint import Checkpoint

            self._checkpoint = Checkpoint(resources.checkpoint, total, warnings.about_checkpoint)
        self._local = LocalExecutor(resources, partial(backend_for, progress=self.progress), warnings.gpu_failed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.progress.close()
        if self._dask:
            self._dask.close()

    def start(self, job: Job) -> None:
        """Choose the backend for a job. The next calls of `on_table` and `run` use it."""
        seconds = job.seconds()
        self.progress.advance(0, seconds.tuned)
        backend = self.attempt(job.dataset, lambda _, backend: backend, None if self.keeps_backend else seconds)
        cores = GPU_GAIN if backend.name == "cupy" else backend.workers.threads
        n_values = job.selection.count * sum(job.weights.values()) or 1
        self.progress.min_seconds = seconds.tuned / (MAX_CORE_GAIN * cores) / n_values
        if not self._dask and not self._checkpoint:
            # All the work will be done here, so a job that cannot fit is refused before the table is copied.
            self._local.max_concurrent(job, backend)

    def run(self, job: Job) -> list[Ledger]:
        """Compute the job's values. Returns a full ledger for each of its targets."""
        ledgers = [Ledger(part, self.progress) for part in job.by_target()]

        def work(dataset: Dataset, backend: Backend) -> None:
            if self._checkpoint:
                for part, ledger in zip(job.on(dataset).by_target(), ledgers):
                    if not ledger.record:
                        self._checkpoint.resume(part, ledger, backend)
            if self._dask:
                self._dask.load(dataset)
            else:
                self._local.run(job.on(dataset), backend, ledgers)

        self.attempt(job.dataset, work)
        if self._dask:
            self._dask.run(job, ledgers)
        return ledgers

    def on_table(self, dataset: Dataset, work: Callable[[DeviceTable], T], seconds: float | Cost | None = None) -> T:
        """Like `attempt`, but `work` is given the device's copy of the table, which all jobs on that table share."""
        return self.attempt(dataset, lambda dataset, backend: work(self._local.device_table(dataset, backend)), seconds)

    def forget_table(self) -> None:
        """Free the last table, which is otherwise kept for the next job."""
        self._local.forget_table()

    def attempt(
        self, dataset: Dataset, work: Callable[[Dataset, Backend], T], seconds: float | Cost | None = None
    ) -> T:
        """Run `work(dataset, backend)` in this process, and again on the CPU if a GPU that "auto" chose fails.

        `seconds` is as for `backend_for`. Without it, the last backend is used again.
        """
        if self._dask and seconds:  # the cluster does the work, and at most a sort of the rows is left to do here
            seconds = 1e-7 * len(dataset.rows) * len(dataset.columns)
        return self._local.attempt(dataset, work, seconds)
