"""The CPU's own algorithms for spanning trees, the order of rows and triangles, against the oracle."""

import numpy as np
import pytest

from gpucomplexity_backends import Norm, canonical_rows, cpu, select_backend
from gpucomplexity_backends.algorithms.diameter import diameter
from gpucomplexity_backends.cpu import neighbour_index
from oracles import primitives as oracle
from support import samples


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


@pytest.mark.parametrize(
    ("d", "levels"), [(1, 3), (3, 2), (14, 2), (6, 9), (2, 500), (2, 16), (2, 17), (60, 2), (15, 16)]
)
def test_tied_rows_sort_as_lexsort_has_them(d, levels):
    rng = np.random.default_rng(d)
    points, labels = rng.integers(-1, levels - 1, (2, 3000, d)) / 3, rng.integers(0, 4, (2, 3000))
    points[1] = np.sort(points[1], axis=0)[::-1]
    for x, y, order, is_first in zip(points, labels, *select_backend("numpy").sort_rows(points, labels)):
        assert np.array_equal(order, np.lexsort([y, *x.T[::-1]]))
        assert np.array_equal(is_first[1:], (np.diff(x[order], axis=0) != 0).any(axis=1))


def test_packed_keys_take_late_values_and_either_zero():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.choice([-0.0, 0.0, 1.0], 900), np.arange(900) // 50 % 18, rng.integers(0, 2, 900)])
    [order], [is_first] = select_backend("numpy").sort_rows(x[None], np.zeros((1, 900), int))
    assert np.array_equal(order, np.lexsort(x.T[::-1]))
    assert is_first.sum() == len(np.unique(x + 0.0, axis=0))


@pytest.mark.parametrize("kind", samples.KINDS)
@pytest.mark.parametrize(("d", "k"), [(1, 1), (2, 3), (3, 7), (5, 4), (9, 12), (2, 150)])
def test_lists_side_by_side_equal_the_oracle(kind, d, k):
    backend, rng = select_backend("numpy"), np.random.default_rng([d, k])
    x, power = samples.KINDS[kind](rng, 700, d), 1 + d % 2
    rows = canonical_rows(backend, x[None], np.zeros((1, 700), int))
    matrix = oracle.distances(rows.points[0], rows.points[0], power) + np.diag(np.full(700, np.inf))
    expected = np.lexsort((np.arange(700)[:, None] ^ np.arange(700), matrix))[:, :k]
    found = cpu.CpuIndex(backend, rows, Norm(power)).nearest(k)
    assert np.array_equal(found.index[0], expected)
    assert np.array_equal(found.distance[0], np.take_along_axis(matrix, expected, axis=1))


@pytest.mark.parametrize("opposite", [True, False])
def test_the_diameter_of_many_binary_rows(opposite):
    """Without two rows in opposite corners, their box's diagonal is too long."""
    backend, codes = select_backend("numpy"), np.arange(1 << 15)
    codes = codes if opposite else codes[np.bitwise_count(codes) % 2 == 0]
    x, most = (codes[:, None] >> np.arange(15) & 1).astype(float), 15 if opposite else 14
    assert diameter(backend, canonical_rows(backend, x[None], np.zeros((1, len(x)), int)), Norm()) == most


@pytest.mark.parametrize("size", [1, 63, 64, 150])
def test_triangles_are_the_closed_walks_of_three_edges(size):
    backend, upper = select_backend("numpy"), np.triu(bits(np.random.default_rng(size), size, size), 1)
    both = upper + upper.T
    assert np.array_equal(backend.count_triangles(both[None] > 0, True)[0], np.diag(both @ both @ both) / 2)
    assert np.array_equal(backend.count_triangles(both[None] > 0, False)[0], np.diag(upper @ upper @ upper.T))
