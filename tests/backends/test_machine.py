"""Faults and limits of the machine: damaged caches, a full disk, another CPU, a container's quota."""

import errno
import gc

import joblib
import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile
from numba.core.registry import cpu_target

import gpucomplexity as gcx
from gpucomplexity_backends import cpu, select_backend, selector, workers
from gpucomplexity_backends.compiled.dialect import rebound
from gpucomplexity_backends.cpu import jit, kernel_cache


def double(values):
    for i in range(len(values)):
        values[i] *= 2


def doubled_in_a_new_process():
    """The kernel, after a correct run that nothing in memory has helped."""
    kernel, values = kernel_cache.CachedKernel(rebound(double, {}, None)), np.arange(3.0)
    kernel(values)
    assert values.tolist() == [0, 2, 4]
    return kernel


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_cache_is_compiled_again_and_mended(folder, suffix, kept):
    doubled_in_a_new_process()
    [file] = folder.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert not doubled_in_a_new_process().is_on_disk()
    assert not doubled_in_a_new_process().dispatcher.stats.cache_hits
    assert doubled_in_a_new_process().dispatcher.stats.cache_hits


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_full_disk_stops_no_job_and_leaves_no_files(folder, monkeypatch, step):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, step, fail)
    doubled_in_a_new_process()
    assert not list(folder.rglob("*.nb?"))


def test_only_this_cpus_kernels_count_as_on_disk(folder, monkeypatch):
    monkeypatch.setattr(jit, "compiled", jit.compiled.__wrapped__)
    assert not jit.is_on_disk(double)
    doubled_in_a_new_process()
    assert jit.is_on_disk(double)
    monkeypatch.setattr(kernel_cache, "target", lambda: ("aarch64-unknown-linux-gnu", "neoverse-v2", "+neon"))
    assert not jit.is_on_disk(double)


def test_the_target_is_the_one_that_numba_compiles_for():
    assert kernel_cache.target() == cpu_target.target_context.codegen().magic_tuple()


@pytest.mark.parametrize("collects", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(folder, collects):
    (gc.enable if collects else gc.disable)()
    try:
        doubled_in_a_new_process()
        assert gc.isenabled() == collects
    finally:
        gc.enable()


@pytest.mark.parametrize(("measures", "backend"), [("clc", "numpy"), ("mst", "array_api"), ("clc l2", "array_api")])
def test_a_short_job_is_tuned_only_if_its_own_kernels_are_on_disk(monkeypatch, measures, backend):
    monkeypatch.delenv(selector.OVERRIDE, raising=False)
    monkeypatch.setattr(selector, "_process", selector._Process(portable_seconds=selector.LOAD_SECONDS))
    monkeypatch.setattr(cpu, "is_on_disk", lambda kernel: kernel is cpu.lloyd.iterate)
    X = np.random.default_rng(0).normal(size=(40, 3))
    assert gcx.profile(X, X[:, 0] > 0, measures).info.backend == backend


def test_a_containers_quota_limits_the_threads(monkeypatch):
    monkeypatch.setattr(workers, "visible_cores", lambda: 64)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    assert select_backend("array_api").workers.threads == 3
    assert select_backend("array_api", threads=8).workers.threads == 8
