"""Which backend runs a job, and why."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace, device, is_cupy_array

from .cache import gpu_record
from .devices import refuse_if_unsafe
from .portable import PortableBackend
from .protocol import Backend, BackendError
from .workers import usable_cores, visible_cores

BACKENDS = ("auto", "numpy", "cupy", "array_api")
OVERRIDE = "GPUCOMPLEXITY_BACKEND"
INSTALL = "pip install 'cupy-cuda12x[ctk]<14.4' (or 'cupy-cuda13x[ctk]<14.4' with a CUDA 13 driver; never both)"
HOST_MEMORY = 512 << 20

# A slower backend runs jobs until the time that they have lost passes the time it takes to start a faster one.
# So a process never loses more than about that time.
LOAD_SECONDS = 1.0
"""To import Numba and load the kernels from disk: about 0.5 s, in which two cores do twice that."""
COMPILE_SECONDS = 8.0
"""To compile them, once per machine."""
GPU_LAUNCH_SECONDS = 0.02
"""What any GPU job spends on launches."""
GPU_LOAD_SECONDS = 3.0
"""To import CuPy, open the device and load the kernels from disk."""
GPU_COMPILE_SECONDS = 15.0
"""To load CuPy, and compile and check the kernels of the default measures: once per machine, or per runtime in Colab.

By benchmarks/cuda_compile.py, ours take 3 s, and CuPy's 120 about 0.07 s each.
"""
TUNED_GAIN = 200
"""About how many times faster the tuned CPU code is on two cores than the portable one, on long jobs."""


class Cost(NamedTuple):
    """A job's estimated seconds on the portable backend, and on the tuned CPU code with two cores."""

    portable: float
    tuned: float
    primitives: frozenset[str] = frozenset()
    """Which methods of `Backend` it needs, of those that take long to compile; empty if that is not known."""

    @classmethod
    def of(cls, seconds: float | Cost) -> Cost:
        """The cost of work that takes the portable backend so many `seconds`, and has no shortcut."""
        return seconds if isinstance(seconds, Cost) else cls(seconds, seconds / TUNED_GAIN)

    @classmethod
    def total(cls, costs: Iterable[Cost]) -> Cost:
        portable, tuned, primitives = zip(*costs)
        return cls(sum(portable), sum(tuned), frozenset().union(*primitives))


@dataclass(frozen=True)
class BackendInfo:
    """The result of `backend_info`: the backend that "auto" picks for a large job, and why.

    Attributes
    ----------
    backend : {"numpy", "cupy", "array_api"}
        The backend.
    reason : str
        Why it is picked, such as what keeps the GPU from being used.
    gpu : str or None
        The name of the GPU, if a working one was found.
    threads : int
        The number of cores that this process may use.
    """

    backend: str
    reason: str
    gpu: str | None
    threads: int

    def __str__(self) -> str:
        lines = {"backend": self.backend, "reason": self.reason, "GPU": self.gpu or "none"}
        return "\n".join(f"{key:<9}{value}" for key, value in {**lines, "threads": self.threads}.items())


@dataclass
class _Process:
    """What this process has already paid for."""

    portable_seconds: float = 0.0
    cpu_seconds: float = 0.0
    """Of jobs that a GPU would have done faster, had it been started."""
    cpu_started: bool = False
    gpu: tuple[int, str | None, str] | None = None
    """The process that probed the GPU, which a forked child cannot use; its name; the reason."""


_process = _Process()
_probing = threading.Lock()


def backend_info() -> BackendInfo:
    """Say which backend ``backend="auto"`` picks for a large job, and why.

    Returns
    -------
    BackendInfo
        The backend, the reason, the GPU's name and the number of threads. It prints as four lines.

    Examples
    --------
    >>> backend_info().backend in ("numpy", "cupy", "array_api")
    True
    """
    gpu, reason = _probe_gpu()
    if (name := _requested("auto")) != "auto":
        return BackendInfo(name, f"{OVERRIDE} is set; {reason}", gpu, usable_cores())
    return BackendInfo("cupy" if gpu else "numpy", reason, gpu, usable_cores())


def select_backend(
    name: str = "auto",
    *,
    data: Any = None,
    seconds: float | Cost = float("inf"),
    threads: int | None = None,
    memory: int | None = None,
) -> Backend:
    """The backend for a job on `data` that would take the portable backend about `seconds`."""
    name, cost = _requested(name), Cost.of(seconds)
    # Learning of a container's quota would take longer than a short job.
    threads = threads or (visible_cores() if cost.portable < LOAD_SECONDS else usable_cores())
    if name == "auto":
        name = _choose(data, cost, threads)
    if name == "cupy" or (name == "array_api" and is_cupy_array(data)):
        gpu, reason = _probe_gpu()
        if not gpu:
            raise BackendError(f'backend="cupy" needs a working GPU, but {reason}')
        from .cuda import CupyBackend

        tuned = CupyBackend(memory)
        refuse_if_unsafe(math.prod(getattr(data, "shape", ())))
        return tuned if name == "cupy" else PortableBackend(tuned.xp, tuned.device, tuned.memory, 1)
    memory = memory or HOST_MEMORY
    if name == "numpy":
        from .cpu import NumbaBackend
        from .cpu.precompile import compile_ahead

        compile_ahead(cost.primitives, threads)
        _process.cpu_started = True
        return NumbaBackend(np, "cpu", memory, threads)
    if _on_host(data):
        return PortableBackend(np, "cpu", memory, threads)
    return PortableBackend(namespace(data), device(data), memory, 1)


def expect_job(primitives: frozenset[str], name: str = "auto", threads: int | None = None) -> None:
    """Say that a large job will follow, so that a machine's first kernels can compile while its table is read."""
    threads = threads or visible_cores()
    if _requested(name) in ("auto", "numpy") and threads > 1 and not _gpu_kernels_on_disk():
        from .cpu.precompile import compile_ahead

        compile_ahead(primitives, threads)


def namespace(array: Any) -> Any:
    """The array API namespace of an array. CuPy's is the one whose sorts are safe."""
    if is_cupy_array(array):
        from .cuda.namespace import xp

        return xp
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def _requested(name: str) -> str:
    source = "backend"
    if name == "auto":
        source, name = OVERRIDE, os.environ.get(OVERRIDE) or name
    if name not in BACKENDS:
        raise ValueError(f"{source} is {name!r}; use one of {', '.join(BACKENDS)}")
    return name


def _on_host(data: Any) -> bool:
    return data is None or isinstance(data, np.ndarray)


def takes_gpu(name: str, seconds: float | Cost, threads: int) -> bool:
    """Whether a job on a host table would get the GPU, in place of so many `threads`."""
    name, cpu_seconds = _requested(name), Cost.of(seconds).tuned * 2 / threads
    if name != "auto" or cpu_seconds <= GPU_LAUNCH_SECONDS:
        return name == "cupy"
    # A probe alone has loaded CuPy, but compiled hardly anything.
    start = GPU_COMPILE_SECONDS if not _gpu_kernels_on_disk() else 0.0 if _process.gpu else GPU_LOAD_SECONDS
    if _process.cpu_seconds + cpu_seconds > start and _probe_gpu()[0]:
        return True
    _process.cpu_seconds += cpu_seconds
    return False


def _gpu_kernels_on_disk() -> bool:
    """Whether a search, which most of the compiling is for, has run on a GPU of this machine."""
    try:
        return find_spec("cupy") is not None and "boruvka" in gpu_record().read_text(errors="replace")
    except OSError:
        return False


def _choose(data: Any, cost: Cost, threads: int) -> str:
    if not _on_host(data):
        return "cupy" if is_cupy_array(data) and _probe_gpu()[0] else "array_api"
    if takes_gpu("auto", cost, threads):
        return "cupy"
    seconds = cost.portable
    spent = _process.portable_seconds + seconds
    if _process.cpu_started or spent > COMPILE_SECONDS:
        return "numpy"
    if spent > LOAD_SECONDS:
        from .cpu import kernels_on_disk

        if kernels_on_disk(cost.primitives):
            return "numpy"
    _process.portable_seconds = spent
    return "array_api"


def _probe_gpu() -> tuple[str | None, str]:
    """The GPU's name if it gets a tiny job right, and a sentence on how that went."""
    if _process.gpu is None or _process.gpu[0] != os.getpid():
        with _probing:
            if _process.gpu is None or _process.gpu[0] != os.getpid():
                _process.gpu = (os.getpid(), *_try_gpu())
    return _process.gpu[1:]


def _try_gpu() -> tuple[str | None, str]:
    if find_spec("cupy") is None:
        return None, f"CuPy is not installed; for an NVIDIA GPU, run {INSTALL}"
    try:
        from .cuda import CupyBackend

        return CupyBackend().verifier.gpu, "the GPU passed its self-test"
    except Exception as error:  # drivers, libraries and compilers each fail in their own way
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        return None, f"CuPy cannot use a GPU ({cause}); check the NVIDIA driver, and {INSTALL}"


def _unlock_after_fork() -> None:
    global _probing
    _probing = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)
