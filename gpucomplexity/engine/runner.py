"""Running jobs: choosing the backend, and sharing the batches among threads or a cluster's workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from gpucomplexity_backends import Backend, Cost, select_backend

from ..data.dataset import Dataset
from ..errors import warn
from ..geometry.device_table import DeviceTable
from ..options import Resources
from .job import Job
from .ledger import Ledger
from .local import LocalExecutor
from .progress import Progress

Outcome = TypeVar("Outcome")

TINY_SECONDS = 0.1
"""The products of a shorter job are too small for BLAS to share among threads."""
GPU_GAIN = 50
"""About how many cores a GPU stands for."""
SURE_GAIN = 10
"""A core hardly ever beats the estimate for two by more than this."""


def backend_for(dataset: Dataset, resources: Resources, seconds: float | Cost) -> Backend:
    """The backend for work that would take the portable one about `seconds`. Sparse tables need Numba's."""
    if dataset.is_sparse:
        resources = replace(resources, backend="numpy")
    backend = select_backend(
        resources.backend, data=dataset.values, seconds=seconds, threads=resources.n_jobs, memory=resources.memory_limit
    )
    backend.workers.limits_blas = Cost.of(seconds).portable > TINY_SECONDS
    return backend


class Runner:
    """Runs the jobs of one public call, which has `total` values to find, under one progress bar."""

    def __init__(self, resources: Resources, total: int) -> None:
        self.resources, self.progress = resources, Progress(total, resources.progress)
        self.stays = False
        """Whether jobs keep the last backend. "auto" must not count work twice on its way to the compiler."""
        self._warned: set[str] = set()
        self._dask = self._checkpoint = None
        if resources.client is not None:
            from .dask import DaskExecutor

            self._dask = DaskExecutor(resources, self._warn_of_gpu)
            if resources.backend == "cupy":  # it is the workers that need a GPU
                resources = replace(resources, backend="auto")
        if resources.checkpoint is not None:
            from .checkpoint import Checkpoint

            self._checkpoint = Checkpoint(resources.checkpoint, total, lambda text: self._warn("checkpoint", text))
        self._local = LocalExecutor(resources, self._backend_for, self._warn_of_gpu)

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *_: object) -> None:
        self.progress.close()
        if self._dask:
            self._dask.close()

    def start(self, job: Job) -> None:
        """Choose the backend for a job, which the next calls of `on_table` and `run` then use."""
        seconds = job.seconds()
        self.progress.advance(0, seconds.tuned)
        backend = self.attempt(job.dataset, lambda _, backend: backend, None if self.stays else seconds)
        gain = SURE_GAIN * (GPU_GAIN if backend.name == "cupy" else backend.workers.threads)
        self.progress.least_seconds = seconds.tuned / gain / (job.selection.count * len(job.measures))
        if not self._dask and not self._checkpoint:  # the work is surely ours, so refuse it before copying the table
            self._local.lanes(job, backend)

    def run(self, job: Job) -> list[Ledger]:
        """The job's values: a full ledger for each of its targets."""
        ledgers = [Ledger(part, self.progress) for part in job.by_target()]
        checkpoint, cluster = self._checkpoint, self._dask

        def work(dataset: Dataset, backend: Backend) -> None:
            if checkpoint:
                for part, ledger in zip(job.on(dataset).by_target(), ledgers):
                    if not ledger.record:
                        checkpoint.resume(part, ledger, backend)
            if cluster:
                cluster.load(dataset)
            else:
                self._local.run(job.on(dataset), backend, ledgers)

        self.attempt(job.dataset, work)
        if cluster:
            cluster.run(job, ledgers)
        return ledgers

    def on_table(
        self, dataset: Dataset, work: Callable[[DeviceTable], Outcome], seconds: float | Cost | None = None
    ) -> Outcome:
        """Like `attempt`, for work on the device's copy of the table, which the jobs on that table share."""
        return self.attempt(dataset, lambda *where: work(self._local.device_table(*where)), seconds)

    def attempt(
        self, dataset: Dataset, work: Callable[[Dataset, Backend], Outcome], seconds: float | Cost | None = None
    ) -> Outcome:
        """`work(dataset, backend)` in this process, and again on the CPU if a GPU that "auto" chose fails.

        `seconds` are as for `backend_for`. Without them, the backend is the one used last.
        """
        if self._dask and seconds:  # no more than a sort of the rows is left to do here
            seconds = 1e-7 * len(dataset.rows) * len(dataset.columns)
        return self._local.attempt(dataset, work, seconds)

    def _backend_for(self, dataset: Dataset, resources: Resources, seconds: float | Cost) -> Backend:
        backend = backend_for(dataset, resources, seconds)
        backend.workers.announce = self.progress.announce
        backend.workers.on_loop = self.progress.loop if self.progress.may_show else None
        return backend

    def _warn_of_gpu(self, cause: str) -> None:
        self._warn("gpu", f"the GPU failed ({cause}); the CPU does the rest, and no finished value is lost")

    def _warn(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warn(message, RuntimeWarning)
