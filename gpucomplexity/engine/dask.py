"""Sharing a job among the workers of a Dask cluster."""

from __future__ import annotations

import sys
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpucomplexity_backends import Backend, BackendError, Cost, on_device
from gpucomplexity_backends.selector import TUNED_GAIN, takes_gpu

from .._version import __version__
from ..data.dataset import Dataset
from ..data.sparsity import on_host
from ..errors import InputError
from ..geometry.device_table import DeviceTable
from ..measures import words
from ..options import Resources
from .job import Job
from .ledger import Ledger, unfinished
from .local import LocalExecutor
from .runner import GPU_GAIN, backend_for

MIN_TASK_SECONDS = 0.05
"""Estimated, on one core. Dask's own overhead is some milliseconds for each task."""
MAX_TASK_SECONDS = 5.0
"""A worker that dies loses its whole task."""
TASKS_PER_THREAD = 32
"""With this many tasks each, the threads finish within a few per cent of each other."""
MAX_TASKS = 20_000
MAX_FAILED_ROUNDS = 3
"""After this many rounds in a row without a new value, the call gives up."""


def check_client(client: Any) -> None:
    """Refuse all but a connected, synchronous Dask client."""
    dask = sys.modules.get("distributed")
    if dask is None or not isinstance(client, dask.Client):
        raise InputError(f"client is a {type(client).__name__}; pass a distributed.Client(ADDRESS or cluster)")
    if client.asynchronous or client.status != "running":
        state = "asynchronous" if client.asynchronous else client.status
        raise InputError(f"client is {state}; pass a connected client that was made without asynchronous=True")


class DaskExecutor:
    """Runs jobs on a cluster, from the client's side. `on_failure` is told why a worker gave up its GPU."""

    def __init__(self, resources: Resources, on_failure: Callable[[str], None]) -> None:
        check_client(resources.client)
        self._client = resources.client
        self._dask = sys.modules["distributed"]
        self._on_failure = on_failure
        self._resources = replace(resources, client=None, checkpoint=None)
        self._given: Any = None
        """The current table as its job has it, on any device."""
        self._values: Any = None
        """The same on the host."""
        self._table: Any = None
        """The same on the cluster, as a future."""

    def close(self) -> None:
        """Free the workers' memory now: a notebook keeps the last traceback, and all that it refers to."""
        self._release_table()
        self._given = None
        self._values = None

    def _release_table(self) -> None:
        if self._table is not None:
            self._table.release()
            self._table = None

    def load(self, dataset: Dataset) -> None:
        """Take the next job's table. Jobs that differ only in labels or subsets share one."""
        if dataset.values is not self._given:
            self.close()
            self._values = on_host(dataset.values)
            self._given = dataset.values

    def run(self, job: Job, ledgers: Sequence[Ledger]) -> None:
        """Fill the ledgers. Dask repeats a dead worker's tasks. If it gives up, smaller tasks are sent instead."""
        finer = 1
        failed_rounds = 0
        while left := int(unfinished(ledgers).sum()):
            try:
                self._round(job, ledgers, finer)
            except (CancelledError, self._dask.KilledWorker) as error:
                if self._client.status != "running":
                    raise BackendError("the connection to the Dask scheduler was lost") from error
                failed_rounds = failed_rounds + 1 if unfinished(ledgers).sum() == left else 0
                if failed_rounds == MAX_FAILED_ROUNDS:
                    cause = "The cluster's workers keep dying, as they do when they pass their memory limit"
                    raise BackendError(job.too_large(cause, np.flatnonzero(unfinished(ledgers)))) from error
                self._release_table()
                finer *= 2

    def _round(self, job: Job, ledgers: Sequence[Ledger], finer: int) -> None:
        """Submit all that is unfinished, in `finer` times as many tasks as usual, and collect it."""
        client = self._client
        futures = []
        try:
            # A task waits for the first worker, and makes an adaptive cluster start one. Scattering does neither.
            futures.append(client.submit(_has_gpu, __version__, self._resources.backend, job.seconds(), pure=False))
            on_gpus = futures[-1].result()
            if self._table is None:
                self._table = self._send(self._values)
            shipped = self._send(ShippedJob(job, self._resources))
            futures.append(shipped)
            running = self._submit(job, ledgers, shipped, finer, on_gpus)
            futures += running
            for future in self._dask.as_completed(running, loop=client.loop):
                entries, failure = future.result()
                for target, *entry in entries:
                    ledgers[target].enter(*entry)
                if failure:
                    self._on_failure(failure)
        finally:
            for future in reversed(futures):
                future.release()  # which stops a task that is still running

    def _send(self, data: Any) -> Any:
        """Scatter to one worker, from which the others fetch. A broadcast can loop for ever if a worker dies."""
        key = f"data{uuid.uuid4().hex}"
        try:
            return self._client.scatter({key: data})[key]
        except (OSError, KeyError) as error:  # that worker has died
            raise CancelledError from error

    def _submit(self, job: Job, ledgers: Sequence[Ledger], shipped: Any, finer: int, on_gpus: bool) -> list[Any]:
        """Submit the tasks, and return their futures."""
        workers = {address: 1 if on_gpus else threads for address, threads in self._client.nthreads().items()}
        # An address for each thread: first every worker's first thread, then every worker's second, and so on.
        slots = sorted((thread, address) for address in workers for thread in range(workers[address]))
        places = [address for _, address in slots]
        tasks = _divide(job, unfinished(ledgers), max(1, len(places)), finer, on_gpus)
        work = [(ids, ",".join(" ".join(ledger.lacking(ids)) for ledger in ledgers)) for ids in tasks]
        shared = {"table": self._table, "shipped": shipped, "tasks": len(tasks), "release": __version__}
        group = f"gpucomplexity-{uuid.uuid4().hex}"
        keys = [(group, at) for at in range(len(tasks))]
        if len(tasks) > 2 * len(places):
            return self._client.map(_work, *zip(*work), key=keys, **shared)
        # Dask would put so few tasks all on the worker that has the table.
        return [
            self._client.submit(_work, *task, key=key, workers=[place], allow_other_workers=True, **shared)
            for task, key, place in zip(work, keys, 2 * places)
        ]


def _divide(job: Job, wanted: np.ndarray, threads: int, finer: int, on_gpus: bool) -> list[np.ndarray]:
    """The subsets of each task: about equal in cost, the largest subsets first.

    A GPU is quickest on one large batch, so each gets a single task, unless that would be long.
    """
    groups = [(job.seconds_for(shape), ids[wanted[ids]]) for shape, ids in job.groups]
    ends = np.cumsum(np.concatenate([np.full(len(ids), max(cost, 1e-9) / TUNED_GAIN) for cost, ids in groups]))
    seconds = ends[-1]
    if on_gpus:
        count = threads * np.ceil(seconds / (GPU_GAIN * MAX_TASK_SECONDS * threads))
    else:
        count = np.clip(seconds / MIN_TASK_SECONDS, 3 * threads, TASKS_PER_THREAD * threads)
        count = max(count, seconds / MAX_TASK_SECONDS)
    task = np.ceil(ends / seconds * int(min(count * finer, MAX_TASKS)))
    return np.split(np.concatenate([ids for _, ids in groups]), np.flatnonzero(np.diff(task)) + 1)


class ShippedJob:
    """A job as it is sent to the workers, with the state that one worker's tasks share.

    It holds neither the table, which is sent apart, nor any object of the caller's, which a worker may not unpickle.
    """

    def __init__(self, job: Job, resources: Resources) -> None:
        classes = tuple(range(len(job.dataset.classes)))
        others = tuple(replace(other, classes=tuple(range(len(other.classes)))) for other in job.other_targets)
        dataset = replace(job.dataset, values=None, index=None, classes=classes)
        self._job = replace(job, dataset=dataset, other_targets=others)
        self.resources = resources
        self.failure = ""
        """Why this worker gave up its GPU, if it did."""
        self.device_tables: dict[str, DeviceTable] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return ShippedJob, (self._job, self.resources)

    def job(self, table: np.ndarray) -> Job:
        with self._lock:
            if self._job.dataset.values is None:
                self._job = self._job.on(replace(self._job.dataset, values=table))
        return self._job

    def note_failure(self, cause: str) -> None:
        self.failure = cause


def check_release(release: str) -> None:
    if release != __version__:
        raise BackendError(f"a worker has gpucomplexity {__version__} and the client {release}; install one on all")


def _has_gpu(release: str, backend: str, cost: Cost) -> bool:
    """Whether the worker that runs this would take a GPU for a job."""
    from distributed import get_worker

    check_release(release)
    return takes_gpu(backend, cost, get_worker().state.nthreads)


@on_device
def _work(
    ids: np.ndarray, measures: str, *, table: np.ndarray, shipped: ShippedJob, tasks: int, release: str
) -> tuple[list[Any], str]:
    """Run one task. Returns entries for the client's ledgers, and why this worker gave up its GPU, if it did.

    `measures` has the names that each target lacks, with commas between the targets.
    """
    from distributed import get_worker

    check_release(release)
    worker = get_worker()
    resources = shipped.resources
    state = worker.state.tasks[worker.get_current_task()]
    threads = worker.state.nthreads
    concurrent = min(tasks, threads)
    share = replace(
        resources,
        n_jobs=min(threads // concurrent, resources.n_jobs or threads),
        memory_limit=resources.memory_limit and max(1, resources.memory_limit // concurrent),
    )
    job = shipped.job(table).only(tuple(dict.fromkeys(words(measures))))
    executor = LocalExecutor(share, backend_for, shipped.note_failure, bool(shipped.failure), shipped.device_tables)
    ledgers = []
    entries = []
    for target, (part, names) in enumerate(zip(job.by_target(), measures.split(","))):
        ledgers.append(Ledger(part.only(tuple(names.split())), None, ids))
        ledgers[-1].record = partial(lambda *entry: entries.append(entry), target)

    def run(_: Dataset, backend: Backend) -> None:
        backend.workers.abandoned = lambda: state.state == "cancelled"
        executor.run(job, backend, ledgers)

    try:
        executor.attempt(job.dataset, run, job.seconds())
    except CancelledError:
        return [], ""
    return entries, shipped.failure
