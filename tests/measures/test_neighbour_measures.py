"""The measures of neighbours and balls: published values, known small cases, and an oracle."""

import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

import gpucomplexity as gcx
from gpucomplexity.errors import DataWarning
from gpucomplexity.measures import spheres
from gpucomplexity_backends import Norm, UniqueLabelledPoints, canonical_rows, to_host
from gpucomplexity_backends.compiled.neighbour_index import TreeIndex
from gpucomplexity_backends.portable import set_cover
from oracles import primitives as oracle
from oracles.neighbours import Reference
from support.samples import KINDS, sample

NAMES = ["n1", "n2", "n3", "t1", "lsc", "t1_ho", "kdn", "cm", "deg_over", "borderline", "r_aug", "onb", "clst"]
WINE = load_wine(return_X_y=True)
ECOL = {
    load_wine: {"n1": 0.0898876404, "n2": 0.3586430357, "n3": 0.0393258427, "lsc": 0.8547531877},
    load_breast_cancer: {
        "n1": 0.0738137083, "n2": 0.3510302524, "n3": 0.0492091388, "lsc": 0.8890601400,
    },
}  # fmt: skip


def values(x, y, names=NAMES, **options):
    return dict(gcx.profile(x, y, names, **options))


def column(*numbers):
    return np.array(numbers, float)[:, None]


@pytest.fixture(params=["array_api", "numpy"])
def cpu(request):
    return request.param


@pytest.mark.parametrize(("classes", "k"), [(2, 4), (5, 3), (6, 4), (11, 3)])
def test_r_aug_finds_the_majority_among_any_number_of_classes(each_backend, classes, k):
    rng = np.random.default_rng(classes)
    x, y = rng.random((120, 2)), rng.permutation(120) % classes
    expected = Reference(x, y, k=k).r_aug()
    assert values(x, y, "r_aug", k=k, scale="none")["r_aug"] == pytest.approx(expected)
    assert expected > 0


@pytest.mark.parametrize("load", ECOL)
def test_ecol(load, cpu):
    assert values(*load(return_X_y=True), list(ECOL[load]), backend=cpu) == pytest.approx(ECOL[load], abs=1e-9)


@pytest.mark.parametrize(
    ("scale", "printed"), [("none", [0.135, 0.079, 0.084, 0.618]), ("minmax", [0.067, 0.490, 0.028, 0.994])]
)
def test_dcol(scale, printed, cpu):
    n1, n2, n3, t1 = values(
        WINE[0], WINE[1] == 0, "n1 n2 n3 t1_ho", metric="euclidean", scale=scale, backend=cpu
    ).values()
    assert [n1, n2 / (1 - n2), n3, t1] == pytest.approx(printed, abs=5e-4)


def test_pycol(cpu):
    printed = {"kdn": 0.06516854, "cm": 0.05056180, "deg_over": 0.17415730, "borderline": 0.05617978}
    assert values(*WINE, list(printed), backend=cpu) == pytest.approx(printed, abs=5e-9)
    assert values(*WINE, "r_aug", backend=cpu)["r_aug"] == pytest.approx((0.0191766 + 0 + 0.0408357) / 3, abs=5e-8)


@pytest.mark.parametrize(("load", "printed"), [(load_wine, 0.3483146067), (load_breast_cancer, 0.2284710018)])
def test_the_oracle_gives_ecols_t1_when_ties_go_to_the_first_row(load, printed):
    """A cover's size hangs on its ties. So the peers check the oracle under their rule, and it checks us under ours."""
    x, y = load(return_X_y=True)
    reference = Reference(x, y, "gower", order=np.arange(len(y)))
    assert reference.t1(smaller_first=False).mean() == pytest.approx(printed, abs=1e-9)


def test_the_oracle_gives_pycols_covers_when_ties_go_to_the_first_row():
    x, y = WINE
    overall, _ = Reference((x - x.min(axis=0)) / np.ptp(x, axis=0), y, order=np.arange(len(y))).measures()
    assert [overall["onb"], overall["clst"]] == pytest.approx([0.08847080, 0.11235955], abs=5e-9)


def check_against_oracle(x, y, metric, categorical=(), k=5, **options):
    overall, per_class = Reference(x, y, metric, categorical, k).measures()
    with mock.patch.object(spheres, "TIE_BITS", 53):  # the oracle compares exact radii
        found = gcx.profile(
            x, y, NAMES, metric=metric, scale="none", categorical=list(categorical), k=k, per_class=True, **options
        )
    assert dict(found) == pytest.approx(overall, abs=1e-12)
    assert found.per_class == {name: pytest.approx(by_class, abs=1e-12) for name, by_class in per_class.items()}


@pytest.mark.parametrize(
    ("kind", "metric", "categorical"),
    [("duplicated", "cosine", ()), ("tied", "euclidean", (1,)), ("nearly_tied", "gower", ())],
)
def test_oracle_everywhere(everywhere, kind, metric, categorical):
    check_against_oracle(*sample(kind, 36, 3), metric, categorical)


@pytest.mark.parametrize("kind", KINDS)
def test_oracle_on_hostile_tables(kind, monkeypatch):
    monkeypatch.setattr(set_cover, "MIN_FIELD", 16)
    seed = list(KINDS).index(kind)
    x, y = sample(kind, 300 if seed % 2 else 90, 2 + seed % 4, seed, classes=2 + seed % 3)
    metric, k = ("euclidean", "manhattan", "gower")[seed % 3], 2 + seed % 6
    check_against_oracle(x, y, metric, k=k, backend="numpy")
    found = [values(x, y, metric=metric, backend=name, memory_limit="1MB") for name in ("numpy", "array_api")]
    assert found[0] == found[1]


@pytest.mark.parametrize("seed", range(12))
def test_oracle_on_tiny_tied_tables(seed, cpu):
    rng = np.random.default_rng(seed)
    n = 2 + seed
    y = np.concatenate([[0, 1], rng.integers(0, 4, n - 2)])
    check_against_oracle(rng.integers(0, 4, (n, 2)).astype(float), y, "manhattan", (1,) * (seed % 2), backend=cpu)


@pytest.mark.parametrize(("kind", "power"), [("nearly_tied", 2), ("far_clusters", 1), ("outlier", 2), ("offset", 2)])
def test_counts_when_every_radius_is_a_close_call(backend, rows_for, kind, power):
    """Each radius is the length to some row, or the next number above it. Many balls hold their whole class."""
    n, rng = rows_for(700), np.random.default_rng(0)
    tables = [sample(kind, n, 3, seed, classes=2) for seed in (0, 1)]
    rows = canonical_rows(backend, *(backend.asarray(np.stack(part)) for part in zip(*tables)))
    sums = np.stack([oracle.distances(x, x, power) for x in to_host(rows.points)])
    lengths, labels, content = np.sqrt(sums) if power == 2 else sums, to_host(rows.labels), to_host(rows.unique_id)
    radius = np.take_along_axis(lengths, rng.integers(0, n, n)[content][:, :, None], axis=2)[:, :, 0]
    radius = np.where(content % 2, radius, np.nextafter(radius, np.inf))
    holds = (lengths < radius[:, :, None]) & (labels[:, :, None] == labels[:, None, :])
    unique = UniqueLabelledPoints(backend, backend.neighbour_index(rows, Norm(power)), rows.labels)
    assert np.array_equal(to_host(unique.count_within(backend.asarray(radius))), holds.sum(axis=2))
    assert np.array_equal(to_host(unique.count_holders(backend.asarray(radius))), holds.sum(axis=1))


def test_large_balls_in_many_rounds():
    x = np.random.default_rng(0).random((2500, 2))
    y = (np.sin(9 * x[:, 0]) > 4 * x[:, 1] - 2).astype(int)
    names = "t1 lsc t1_ho onb clst"
    assert values(x, y, names, backend="numpy") == values(x, y, names, backend="array_api")


@pytest.mark.parametrize("scale", ["minmax", "none"])
def test_small_cases(each_backend, scale):
    def value(name, x, y):
        return values(x, y, name, metric="euclidean", scale=scale)[name], values(x, y, name, scale=scale)[name]

    assert value("n1", column(0, 0, 1, 5), list("abab")) == (1, 1)
    assert value("n3", column(0, 0, 9, 9), list("abab")) == (1, 1)
    assert value("n2", column(0, 1, 10, 12), list("aabb")) == pytest.approx((6 / 45, 6 / 45))
    assert value("n2", column(0, 1, 10, 12, 100), list("aabbc")) == pytest.approx((6 / 45, 6 / 45))
    assert value("n1", 1e8 + column(0, 1, 3, 7), list("aabb")) == (0.5, 0.5)


@pytest.mark.parametrize("y", [[-1, -1, 1, 1], [1, 1, 2, 2], [True, True, False, False], pd.Categorical(list("zzyy"))])
def test_any_labels(y):
    x = column(0, 1, 10, 12)
    assert values(x, y) == pytest.approx(values(x, list("aabb")))


def test_equal_rows_and_a_class_of_one_are_finite(each_backend):
    equal = gcx.profile(np.ones((6, 2)), list("aaabbb"), NAMES)
    assert [equal[name] for name in ("n2", "t1", "lsc", "t1_ho", "clst", "onb")] == [0.5, 1, 1, 1, 1, 1 / 3]
    alone = gcx.profile(column(0, 1, 2, 9), list("aaab"), NAMES, per_class=True)
    assert np.isfinite([*equal.values(), *alone.values(), *(v["b"] for v in alone.per_class.values())]).all()


def test_labels_independent_of_copies_look_like_chance():
    rng = np.random.default_rng(0)
    found = values(rng.integers(0, 2, (4000, 3)), np.arange(4000) < 400, "n3 kdn", backend="numpy")
    assert found == pytest.approx({"n3": 0.18, "kdn": 0.18}, abs=0.02)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 1e-12,
        lambda x: x * 1e100,
        lambda x: x - 5000,
        lambda x: x * np.where(np.arange(13) == 4, 1000, 1),
        lambda x: np.column_stack([np.ones(len(x)), x]),
    ],
)
def test_units_offsets_and_constant_columns_change_nothing(change):
    assert values(change(WINE[0]), WINE[1]) == pytest.approx(values(*WINE), abs=1e-9)


@pytest.mark.parametrize("factor", [2.0**-900, 2.0**900])
def test_extreme_magnitudes_without_scaling(factor, cpu):
    options = {"metric": "euclidean", "scale": "none", "backend": cpu}
    assert values(WINE[0] * factor, WINE[1], **options) == values(*WINE, **options)


def test_small_integers_do_not_wrap():
    x, y = (part[:200] for part in load_digits(return_X_y=True))
    assert values(x.astype(np.uint8), y) == values(x, y)


@pytest.mark.parametrize("kind", ["bits", "duplicated"])
def test_unique_points_sorted_by_class(kind):
    x, y = sample(kind, 900, 13, classes=7)
    found = [
        gcx.survey(x, y, gcx.Bootstrap(2), "n2 n3 t1", metric="euclidean", backend=name).to_frame()
        for name in ("numpy", "array_api")
    ]
    pd.testing.assert_frame_equal(*found, check_exact=True)


def test_far_more_features_than_rows():
    x, y = sample("plain", 40, 4000)
    check_against_oracle(x, y, "euclidean", backend="numpy")


@pytest.mark.parametrize("kind", ["plain", "tied", "duplicated"])
def test_row_order_changes_nothing(kind, cpu):
    x, y = sample(kind, 200, 3)
    order = np.random.default_rng(1).permutation(200)
    first, second = (gcx.profile(x[rows], y[rows], NAMES, per_class=True, backend=cpu) for rows in (order, slice(None)))
    assert (dict(first), first.per_class) == (dict(second), second.per_class)


def test_a_long_chain_of_nearest_enemies():
    check_against_oracle(column(*np.arange(120) ** 2), np.arange(120) % 2, "euclidean")


def test_survey_equals_the_profile_of_each_subset(each_backend):
    x, y = sample("tied", 60, 4, classes=4)
    rng, options = np.random.default_rng(0), {"metric": "manhattan", "scale": "none", "per_class": True}
    rows = [rng.choice(np.flatnonzero(y != lacking), 30) for lacking in (0, 2, 9)]
    features = [[0, 1], [1, 3], [2, 3]]
    found = gcx.survey(x, y, gcx.Subsets(rows=rows, features=features), NAMES, categorical=[1], **options)
    for at, (some, columns) in enumerate(zip(rows, features)):
        categorical = [place for place, f in enumerate(columns) if f == 1]
        alone = gcx.profile(x[some][:, columns], y[some], NAMES, categorical=categorical, **options)
        assert {name: found[name][at] for name in NAMES} == dict(alone)
        for name, by_class in alone.per_class.items():
            np.testing.assert_equal(
                [found.per_class[name][c][at] for c in range(4)], [by_class.get(c, np.nan) for c in range(4)]
            )


def test_subsets_of_one_class_or_one_row(each_backend):
    with pytest.warns(DataWarning, match="r_aug"):
        found = gcx.survey(
            column(0, 1, 1, 5, 9), list("aaaab"), gcx.Subsets(rows=[[0, 1, 2, 3], [4]]), NAMES, per_class=True
        )
    covers_ = ("t1", "t1_ho", "onb", "clst")
    for name in set(NAMES) - {"r_aug"}:
        single = 1 if name in covers_ else 0 if name in ("n1", "lsc") else np.nan
        np.testing.assert_equal(found[name], [0.25 * (name in covers_), single], err_msg=name)


@pytest.fixture
def calls(monkeypatch):
    """An entry for each pass over balls."""
    calls, original = [], TreeIndex.radius_reduce
    monkeypatch.setattr(TreeIndex, "radius_reduce", lambda *args, **more: calls.append(1) or original(*args, **more))
    return calls


def test_balls_that_grow_along_a_line_are_not_taken_one_by_one(calls):
    along = np.arange(10_000.0)
    x = np.column_stack([np.tile(along, 2), np.concatenate([0 * along, 4.1 + along / 7000])])
    found = values(x, np.arange(20_000) // 10_000, "t1", metric="euclidean", scale="none", backend="numpy")
    assert 1 / 5 <= found["t1"] <= 1 / 3  # a ball holds five rows, and centres are three or more apart
    assert 0 < len(calls) < 400


def test_many_small_subsets_share_their_passes(calls):
    x, y = np.random.default_rng(0).normal(size=(1030, 3)), np.arange(1030) % 2
    gcx.survey(x, y, gcx.Subsets(rows=[range(i, i + 30) for i in range(1000)]), NAMES, backend="numpy", n_jobs=1)
    assert 0 < len(calls) < 200


def test_memory_is_linear_when_a_ball_holds_a_whole_class():
    n = 20_000
    y = np.arange(n) % 2
    x = np.random.default_rng(0).random((n, 3)) + 50 * y[:, None]
    values(x[:600], y[:600], backend="numpy")
    tracemalloc.start()
    found = values(x, y, "t1 lsc onb clst", backend="numpy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == {"t1": 2 / n, "lsc": 0.5, "onb": 2 / n, "clst": 2 / n}
    assert peak < 1500 * n
