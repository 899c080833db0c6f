"""The same numbers everywhere, for every declared measure, and memory that is linear in rows."""

import tracemalloc

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.geometry.batch import Batch
from gpucomplexity.measures import GROUPS, MEASURES
from gpucomplexity_backends import kmeans, select_backend
from gpucomplexity_backends.cpu import NumbaBackend
from gpucomplexity_backends.cpu.prim import PrimIndex
from support.samples import KINDS, sample
from support.troubles import count_calls

PAPER = ["mst", "adh", "mfe", "clc"]
COUNTS = [*PAPER, "f3", "n1", "n3", "n4", "t1", "lsc", "density", "kdn", "cm", "deg_over", "borderline", "clst"]
SOLVED = ["l1", "l2", "l3"]
METHODS = [gcx.RandomSubspace(5, 2), gcx.Bootstrap(4), gcx.DataSplit(3)]


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name in found:
        tolerance = 0 if name in COUNTS else 1e-6 if name in SOLVED else 1e-9
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("kind", ["tied", "duplicated", "offset", "badly_scaled"])
def test_backends_agree_on_every_measure(backend, monkeypatch, rows_for, kind):
    x, y = sample(kind, rows_for(300), 3, seed=7)
    expected = gcx.survey(x, y, gcx.RandomSubspace(2, 2), "all", backend="array_api", n_init=2)
    monkeypatch.setattr(gcx.engine.runner, "select_backend", lambda *_, **__: backend)
    assert_same(gcx.survey(x, y, gcx.RandomSubspace(2, 2), "all", n_init=2), expected)


@pytest.mark.parametrize("d", [1, 3, 9, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_tuned_code_equals_portable_code_past_the_oracles_reach(kind, d, monkeypatch):
    monkeypatch.setattr("gpucomplexity_backends.cpu.PRIM_SIZE", 0)
    x, y = sample(kind, 1100, d, seed=d, classes=5)
    options = {"scale": "none", "n_init": 2, "metric": "manhattan" if d == 9 else None}
    assert gcx.profile(x, y, backend="numpy", **options) == gcx.profile(x, y, backend="array_api", **options)


@pytest.mark.parametrize("kind", ["plain", "tied", "nearly_tied", "far_clusters", "outlier"])
@pytest.mark.parametrize(("rows", "d", "k"), [(1500, 2, 3), (1200, 6, 9), (800, 12, 20), (900, 5, 70), (700, 20, 131)])
def test_each_shortcut_of_kmeans_changes_no_label(kind, rows, d, k, monkeypatch):
    monkeypatch.setattr("gpucomplexity_backends.cpu.lloyd.WORTH_ORDERING", 1000)
    x = sample(kind, rows, d)[0][None]
    tuned, portable = (kmeans(select_backend(name), x, k, n_init=2) for name in ("numpy", "array_api"))
    assert all(np.array_equal(*pair) for pair in zip(tuned, portable))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_row_order_does_not_matter(kind, scale):
    x, y = sample(kind, 120, 3, seed=8)
    order = np.random.default_rng(0).permutation(120)
    options = {"scale": scale, "backend": "numpy"}
    assert gcx.profile(x[order], y[order], "all", **options) == gcx.profile(x, y, "all", **options)


@pytest.mark.parametrize("name", ["array_api", "numpy"])
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_budget_and_threads_do_not_matter(name, method):
    x, y = sample("nearly_tied", 90, 4, seed=9)
    plenty = gcx.survey(x, y, method, "all", backend=name, n_jobs=1)
    assert_same(gcx.survey(x, y, method, "all", backend=name, n_jobs=3, memory_limit="500kB"), plenty)


def test_threads_within_one_subset_do_not_matter():
    x, y = sample("nearly_tied", 20_000, 8)
    assert gcx.profile(x, y, backend="numpy", n_jobs=4) == gcx.profile(x, y, backend="numpy", n_jobs=1)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_a_subsets_value_is_its_own_profile(each_backend, method):
    x, y = sample("tied", 48, 4, seed=10)
    found = gcx.survey(x, y, method, n_init=3)
    scaled = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    for at, (rows, features) in enumerate(zip(found.rows, found.features)):
        alone = gcx.profile(scaled[rows][:, features], y[rows], scale="none", n_init=3)
        assert dict(alone) == {name: values[at] for name, values in found.items()}


@pytest.mark.parametrize("kind", ["plain", "bits", "duplicated", "constant", "apart"])
def test_every_value_lies_in_its_declared_range(kind):
    n, m, k = 60, 3, 3
    x, y = sample(kind.replace("apart", "plain"), n, m, classes=k)
    found = gcx.profile(x + 100 * y[:, None] * (kind == "apart"), y, "all", n_init=2)
    bounds = {
        "0 to 1": (0, 1),
        "K/n to 1": (k / n, 1),
        "(K - 1)/n to (n - 1)/n": ((k - 1) / n, (n - 1) / n),
        "0 to 1 - 1/K": (0, 1 - 1 / k),
        "1 - (sum of n_c^2)/n^2 to 1": (1 - np.sum(np.bincount(y) ** 2) / n**2, 1),
        "-36.05 m to 0": (-36.05 * m, 0),
        "0 or more": (0, np.inf),
        "any number": (-np.inf, np.inf),
        "above 0": (1e-9, np.inf),
    }
    assert tuple(found) == GROUPS["all"]
    for name, value in found.items():
        low, high = bounds[MEASURES[name].range]
        assert low - 1e-12 <= value <= high + 1e-12, name


def peak_bytes(rows, subsets):
    x, y = sample("plain", rows, 3)
    tracemalloc.start()
    gcx.survey(x, y, gcx.Bootstrap(subsets), backend="numpy", n_jobs=1, memory_limit="8MB", n_init=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_is_linear_in_rows_and_independent_of_subsets():
    peak_bytes(5000, 1)  # loads the kernels
    usual = peak_bytes(5000, 4)
    assert peak_bytes(50_000, 4) < 12 * usual
    assert peak_bytes(5000, 40) < 1.2 * usual


def test_measures_share_one_tree(monkeypatch):
    trees = count_calls(monkeypatch, PrimIndex, "spanning_tree")
    gcx.profile(*sample("plain", 50, 2), ["mst", "adh", "n1"], metric="euclidean", backend="numpy")
    assert len(trees) == 1


def test_feature_measures_compute_no_distance(monkeypatch):
    calls = [count_calls(monkeypatch, NumbaBackend, name) for name in ("neighbour_index", "distances", "lloyd")]
    gcx.profile(*sample("plain", 50, 2), ["f1", "mfe"], backend="numpy")
    assert calls == [[], [], []]


def test_thousands_of_windows_are_batched(monkeypatch):
    x, y = sample("plain", 2800, 2, classes=2)
    batches = count_calls(monkeypatch, Batch, "__init__")
    windows = gcx.Subsets(rows=[range(start, start + 300) for start in range(2500)])
    found = gcx.survey(x, y, windows, "mst", scale="none", backend="numpy", n_jobs=2)
    assert len(batches) <= 50
    assert found["mst"][1234] == gcx.mst(x[1234:1534], y[1234:1534], scale="none")
