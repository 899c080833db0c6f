"""The CPU's own algorithms for spanning trees, the order of rows and triangles, against the oracle."""

import numpy as np
import pytest

from gpucomplexity_backends import Norm, canonical_rows, cpu, select_backend
from gpucomplexity_backends.cpu import neighbour_index
from oracles import primitives as oracle


def bits(rng, n, d, share=0.5):
    return (rng.random((n, d)) < share).astype(float)


BINARY = {
    "dense": (lambda rng: bits(rng, 600, 9), True),
    "every_pattern": (lambda rng: (np.arange(600)[:, None] >> np.arange(9) & 1).astype(float), True),
    "sparse": (lambda rng: bits(rng, 400, 13), True),
    "skewed": (lambda rng: bits(rng, 700, 12, 0.25), True),
    "tenths": (lambda rng: 0.1 * bits(rng, 400, 12) * [-1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0], True),
    "two_islands": (lambda rng: bits(rng, 500, 10)[:, [*range(10), 9, 9, 9, 9]], False),
    "unequal_gaps": (lambda rng: bits(rng, 400, 11) * (1 + (np.arange(11) == 3)), False),
    "a_third_value": (lambda rng: bits(rng, 400, 11) + 2 * np.eye(400, 11, -399), False),
}


@pytest.mark.parametrize("kind", BINARY)
@pytest.mark.parametrize("power", [1, 2])
def test_trees_of_binary_rows(monkeypatch, kind, power):
    backend, (make, by_lookups) = select_backend("numpy"), BINARY[kind]
    if by_lookups:
        monkeypatch.delattr(neighbour_index, "join_points")
    tables = np.stack([make(np.random.default_rng(seed)) for seed in (0, 1)])
    rows = canonical_rows(backend, tables, np.zeros(tables.shape[:2], int))
    for x, u, v, length in zip(rows.points, *cpu.CpuIndex(backend, rows, Norm(power)).spanning_tree()):
        matrix = oracle.distances(x, x, power)
        assert set(zip(np.minimum(u, v).tolist(), np.maximum(u, v).tolist())) == oracle.kruskal(matrix)
        assert np.array_equal(length, matrix[u, v])


@pytest.mark.parametrize(("d", "levels"), [(1, 3), (3, 2), (14, 2), (6, 9), (2, 500)])
def test_tied_rows_sort_as_lexsort_has_them(d, levels):
    rng = np.random.default_rng(d)
    points, labels = rng.integers(-1, levels - 1, (2, 3000, d)) / 3, rng.integers(0, 4, (2, 3000))
    points[1] = np.sort(points[1], axis=0)[::-1]
    for x, y, order, is_first in zip(points, labels, *select_backend("numpy").sort_rows(points, labels)):
        assert np.array_equal(order, np.lexsort([y, *x.T[::-1]]))
        assert np.array_equal(is_first[1:], (np.diff(x[order], axis=0) != 0).any(axis=1))


@pytest.mark.parametrize("size", [1, 63, 64, 150])
def test_triangles_are_the_closed_walks_of_three_edges(size):
    backend, upper = select_backend("numpy"), np.triu(bits(np.random.default_rng(size), size, size), 1)
    both = upper + upper.T
    assert np.array_equal(backend.count_triangles(both[None] > 0, True)[0], np.diag(both @ both @ both) / 2)
    assert np.array_equal(backend.count_triangles(both[None] > 0, False)[0], np.diag(upper @ upper @ upper.T))
