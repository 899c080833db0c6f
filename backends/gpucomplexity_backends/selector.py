"""Which backend runs a job, and why."""

from __future__ import annotations

import os
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_cupy_array

from .portable import PortableBackend
from .protocol import Backend, BackendError
from .workers import usable_cores

BACKENDS = ("auto", "numpy", "cupy", "array_api")
OVERRIDE = "GPUCOMPLEXITY_BACKEND"
INSTALL = "pip install 'cupy-cuda12x[ctk]' (or 'cupy-cuda13x[ctk]' with a CUDA 13 driver; never both)"
HOST_MEMORY = 512 << 20

# Jobs are sized in seconds that the portable backend would take. It runs them until their sum passes the
# time it takes to start the tuned one, so a process never loses more than about that time.
LOAD_SECONDS = 1.0
"""To import Numba and load the kernels from disk: about 0.5 s, in which two cores do twice that."""
COMPILE_SECONDS = 15.0
"""To compile them, once per machine."""
GPU_START_SECONDS = 150.0
"""Importing CuPy and opening the device takes seconds, in which the tuned CPU code does this much."""
GPU_LAUNCH_SECONDS = 1.5
"""What the tuned CPU code does in the tens of milliseconds that a GPU job spends on launches."""


@dataclass(frozen=True)
class BackendInfo:
    """What "auto" picks for a large job, and why."""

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
    cpu_started: bool = False
    gpu: tuple[int, str | None, str] | None = None
    """The process that probed the GPU, which a forked child cannot use; its name; the reason."""


_process = _Process()


def backend_info() -> BackendInfo:
    """Say which backend ``backend="auto"`` picks for a large job, and why.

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
    seconds: float = float("inf"),
    threads: int | None = None,
    memory: int | None = None,
) -> Backend:
    """The backend for a job on `data` that would take the portable backend about `seconds`."""
    name = _requested(name)
    if name == "auto":
        name = _choose(data, seconds)
    if name == "cupy" or (name == "array_api" and is_cupy_array(data)):
        gpu, reason = _probe_gpu()
        if not gpu:
            raise BackendError(f'backend="cupy" needs a working GPU, but {reason}')
        from .cuda import CupyBackend

        tuned = CupyBackend(memory)
        return tuned if name == "cupy" else PortableBackend(tuned.xp, tuned.device, tuned.memory, 1)
    threads, memory = threads or usable_cores(), memory or HOST_MEMORY
    if name == "numpy":
        from .cpu import NumbaBackend

        _process.cpu_started = True
        return NumbaBackend(np, "cpu", memory, threads)
    if _on_host(data):
        return PortableBackend(np, "cpu", memory, threads)
    return PortableBackend(array_namespace(data), device(data), memory, 1)


def _requested(name: str) -> str:
    source = "backend"
    if name == "auto":
        source, name = OVERRIDE, os.environ.get(OVERRIDE) or name
    if name not in BACKENDS:
        raise ValueError(f"{source} is {name!r}; use one of {', '.join(BACKENDS)}")
    return name


def _on_host(data: Any) -> bool:
    return data is None or isinstance(data, np.ndarray)


def _choose(data: Any, seconds: float) -> str:
    if not _on_host(data):
        return "cupy" if is_cupy_array(data) and _probe_gpu()[0] else "array_api"
    if seconds > (GPU_LAUNCH_SECONDS if _process.gpu else GPU_START_SECONDS) and _probe_gpu()[0]:
        return "cupy"
    spent = _process.portable_seconds + seconds
    if _process.cpu_started or spent > COMPILE_SECONDS:
        return "numpy"
    if spent > LOAD_SECONDS:
        from .cpu import kernels_on_disk

        if kernels_on_disk():
            return "numpy"
    _process.portable_seconds = spent
    return "array_api"


def _probe_gpu() -> tuple[str | None, str]:
    """The GPU's name if it gets a tiny job right, and a sentence on how that went."""
    if _process.gpu is None or _process.gpu[0] != os.getpid():
        if find_spec("cupy") is None:
            outcome: tuple[str | None, str] = None, f"CuPy is not installed; for an NVIDIA GPU, run {INSTALL}"
        else:
            try:
                from .cuda import working_gpu

                outcome = working_gpu(), "the GPU passed its self-test"
            except Exception as error:  # drivers, libraries and compilers each fail in their own way
                cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
                outcome = None, f"CuPy cannot use a GPU ({cause}); check the NVIDIA driver, and {INSTALL}"
        _process.gpu = (os.getpid(), *outcome)
    return _process.gpu[1:]
