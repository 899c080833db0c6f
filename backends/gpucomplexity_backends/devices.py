"""What a public call owes the GPU: working on the device of its input, and giving its memory back."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from functools import wraps
from typing import Any, TypeVar, cast

from array_api_compat import is_cupy_array, is_torch_array

from .protocol import BackendError

Function = TypeVar("Function", bound=Callable[..., Any])

KEPT_SHARE = 16
"""CuPy's pool may keep 1/16 of a card after a call. Allocating that again would double the time of a short job."""
MAX_CELLS_BEFORE_14_1 = 1 << 31
"""CuPy 14.0 overflows in reductions of larger arrays."""

_calls = threading.local()
_used: set[tuple[int, int]] = set()
"""The (process, device) pairs on which a backend has been opened since their pools were last trimmed."""


def on_device(function: Function) -> Function:
    """Run a public function with the GPU of its first device array current, and then trim CuPy's memory pool."""

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        depth = _calls.depth = getattr(_calls, "depth", 0) + 1
        try:
            with _device_of([*args, *options.values()]):
                return function(*args, **options)
        finally:
            _calls.depth = depth - 1
            if depth == 1 and _used:
                _trim_pools()

    return cast(Function, call)


def _device_of(arguments: Iterable[Any]) -> Any:
    if "cupy" not in sys.modules and "torch" not in sys.modules:
        return nullcontext()
    for argument in arguments:
        for value in argument.values() if type(argument) is dict else [argument]:
            if is_cupy_array(value):
                refuse_if_unsafe(value.size)
                return sys.modules["cupy"].cuda.Device(value.device.id)
            if is_torch_array(value) and value.is_cuda and (cupy := _cupy()):
                refuse_if_unsafe(value.numel())
                return cupy.cuda.Device(value.device.index)
    return nullcontext()


def _cupy() -> Any:
    try:
        import cupy
    except ImportError:  # checking the input says what to install
        return None
    return cupy


def refuse_if_unsafe(cells: int) -> None:
    """Raise for a table that the installed CuPy would get wrong."""
    if cells >= MAX_CELLS_BEFORE_14_1 and sys.modules["cupy"].__version__.startswith("14.0."):
        raise BackendError(f"CuPy 14.0 miscounts arrays of {cells:,} values; upgrade it, or use the CPU")


def note_use(device_id: int) -> None:
    _used.add((os.getpid(), device_id))


def _trim_pools() -> None:
    """So that another library in this process, such as PyTorch, can have the memory."""
    cupy = sys.modules["cupy"]
    for process, device_id in list(_used):
        _used.discard((process, device_id))
        with suppress(RuntimeError):  # a GPU that has failed has been reported already
            if process == os.getpid():
                with cupy.cuda.Device(device_id) as device:
                    pool = cupy.get_default_memory_pool()
                    if pool.free_bytes() * KEPT_SHARE > device.mem_info[1]:
                        pool.free_all_blocks()
