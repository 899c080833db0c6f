"""The gate before every CUDA launch: a kernel must first have given the CPU's answers on this machine."""

from __future__ import annotations

import copy
import threading
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import cupy

from ..cache import gpu_record
from ..protocol import BackendError
from .checks import CHECKS, check_of, differences
from .jit import Variant

if TYPE_CHECKING:
    from . import CupyBackend

CHECK_MEMORY = 1 << 26


class Verifier:
    """The kernels that have passed on one GPU. They are noted on disk, so that a later process need not check them.

    A note holds for one model of GPU, driver, compiler and release of CuPy, and for one version of the kernels' source.
    """

    def __init__(self, device_id: int) -> None:
        runtime = cupy.cuda.runtime
        self.gpu: str = runtime.getDeviceProperties(device_id)["name"].decode()
        nvrtc = "{}.{}".format(*cupy.cuda.nvrtc.getVersion())
        self.machine = f"{self.gpu}, driver {runtime.driverGetVersion()}, NVRTC {nvrtc}, CuPy {cupy.__version__}"
        self._lock, self._admitted = threading.RLock(), set[Variant]()
        self._passed, self._has_run = set[str](), False
        self.in_use = threading.RLock()
        """Held by the job whose batches are on this GPU."""
        with suppress(OSError):
            self._passed.update(gpu_record().read_text(errors="replace").splitlines())

    def admit(self, backend: CupyBackend, variant: Variant) -> None:
        """Return once the kernel has passed its check. Raises `BackendError` if it fails."""
        if variant not in self._admitted:
            self._require(backend, str(variant), check_of(variant.kernel), variant.form, variant.wide)
            self._admitted.add(variant)

    def admit_libraries(self, backend: CupyBackend) -> None:
        """Likewise for cuBLAS and cuSOLVER, whose calls pass no gate."""
        if not self._has_run:
            int(backend.xp.sum(backend.xp.arange(3)))  # a driver or a compiler may have broken since the note
            self._require(backend, "libraries", "libraries")
            self._has_run = True

    def _require(self, backend: CupyBackend, name: str, check: str, form: int = 0, wide: bool = False) -> None:
        with self._lock:
            if f"{self.machine}: {name}" not in self._passed:
                backend.workers.announce("compiling GPU kernels, once for this machine")
                if wrong := self.run(backend, check, form, wide):
                    raise BackendError(
                        f"the GPU's {wrong[0]} differs from the CPU's on a test table; use backend='numpy', and "
                        "report the output of `gpucomplexity info --check`"
                    )
                if f"{self.machine}: {name}" not in self._passed:
                    raise BackendError(f"the check {check!r} does not reach {name}; please report this")

    def run(self, backend: CupyBackend, check: str, form: int, wide: bool = False) -> list[str]:
        """Run a check, and return the answers that differ. If none does, all kernels that it launched have passed."""
        trial: Any = copy.copy(backend)
        trial.memory, trial.verifier, trial.always_wide = CHECK_MEMORY, _Witness(), wide
        trial.min_threads = 128  # so that warps have to work together
        wrong = differences(trial, CHECKS[check].run, form)
        names = set() if wrong else {f"{self.machine}: {name}" for name in {check, *trial.verifier.launched}}
        with self._lock:
            _note(sorted(names - self._passed))
            self._passed |= names
        return wrong


def _note(names: list[str]) -> None:
    with suppress(OSError):  # the next process then checks them again
        gpu_record().parent.mkdir(parents=True, exist_ok=True)
        with gpu_record().open("a") as record:
            record.write("".join(f"{name}\n" for name in names))


class _Witness:
    """Stands in for the verifier during a check."""

    def __init__(self) -> None:
        self.launched: set[str] = set()

    def admit(self, backend: CupyBackend, variant: Variant) -> None:
        self.launched.add(str(variant))


@cache
def verifier_for(device_id: int) -> Verifier:
    return Verifier(device_id)
