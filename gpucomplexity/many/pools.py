"""Where data sets are measured side by side: in processes on this machine, or on a Dask cluster.

Threads would gain little, since most of a small table's time goes to Python itself.
"""

from __future__ import annotations

import signal
from abc import ABC, abstractmethod
from concurrent.futures import Future
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from gpucomplexity_backends import BackendError
from gpucomplexity_backends.quiet import ignoring

from ..engine.dask import check_client
from ..options import Resources
from .measuring import Measured, Work, measure


class Pool(ABC):
    """Workers that each measure one data set at a time."""

    @abstractmethod
    def size(self) -> int:
        """How many data sets it works on at once."""

    @abstractmethod
    def submit(self, work: Work, is_small: bool) -> Future[Measured]: ...

    @abstractmethod
    def recover(self, work: Work, error: BaseException) -> Measured:
        """The result of work whose worker gave none."""

    @abstractmethod
    def close(self) -> None:
        """Stop all work that is unfinished."""


class Processes(Pool):
    """A process for each of some cores. They do not see the GPU, which stays free for the large tables."""

    def __init__(self, cores: int, memory_limit: int | None) -> None:
        self._cores = cores
        self._memory_limit = memory_limit and max(1, memory_limit // cores)
        threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
        self._executor = ProcessPoolExecutor(
            cores,
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),  # Ctrl-C is the parent's to handle
            env=threads | {"CUDA_VISIBLE_DEVICES": ""},
        )

    def size(self) -> int:
        return self._cores

    def submit(self, work: Work, is_small: bool) -> Future[Measured]:
        try:
            return self._executor.submit(measure, work.using(n_jobs=1, memory_limit=self._memory_limit))
        except (RuntimeError, OSError, AssertionError) as error:  # a worker has died, or none may be started here
            failed: Future[Measured] = Future()
            failed.set_exception(error)
            return failed

    def recover(self, work: Work, error: BaseException) -> Measured:
        return measure(work)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


class Cluster(Pool):
    """A Dask cluster, on which each data set is one task. Only the client reads files."""

    def __init__(self, resources: Resources) -> None:
        check_client(resources.client)
        self._client: Any = resources.client
        self._executor = self._client.get_executor(pure=False)

    def size(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, work: Work, is_small: bool) -> Future[Measured]:
        with ignoring(UserWarning, message="Sending large graph"):  # the table is sent once, to one task
            return self._executor.submit(_measure_on_worker, work, is_small)

    def recover(self, work: Work, error: BaseException) -> Measured:
        if self._client.status != "running":
            raise BackendError("the connection to the Dask scheduler was lost") from error
        if isinstance(error, BackendError):  # a worker has another release
            raise error
        return Measured(failure=BackendError(f"the cluster gave no result ({type(error).__name__}: {error})"))

    def close(self) -> None:
        self._executor.shutdown(wait=False)


def _measure_on_worker(work: Work, is_small: bool) -> Measured:
    """A small table keeps to one thread, and a large one may use all of its worker's."""
    from distributed import get_worker

    threads = 1 if is_small else get_worker().state.nthreads
    return measure(work.using(n_jobs=min(threads, work.options.get("n_jobs") or threads)))
