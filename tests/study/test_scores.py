"""The silhouette, the sums of distances beneath it, and the Rand index."""

import itertools
import math
import subprocess
import sys
import tracemalloc

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, rand_score, silhouette_score

import gpucomplexity as gcx
from gpucomplexity_backends import select_backend, to_host
from support.samples import KINDS, sample


def slow_means(x, groups):
    own, other = [], []
    for row, mine in zip(x.tolist(), groups):
        lengths = {}
        for neighbour, group in zip(x.tolist(), groups):
            lengths.setdefault(group, []).append(math.dist(row, neighbour))
        friends = lengths.pop(mine)
        own.append(math.fsum(friends) / max(len(friends) - 1, 1))
        other.append(min((math.fsum(found) / len(found) for found in lengths.values()), default=math.inf))
    return own, other


@pytest.mark.parametrize(("kind", "d"), list(zip(KINDS, itertools.cycle([3, 1, 9]))))
def test_group_distances_match_a_loop(backend, rows_for, kind, d):
    n = rows_for(131)
    x, y = sample(kind, n, d)
    rng = np.random.default_rng(1)
    groupings = np.stack([y, 40 * y, rng.integers(0, n, n), rng.permutation(n), np.zeros(n, int)])
    for some in (groupings, groupings[:1]):  # every row a cell of its own, and a few long cells
        found = backend.group_distances(backend.asarray(x), backend.asarray(some))
        expected = np.array([slow_means(x, groups) for groups in some.tolist()]).transpose(1, 0, 2)
        np.testing.assert_allclose([to_host(part) for part in found], expected, rtol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_wide_points_go_through_products_without_loss(kind, monkeypatch):
    monkeypatch.setattr("gpucomplexity_backends.cpu.group_distances.SIDE", 16)
    x, y = sample(kind, 50, 53)
    groupings = np.stack([2 * y, np.arange(50) % 11])
    expected = np.array([slow_means(x, groups) for groups in groupings.tolist()]).transpose(1, 0, 2)
    np.testing.assert_allclose(select_backend("numpy").group_distances(x, groupings), expected, rtol=1e-11)


def test_group_distances_do_not_depend_on_the_budget(backend, rows_for):
    x, y = sample("plain", rows_for(300), 2)
    arrays = backend.asarray(x), backend.asarray(np.stack([y, np.arange(len(y)) % 5]))
    expected = [to_host(part) for part in backend.group_distances(*arrays)]
    backend.memory = 20_000
    np.testing.assert_allclose([to_host(part) for part in backend.group_distances(*arrays)], expected, rtol=1e-13)


@pytest.mark.parametrize("name", ["array_api", "numpy"])
def test_memory_is_linear_with_thousands_of_groups(name):
    n, backend = 4000, select_backend(name, threads=1)
    x, groupings = sample("plain", n, 2)[0], np.arange(n)[None] // 2
    backend.group_distances(x[:4], groupings[:, :4])
    tracemalloc.start()
    backend.group_distances(x, groupings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n // 2  # a byte for each row and group


def test_silhouette_agrees_with_scikit_learn(everywhere, rows_for):
    x, y = sample("tied", rows_for(400), 5, classes=4)
    y[0] = 9  # alone in its cluster
    other = np.arange(len(y)) % 7
    assert gcx.silhouette(x, y) == pytest.approx(silhouette_score(x, y), abs=1e-9)
    expected = [silhouette_score(x, labels) for labels in (y, other)]
    np.testing.assert_allclose(gcx.silhouette(x, [y, other]), expected, atol=1e-9)


@pytest.mark.parametrize("factor", [1e-290, 1e290])
def test_silhouette_has_no_unit(factor):
    x, y = sample("plain", 50, 3)
    assert gcx.silhouette(x * factor, y) == pytest.approx(silhouette_score(x, y), abs=1e-12)


def test_silhouette_of_tables_as_users_hold_them():
    x, y = sample("plain", 40, 2)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(colour=["red", "blue"] * 20)
    coded = np.column_stack([(x - x.mean(0)) / x.std(0), np.tile(np.eye(2), (20, 1))])
    names = pd.Series(np.array(["p", "q", "r"])[y])
    assert gcx.silhouette(frame, names, scale="standard") == pytest.approx(silhouette_score(coded, y))
    device = array_api_strict.Device("device1")
    on_device = (array_api_strict.asarray(part, device=device) for part in (x, y))
    assert gcx.silhouette(*on_device) == pytest.approx(gcx.silhouette(x, y[:, None]))
    assert gcx.silhouette(np.ones((4, 2)), [0, 0, 1, 1]) == 0
    x[0, 0] = np.nan
    with pytest.warns(gcx.DataWarning):
        assert gcx.silhouette(x, y, missing="drop") == pytest.approx(silhouette_score(x[1:], y[1:]))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 0, 0, 0], "1 distinct"),
        ([0, 1, 2, 3], "4 distinct"),
        ([0, 1, 1], "4 rows"),
        ([0, None, 1, 1], "no label for row 1"),
        ([[0, 1]] * 4, "one label per row"),
    ],
)
def test_silhouette_refuses(labels, message):
    with pytest.raises(gcx.InputError, match=message):
        gcx.silhouette([[0], [1], [2], [4]], labels)


@pytest.mark.parametrize(("n", "groups"), [(1, 1), (2, 2), (9, 1), (60, 3), (60, 500), (200_000, 2), (20_000, 5000)])
def test_rand_indices_agree_with_scikit_learn(n, groups):
    rng = np.random.default_rng(n)
    a = rng.integers(0, groups, n)
    b = np.where(rng.random(n) < 0.5, a, rng.integers(0, groups, n))
    assert gcx.rand_index(a, b) == pytest.approx(rand_score(a, b), abs=1e-12)
    assert gcx.rand_index(a, b, adjusted=True) == pytest.approx(adjusted_rand_score(a, b), abs=1e-12)


def test_rand_index_counts_pairs():
    a, b = (
        list("aabbbcdd"),
        array_api_strict.asarray([5, 5, 5, -1, -1, 2, 2, 7], device=array_api_strict.Device("device1")),
    )
    agree = [(a[i] == a[j]) == bool(b[i] == b[j]) for i, j in itertools.combinations(range(8), 2)]
    assert gcx.rand_index(a, b) == sum(agree) / len(agree)
    with pytest.raises(gcx.InputError, match="a has 8 labels but b has 2"):
        gcx.rand_index(a, [0, 1])


@pytest.mark.slow
def test_the_silhouette_needs_no_scikit_learn():
    calls = "g.silhouette([0, 1, 5], [0, 0, 1])"
    code = f"import sys, gpucomplexity as g; {calls}; print('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "gower"])
def test_silhouettes_under_other_metrics(each_backend, metric):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 3))[rng.integers(0, 50, 70)] * [1, 5, 9]
    groupings = [rng.integers(0, 3, 70) * 2, rng.integers(0, 40, 70), x[:, 0] > 0]
    theirs, name = (x / np.ptp(x, axis=0), "manhattan") if metric == "gower" else (x, metric)
    expected = [silhouette_score(theirs, groups, metric=name) for groups in groupings]
    assert gcx.silhouette(x, groupings, metric=metric, memory_limit="200kB") == pytest.approx(expected, abs=1e-9)
