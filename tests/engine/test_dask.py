"""A real Dask cluster of worker processes, on loopback."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.engine import dask, runner
from gpucomplexity_backends import select_backend
from support.samples import sample
from support.troubles import after, count_values, fail_with, numbers_of, sends_signals, watch_batches

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

X, Y = sample("tied", 60, 6)
SUBSETS = gcx.RandomSubspace(24, 3)
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def survey(**options):
    return gcx.survey(X, Y, SUBSETS, "mst clc", **{"backend": "array_api"} | options)


def wait_until(condition):
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


@pytest.fixture(scope="module")
def connected():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **LOOPBACK) as local, local.get_client() as client:
        yield client


@pytest.fixture
def client(connected):
    connected.wait_for_workers(2, timeout=120)
    connected.run(watch)
    yield connected
    wait_until(lambda: not connected.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


def watch(before=None):
    """On a worker: note the threads and the table of each batch, and be slow enough to leave some to others."""

    def note(job, source, ids):
        dask.seen.append((source.backend.workers.threads, id(source.columns)))
        time.sleep(0.02)
        if before:
            before(job, source, ids)

    runner.select_backend, dask.seen = select_backend, []
    dask.finished = watch_batches(setattr, note)


def seen(client, what="seen"):
    return list(client.run(lambda: getattr(dask, what, [])).values())


def watch_tables(client, monkeypatch, on_first):
    """The shapes of the tables that the client sends. `on_first` hears which workers hold the first."""
    sent, scatter = [], client.scatter

    def watching(data):
        futures = scatter(data)
        for key, part in data.items():
            if isinstance(part, np.ndarray):
                sent.append(part.shape)
                if len(sent) == 1:
                    on_first(list(client.who_has([futures[key]])[key]))
        return futures

    monkeypatch.setattr(client, "scatter", watching)
    return sent


@pytest.fixture
def tables_sent(client, monkeypatch):
    return watch_tables(client, monkeypatch, lambda holders: None)


def test_the_workers_share_the_subsets_and_each_task_keeps_to_one_core(client, monkeypatch):
    expected = survey()
    watch_batches(monkeypatch.setattr, fail_with(AssertionError))
    assert survey(client=client).to_json() == expected.to_json()
    for batches in seen(client):
        assert {threads for threads, _ in batches} == {1}
        assert len({table for _, table in batches}) == 1
    assert sum(map(count_values, seen(client, "finished"))) == 48


def test_every_port_of_this_cluster_is_on_loopback(client):
    def hosts():
        import psutil

        return {port.laddr.ip for port in psutil.Process().net_connections() if port.status == "LISTEN"}

    assert hosts().union(*client.run(hosts).values()) == {"127.0.0.1"}


def test_two_subsets_go_to_two_workers(client):
    gcx.survey(X, Y, gcx.Bootstrap(2), "mst", client=client)
    assert [len(batches) for batches in seen(client)] == [1, 1]


def test_one_subset_gets_all_the_threads_of_its_worker(client):
    assert gcx.profile(X, Y, client=client) == gcx.profile(X, Y)
    assert sorted([threads for threads, _ in batches] for batches in seen(client)) == [[], [2]]


def test_a_comparison_sends_the_table_once_and_equals_a_local_one(client, tables_sent):
    methods = {"a": gcx.Bootstrap(3), "b": gcx.Subsets(features=[[0], [1, 2], [3, 4, 5], [2]])}
    options = {"problems": "one_vs_rest", "baseline": True, "per_class": True, "backend": "array_api"}
    found = gcx.compare(X, Y, methods, "mst f2", client=client, **options)
    assert numbers_of(found) == numbers_of(gcx.compare(X, Y, methods, "mst f2", **options))
    assert tables_sent == [X.shape]


def test_each_worker_picks_its_backend_and_replaces_a_failing_gpu(client):
    def plug_in_gpu():
        def select(name, **options):
            backend = select_backend("array_api", **options)
            if name != "numpy":
                backend.name = "cupy"
            return backend

        def fail_on_gpu(job, source, ids):
            if source.backend.name == "cupy" and breaks():
                raise RuntimeError("cudaErrorLaunchFailure")

        breaks = after(1, lambda: True)
        watch(fail_on_gpu)
        runner.select_backend = select

    expected = survey()
    client.run(plug_in_gpu)
    with pytest.warns(RuntimeWarning, match="cudaErrorLaunchFailure") as caught:
        found = survey(client=client, backend="auto")
    assert (found, found.info.backend, len(caught)) == (expected, "array_api, cupy", 1)
    client.run(plug_in_gpu)
    assert gcx.profile(X, Y, "mst", client=client, backend="cupy").info.backend == "cupy"


def test_a_checkpoint_passes_between_a_cluster_and_one_machine(client, tmp_path, monkeypatch):
    expected = survey()
    first = watch_batches(monkeypatch.setattr, after(2, fail_with(KeyboardInterrupt)))
    with pytest.raises(KeyboardInterrupt):
        survey(checkpoint=tmp_path / "kept", n_jobs=1, memory_limit="500kB")
    assert survey(client=client, checkpoint=tmp_path / "kept") == expected
    assert sum(map(count_values, seen(client, "finished"))) == 48 - count_values(first) < 48
    assert survey(checkpoint=tmp_path / "kept") == expected


def test_an_error_on_a_worker_reaches_the_caller(client):
    client.run(lambda: watch(fail_with(MemoryError)))
    with pytest.raises(MemoryError, match="needs about"):
        survey(client=client)


@sends_signals
def test_ctrl_c_stops_the_tasks_that_are_running(client):
    def interrupt():
        wait_until(lambda: any(seen(client)))
        os.kill(os.getpid(), signal.SIGINT)

    x, y = sample("plain", 100_000, 20)  # each subset would take minutes
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        gcx.survey(x, y, gcx.RandomSubspace(8), "mst", backend="array_api", client=client)
    wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values()))
    assert seen(client, "finished") == [[], []]


def test_what_is_no_usable_client_is_refused(connected):
    with pytest.raises(gcx.InputError, match="client is a str"):
        survey(client=connected.scheduler.address)
    closed = distributed.Client(connected.scheduler.address, set_as_default=False)
    closed.close()
    with pytest.raises(gcx.InputError, match="client is closed"):
        survey(client=closed)


def test_a_worker_with_another_release_is_refused(client, monkeypatch):
    monkeypatch.setattr(dask, "__version__", "99")
    with pytest.raises(gcx.BackendError, match="the client 99"):
        survey(client=client)


# These come last: a nanny does not replace a worker that is killed just after its start.
@pytest.mark.parametrize("victims", ["all", "the holder of the table"])
@sends_signals
def test_workers_are_killed_in_mid_run(victims, client, monkeypatch):
    def doom(holders):
        doomed.extend(client.nthreads() if victims == "all" else holders)
        client.run(lambda: watch(after(1, lambda: os.kill(os.getpid(), signal.SIGKILL))), workers=doomed)

    expected, doomed = survey(), []
    watch_tables(client, monkeypatch, doom)
    assert survey(client=client) == expected
    assert doomed
    assert not set(doomed) & set(client.nthreads())


def test_workers_share_the_rows_of_one_table(client, monkeypatch, tmp_path):
    monkeypatch.setattr("gpucomplexity.engine.blocks.MIN_BLOCK_ROWS", 16)
    options = {"backend": "array_api", "client": client}
    with distributed.get_task_stream(client) as stream:
        assert gcx.hardness(X, Y, checkpoint=tmp_path / "run", **options).equals(gcx.hardness(X, Y))
    assert len({task["worker"] for task in stream.data if "gpucomplexity" in str(task["key"])}) == 2
    for queries in (None, X[:40] + 0.5):
        np.testing.assert_equal(tuple(gcx.nearest(X, 3, queries, **options)), tuple(gcx.nearest(X, 3, queries)))
