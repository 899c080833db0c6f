"""The CUDA backend: the primitives that only it has kernels for, its gate, its devices and its memory."""

import math
import os
import subprocess
import sys
import threading
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity import study
from gpucomplexity.cli import info, main
from gpucomplexity_backends import Norm, canonical_rows, devices, kmeans, reduce_rows, select_backend, selector, to_host
from gpucomplexity_backends.cache import gpu_record
from oracles import primitives as oracle
from support.samples import KINDS, sample

X, Y = sample("plain", 90, 4)


@pytest.fixture
def gpu(cupy):
    return select_backend("cupy")


@pytest.fixture
def new_machine(cupy, monkeypatch, tmp_path):
    """No kernel has passed here. Call it to start another process on the same machine."""
    from gpucomplexity_backends.cuda.verification import verifier_for

    def restart():
        verifier_for.cache_clear()
        monkeypatch.setattr(selector, "_process", selector._Process())

    for module in ("cuda.verification", "selector"):
        monkeypatch.setattr(f"gpucomplexity_backends.{module}.gpu_record", lambda: tmp_path / gpu_record().name)
    restart()
    yield restart
    verifier_for.cache_clear()


@pytest.mark.parametrize("seed", range(4))
def test_exact_sum_is_correctly_rounded(gpu, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(12, 70)) * 2.0 ** rng.integers(-1074, 1000, (12, 1)) * 2.0 ** rng.integers(-60, 9, 70)
    values[:4, 35:] = -values[:4, :35] * (1 + (rng.random((4, 35)) < 0.1) * 2.0**-52)
    values[4:8] = 0
    values[4, :3], values[5, :3] = (1, 2.0**-53, 2.0**-900), (-1, -(2.0**-53), 0)  # just past a tie, and a tie
    values[6, :2], values[8, 0], values[9, 0] = (5e-324, 1e-310), np.nan, -np.inf
    np.testing.assert_array_equal(to_host(gpu.exact_sum(gpu.asarray(values))), [math.fsum(row) for row in values])


@pytest.mark.parametrize("m", [1, 2, 7, 64, 1001, 4099])
def test_tree_sum_has_the_portable_bits(gpu, m):
    values = np.random.default_rng(m).normal(size=(2, 3, m))
    assert np.array_equal(to_host(gpu.tree_sum(gpu.asarray(values))), select_backend("array_api").tree_sum(values))


@pytest.mark.parametrize("n", [1, 2, 33, 1024, 1025, 4500])
def test_sort_rows_is_lexsort(gpu, n):
    rng = np.random.default_rng(n)
    points, labels = rng.integers(-1, 2, (2, n, 5)) * rng.choice([-1.0, 1.0], (2, n, 5)), rng.integers(0, 3, (2, n))
    for x, y, order, is_first in zip(
        points, labels, *map(to_host, gpu.sort_rows(gpu.asarray(points), gpu.asarray(labels)))
    ):
        assert np.array_equal(order, np.lexsort([y, *x.T[::-1]]))
        assert np.array_equal(is_first, np.append(True, np.diff(x[order], axis=0).any(axis=1)))


def test_a_long_chain_of_enemies(gpu):
    length = np.sort(np.random.default_rng(0).random(300))
    length[1], expected = length[0], [length[0] / 2] * 2
    for value in length[2:]:
        expected.append(value - expected[-1])
    enemy = np.append(1, np.arange(299))
    assert to_host(gpu.touching_radii(gpu.asarray(enemy[None]), gpu.asarray(length[None])))[0].tolist() == expected


def test_overlap_of_more_classes_than_shared_memory_holds(gpu):
    x, y = sample("tied", 300, 2, classes=70)
    found = gpu.overlap_counts(gpu.asarray(x.T[None]), gpu.asarray(y[None]), 70)
    assert np.array_equal(to_host(found), select_backend("array_api").overlap_counts(x.T[None], y[None], 70))


@pytest.mark.parametrize("search", ["brute", "tree", "products"])
@pytest.mark.parametrize("kind", KINDS)
def test_searches_in_many_launches_with_lists_longer_than_a_warp(gpu, kind, search):
    d = 3 if search == "tree" else 21
    gpu.launch_work, gpu.product_side, gpu.wide_features = 1, 64, 0 if search == "products" else 99
    gpu.prefers_tree = lambda rows, features: search == "tree"
    x, y = sample(kind, 140, d)
    rows = canonical_rows(gpu, gpu.asarray(x[None]), gpu.asarray(y[None]))
    x = to_host(rows.points)[0]
    found = to_host(gpu.neighbour_index(rows, Norm()).nearest(35).index)[0]
    assert np.array_equal(found, oracle.neighbours(oracle.distances(x, x), ~np.eye(140, dtype=bool), 35))


@pytest.mark.parametrize(("kind", "n", "d"), [("plain", 1100, 2), ("tied", 1100, 9), ("far_clusters", 200, 12)])
def test_deep_trees_and_many_blocks(cupy, kind, n, d):
    x, y = sample(kind, n, d)
    measures = "mst adh n2 lsc onb clst t1"
    assert gcx.profile(x, y, measures, backend="cupy") == gcx.profile(x, y, measures, backend="numpy")


@pytest.mark.parametrize("kind", ["plain", "tied", "outlier"])
@pytest.mark.parametrize("block_work", [1, 1 << 30])
def test_kmeans_with_many_clusters(gpu, kind, block_work):
    x, gpu.block_work = sample(kind, 600, 35)[0][None], block_work
    found, expected = kmeans(gpu, gpu.asarray(x), 21, n_init=2), kmeans(select_backend("array_api"), x, 21, n_init=2)
    assert all(np.array_equal(to_host(ours), theirs) for ours, theirs in zip(found, expected))


def spoil(monkeypatch, primitive):
    """Make a primitive's results wrong in their last bits."""
    from gpucomplexity_backends.cuda import CupyBackend

    right = getattr(CupyBackend, primitive)
    monkeypatch.setattr(CupyBackend, primitive, lambda *args: right(*args) * (1 + 1e-15))


def test_a_kernel_that_is_wrong_gives_no_answer(new_machine, monkeypatch):
    spoil(monkeypatch, "farthest")
    assert gcx.mst(X, Y, backend="cupy") == gcx.mst(X, Y, backend="array_api")
    with pytest.raises(gcx.BackendError, match="diameter differs from the CPU's"):
        gcx.adh(X, Y, backend="cupy")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ("brute_search", "(first + (2 * step)) + half", "((first & 15) + (2 * step)) + half"),
        ("brute_search", "(second + square) <= threshold", "false"),
        ("brute_search", "(k - 1) & -32", "0"),
        (
            "tree_search",
            "waiting[((depth * 128) + (int)threadIdx.x)] = key",
            "waiting[depth * 128 + threadIdx.x] = 0x7fffffff",
        ),
        ("distances", "first + (at >> 5)", "at >> 5"),
        ("sums", "? parts[(int)(threadIdx.x & 31)]", "&& threadIdx.x % 32 == 0 ? parts[0]"),
        ("radius_reduce", "? count : 0", "? 0 : 0"),
    ],
    ids=["later features", "second least", "long lists", "second descent", "deep tile", "block sum", "block prefix"],
)
def test_the_checks_catch_a_miscompiled_kernel(card, cupy, gpu, monkeypatch, check, right, wrong):
    from gpucomplexity_backends.cuda import jit

    build, changed = cupy.RawKernel, []

    def miscompile(source, name, options):
        changed.append(right in source)
        return build(source.replace(right, wrong), name, options)

    monkeypatch.setattr(cupy, "RawKernel", miscompile)
    monkeypatch.setattr(jit, "compiled", cache(jit.compiled.__wrapped__))
    try:
        caught = gpu.verifier.run(gpu, check, 0)
    except (AssertionError, RuntimeError) as error:  # an index out of range, or a tree that does not come together
        caught = [error]
    assert any(changed)
    assert caught


@pytest.mark.slow
def test_kernels_with_64_bit_offsets_are_checked_and_right(new_machine, monkeypatch):
    from gpucomplexity_backends.cuda import CupyBackend, verification

    monkeypatch.setattr(CupyBackend, "always_wide", True)
    assert gcx.profile(X, Y, backend="cupy") == gcx.profile(X, Y, backend="array_api")
    assert "_refine" in (passed := verification.gpu_record().read_text())
    assert "32 bits" not in passed


@pytest.mark.parametrize(("spread", "products"), [(1, True), (1e-3, False)])
def test_tight_clusters_are_searched_without_the_product(gpu, monkeypatch, spread, products):
    from gpucomplexity_backends.cuda import search

    rng, used = np.random.default_rng(0), []
    x, gpu.launch_work = rng.choice([-1.0, 1.0], (300, 1)) + spread * rng.normal(size=(300, 70)), 1 << 24
    monkeypatch.setattr(search, "product_search", lambda *args, run=search.product_search: used.append(run(*args)))
    rows = canonical_rows(gpu, gpu.asarray(x[None]), gpu.asarray(np.zeros((1, 300), int)))
    x, found = to_host(rows.points)[0], to_host(gpu.neighbour_index(rows, Norm()).nearest(3).index)[0]
    assert np.array_equal(found, oracle.neighbours(oracle.distances(x, x), ~np.eye(300, dtype=bool), 3))
    assert bool(used) == products


def test_the_cpu_takes_over_from_a_kernel_that_is_wrong(new_machine, monkeypatch, cupy):
    spoil(monkeypatch, "farthest")
    with pytest.warns(RuntimeWarning, match="diameter differs"):
        assert gcx.profile(cupy.asarray(X), Y) == gcx.profile(X, Y, backend="array_api")


def test_wrong_linear_algebra_makes_a_gpu_unusable(new_machine, monkeypatch):
    from gpucomplexity_backends.cuda.namespace import xp

    monkeypatch.setattr(xp.linalg, "cholesky", lambda square: square)
    assert gcx.backend_info().gpu is None
    assert "Cholesky factor differs" in gcx.backend_info().reason


def test_a_machine_checks_and_announces_its_kernels_once(new_machine, monkeypatch, capsys):
    from gpucomplexity_backends.cuda import verification

    checks, run = [], verification.differences
    monkeypatch.setattr(verification, "differences", lambda *args: checks.append(args) or run(*args))
    gcx.mfe(X, Y, backend="cupy", progress=True)
    assert len(checks) >= 3
    assert capsys.readouterr().err.count("compiling GPU kernels") == 1
    checks.clear()
    new_machine()
    gcx.mfe(X, Y, backend="cupy", progress=True)
    assert (checks, "compiling" in capsys.readouterr().err) == ([], False)


def test_auto_knows_whether_the_gpu_must_compile(new_machine):
    def backend(tuned_seconds):
        new_machine()
        return select_backend(seconds=selector.Cost(1e4, tuned_seconds), threads=2).name

    assert [backend(10), backend(100)] == ["numpy", "cupy"]
    gcx.mst(X, Y, backend="cupy")
    assert [backend(1), backend(10)] == ["numpy", "cupy"]


def test_auto_leaves_a_job_to_the_cpu_that_its_tree_makes_short(cupy):
    gcx.mst(X, Y, backend="cupy")
    selector._process.gpu = None
    assert gcx.profile(*sample("plain", 100_000, 2), "mst adh", n_jobs=2).info.backend == "numpy"
    assert selector._process.gpu is None


def test_threads_probe_the_gpu_once(new_machine, monkeypatch):
    probes, probe = [], selector._try_gpu
    monkeypatch.setattr(selector, "_try_gpu", lambda: probes.append(1) or threading.Event().wait(0.1) or probe())
    threads = [threading.Thread(target=gcx.backend_info) for _ in range(4)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert probes == [1]


def fitted(estimator, *methods):
    return lambda x: [getattr(estimator.fit(x, Y), method)(x) for method in methods]


CALLS = {
    "profile": lambda x: list(gcx.profile(x, Y, "all", n_init=1).values()),
    "survey": lambda x: gcx.survey(x, Y, gcx.Bootstrap(2), baseline=True)["mst"],
    "compare": lambda x: gcx.compare(x, Y, {"a": gcx.DataSplit(2)}, problems="pairs").to_frame()["clc"],
    "single measures": lambda x: [measure(x, Y) for measure in (gcx.mst, gcx.adh, gcx.mfe, gcx.clc)],
    "hardness": lambda x: gcx.hardness(x, Y).select_dtypes(float),
    "nearest": lambda x: gcx.nearest(x, 3).distances,
    "silhouette": lambda x: gcx.silhouette(x, Y),
    "KMeans": fitted(study.KMeans(3, n_init=1), "predict", "transform", "score"),
    "GaussianMixture": fitted(study.GaussianMixture(2), "predict", "predict_proba", "score"),
    "PCA": fitted(study.PCA(2), "transform"),
    "TreeSelection": fitted(study.TreeSelection(), "transform"),
    "ensemble": fitted(gcx.ComplexitySubspaceClassifier(n_estimators=2, n_candidates=4, random_state=0), "predict"),
}


def numbers(found):
    parts = found if isinstance(found, list) else [found]
    return np.concatenate([np.ravel(to_host(getattr(part, "values", part))) for part in parts]).astype(float)


@pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")
@pytest.mark.parametrize("name", CALLS)
def test_input_on_the_last_device_gets_the_cpus_answer(cupy, request, name):
    with cupy.cuda.Device(cupy.cuda.runtime.getDeviceCount() - 1):
        x = cupy.asarray(X)
    np.testing.assert_allclose(numbers(CALLS[name](x)), numbers(CALLS[name](X)), rtol=1e-6, atol=1e-9)


def test_a_tensor_on_the_second_device(card, cupy, monkeypatch):
    with cupy.cuda.Device(1):
        x = cupy.asarray(X)

    class Tensor:
        layout, is_cuda, device, stand_in = "strided", True, SimpleNamespace(index=1), x
        detach, numel = lambda self: self, lambda self: x.size
        is_floating_point, element_size = lambda self: True, lambda self: 8

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, strided="strided"))
    monkeypatch.setattr(devices, "is_torch_array", lambda value: isinstance(value, Tensor))
    assert gcx.mst(Tensor(), Y) == gcx.mst(X, Y)
    assert card.kernels


def test_a_sort_without_room_for_its_workspace_raises(card, gpu, cupy):
    values = gpu.asarray(np.random.default_rng(0).random((4, 50_000)))
    card.size = card.used + 4 * values.nbytes
    assert not np.array_equal(to_host(cupy.argsort(values, axis=1)), np.argsort(to_host(values)))  # CuPy 14.0's fault
    with pytest.raises(MemoryError):
        gpu.xp.argsort(values, axis=1)


def test_finding_unique_values_without_room_to_sort_raises(card, gpu, cupy):
    ids = np.random.default_rng(0).integers(0, 9, 200_000)
    values = gpu.asarray(ids)
    card.size = card.used + 4 * values.nbytes
    assert not np.array_equal(to_host(cupy.unique(values, return_inverse=True)[1]), ids)  # CuPy 14.0's fault
    for name in ("unique_all", "unique_counts", "unique_inverse", "unique_values"):
        with pytest.raises(MemoryError):
            getattr(gpu.xp, name)(values)
    card.size = card.used + 9 * values.nbytes
    assert np.array_equal(to_host(gpu.xp.unique_inverse(values).inverse_indices), ids)


@pytest.mark.parametrize("name", ["all", "any", "argmax", "argmin", "count_nonzero"])
@pytest.mark.parametrize("shape", [(), (5,), (3, 1), (3, 4, 5), (2, 70_000)])
def test_reductions_that_avoid_cub_are_numpys(gpu, name, shape):
    values = np.random.default_rng(0).integers(0, 3, shape)
    axes = [None, *range(-len(shape), len(shape))]
    if len(shape) == 3 and not name.startswith("arg"):
        axes.append((0, -1))
    for axis in axes:
        for keepdims in (False, True):
            found = getattr(gpu.xp, name)(gpu.asarray(values), axis=axis, keepdims=keepdims)
            expected = getattr(np, name)(values, axis=axis, keepdims=keepdims)
            np.testing.assert_array_equal(to_host(found), expected, strict=True)


CACHE_SCRIPT = """
import contextlib, os, sys
from gpucomplexity_backends.cache import gpu_record

gpu_record()
os.environ["CUPY_CACHE_DIR"] = sys.argv[1]
import cupy
os.environ["CUPY_CACHE_DIR"] = sys.argv[2]
compiler = cupy.cuda.compiler
compiler._get_arch_for_options_for_nvrtc = lambda arch=None: ("-arch=sm_75", "cubin")
with contextlib.suppress(RuntimeError, OSError):  # without a GPU the kernel is stored, but cannot be loaded
    compiler._compile_module_with_cache('extern "C" __global__ void nothing() {}', arch="75")
print(gpu_record().parent)
"""


@pytest.mark.slow
def test_the_record_lies_with_cupys_kernels_if_the_variable_changes_after_import(cupy, tmp_path):
    command = [sys.executable, "-c", CACHE_SCRIPT, tmp_path / "at import", tmp_path / "later"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert [str(kernel.parent) for kernel in tmp_path.glob("*/*.cubin")] == done.stdout.splitlines()


@pytest.mark.parametrize("share", [1.2, 2.5, 4, 6])
def test_little_memory_gives_the_right_values_or_an_error(card, share):
    x, y = sample("duplicated", 3000, 40)
    x[::7, 3] = np.nan
    with pytest.warns(gcx.DataWarning):
        expected = gcx.profile(x, y, "mfe f2", backend="array_api")
    card.size = card.used + int(share * x.nbytes) + 1_000_000
    with pytest.warns(gcx.DataWarning):  # noqa: PT031
        try:
            assert dict(gcx.profile(x, y, "mfe f2", backend="cupy")) == pytest.approx(dict(expected))
        except MemoryError:
            assert share < 6


def test_cupy_14_0_is_kept_from_tables_that_it_miscounts(card, cupy, monkeypatch):
    monkeypatch.setattr(devices, "MAX_CELLS_BEFORE_14_1", X.size)
    for x in (X, cupy.asarray(X)):
        with pytest.raises(gcx.BackendError, match=r"CuPy 14\.0 miscounts"):
            gcx.mst(x, Y, backend="cupy")
    monkeypatch.setattr(cupy, "__version__", "14.1.0")
    assert gcx.mst(cupy.asarray(X), Y) == gcx.mst(X, Y)


def test_a_call_gives_a_large_pool_back(cupy, monkeypatch):
    pool = cupy.get_default_memory_pool()
    gcx.mst(X, Y, backend="cupy")
    small = pool.free_bytes()
    monkeypatch.setattr(devices, "KEPT_SHARE", 1 << 40)
    gcx.mst(X, Y, backend="cupy")
    assert pool.free_bytes() < small


@pytest.fixture
def short_check(monkeypatch):
    monkeypatch.setattr(info, "ROWS", 200)
    monkeypatch.setattr(info, "SUBSETS", gcx.RandomSubspace(2, 5))


@pytest.mark.slow
def test_the_check_command_passes_and_times_both(cupy, short_check, capsys):
    assert main(["info", "--check"]) == 0
    facts = dict(line.split(None, 1) for line in capsys.readouterr().out.splitlines() if line[0] != " ")
    agree, _, total, *_ = facts["primitives"].split()
    assert agree == total
    assert facts["cpu_time"].endswith(" ms")
    assert facts["gpu_time"].endswith(" ms")


@pytest.mark.slow
def test_the_check_command_finds_a_fault_that_came_after_the_first_check(cupy, short_check, monkeypatch, capsys):
    gcx.profile(X, Y, backend="cupy")
    spoil(monkeypatch, "exact_sum")
    assert main(["info", "--check"]) == 1
    report = " ".join(capsys.readouterr().out.split())
    assert "exact sum differs (sums, form 0)" in report
    assert "clc differs in the survey" in report


def test_the_check_command_fails_without_a_gpu(monkeypatch, capsys):
    monkeypatch.setattr(selector, "_process", selector._Process())
    monkeypatch.setattr(selector, "find_spec", lambda name: None)
    assert main(["info", "--check"]) == 1
    assert "CuPy is not installed" in capsys.readouterr().out


@pytest.mark.slow
def test_the_main_command_on_a_real_file(cupy, request, data_dir, capsys):
    subsets = "50" if request.config.has_real_gpu else "1"
    command = ["survey", str(data_dir / "files/magic04.data"), "--features", "5", "--subsets", subsets]
    printed = []
    for backend in ("cupy", "numpy"):
        assert main([*command, "--format", "csv", "--backend", backend]) == 0
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
    assert len(printed[0].splitlines()) == 1 + int(subsets)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("place", [0, 69_631, 69_632, 69_999])
def test_a_long_row_is_reduced_whole(cupy, order, place):
    xp, table = select_backend("cupy").xp, np.zeros((3, 70_000), order=order)
    table[0, place], table[2, place] = -1, 1
    for name in ("min", "max", "any"):
        found = reduce_rows(xp, getattr(xp, name), cupy.asarray(table))
        assert np.array_equal(found.get(), getattr(np, name)(table, axis=1))
