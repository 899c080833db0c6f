"""Which backend runs, and what importing costs."""

import subprocess
import sys
import types

import array_api_strict
import pytest

import gpucomplexity as gcx
from gpucomplexity_backends import cpu, select_backend, selector
from support.samples import sample


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr(selector, "_process", selector._Process())
    monkeypatch.delenv("GPUCOMPLEXITY_BACKEND", raising=False)


def install_cupy(monkeypatch, name_of_gpu):
    def backend(memory=None):
        return types.SimpleNamespace(name="cupy", verifier=types.SimpleNamespace(gpu=name_of_gpu()))

    monkeypatch.setattr(selector, "find_spec", lambda name: True)
    monkeypatch.setattr(selector, "_gpu_kernels_on_disk", lambda: True)
    monkeypatch.setitem(sys.modules, "gpucomplexity_backends.cuda", types.SimpleNamespace(CupyBackend=backend))


def no_driver():
    raise RuntimeError("driver is\ninsufficient")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reason", ["CuPy is not installed", "driver is insufficient"])
def test_without_a_gpu_auto_falls_back_and_cupy_raises(monkeypatch, reason):
    install_cupy(monkeypatch, no_driver)
    monkeypatch.setattr(selector, "find_spec", lambda name: "driver" in reason or None)
    assert select_backend("auto").name == gcx.backend_info().backend == "numpy"
    assert reason in str(gcx.backend_info())
    with pytest.raises(gcx.BackendError, match=rf"{reason}.*pip install 'cupy-cuda12x\[ctk\]<"):
        gcx.mst([0, 1], [0, 1], backend="cupy")


def test_auto_takes_a_gpu_only_for_a_job_that_gains(monkeypatch):
    install_cupy(monkeypatch, lambda: "T4")
    names = [select_backend(seconds=seconds, threads=2).name for seconds in (0.01, 50, 1e4, 50, 0.01)]
    assert names == ["array_api", "numpy", "cupy", "cupy", "numpy"]
    assert gcx.backend_info().gpu == "T4"


def test_middling_jobs_start_the_gpu_once_they_add_up(monkeypatch):
    install_cupy(monkeypatch, lambda: "T4")
    cost = selector.Cost(1e3, selector.GPU_LOAD_SECONDS / 2.5)
    assert [select_backend(seconds=cost, threads=2).name for _ in range(4)] == ["numpy", "numpy", "cupy", "cupy"]


@pytest.mark.parametrize(("on_disk", "calls"), [(True, 1), (False, 29)])
def test_small_jobs_start_the_compiler_only_once_they_add_up(monkeypatch, on_disk, calls):
    monkeypatch.setattr(cpu, "kernels_on_disk", lambda _: on_disk)
    monkeypatch.setattr(selector, "find_spec", lambda name: None)
    seconds = selector.COMPILE_SECONDS / 29.5 if not on_disk else selector.LOAD_SECONDS / 1.5
    assert [select_backend(seconds=seconds).name for _ in range(40)] == ["array_api"] * calls + ["numpy"] * (40 - calls)


def test_a_comparison_counts_its_work_once():
    x, y = sample("plain", 60, 4)
    gcx.compare(x, y, {"m": gcx.Bootstrap(2)})
    spent, selector._process.portable_seconds = selector._process.portable_seconds, 0
    gcx.survey(x, y, gcx.Bootstrap(2))
    assert spent == selector._process.portable_seconds > 0


def test_the_environment_overrides_auto_alone(monkeypatch):
    monkeypatch.setenv("GPUCOMPLEXITY_BACKEND", "array_api")
    assert (select_backend("auto").name, select_backend("numpy").name) == ("array_api", "numpy")
    monkeypatch.setenv("GPUCOMPLEXITY_BACKEND", "gpu")
    with pytest.raises(ValueError, match="GPUCOMPLEXITY_BACKEND is 'gpu'"):
        select_backend("auto")


def test_an_array_stays_on_its_device():
    x, y = sample("plain", 30, 2)
    found = gcx.profile(array_api_strict.asarray(x, device=array_api_strict.Device("device1")), y)
    assert found.info.backend == "array_api"
    assert found == gcx.profile(x, y)


def test_importing_and_a_small_profile_load_nothing_heavy():
    code = (
        "import sys, numpy, gpucomplexity as gcx;"
        "gcx.profile(numpy.random.default_rng(0).random((178, 13)), numpy.arange(178) % 3);"
        "print(*{'cupy', 'numba', 'scipy', 'sklearn', 'pandas', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_every_export_exists():
    assert all(hasattr(gcx, name) for name in gcx.__all__)
    fixed = "mst adh mfe clc profile survey compare hardness reduction_study read_table backend_info load"
    assert set(fixed.split()) <= set(gcx.__all__)
