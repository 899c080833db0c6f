"""Sparse tables, and tables with many categories, get the answers of their dense form without being given one."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gpucomplexity as gcx
from gpucomplexity.data import sparsity
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.geometry.device_table import DeviceTable
from gpucomplexity_backends import select_backend
from support.samples import sample

SPARING = "mst adh mfe clc f3 n1 n2 n3 t1 lsc t2 c1 c2 kdn cm deg_over borderline r_aug t1_ho onb clst"
CASES = [
    ("plain", "cosine", "auto"),
    ("plain", "euclidean", "standard"),
    ("bits", "cosine", "auto"),
    ("tied", "gower", "auto"),
    ("nearly_tied", "euclidean", "auto"),
    ("duplicated", "manhattan", "minmax"),
    ("offset", "euclidean", "none"),
    ("badly_scaled", "manhattan", "none"),
    ("outlier", "euclidean", "auto"),
]


def thinned(kind, n=60, seed=0):
    """With rows of zeros, copies, an empty column, a full one and one that only rounding varies."""
    x, y = sample(kind, n, 24, seed)
    x[:, 1:] *= np.random.default_rng(seed).random((n, 23)) < 0.2
    x[:, 5], x[-3:] = 0, x[:3]
    if kind in ("plain", "tied"):
        x[:, 2] = 0.3 + 2.0**-54 * (np.arange(n) % 2)
    else:
        x[7:9] = 0
    return x + 0.0, y


@pytest.fixture
def spare_all(monkeypatch):
    """Call it, and every SciPy matrix and every table with a category stays sparse."""

    def switch():
        monkeypatch.setattr(sparsity, "SPARSE_CELLS", 1)
        monkeypatch.setattr(sparsity, "SPARSE_GAIN", 0)

    return switch


def answers(X, y, queries, **options):
    profile = gcx.profile(X, y, SPARING, baseline=True, per_class=True, **options)
    found = [profile.to_frame().to_numpy(), profile.info.duplicate_share, profile.info.notes]
    found += [gcx.hardness(X, y, **options).to_numpy(), *gcx.nearest(X, 4, **options)]
    return [*found, *gcx.nearest(X, 4, queries, **options)]


@pytest.mark.parametrize(("kind", "metric", "scale"), CASES)
def test_sparse_rows_get_every_bit_of_the_dense_answers(kind, metric, scale, spare_all, monkeypatch):
    (x, y), queries = thinned(kind), thinned("plain" if kind == "tied" else kind, 20, seed=1)[0]
    queries[3] = 0
    expected = answers(x, y, queries, metric=metric, scale=scale, backend="array_api")
    spare_all()
    monkeypatch.delattr(DeviceTable, "columns")
    np.testing.assert_equal(
        answers(sparse.coo_matrix(x), y, sparse.csr_array(queries), metric=metric, scale=scale), expected
    )


@pytest.mark.parametrize("metric", [None, "cosine"])
@pytest.mark.parametrize("numbers", [0, 2])
def test_categories_get_the_answers_of_their_indicators(metric, numbers, spare_all):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(80, numbers))).assign(shop=rng.choice(list("abcdefghijkl"), 80))
    X.insert(0, "town", rng.choice(list("uvwxyz"), 80))
    y, queries = rng.integers(0, 3, 80), X[:9].assign(shop=list("abcdefg??"))
    expected = answers(X, y, queries, metric=metric, backend="array_api")
    spare_all()
    np.testing.assert_equal(answers(X, y, queries, metric=metric), expected)


def test_subsets_and_measures_that_need_dense_rows(spare_all):
    x, y = thinned("plain")
    methods = {"subspace": gcx.RandomSubspace(2), "bootstrap": gcx.Bootstrap(2)}
    options = {"measures": "mst mfe clc f1 n4 density", "problems": "pairs"}
    expected = gcx.compare(x, y, methods, backend="array_api", **options).to_frame(), *gcx.nearest(x, 2, x[:5] + 1)
    spare_all()
    X = sparse.csc_array(x)
    assert gcx.compare(X, y, methods, **options).to_frame().equals(expected[0])
    np.testing.assert_equal(tuple(gcx.nearest(X, 2, x[:5] + 1)), expected[1:])
    np.testing.assert_equal(tuple(gcx.nearest(x, 2, sparse.csr_array(x[:5] + 1))), expected[1:])


@pytest.mark.parametrize("unit_rows", [False, True])
def test_the_scaling_is_that_of_the_dense_table(unit_rows, spare_all):
    rng = np.random.default_rng(0)
    x = np.round(rng.standard_cauchy((80, 300)) * 2) * (rng.random((80, 300)) < rng.random(300))
    x[:, ::2] = np.abs(x[:, ::2])
    x /= np.linalg.norm(x, axis=1, keepdims=True) if unit_rows else 1
    spare_all()
    dense, ours = (
        DeviceTable(check_dataset(X, None, need_target=False, compact=True), select_backend("array_api")).scaling(
            "auto"
        )
        for X in (x, sparse.csr_array(x))
    )
    np.testing.assert_equal(vars(ours), vars(dense))
    assert dense.common_unit if unit_rows else dense.clipped.sum() > 10


def test_a_checkpoint_serves_both_forms(spare_all, tmp_path):
    x, y = thinned("plain")
    expected = gcx.mst(x, y, checkpoint=tmp_path / "run")
    size = (tmp_path / "run").stat().st_size
    spare_all()
    assert gcx.mst(sparse.csr_array(x), y, checkpoint=tmp_path / "run") == expected
    assert (tmp_path / "run").stat().st_size == size


def test_a_table_past_the_dense_limit(tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    words = rng.integers(0, 150_000, (2000, 4)) % [20, 150_000, 150_000, 150_000] * 2 + y[:, None]
    X = sparse.csr_array((np.ones(8000), words.ravel(), np.arange(2001) * 4), shape=(2000, 300_000))
    with pytest.raises(gcx.InputError, match=r"f1 cannot take 2,000 rows .* need the dense rows"):
        gcx.profile(X, y, "mst f1")
    with pytest.warns(gcx.DataWarning, match="need the dense rows"):
        found = gcx.profile(X, y, "lorena", metric="cosine", checkpoint=tmp_path / "run")
    assert {name for name, value in found.items() if not np.isnan(value)} == {*SPARING.split()} & {*found}
    assert found["n3"] == 0
    X.data[0] = np.nan
    with pytest.raises(gcx.InputError, match="has missing, infinite or huge values"):
        gcx.nearest(X)


def test_many_categories_take_little_memory():
    rng = np.random.default_rng(0)
    X, y = np.column_stack([rng.normal(size=6000), np.arange(6000) % 2000]), rng.integers(0, 2, 6000)
    gcx.profile(X[:3000], y[:3000], categorical=[1], n_init=1)  # which loads the kernels
    tracemalloc.start()
    gcx.profile(X, y, categorical=[1], n_init=1)
    gcx.hardness(X, y, categorical=[1], columns="f1")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 2000 * 8 / 4
