"""Each primitive of each backend against the oracle, bit for bit."""

import numpy as np
import pytest

from gpucomplexity_backends import Norm, canonical_rows, kmeans, to_host
from gpucomplexity_backends.algorithms.diameter import diameter, farthest_friend
from gpucomplexity_backends.algorithms.kmeans import to_grid
from oracles import primitives as oracle
from support.samples import KINDS, sample

NORMS = {"euclidean": (2, ()), "manhattan": (1, ()), "mixed_euclidean": (2, (1,)), "mixed_manhattan": (1, (1,))}
CASES = [(kind, "euclidean") for kind in KINDS] + [
    ("plain", "manhattan"),
    ("nearly_tied", "manhattan"),
    ("far_clusters", "manhattan"),
    ("plain", "mixed_euclidean"),
    ("tied", "mixed_manhattan"),
]


class Case:
    """Two tables of one kind as a batch, and the oracle's view of each."""

    def __init__(self, backend, kind, norm, n, d):
        self.backend, (self.power, self.categorical) = backend, NORMS[norm]
        tables = [sample(kind, n, d, seed) for seed in (n, n + 1)]
        for x, _ in tables if self.categorical else []:
            x[:, 1] = np.arange(n) * 7 % 4
        caps = np.where(np.isin(np.arange(d), self.categorical), 1.0, np.inf) * np.ones((2, 1))
        self.norm = Norm(self.power, backend.asarray(caps) if self.categorical else None)
        self.rows = canonical_rows(backend, *(backend.asarray(np.stack(part)) for part in zip(*tables)))
        self.neighbour_index = backend.neighbour_index(self.rows, self.norm)
        orders = [oracle.canonical_order(x, y) for x, y in tables]
        assert np.array_equal(to_host(self.rows.order), orders)
        self.tables = [(x[order], y[order]) for (x, y), order in zip(tables, orders)]
        self.matrices = [self.distances(x, x) for x, _ in self.tables]

    def distances(self, a, b):
        return oracle.distances(a, b, self.power, self.categorical)

    def query(self, points, k):
        tie_ids = np.tile(np.arange(points.shape[1]), (2, 1)) % len(self.tables[0][0])
        return self.neighbour_index.query(self.backend.asarray(points), k, self.backend.asarray(tie_ids))

    def check_tree(self):
        tree = self.neighbour_index.spanning_tree()
        for u, v, length, matrix in zip(*map(to_host, tree), self.matrices):
            assert set(zip(np.minimum(u, v).tolist(), np.maximum(u, v).tolist())) == oracle.kruskal(matrix)
            assert np.array_equal(length, matrix[u, v])
        return tree


def check_neighbours(found, matrices, allowed, k):
    for index, distance, matrix, mask in zip(*map(to_host, found), matrices, allowed):
        expected = oracle.neighbours(matrix, mask, k)
        lengths = np.where(expected < 0, np.inf, np.take_along_axis(matrix, expected, axis=1))
        assert np.array_equal(index.reshape(expected.shape), expected)
        assert np.array_equal(distance.reshape(expected.shape), lengths)


@pytest.mark.parametrize(("kind", "norm"), CASES)
def test_tree_and_diameter(backend, rows_for, kind, norm):
    case = Case(backend, kind, norm, rows_for(330), 4)
    case.check_tree()
    assert to_host(diameter(backend, case.rows, case.norm)).tolist() == [m.max() for m in case.matrices]


@pytest.mark.parametrize(("kind", "norm"), CASES[1::2])
def test_neighbours(backend, rows_for, kind, norm):
    n = rows_for(270)
    case = Case(backend, kind, norm, n, 5)
    others, alike = ~np.eye(n, dtype=bool), [y[:, None] == y for _, y in case.tables]
    check_neighbours(case.neighbour_index.nearest(3), case.matrices, [others] * 2, 3)
    check_neighbours(case.neighbour_index.nearest_enemy(case.rows.labels), case.matrices, [~same for same in alike], 1)
    friends = [np.where(same & others, m, np.inf).min(axis=1) for same, m in zip(alike, case.matrices)]
    assert np.array_equal(to_host(case.neighbour_index.nearest_friend(case.rows.labels)), friends)
    remotest = [np.where(same, m, 0).max(axis=1) for same, m in zip(alike, case.matrices)]
    assert np.array_equal(to_host(farthest_friend(backend, case.rows, case.norm)), remotest)

    queries = np.stack([np.where(np.arange(5) == 1, x[3:], (x[3:] + x[:-3]) / 2) for x, _ in case.tables])
    matrices = [case.distances(points, x) for points, (x, _) in zip(queries, case.tables)]
    check_neighbours(case.query(queries, 1), matrices, [others | True] * 2, 1)


def test_more_queries_than_rows(backend):
    case = Case(backend, "tied", "euclidean", 20, 3)
    queries = np.stack([sample("tied", 20, 3, seed)[0] for seed in (5, 6)])
    found = case.query(np.tile(queries, (1, 3, 1)), 4)
    matrices = [case.distances(points, x) for points, (x, _) in zip(queries, case.tables)]
    for part in range(3):
        some = [array[:, 20 * part : 20 * (part + 1), :] for array in found]
        check_neighbours(some, matrices, [np.ones((20, 20), bool)] * 2, 4)


def test_queries_far_outside_the_rows(backend):
    """Rounding alone puts them there, when cosine rows differ only in a tiny feature."""
    case = Case(backend, "plain", "euclidean", 35, 2)
    queries = np.stack([x * np.logspace(0, 40, 35)[:, None] for x, _ in case.tables])
    matrices = [case.distances(points, x) for points, (x, _) in zip(queries, case.tables)]
    check_neighbours(case.query(queries, 1), matrices, [np.ones((35, 35), bool)] * 2, 1)


@pytest.mark.parametrize(("n", "d"), [(1, 2), (2, 1), (3, 3), (32, 2), (33, 35), (65, 1)])
def test_shapes_around_a_block(backend, n, d):
    case = Case(backend, "duplicated", "euclidean", n, d)
    case.check_tree()
    check_neighbours(case.neighbour_index.nearest(4), case.matrices, [~np.eye(n, dtype=bool)] * 2, 4)
    assert to_host(diameter(backend, case.rows, case.norm)).tolist() == [m.max() for m in case.matrices]


def test_components_of_a_cut_tree(backend, rows_for):
    case = Case(backend, "plain", "euclidean", rows_for(300), 2)
    tree = case.neighbour_index.spanning_tree()
    for parts, matrix in zip(to_host(case.neighbour_index.components(tree, tree.distance < 0.1)), case.matrices):
        joined = matrix < 0.1
        for _ in range(9):
            joined = joined.astype(float) @ joined > 0
        assert np.array_equal(parts[:, None] == parts, joined)
        assert np.array_equal(parts[parts], parts)


@pytest.mark.parametrize(("m", "size"), [(0, 3), (1, 1), (8, 2), (45, 3), (45, 60)])
def test_bincount(backend, m, size):
    ids = np.random.default_rng(m).integers(0, size + 1, (3, m))
    ids[1].sort()
    counts = to_host(backend.bincount(backend.asarray(ids), size))
    assert counts.dtype == np.int64
    assert counts.tolist() == [[line.count(value) for value in range(size)] for line in ids.tolist()]


def test_overlap_counts(backend):
    x, y = sample("tied", 40, 3, classes=4)
    y[y == 2] = 3
    counts = to_host(backend.overlap_counts(backend.asarray(x.T[None]), backend.asarray(y[None]), 5))[0]
    for f, a, b in np.ndindex(3, 5, 5):
        theirs = x[y == b, f]
        assert counts[f, a, b] == sum(theirs.size and theirs.min() <= v <= theirs.max() for v in x[y == a, f])


@pytest.mark.parametrize("kind", ["plain", "tied", "offset", "badly_scaled", "far_clusters"])
def test_lloyd_equals_the_oracle_on_the_grid(backend, rows_for, kind):
    x = np.stack([sample(kind, rows_for(400), 3, seed)[0] for seed in (0, 1)])
    grid = to_grid(backend, backend.asarray(x))
    points = to_host(grid.points)
    starts = np.stack([np.unique(member, axis=0)[[[0, 9, 20], [3, 4, 5]]] for member in points])
    n_iter = np.array([[300, 300], [300, 2]])
    runs = backend.lloyd(grid, backend.asarray(starts), backend.asarray(n_iter))
    for b, r in np.ndindex(2, 2):
        labels, centres = oracle.lloyd(points[b], starts[b, r], n_iter[b, r])
        assert np.array_equal(to_host(runs.labels)[b, r], labels)
        assert np.array_equal(to_host(runs.centres)[b, r], centres)
        assert np.array_equal(
            to_host(runs.distance)[b, r], oracle.distances(points[b], centres)[range(len(labels)), labels]
        )


def test_kmeans_refills_an_empty_cluster(backend):
    x = np.array([[[0.0], [1], [10], [11], [30]]])
    found = kmeans(backend, backend.asarray(x), 3, init=backend.asarray([[[0.0], [10], [1000]]]))
    assert to_host(found.labels).tolist() == [[0, 0, 1, 1, 2]]
    assert to_host(found.inertia).tolist() == [1.0]


@pytest.mark.parametrize("outlier", [1e13, 1e38, 1e100])
def test_a_far_outlier_merges_no_other_rows(backend, outlier):
    x = np.array([[[0.0], [1], [2], [10], [11], [12], [outlier]]])
    found = kmeans(backend, backend.asarray(x), 3, n_init=2)
    assert np.sort(to_host(found.centres).ravel()).tolist() == [1, 11, outlier]
