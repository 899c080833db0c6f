import os
import signal
import threading
import time

import pytest
import scipy.linalg  # noqa: F401 (its BLAS must not arrive in mid-test)
import threadpoolctl

import gpucomplexity as gcx
from gpucomplexity_backends import workers as module
from gpucomplexity_backends.blas import blas
from gpucomplexity_backends.workers import Workers
from support.samples import sample
from support.troubles import fail_with, sends_signals, watch_batches


@pytest.mark.parametrize(("threads", "most", "limit"), [(1, None, 1), (3, None, 3), (4, 2, 2)])
def test_results_keep_their_order_and_threads_their_number(threads, most, limit):
    workers, busy, seen = Workers(threads), [], []

    def leaf(at):
        busy.append(at)
        seen.append(len(busy))
        time.sleep(0.001)
        return busy.remove(at) or at

    def inner(first):
        return workers.map(leaf, range(first, first + 4), most=most and 1)

    assert workers.map(inner, range(0, 24, 4), most) == [list(range(at, at + 4)) for at in range(0, 24, 4)]
    assert max(seen) <= limit


@pytest.mark.parametrize("main_is_waiting", [False, True])
@sends_signals
def test_ctrl_c_is_raised_as_itself_once_every_thread_has_stopped(main_is_waiting):
    workers, before, started = Workers(3), set(threading.enumerate()), threading.Barrier(3)

    def leaf(at):
        if started.wait(60) == 0:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        end = time.monotonic() + 60
        while time.monotonic() < end and not (main_is_waiting and threading.current_thread() in before):
            time.sleep(0.2 if at == 1 else 0.001)
            workers.check()

    with pytest.raises(KeyboardInterrupt):
        workers.map(lambda items: workers.map(leaf, items), [[0, 1], [2]])
    assert all(thread in before or isinstance(thread, threading.Timer) for thread in threading.enumerate())


def test_work_goes_on_when_no_thread_can_start(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", fail_with(RuntimeError("can't start new thread")))
    assert Workers(4).map(abs, [-1, -2, -3]) == [1, 2, 3]


def blas_threads(*_):
    return {found["num_threads"] for found in threadpoolctl.threadpool_info() if found["user_api"] == "blas"}


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(module, "visible_cores", lambda: 4)
    with threadpoolctl.threadpool_limits(4, "blas"):
        if blas_threads() != {4}:
            pytest.skip("this BLAS has no setting for its threads")
        yield
        assert blas_threads() == {4}


@pytest.mark.parametrize(("threads", "items", "share"), [(4, 9, 1), (4, 2, 2), (4, 1, 4), (1, 1, 1)])
def test_blas_gets_the_cores_that_the_threads_leave(threads, items, share, four_cores):
    assert Workers(threads).map(blas_threads, range(items)) == [{share}] * items


def test_overlapping_calls_restore_blas_in_whichever_order_they_end(four_cores):
    first, second = blas.at_most(1), blas.at_most(2)
    first.__enter__()
    with second:
        assert blas_threads() == {1}
        first.__exit__(None, None, None)
        assert blas_threads() == {2}


@pytest.mark.parametrize(("rows", "share"), [(20, 4), (3000, 1)])
def test_only_a_call_of_some_size_touches_blas(rows, share, four_cores, monkeypatch):
    seen = set()
    watch_batches(monkeypatch.setattr, lambda *_: seen.update(blas_threads()))
    gcx.survey(*sample("plain", rows, 4), gcx.RandomSubspace(8), "mst", backend="numpy", n_jobs=4)
    assert seen == {share}
