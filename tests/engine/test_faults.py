"""Too little memory, a failing GPU, Ctrl-C, and the places from which a call may be made."""

import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import array_api_strict
import joblib
import numpy as np
import pandas as pd
import pytest

import gpucomplexity as gcx
import gpucomplexity_backends
from gpucomplexity.engine import local, runner
from gpucomplexity_backends import select_backend
from gpucomplexity_backends.portable import PortableBackend
from support.samples import sample
from support.troubles import after, count_values, fail_with, numbers_of, python, sends_signals, watch_batches

X, Y = sample("plain", 18, 4)
SUBSETS = gcx.RandomSubspace(16, 2)
DEVICE = array_api_strict.Device("device1")


def survey(x=X, measures="mst mfe", **options):
    return gcx.survey(x, Y, SUBSETS, measures, **options)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("most", [1, 5])
def test_a_batch_that_runs_out_of_memory_is_halved(threads, most, monkeypatch):
    expected, tried = survey(), []

    def before(job, source, ids):
        tried.append(len(ids))
        if len(ids) > most:
            raise MemoryError

    finished = watch_batches(monkeypatch.setattr, before)
    assert survey(n_jobs=threads) == expected
    assert count_values(finished) == 32
    assert list(dict.fromkeys(tried)) == [size for size in (16, 8, 4, 2, 1) if 2 * size > most]


def test_subsets_that_fit_only_one_at_a_time_take_turns(monkeypatch):
    expected, failures = survey(), iter([MemoryError])
    threads = []

    def before(*_):
        if error := next(failures, None):
            threads.append("failed")
            raise error
        threads.append(threading.get_ident())

    watch_batches(monkeypatch.setattr, before)
    assert survey(n_jobs=4, memory_limit="40kB") == expected
    assert set(threads[-8:]) == {threading.get_ident()}


def test_no_more_subsets_are_under_way_than_the_limit_holds(monkeypatch):
    threads = set()
    watch_batches(monkeypatch.setattr, lambda *_: threads.add(threading.get_ident()))
    survey(n_jobs=4, memory_limit="10kB")
    assert threads == {threading.get_ident()}


def test_a_subset_that_cannot_fit_says_what_it_needs_and_the_others_are_kept(monkeypatch, tmp_path):
    def call():
        subsets = gcx.Subsets(features=[[0, 1], [0, 1, 2]])
        return gcx.survey(X, Y, subsets, "mst", n_jobs=1, checkpoint=tmp_path / "kept")

    watch_batches(monkeypatch.setattr, lambda job, source, ids: 0 in ids and fail_with(MemoryError)())
    with pytest.raises(MemoryError, match=r"18 rows and 2 features needs about \d+\.\d kB for mst.*DataSplit"):
        call()
    rest = watch_batches(monkeypatch.setattr)
    call()
    assert rest == [([0], ("mst",))]


def test_a_subset_far_beyond_the_machine_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr(local, "usable_memory", lambda: 2000)
    monkeypatch.setattr(local, "MIN_MEMORY", 0)
    monkeypatch.setattr(local, "DeviceTable", fail_with(AssertionError))
    with pytest.raises(MemoryError, match=r"only 2\.0 kB.*needs about"):
        survey()


class FailingGpu(PortableBackend):
    """Every search and transfer fails once `launches` searches have been set up."""

    name = "cupy"

    def __init__(self, launches, error=RuntimeError):
        super().__init__(SimpleNamespace(**vars(np) | {"__name__": "gpu"}), "cpu", 40_000, threads=1)
        self.launches, self.most, self.error = 0, launches, error

    def _fail_if_due(self):
        if self.launches >= self.most:
            raise self.error("cudaErrorLaunchFailure")

    def neighbour_index(self, *args):
        self._fail_if_due()
        self.launches += 1
        return super().neighbour_index(*args)

    def asarray(self, values, dtype=None):
        self._fail_if_due()
        return super().asarray(np.from_dlpack(values, device="cpu") if hasattr(values, "_array") else values, dtype)


@pytest.fixture
def plug_in(monkeypatch):
    """Make "auto" and "cupy" pick a GPU."""

    def plug(gpu):
        def select(name, **options):
            if name == "numpy":
                assert isinstance(options["data"], np.ndarray)
                return select_backend(name, **options)
            return gpu() if callable(gpu) else gpu

        monkeypatch.delenv("GPUCOMPLEXITY_BACKEND", raising=False)
        monkeypatch.setattr(runner, "select_backend", select)
        return gpu

    return plug


@pytest.mark.parametrize("error", [RuntimeError, MemoryError])
@pytest.mark.parametrize("x", [X, array_api_strict.asarray(X, device=DEVICE)], ids=["host", "device"])
def test_the_cpu_finishes_what_a_failing_gpu_began(x, error, plug_in, monkeypatch):
    def call(x):
        return gcx.compare(x, Y, {"a": gcx.RandomSubspace(6, 2)}, "mst", problems="all", baseline=True)

    expected = numbers_of(call(X))
    gpu = plug_in(FailingGpu(np.inf, error))
    finished = watch_batches(monkeypatch.setattr, after(1, lambda: setattr(gpu, "most", 0)))
    with pytest.warns(RuntimeWarning, match="the GPU failed") as caught:
        found = call(x)
    assert len(caught) == 1
    assert numbers_of(found) == expected
    assert count_values(finished) == 7 * 6 * 2
    assert [part.info.backend for part in found.values()] == ["cupy, numpy", *["numpy"] * 6]
    assert found.info.backend == "cupy, numpy"


def test_the_gpu_may_fail_at_any_launch(plug_in):
    expected = numbers_of(gcx.profile(X, Y, "mst", baseline=True))
    healthy = plug_in(FailingGpu(np.inf))
    gcx.profile(X, Y, "mst", baseline=True)
    for launches in {0, 1, healthy.launches // 2, healthy.launches // 2 + 1, healthy.launches}:
        plug_in(FailingGpu(launches))
        with pytest.warns(RuntimeWarning, match="cudaErrorLaunchFailure") as caught:
            assert numbers_of(gcx.profile(X, Y, "mst", baseline=True)) == expected
        assert len(caught) == 1


def test_a_gpu_that_no_longer_starts_is_replaced(plug_in):
    expected = survey()
    plug_in(fail_with(RuntimeError("cudaErrorIllegalAddress")))
    with pytest.warns(RuntimeWarning, match="cudaErrorIllegalAddress"):
        assert survey() == expected


def test_a_gpu_that_was_asked_for_is_not_replaced(plug_in, monkeypatch):
    plug_in(FailingGpu(0))
    with pytest.raises(RuntimeError, match="cudaErrorLaunchFailure"):
        survey(backend="cupy")
    monkeypatch.setenv("GPUCOMPLEXITY_BACKEND", "cupy")
    with pytest.raises(RuntimeError, match="cudaErrorLaunchFailure"):
        survey()


def test_input_that_went_down_with_the_gpu_is_named_as_the_cause(plug_in, monkeypatch):
    plug_in(FailingGpu(0))
    monkeypatch.setattr(local, "to_host", fail_with(RuntimeError("cudaErrorIllegalAddress")))
    with pytest.raises(gcx.BackendError, match="can no longer be read"):
        survey(array_api_strict.asarray(X, device=DEVICE))


def test_an_error_on_the_cpu_is_raised_as_it_is(monkeypatch):
    watch_batches(monkeypatch.setattr, fail_with(ZeroDivisionError))
    with pytest.raises(ZeroDivisionError):
        survey()


@pytest.mark.parametrize("subsets", [gcx.Subsets(features=[range(40)]), gcx.RandomSubspace(6, 39)], ids=["1", "6"])
@pytest.mark.parametrize("backend", ["array_api", "numpy"])
@sends_signals
def test_ctrl_c_stops_a_long_run_and_all_its_threads(backend, subsets, monkeypatch):
    x, y = sample("plain", 150_000 if backend == "numpy" else 40_000, 40)  # each subset takes minutes
    gcx.survey(x[:300], y[:300], subsets, "mst", backend=backend)
    before = set(threading.enumerate())
    timer = threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGINT))
    once = iter([timer.start])
    finished = watch_batches(monkeypatch.setattr, lambda *_: next(once, lambda: None)())
    with pytest.raises(KeyboardInterrupt):
        gcx.survey(x, y, subsets, "mst", backend=backend, n_jobs=3, memory_limit="2GB")
    assert set(threading.enumerate()) - {timer} <= before
    assert not finished
    timer.join()


@pytest.mark.parametrize("backend", ["array_api", "numpy"])
def test_calls_from_several_threads(backend):
    def call(seed):
        return gcx.survey(*sample("tied", 300, 4, seed), gcx.Bootstrap(2), "mst mfe clc", backend=backend, n_jobs=2)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(4))) == [call(seed) for seed in range(4)]


@pytest.mark.parametrize("backend", ["array_api", "numpy"])
@pytest.mark.parametrize("options", [{"scale": "none"}, {"scale": "standard"}, {"metric": "cosine"}], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_the_callers_arrays_are_not_changed(backend, options, order):
    x, y, rows = np.array(X, order=order), Y.copy(), np.array([[9, 3, 1, 1, 17, 0, 4, 12]])
    options = {"backend": backend, "baseline": True, **options}
    gcx.profile(x, y, **options)
    gcx.survey(x, y, gcx.Subsets(rows=rows), **options)
    assert (x.tolist(), y.tolist(), rows.tolist()) == (X.tolist(), Y.tolist(), [[9, 3, 1, 1, 17, 0, 4, 12]])
    assert x.flags.writeable


def test_gaps_are_not_filled_in_the_callers_table():
    x = np.where(X > 1, np.nan, X)
    for table in (x.copy(), pd.DataFrame(x.copy())):
        with pytest.warns(gcx.DataWarning):
            gcx.profile(table, Y)
        np.testing.assert_array_equal(table, x)


@pytest.mark.slow
def test_calls_from_joblib_workers_on_the_read_only_arrays_that_they_get():
    x, y = sample("plain", 300, 4)
    pairs = [("mfe", "numpy"), ("paper", "array_api")]
    calls = [joblib.delayed(gcx.survey)(x, y, gcx.Bootstrap(3), measure, backend=backend) for measure, backend in pairs]
    expected = joblib.Parallel(1)(calls)
    try:
        assert joblib.Parallel(2, max_nbytes=0, timeout=300)(calls) == expected
    finally:
        joblib.externals.loky.get_reusable_executor().shutdown()


FORKING = """
import multiprocessing, threading, gpucomplexity as gcx
from support import samples

def call(_=None):
    return gcx.survey(*samples.sample("plain", 2000, 4), gcx.RandomSubspace(8), "mst", backend="numpy", n_jobs=2)

def keep_busy():
    while not stop.is_set():
        call()

expected, stop = call(), threading.Event()
threading.Thread(target=keep_busy).start()
try:
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        assert pool.map_async(call, range(6), 1).get(120) == [expected] * 6
finally:
    stop.set()
"""


FORKING_MID_INDEX = """
import multiprocessing, threading, gpucomplexity as gcx
from gpucomplexity_backends.compiled import neighbour_index
from support import samples

def call():
    return gcx.mst(*samples.sample("plain", 3000, 4), backend="numpy", n_jobs=1)

def pause(*arguments):
    neighbour_index.fit_scaling = fit_scaling
    inside.set()
    go_on.wait()
    return fit_scaling(*arguments)

expected, inside, go_on, fit_scaling = call(), threading.Event(), threading.Event(), neighbour_index.fit_scaling
neighbour_index.fit_scaling = pause
threading.Thread(target=call).start()
try:
    assert inside.wait(60)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(call).get(60) == expected
finally:
    go_on.set()
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("script", [FORKING, FORKING_MID_INDEX], ids=["at_any_time", "building_an_index"])
def test_calls_after_a_fork_while_another_thread_is_at_work(script):
    done = python(script)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_an_install_where_nothing_can_be_written(tmp_path):
    """A file in the place of each cache folder blocks it for the superuser too."""
    for package in (gcx, gpucomplexity_backends):
        folder = Path(package.__file__).parent
        shutil.copytree(folder, tmp_path / folder.name, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [path for path in tmp_path.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    before, blocked = set(tmp_path.rglob("*")), str(tmp_path / "home" / "cache")
    done = python(
        "import sys; sys.path.insert(0, sys.argv[1]); import gpucomplexity as gcx\n"
        "print(gcx.__file__, gcx.mfe([[0], [2], [1], [3]], list('aabb'), backend='numpy'))",
        tmp_path,
        **dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked),
    )
    assert (done.stdout.split(), done.stderr) == ([str(tmp_path / "gpucomplexity" / "__init__.py"), "0.5"], "")
    assert set(tmp_path.rglob("*")) == before
