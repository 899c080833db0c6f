"""Whatever reads points a block at a time gives the bits that it gives with all of them in memory."""

import sys
from itertools import pairwise

import numpy as np
import pytest

from gpucomplexity_backends import (
    LazyPoints,
    Norm,
    UniqueLabelledPoints,
    canonical_rows,
    diameter,
    farthest_friend,
    kmeans,
    length_of,
    select_backend,
    to_host,
)
from gpucomplexity_backends.algorithms.range_blocks import are_mutual
from gpucomplexity_backends.lazy_points import runs_of_groups
from oracles import primitives as oracle
from support.samples import sample

KINDS = ["plain", "bits", "nearly_tied", "duplicated", "far_clusters", "outlier", "constant"]


def whole_and_lazy(backend, kind, n, d, rows_at_once, classes=3):
    """The same rows twice. Reading more than `rows_at_once` of the lazy ones fails."""
    x, y = sample(kind, n, d, classes=classes)
    rows = canonical_rows(backend, backend.asarray(x[None]), backend.asarray(y[None]))
    backend.search_rows = lambda *_: rows_at_once

    def make(backend, index):
        assert len(index) <= rows_at_once
        return backend.take_rows(rows.points, index[None, :])

    return rows, rows._replace(points=LazyPoints(make, backend.arange(n), d))


def searches(backend, rows, norm, queries, k):
    """Searches that start afresh, and then the same after one for neighbours, which the CPU's index builds on."""
    index = backend.neighbour_index(rows, norm)
    found = [*index.query(queries, k, rows.order[:, : queries.shape[1]])]
    for _ in range(2):
        u, v, length = (to_host(array)[0] for array in index.spanning_tree())
        found.append(np.array(sorted(zip(np.minimum(u, v), np.maximum(u, v), length))))
        found += [*index.nearest_enemy(rows.labels), index.nearest_friend(rows.labels), *index.nearest(k)]
    return [to_host(array) for array in found]


def assert_same_searches(backend, whole, lazy, norm, k):
    queries = (whole.points[:, :50] + whole.points[:, 50:100]) / 2
    expected = searches(backend, whole, norm, queries, k)
    for ours, theirs in zip(searches(backend, lazy, norm, queries, k), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("precision", "classes"), [(None, 2), ("float32", 40)])
def test_searches_behind_the_product_filter(kind, precision, classes):
    backend = select_backend("numpy")
    backend.precision = precision
    assert backend.searches_both_ways(600, 90, Norm())
    assert_same_searches(backend, *whole_and_lazy(backend, kind, 2100, 90, 1200, classes), Norm(), k=7)


@pytest.mark.parametrize("backend", ["numpy", "cupy", "cupy_products"], indirect=True)
@pytest.mark.parametrize(("kind", "power", "k"), [("bits", 2, 3), ("duplicated", 1, 3), ("plain", 2, 45)])
def test_searches_in_blocks_that_may_be_shorter_than_a_list(backend, kind, power, k):
    whole, lazy = whole_and_lazy(backend, kind, 110, 33, 80)
    assert_same_searches(backend, whole, lazy, Norm(power), k)
    x = to_host(whole.points)[0]
    expected = oracle.neighbours(oracle.distances(x, x, power), ~np.eye(len(x), dtype=bool), k)
    assert np.array_equal(to_host(backend.neighbour_index(lazy, Norm(power)).nearest(k).index)[0], expected)


def test_each_pair_of_rows_is_multiplied_once(monkeypatch):
    from gpucomplexity_backends.cpu import product_tiles

    corners = product_tiles._corners
    products = []

    def counted(sought, columns, height, width, both):
        found = corners(sought, columns, height, width, both)
        products.append(len(found) * height * width)
        return found

    monkeypatch.setattr(product_tiles, "_corners", counted)
    backend = select_backend("numpy", threads=1)
    backend.precision = "float32"
    n = 4 * 3072
    backend.neighbour_index(whole_and_lazy(backend, "plain", n, 256, n // 2)[1], Norm()).nearest(3)
    assert n * n / 2 <= sum(products) < 1.1 * n * n / 2


@pytest.mark.parametrize("size", [1, 3, 10, 200])
def test_two_blocks_share_all_their_groups_or_none(size):
    groups = np.repeat(np.arange(9), [1, 25, 2, 2, 10, 11, 1, 1, 30])
    blocks = [groups[run] for run in runs_of_groups(groups, size)]
    assert np.array_equal(np.concatenate(blocks), groups)
    assert all(0 < len(block) <= size for block in blocks)
    assert len(blocks) <= 1 + 2 * len(groups) // size
    for one, other in pairwise(blocks):
        assert one[-1] < other[0] or one[0] == other[-1]


def ranges_and_balls(backend, rows, norm):
    index = backend.neighbour_index(rows, norm)
    unique = UniqueLabelledPoints(backend, index, rows.labels)
    radius = length_of(backend.xp, index.nearest_enemy(rows.labels).distance, norm) * 1.1
    counts = unique.count_within(radius), unique.count_holders(radius), unique.swallowed(radius * (1 + rows.order % 3))
    return [to_host(array) for array in (*counts, diameter(backend, rows, norm), farthest_friend(backend, rows, norm))]


def assert_same_ranges_and_balls(backend, whole, lazy, norm):
    for ours, theirs in zip(ranges_and_balls(backend, lazy, norm), ranges_and_balls(backend, whole, norm), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("classes", [2, 40])
def test_farthest_rows_and_counts_in_balls_behind_the_product_filter(kind, classes):
    backend = select_backend("numpy")
    backend.precision = "float32" if classes == 2 else None
    assert_same_ranges_and_balls(backend, *whole_and_lazy(backend, kind, 2500, 90, 1200, classes), Norm())


@pytest.mark.parametrize("backend", ["numpy", "cupy"], indirect=True)
@pytest.mark.parametrize(("kind", "power"), [("bits", 2), ("duplicated", 1)])
def test_farthest_rows_and_counts_in_balls_in_small_blocks(backend, kind, power, monkeypatch):
    monkeypatch.setattr(sys.modules[diameter.__module__], "CENTRE_ROWS", 20)
    backend.memory = 16 * backend.workers.threads * 16 * 33 * 60
    assert_same_ranges_and_balls(backend, *whole_and_lazy(backend, kind, 200, 33, 80, classes=2), Norm(power))


@pytest.mark.parametrize(
    ("first", "stop", "is_mutual"),
    [
        ([0, 0, 2], [2, 2, 3], True),
        ([2, 2, 0], [3, 3, 2], True),
        ([0, 1, 2], [3, 3, 3], False),
        ([2, 2, 2], [3, 3, 3], False),
        ([1, 2, 0], [2, 3, 1], False),
        ([0, 0, 3], [2, 2, 3], False),
    ],
)
def test_ranges_are_mutual_only_if_each_row_is_met_by_those_that_it_meets(first, stop, is_mutual):
    assert are_mutual(np.array(first), np.array(stop)) == is_mutual


@pytest.mark.parametrize("kind", [*KINDS, "offset", "badly_scaled"])
@pytest.mark.parametrize(("k", "max_iter"), [(3, 300), (70, 4)])
def test_k_means(kind, k, max_iter):
    backend = select_backend("numpy", memory=1 << 19)
    whole, lazy = whole_and_lazy(backend, kind, 700, 33, 260)
    options = {"n_init": 3, "max_iter": max_iter}
    for ours, theirs in zip(kmeans(backend, lazy.points, k, **options), kmeans(backend, whole.points, k, **options)):
        np.testing.assert_array_equal(ours, theirs, strict=True)
