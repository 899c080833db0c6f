import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

import gpucomplexity as gcx
from gpucomplexity.engine.runner import Job
from gpucomplexity.measures import graph
from gpucomplexity_backends import Norm, select_backend, to_host
from gpucomplexity_backends.algorithms import neighbour_graph
from gpucomplexity_backends.algorithms.kth_distance import kth_distances
from gpucomplexity_backends.algorithms.lanczos import leading_eigenpairs
from gpucomplexity_backends.protocol import NO_TIE
from oracles import primitives as oracle
from support.samples import KINDS, sample

THREE = ["density", "cls_coef", "hubs"]
LITERATURE = {"graph": "radius", "transitivity": "local", "edge_weights": "none"}


def three(X, y, **options):
    return list(gcx.profile(X, y, THREE, **{"scale": "minmax"} | options).values())


def expected(x, y, graph="nearest", transitivity="global", edge_weights="distance", metric="gower", categorical=()):
    n, width = x.shape
    x = (x - x.min(axis=0)) / np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)
    order = oracle.canonical_order(x, y)
    x, y = x[order], y[order]
    sums = oracle.distances(x, x, 2 if metric == "euclidean" else 1, categorical)
    lengths = np.sqrt(sums) if metric == "euclidean" else sums / width
    others, near = ~np.eye(n, dtype=bool), np.zeros((n, n), bool)
    for i, nearest in enumerate(oracle.neighbours(sums, others, max(1, int(0.15 * n)))):
        near[i, nearest] = True
    joined = (lengths < 0.15 if graph == "radius" else near | near.T) & others & (y[:, None] == y)

    pairs = [list(itertools.combinations(np.flatnonzero(row), 2)) for row in joined]
    closed = [sum(joined[pair] for pair in some) for some in pairs]
    if transitivity == "global":
        clustering = sum(closed) / max(1, sum(map(len, pairs)))
    else:
        clustering = np.mean([count / max(1, len(some)) for count, some in zip(closed, pairs)])

    weights = joined * (lengths if edge_weights == "distance" else 1.0)
    part, best, score = connected_components(weights > 0)[1], 0, 0
    for number in dict.fromkeys(part):
        values, vectors = np.linalg.eigh(weights[np.ix_(part == number, part == number)])
        if values[-1] > best * (1 + 1e-11):
            best, score = values[-1], np.abs(vectors[:, -1]).sum() / np.abs(vectors[:, -1]).max()
    return pytest.approx([1 - joined.sum() / (n * (n - 1)), 1 - clustering, 1 - score / n], abs=1e-9, rel=0)


@pytest.mark.parametrize(
    ("load", "ecol"),
    [
        (load_wine, [0.8310797943, 0.3504818097, 0.7672513110]),
        (load_breast_cancer, [0.8167962078, 0.4065838114, 0.8617468759]),
    ],
)
def test_ecols_values(each_backend, load, ecol):
    assert three(*load(return_X_y=True)) == pytest.approx(ecol, abs=1e-9, rel=0)


def test_pymfes_unweighted_hubs():
    found = gcx.profile(*load_breast_cancer(return_X_y=True), "hubs", edge_weights="none")
    assert found["hubs"] == pytest.approx(0.710, abs=5e-4)


@pytest.mark.parametrize("kind", ["plain", "tied", "bits", "nearly_tied", "duplicated", "outlier", "constant"])
def test_against_the_oracle(each_backend, kind):
    x, y = sample(kind, 61, 3)
    for options in ({}, LITERATURE, {"metric": "euclidean", "edge_weights": "none"}):
        assert three(x, y, **options) == expected(x, y, **options)


def test_random_small_tables():
    rng = np.random.default_rng(0)
    for seed in range(60):
        x, y = sample(rng.choice(list(KINDS)), rng.integers(4, 50), rng.integers(1, 4), seed, rng.integers(2, 5))
        options = {name: value for name, value in (LITERATURE | {"metric": "euclidean"}).items() if rng.random() < 0.4}
        assert three(x, y, backend="numpy", **options) == expected(x, y, **options)


def test_categories_on_every_backend(everywhere):
    x, y = sample("tied", 24, 3, classes=2)
    frame = pd.DataFrame({"a": x[:, 0], "b": pd.Categorical(x[:, 1]), "c": x[:, 2]})
    assert three(frame, y) == expected(x, y, categorical=[1])


@pytest.mark.parametrize("transitivity", ["global", "local"])
def test_tiles_and_threads_change_nothing(monkeypatch, transitivity):
    x, y = sample("tied", 120, 3, classes=2)
    whole = three(x, y, transitivity=transitivity)
    assert whole == expected(x, y, transitivity=transitivity)
    monkeypatch.setattr("gpucomplexity_backends.portable.triangles.PRODUCT_SIDE", 17)
    for backend in ("numpy", "array_api"):
        assert three(x, y, transitivity=transitivity, backend=backend, memory_limit=100_000, n_jobs=3) == whole


@pytest.mark.parametrize("name", ["numpy", "array_api"])
@pytest.mark.parametrize("kind", KINDS)
def test_reach_is_the_kth_pair_under_the_tie_rule(name, kind):
    x, ids = sample(kind, 150, 2)[0], np.arange(150)
    sums, keys = oracle.distances(x, x), ids[:, None] ^ ids
    order = np.lexsort((keys, sums))
    for k in (0, 1, 22, 148, 149):
        distance, key = (part[0] for part in kth_distances(select_backend(name), x[None], Norm(), k))
        assert distance.tolist() == sums[ids, order[:, k]].tolist()
        tied = np.count_nonzero(sums <= distance[:, None], axis=1) > k + 1
        assert key.tolist() == np.where(tied, keys[ids, order[:, k]], NO_TIE).tolist()


@pytest.mark.parametrize("options", [{}, LITERATURE])
def test_the_order_of_rows_does_not_matter(options):
    for kind in ("bits", "duplicated", "plain"):
        x, y = sample(kind, 200, 4)
        order = np.random.default_rng(1).permutation(200)
        assert three(x[order], y[order], **options) == three(x, y, **options)


@pytest.mark.parametrize("options", [{}, LITERATURE])
@pytest.mark.parametrize("method", [gcx.Bootstrap(4), gcx.RandomSubspace(4, 2), gcx.DataSplit(3)], ids=repr)
def test_a_survey_equals_profiles_to_the_bit(each_backend, method, options):
    x, y = sample("plain", 70, 4)
    options = options | {"metric": "manhattan", "scale": "none"}
    found = gcx.survey(x / 8, y, method, THREE, **options)
    for at, (rows, features) in enumerate(zip(found.rows, found.features)):
        assert [found[name][at] for name in THREE] == three(x[rows][:, features] / 8, y[rows], **options)


def test_categories_follow_their_subspace():
    x, y = sample("tied", 50, 4)
    found = gcx.survey(x, y, gcx.Subsets(features=[[0, 1], [1, 2], [2, 3]]), THREE, categorical=[1])
    for at, categorical in enumerate([[1], [0], []]):
        assert [found[name][at] for name in THREE] == expected(x[:, at : at + 2], y, categorical=categorical)


def test_windows_are_batched_and_share_one_graph(monkeypatch):
    built = []
    monkeypatch.setattr(
        graph, "NeighbourGraph", lambda *args: built.append(len(args[1])) or neighbour_graph.NeighbourGraph(*args)
    )
    windows = gcx.Subsets(rows=[range(at, at + 20) for at in range(1000)])
    gcx.survey(*sample("plain", 1020, 3), windows, THREE, backend="numpy", n_jobs=1)
    assert sum(built) == 1000
    assert len(built) <= 2


def test_no_edges(each_backend):
    assert three([[0], [1], [10], [11]], ["a", "b", "a", "b"]) == [1, 1, 1]
    assert three([[0], [1]], ["a", "b"], **LITERATURE) == [1, 1, 1]


def test_a_path_is_bipartite_and_has_a_sine_for_its_eigenvector(each_backend):
    X, y = np.r_[np.arange(60) * 0.1, 99][:, None], [0] * 60 + [1]
    sine = np.sin(np.arange(1, 61) * np.pi / 61)
    exact = [1 - 59 / (61 * 30), 1, 1 - sine.sum() / sine.max() / 61]
    assert three(X, y, graph="radius", metric="manhattan", scale="none") == pytest.approx(exact, abs=1e-11)


def test_one_of_several_equal_components_scores(each_backend):
    X = np.add.outer([0, 100, 200, 300], [0, 1, 2]).reshape(-1, 1)
    assert three(X, [0] * 9 + [1] * 3, **LITERATURE) == pytest.approx([1 - 12 / 66, 0, 1 - 3 / 12])


def test_equal_rows_are_joined_but_weigh_nothing(each_backend):
    X, y = [[0]] * 3 + [[1]] * 3, [0, 0, 0, 1, 1, 1]
    assert three(X, y, graph="radius") == [1 - 6 / 15, 0, 1]


def test_the_radius_is_strict():
    options = {"graph": "radius", "metric": "euclidean", "scale": "none"}
    assert three([[0], [0.15], [9]], [0, 0, 1], **options)[0] == 1
    assert three([[0], [np.nextafter(0.15, 0)], [9]], [0, 0, 1], **options)[0] == 1 - 1 / 3


def test_two_clusters_with_a_weak_link(backend):
    rng, matrix = np.random.default_rng(0), np.zeros((24, 24))
    matrix[:12, :12] = matrix[12:, 12:] = rng.random((12, 12))
    matrix[0, 1] += 1e-4
    matrix[3, 20] = 1e-4
    matrix += matrix.T
    values, vectors = map(to_host, leading_eigenpairs(backend, backend.asarray(matrix[None])))
    true_values, true_vectors = np.linalg.eigh(matrix)
    assert values[0] == pytest.approx(true_values[-1], rel=1e-13)
    assert vectors[0] == pytest.approx(np.abs(true_vectors[:, -1]) / np.abs(true_vectors[:, -1]).max(), abs=1e-8)


def test_units_offsets_and_types_change_nothing():
    X, y = load_wine(return_X_y=True)
    wine = pytest.approx(three(X, y), abs=1e-9)
    for same in (X * 1e-12, X * 1e100, X - 5000, X * np.r_[1000, np.ones(12)], np.c_[X, np.full(178, 3)]):
        assert three(same, y) == wine
    assert three(X, np.array(["x", "b", "m"])[y]) == wine
    unscaled = pytest.approx(three(X, y, metric="euclidean", scale="none"), abs=1e-9)
    for factor in (2.0**-600, 2.0**600):
        assert three(X * factor, y, metric="euclidean", scale="none") == unscaled
        assert np.isfinite(three(X * factor, y, metric="euclidean", scale="none", graph="radius")).all()
    X, y = (part[:200] for part in load_digits(return_X_y=True))
    assert three(X.astype(np.uint8), y) == three(X, y)


def test_a_class_of_one_row_and_a_wide_table():
    x, y = sample("plain", 40, 40_000, classes=2)
    y[0] = 2
    assert three(x, y, backend="numpy") == expected(x, y)


def test_a_single_row_has_no_density(each_backend):
    with pytest.warns(gcx.DataWarning, match="too few rows"):
        found = gcx.survey([[0], [1]], [0, 1], gcx.Subsets(rows=[[0]]), THREE)
    np.testing.assert_equal([found[name][0] for name in THREE], [np.nan, 1, 1])


@pytest.mark.parametrize("name", THREE)
def test_too_many_rows_are_refused_before_any_work(monkeypatch, name):
    monkeypatch.setattr(Job, "evaluate", lambda *_, **__: pytest.fail("work started"))
    with pytest.raises(gcx.InputError, match=rf"{name} cannot take 20,001 rows.*at most 20,000.*DataSplit\(2\)"):
        gcx.profile(np.arange(20_001)[:, None], np.arange(20_001) % 2, ["mst", name])


@pytest.mark.parametrize("group", ["lorena", "all"])
def test_a_group_gives_its_other_measures_past_the_limit(group, monkeypatch):
    x, y = sample("plain", 50, 2)
    subsets = gcx.Subsets(rows=[range(50), range(40)])
    expected = gcx.survey(x, y, subsets, group).to_frame()
    expected.loc[0, list(THREE)] = np.nan
    monkeypatch.setattr("gpucomplexity.measures.graph.MAX_ROWS", 40)
    with pytest.warns(gcx.DataWarning, match="are NaN: density, cls_coef and hubs .* at most 40 rows") as caught:
        found = gcx.survey(x, y, subsets, group, baseline=True)
    assert found.to_frame().equals(expected)
    assert found.info.notes == tuple(str(warning.message) for warning in caught)
    with pytest.raises(gcx.InputError, match="hubs cannot take 50 rows"):
        gcx.profile(x, y, [group, "hubs"])


def test_large_blocks_without_their_zeros_give_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(500, 3)), rng.random(500) < 0.7
    expected = gcx.profile(x, y, "cls_coef hubs", backend="numpy")
    monkeypatch.setattr("gpucomplexity_backends.algorithms.neighbour_graph.LARGE_BLOCK", 200)
    for backend in ("numpy", "array_api"):
        assert dict(gcx.profile(x, y, "cls_coef hubs", backend=backend)) == pytest.approx(dict(expected), abs=1e-12)
