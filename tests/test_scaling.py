"""The default scale: min-max on ordinary tables, and right where min-max is not."""

import itertools

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler, normalize

import gpucomplexity as gcx
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.geometry.batch import Batch
from gpucomplexity.geometry.device_table import DeviceTable
from gpucomplexity.geometry.scaling import fit
from gpucomplexity.options import Settings
from gpucomplexity_backends import select_backend, to_host

CANCER, DIAGNOSIS = load_breast_cancer(return_X_y=True)
HOST = select_backend("array_api")


def fitted(x, backend=HOST):
    return DeviceTable(check_dataset(x, None, need_target=False), backend).scaling("auto")


def core_by_definition(column):
    values, n = sorted(column), len(column)
    for size in range(-(-3 * n // 4), n + 1):
        for first in range(n - size + 1):
            run = values[first : first + size]
            gaps = [run[0] - values[first - 1]] * (first > 0) + [v - run[-1] for v in values[first + size :][:1]]
            if all(gap > 3 * (run[-1] - run[0]) for gap in gaps) and (not gaps or len(set(run)) >= 5):
                return run[0], run[-1]


def wild_table(seed, n):
    rng = np.random.default_rng(seed)
    kinds = rng.normal(size=(n, 6)), rng.integers(0, 6, (n, 6)), rng.standard_cauchy((n, 6)), rng.random((n, 6)) < 0.4
    x = np.hstack([*kinds, rng.random((n, 6)) * (rng.random((n, 6)) < 0.1)])
    for column in x.T:
        for code in rng.choice([-999, 999, 99999, 21, -15], rng.integers(0, 4)):
            column[rng.choice(n, rng.integers(1, n // 5 + 2))] = code
    return x


@pytest.mark.parametrize(("seed", "n"), list(enumerate([2, 3, 5, 6, 7, 8, 13, 40, 41, 42, 43, 90, 300])))
def test_cores_are_as_defined_in_any_order_of_rows(backend, seed, n):
    x = wild_table(seed, n)[:, :: 1 if n < 100 else 3]
    low, high = np.array([core_by_definition(column) for column in x.T.tolist()]).T
    for rows in (x, x[np.argsort(x[:, 0])]):
        scaling = fitted(rows, backend)
        assert scaling.offset.tolist() == low.tolist()
        assert scaling.spread.tolist() == np.where(high > low, high - low, 1).tolist()
        assert scaling.floor.tolist() == np.where(low > x.min(axis=0), low - (high - low), -np.inf).tolist()
        assert scaling.ceiling.tolist() == np.where(high < x.max(axis=0), high + (high - low), np.inf).tolist()


@pytest.mark.parametrize("seed", range(6))
def test_the_sample_hides_no_outlier(seed, monkeypatch):
    x = wild_table(seed, 2048)
    x[::8, ::2] = x[0, ::2]  # all that the sample sees of these columns
    quick = fitted(x)
    monkeypatch.setattr(fit, "may_have_outliers", lambda *_: True)
    assert quick.clipped.any()
    assert quick.spread.tolist() == fitted(x).spread.tolist()


def test_an_ordinary_table_is_neither_sorted_nor_fetched_twice(monkeypatch):
    rng, fetched = np.random.default_rng(0), []
    x = np.hstack([rng.normal(5, 1, (50_000, 5)), rng.random((50_000, 5)), rng.integers(0, 2, (50_000, 3))])
    monkeypatch.setattr(fit, "cores", None)
    for module in ("summary", "common_unit"):
        monkeypatch.setattr(f"gpucomplexity.geometry.scaling.{module}.to_host", lambda a: fetched.append(1) or a)
    assert (fitted(x).spread.tolist(), len(fetched)) == (np.ptp(x, axis=0).tolist(), 1)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
@pytest.mark.parametrize("prepare", [np.asarray, StandardScaler().fit_transform, lambda x: x - x.mean(axis=0)])
def test_ordinary_tables_get_exactly_minmax(load, prepare):
    x, y = load(return_X_y=True)
    found = gcx.profile(prepare(x), y, "paper n2")
    assert dict(found) == dict(gcx.profile(prepare(x), y, "paper n2", scale="minmax"))
    assert found.info.notes == ()


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
@pytest.mark.parametrize("codes", [{0: 99999}, dict.fromkeys(range(0, 569, 50), -999), {0: -999, 1: 999, 2: 1e299}])
def test_a_code_for_not_measured_does_not_hide_a_column(codes, metric):
    clean = CANCER[:, [27, 1]]
    x = clean.copy()
    x[list(codes), 0] = list(codes.values())
    found = gcx.profile(x, DIAGNOSIS, "mst", metric=metric)
    assert found["mst"] == pytest.approx(gcx.mst(clean, DIAGNOSIS, metric=metric), abs=0.02)
    assert gcx.mst(x, DIAGNOSIS, metric=metric, scale="minmax") > found["mst"] + 0.04
    assert found.info.notes == ("Scaled 1 column ('x0') by the range without far outliers, and clipped those.",)
    assert found.info.notes[0] in str(found)


@pytest.mark.parametrize("scale", ["auto", "standard"])
@pytest.mark.parametrize("pair", [(0.3, 0.1 + 0.2), (1, 1 - 2.0**-24), (-3e200, np.nextafter(-3e200, 0))])
def test_rounding_error_is_no_feature(pair, scale):
    x, y = np.c_[np.tile(pair, 4), [0, 1, 2, 3, 5, 6, 7, 8]], np.arange(8) // 4
    assert gcx.clc(x, y, scale=scale) == 0
    assert gcx.clc(x, y, scale="minmax") == 0.5
    found = gcx.profile(x, np.arange(8) % 2, "all", scale=scale)
    assert dict(found) == dict(gcx.profile(np.c_[np.full(8, min(pair)), x[:, 1]], np.arange(8) % 2, "all", scale=scale))
    assert "('x0') for constant" in found.info.notes[0]


def test_large_numbers_that_float32_holds_exactly_are_no_rounding_error():
    julian_dates = np.array([[2459000.5], [2459001.5]] * 4)
    assert not fitted(julian_dates).constant.any()


def test_rounding_error_is_no_core():
    column = np.r_[1 + np.arange(90) % 6 * 2.0**-52, np.zeros(10)]
    assert not fitted(column).clipped.any()


def embeddings(n=400, width=96):
    """Unit vectors whose classes lie in a few directions, the others being faint noise; and their classes."""
    rng, y = np.random.default_rng(0), np.arange(n) % 4
    x = rng.normal(size=(n, width)) * np.r_[np.ones(4), np.full(width - 6, 0.1), 0, 0] + 3 * np.eye(width)[y]
    return normalize(x @ np.linalg.qr(rng.normal(size=(width, width)))[0]), y


TURNS = {
    "rotated": lambda x: x @ np.linalg.svd(x, full_matrices=False)[2].T,
    "half precision": lambda x: TURNS["rotated"](x).astype(np.float16),
    "components": lambda x: PCA().fit_transform(x),
    "single precision": lambda x: PCA().fit_transform(x.astype(np.float32)),
    "leading, rounded": lambda x: PCA(80).fit_transform(x).round(5),
    "repeated rows": lambda x: PCA().fit_transform(np.tile(x, (3, 1)))[: len(x)],
}


@pytest.mark.parametrize("turn", TURNS.values(), ids=TURNS)
def test_turning_columns_that_share_a_unit_changes_little(turn):
    x, y = embeddings()
    found = gcx.profile(turn(x), y, "mst")
    assert found["mst"] == pytest.approx(gcx.mst(x, y, scale="none"), abs=0.005)
    assert gcx.mst(turn(x), y, scale="minmax") > found["mst"] + 0.02
    assert "share a unit" in found.info.notes[0]


@pytest.mark.parametrize("turn", ["rotated", "components"])
def test_every_backend_sees_a_common_unit(backend, turn):
    x = TURNS[turn](embeddings(60, 8)[0])
    assert fitted(x, backend).spread.max() == fitted(x, backend).spread.min() == np.ptp(x, axis=0).max()


def test_text_embeddings_on_their_principal_axes(data_dir):
    with np.load(data_dir / "text-embeddings.npz") as file:
        x, y = file["X"], file["y"]
    for turned in (TURNS["rotated"](x), PCA().fit_transform(x)):
        assert gcx.mst(turned, y) == pytest.approx(0.24, abs=0.01)


def designs():
    rng, units = np.random.default_rng(0), np.array([100, 0.5, 7])
    for levels in (2, 3, 5, 12):
        yield np.array(list(itertools.product(np.linspace(-1, 1, levels), repeat=3))) * units
    yield (
        np.vstack([list(itertools.product([-1, 1], repeat=2)), 1.41 * np.eye(2), -1.41 * np.eye(2), [0, 0]]) * units[:2]
    )
    angle = rng.random(200) * 7
    yield np.c_[np.sin(angle), np.cos(angle), 0.01 * rng.random(200)]
    yield np.c_[np.eye(4)[rng.integers(0, 4, 200)], 0.02 * rng.random(200)]
    yield np.c_[1.7e9 + rng.random(200) * 1e4, rng.random((200, 2))]
    yield (x := rng.normal(size=(100_000, 2)) * units[:2]) - x.mean(axis=0)


@pytest.mark.parametrize("x", list(designs()))
def test_columns_in_mixed_units_keep_their_own_ranges(x):
    assert fitted(x).spread.tolist() == np.ptp(x, axis=0).tolist()


@pytest.mark.parametrize("factor", [1e-200, 1e200])
@pytest.mark.parametrize(
    "x",
    [
        wild_table(0, 60),
        TURNS["rotated"](embeddings(60, 8)[0]),
        PCA().fit_transform(CANCER[:60, :5]),
        [[0.3], [0.1 + 0.2]],
    ],
)
def test_the_size_of_the_unit_does_not_matter(x, factor):
    plain, scaled = fitted(x), fitted(np.multiply(x, factor))
    assert (plain.common_unit, plain.clipped.tolist()) == (scaled.common_unit, scaled.clipped.tolist())
    varies = (np.ptp(x, axis=0) > 0) & ~plain.constant
    np.testing.assert_allclose(scaled.spread, np.where(varies, plain.spread * factor, 1))


def test_other_rows_get_the_tables_scaling(backend):
    table = check_dataset(np.c_[[*range(10, 21), 999], np.arange(12) % 2], np.arange(12) % 2, categorical=1)
    new = table.cleaning.transform([[15, 1], [np.nan, 0], [5000, 7], [-20, 1]])
    batch = Batch(DeviceTable(table, backend).with_rows(new), Settings())
    assert to_host(batch.columns("auto", True))[0].T.tolist() == [[0.5, 0, 1], [0.55, 1, 0], [2, 0, 0], [-3, 0, 1]]
