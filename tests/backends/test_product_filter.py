"""The CPU's product filter in each precision: its bounds, and all that stands on it against the oracle."""

import numpy as np
import pytest

from gpucomplexity_backends import Norm, UniqueLabelledPoints, canonical_rows, cpu, select_backend
from gpucomplexity_backends.algorithms.diameter import diameter, farthest_friend
from gpucomplexity_backends.compiled.float32_filter import fit_scaling
from gpucomplexity_backends.cpu.integer_product import COLUMNS, DOT_LANES, ROWS
from gpucomplexity_backends.cpu.product_filter import ProductFilter
from gpucomplexity_backends.cpu.product_tiles import SLACK, Operand, Sought, lower_bounds, sweep
from oracles import primitives as oracle
from support import samples

KINDS = samples.KINDS | {
    "few_axes": lambda rng, n, d: rng.normal(size=(n, d)) * np.where(np.arange(d) < 3, 25, 1),
    "uneven_lengths": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.uniform(-30, 0, (n, 1)),
    "equidistant": lambda rng, n, d: np.eye(n, max(d, 2 * n // 3)),
    "tied_copies": lambda rng, n, d: rng.integers(0, 2, (n // 2, d))[rng.integers(0, n // 2, n)].astype(float),
    "few_copies": lambda rng, n, d: rng.normal(size=(n, d))[np.r_[: n - 6, 0, 0, 0, 1, 2, 3]],
    "counts": lambda rng, n, d: 1e15 + rng.poisson(2, (n, d)) * rng.choice([1, 1, 1, 30], (n, 1)),
    "clusters": lambda rng, n, d: 3 * rng.normal(size=(9, d))[rng.integers(0, 9, n)] + rng.normal(size=(n, d)),
}


@pytest.fixture(params=["int8", "int16", "float32"])
def filtering(request):
    """A backend with three threads that takes every table through the filter, in one precision."""
    if request.param != "float32" and not DOT_LANES:
        pytest.skip("this CPU has no integer dot product")
    backend = select_backend("numpy", threads=3)
    backend.precision, backend.prefers_products, backend.prefers_tree = request.param, lambda *_: True, lambda *_: False
    return backend


def filter_of(backend, x):
    scaling = fit_scaling(backend, x[None], Norm())
    return ProductFilter(backend, x, scaling.centre[0], scaling.scale[0])


def copy_bounds(tile, out):
    top, bottom, left, right = tile[0]
    for i in range(top, bottom, ROWS):
        for j in range(left, right, COLUMNS):
            for r in range(ROWS if lower_bounds(tile, i, j) else 0):
                for c in range(COLUMNS):
                    out[i + r, j + c] = tile[4][r, c]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [27, 700])
def test_the_bounds_hold_every_distance(filtering, kind, d):
    x = KINDS[kind](np.random.default_rng(d), 70, d)
    points = filter_of(filtering, x)
    rows, low = Operand(filtering, points.rounded(), np.arange(70)), np.full((192, 192), np.nan, np.float32)
    sweep(rows, rows, Sought(np.zeros(70), np.full(70, 70)), copy_bounds, low)
    low, slack, exact = low[:70, :70], rows.terms[SLACK, :70], oracle.distances(x, x) * points.scale**2
    assert (low <= exact).all()
    assert (exact <= low + (slack[:, None] + slack)).all()
    if kind == "plain":
        assert 2 * slack.max() < {"int8": 0.1, "int16": 2e-3, "float32": 3e-4}[filtering.precision] * np.median(exact)


def check(found, matrix, allowed, k):
    expected = np.lexsort(
        (np.arange(len(matrix))[:, None] ^ np.arange(matrix.shape[1]), np.where(allowed, matrix, np.inf))
    )[:, :k]
    assert np.array_equal(found[0].reshape(-1, k), expected)
    assert np.array_equal(found[1].reshape(-1, k), np.take_along_axis(matrix, expected, axis=1))


def check_everything(backend, kind, n, d, k):
    rng = np.random.default_rng([n, d])
    tables, labels = np.stack([KINDS[kind](rng, n, d) for _ in range(2)]), rng.choice(3, (2, n), p=[0.8, 0.15, 0.05])
    rows = canonical_rows(backend, tables, labels)
    fresh, shared = (cpu.CpuIndex(backend, rows, Norm()) for _ in range(2))
    queries, nearest = (rows.points[:, 5:] + rows.points[:, :-5]) / 2, shared.nearest(k)
    queried = fresh.query(queries, 3, np.tile(np.arange(n - 5), (2, 1)))
    answers = [
        (i.spanning_tree(), i.nearest_enemy(rows.labels), i.nearest_friend(rows.labels)) for i in (fresh, shared)
    ]
    unique, radius = UniqueLabelledPoints(backend, fresh, rows.labels), np.sqrt(nearest.distance[:, :, -1])
    mixed = radius * (1 + rows.unique_id % 40) / 20
    counts = unique.count_within(radius), unique.count_holders(radius), unique.swallowed(mixed)
    farthest, diameters = farthest_friend(backend, rows, Norm()), diameter(backend, rows, Norm())

    for b, (x, y, r) in enumerate(zip(rows.points, rows.labels, radius)):
        matrix, others, same = oracle.distances(x, x), ~np.eye(n, dtype=bool), y[:, None] == y
        check([array[b] for array in nearest], matrix, others, k)
        check([array[b] for array in queried], oracle.distances(queries[b], x), True, 3)
        edges = oracle.kruskal(matrix)
        for (u, v, length), enemy, friend in answers:
            assert set(zip(np.minimum(u, v)[b].tolist(), np.maximum(u, v)[b].tolist())) == edges
            assert np.array_equal(length[b], matrix[u[b], v[b]])
            check([array[b] for array in enemy], matrix, ~same, 1)
            assert np.array_equal(friend[b], np.where(same & others, matrix, np.inf).min(axis=1))
        inside = same & (np.sqrt(matrix) < r[:, None])
        assert np.array_equal(counts[0][b], inside.sum(axis=1))
        assert np.array_equal(counts[1][b], inside.sum(axis=0))
        assert np.array_equal(counts[2][b], (same & (np.sqrt(matrix) < mixed[b] - mixed[b, :, None])).any(axis=1))
        assert np.array_equal(farthest[b], np.where(same, matrix, 0).max(axis=1))
        assert diameters[b] == matrix.max()


@pytest.mark.parametrize("kind", KINDS)
def test_every_search_equals_the_oracle(filtering, kind):
    check_everything(filtering, kind, 230, 37, 5)


@pytest.mark.parametrize(("kind", "n", "d", "k"), [("clusters", 450, 26, 40), ("duplicated", 600, 33, 1)])
def test_several_tiles_and_long_lists(filtering, kind, n, d, k):
    check_everything(filtering, kind, n, d, k)


def nested(rng, n, d, spreads):
    """Two clusters at each scale, within those of the scale before, and a few strays."""
    x = sum(spread * rng.normal(size=(2, d))[rng.integers(0, 2, n)] for spread in spreads[:-1])
    return x + spreads[-1] * rng.normal(size=(n, d)) * np.where(np.arange(n) % 97, 1, 1e3)[:, None]


CROWDED = {
    "tight": lambda rng, n, d: nested(rng, n, d, [1, 1e-5]),
    "nested": lambda rng, n, d: nested(rng, n, d, [1, 1e-4, 1e-9]),
    "whole_copies": lambda rng, n, d: nested(rng, n, d, [1e6, 0.4]).round()[rng.integers(0, n, n)],
    "curve": lambda rng, n, d: (rng.integers(0, 2, (n, 1)) + rng.random((n, 1)) * 1e-3) ** np.arange(1, d + 1),
}


@pytest.mark.parametrize("kind", CROWDED)
def test_crowded_queries_are_searched_about_a_nearer_centre(filtering, kind, monkeypatch):
    sizes, recentred = [], ProductFilter.recentred
    monkeypatch.setattr(ProductFilter, "recentred", lambda self, rows: sizes.append(len(rows)) or recentred(self, rows))
    monkeypatch.setitem(KINDS, kind, CROWDED[kind])
    check_everything(filtering, kind, 640, 19, 3)
    assert sizes
    assert min(sizes) < 400


def test_lone_queries_in_tight_clusters_get_no_search_of_their_own(monkeypatch):
    backend, rng = select_backend("numpy"), np.random.default_rng(0)
    centres = rng.normal(size=(40, 32))
    x = np.repeat(centres, 130, axis=0) + 1e-6 * rng.normal(size=(5200, 32))
    rows = canonical_rows(backend, x[None], np.zeros((1, 5200), int))
    monkeypatch.delattr(ProductFilter, "recentred")
    found = cpu.CpuIndex(backend, rows, Norm()).query(centres[None], 3, np.arange(40)[None])
    check([array[0] for array in found], oracle.distances(centres, rows.points[0]), True, 3)


@pytest.mark.parametrize("kind", ["tied_copies", "tied", "duplicated", "clusters"])
def test_narrow_rows_share_their_neighbours_too(kind):
    check_everything(select_backend("numpy"), kind, 300, 6, 4)


def test_far_clusters_leave_the_filter_for_plain_differences():
    backend, rng = select_backend("numpy"), np.random.default_rng(0)
    assert filter_of(backend, KINDS["plain"](rng, 2000, 64)).rounded() is not None
    assert filter_of(backend, KINDS["far_clusters"](rng, 2000, 64)).rounded() is None
    backend.prefers_products = lambda *_: True
    check_everything(backend, "far_clusters", 300, 40, 3)
