"""f1 to f4, l1 to l3, n4, t2 to t4, c1 and c2."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

import gpucomplexity as gcx
from gpucomplexity.errors import DataWarning
from gpucomplexity.measures import linearity
from gpucomplexity_backends import select_backend, to_host
from gpucomplexity_backends.algorithms.svm import linear_svm
from gpucomplexity_backends.portable import PortableBackend
from oracles import features as oracle
from support.samples import KINDS, sample

NAMES = ["f1", "f1v", "f2", "f2_log", "f3", "f4", "l1", "l2", "l3", "n4", "t2", "t3", "t4", "c1", "c2"]
WINE = load_wine(return_X_y=True)

# ECoL 0.4.4 on iris, wine and breast cancer. The last f1v is ECoL's on standardised columns.
ECOL = {
    "f1": (0.05862828094, 0.2722245078, 0.3702529764),
    "f1v": (0.02679962979, 0.0272747507, 0.0640197518),
    "f2": (0.006381766382, 2.035427445e-05, 5.683095249e-11),
    "f3": (0.37 / 3, 0.1532643827, 0.4833040422),
    "f4": (0.13 / 3, 0, 0),
    "l1": (0.004335692710, 0, 0.0132303530),
    "l2": (0.04 / 3, 0, 0.0123022847),
    "t2": (4 / 150, 13 / 178, 30 / 569),
    "t3": (2 / 150, 1 / 178, 1 / 569),
    "t4": (2 / 4, 1 / 13, 1 / 30),
    "c1": (0, 0.0114452070, 0.0473648776),
    "c2": (0, 0.0186974063, 0.1219597083),
}


def column(*values):
    return np.array(values, float)[:, None]


def assert_close(found, expected, within=1e-9):
    for name, value in expected.items():
        assert found[name] == pytest.approx(value, abs=max(within, 1e-5 * (name == "l1"))), name


def everything(result):
    return dict(result) | {(name, c): v for name, line in result.per_class.items() for c, v in line.items()}


def mixed_frame(n=48, seed=0):
    rng = np.random.default_rng(seed)
    x, y = sample("plain", n, 2, seed)
    colour = np.array(list("rgb"))[(y + (rng.random(n) < 0.4)) % 3]
    return pd.DataFrame({"u": x[:, 0], "colour": colour, "v": x[:, 1], "town": rng.choice(list("pqrst"), n)}), y


@pytest.fixture
def samples_drawn(monkeypatch):
    """The rows, their labels and the new points, of each interpolated sample."""
    drawn, real = [], linearity.interpolated

    def spy(batch, rows, *rest):
        points = real(batch, rows, *rest)
        drawn.append([to_host(array)[0].copy() for array in (rows.points, rows.labels, points)])
        return points

    monkeypatch.setattr(linearity, "interpolated", spy)
    return drawn


@pytest.mark.parametrize(("at", "load"), list(enumerate([load_iris, load_wine, load_breast_cancer])))
def test_published_values(each_backend, at, load):
    found = gcx.profile(*load(return_X_y=True), NAMES)
    assert_close(found, {name: values[at] for name, values in ECOL.items()})
    assert found["f2"] == pytest.approx(ECOL["f2"][at], rel=1e-9, abs=0)
    assert found["f2_log"] == pytest.approx(np.log(ECOL["f2"][at]), abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_against_the_oracle(each_backend, kind):
    shapes = [(45, 3, 3)] if each_backend.xp is not np else [(70, 4, 3), (13, 1, 4), (14, 20, 3), (12, 15, 2)]
    for seed, (n, d, classes) in enumerate(shapes):
        x, y = sample(kind, n, d, seed, classes)
        expected = oracle.overall(x, y)
        found = gcx.profile(x, y, list(expected), per_class=True)
        # There the columns differ only in their eighth digit, which f1v magnifies.
        assert_close(found, expected, within=1e-6 if kind == "far_clusters" else 1e-9)
        for name, values in oracle.by_class(x, y).items():
            assert_close(found.per_class[name], values, within=1e-5 if name == "l1" else 1e-9)


def test_many_classes_of_unequal_size():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(14), [1, 2, 90, *rng.integers(2, 12, 11)])
    x = rng.normal(size=(len(y), 3)) + rng.normal(size=(14, 3))[y]
    expected = oracle.overall(x, y)
    assert_close(gcx.profile(x, y, list(expected), backend="numpy"), expected)


def test_categories_are_indicator_columns(each_backend):
    frame, y = mixed_frame()
    expected = oracle.overall(pd.get_dummies(frame, dtype=float)[indicator_order(frame)].to_numpy(), y)
    assert_close(gcx.profile(frame, y, list(expected)), expected | {"t2": 4 / len(y)})


def indicator_order(frame):
    return [name for old in frame for name in pd.get_dummies(frame[[old]])]


@pytest.mark.parametrize("kind", ["plain", "offset", "duplicated"])
def test_l3_on_the_same_points(each_backend, samples_drawn, kind):
    found = gcx.profile(*sample(kind, 60, 2), "l3", per_class=True)
    ((x, y, new),) = samples_drawn
    rates = []
    for (a, b), (new_a, new_b) in zip(oracle.pairs(x, y), oracle.pairs(new, y)):
        f = oracle.svm(a, b)
        rates.append(oracle.errors(np.r_[f(new_a), -f(new_b)]))
    assert 0 < found["l3"] == pytest.approx(np.mean(rates))
    by_class = {c: oracle.errors(oracle.svm(x[y == c], x[y != c])(new[y == c])) for c in range(3)}
    assert found.per_class["l3"] == pytest.approx(by_class)


@pytest.mark.parametrize("metric", [None, "euclidean", "cosine"])
def test_n4_on_the_same_points(everywhere, rows_for, samples_drawn, metric):
    found = gcx.profile(*sample("plain", rows_for(200), 3), "n4", metric=metric, per_class=True)
    ((x, y, new),) = samples_drawn
    wrong = y[cdist(new, x, metric or "cityblock").argmin(axis=1)] != y
    assert 0 < found["n4"] == pytest.approx(wrong.mean())
    assert found.per_class["n4"] == pytest.approx({c: wrong[y == c].mean() for c in range(3)})


def test_new_points_lie_between_two_different_rows_of_their_class(each_backend, samples_drawn):
    gcx.profile(*sample("plain", 30, 3), "l3 n4")
    assert len(samples_drawn) == 2
    for x, y, new in samples_drawn:
        for point, label in zip(new, y):
            to_ends = cdist([point], x[y == label])
            assert to_ends.min() > 0
            assert (to_ends + to_ends.T - cdist(x[y == label], x[y == label])).min() < 1e-12


def test_new_points_copy_categories_from_their_class(each_backend, samples_drawn):
    gcx.profile(*mixed_frame(), "l3 n4")
    for (x, y, new), features in zip(samples_drawn, [[slice(1, 4), slice(5, 10)], [slice(1, 2), slice(3, 4)]]):
        for feature in features:
            assert np.any(new[:, feature] != x[:, feature])
            assert {*map(tuple, np.c_[y, new[:, feature]])} <= {*map(tuple, np.c_[y, x[:, feature]])}


def test_the_seed_moves_the_random_measures():
    x, y = sample("plain", 300, 2)
    found = [gcx.profile(x, y, "l3 n4", random_state=seed) for seed in (0, 0, 1, 2, 3)]
    assert dict(found[0]) == dict(found[1])
    assert all(len({one[name] for one in found}) > 1 for name in ("l3", "n4"))


@pytest.mark.parametrize("kind", ["tied", "duplicated", "mixed"])
def test_the_order_of_rows_changes_nothing(each_backend, kind):
    x, y = mixed_frame() if kind == "mixed" else sample(kind, 48, 3)
    order = np.random.default_rng(1).permutation(len(y))
    before, after = (gcx.profile(pd.DataFrame(x).iloc[at], y[at], NAMES, per_class=True) for at in (np.s_[:], order))
    assert everything(before) == everything(after)


@pytest.mark.parametrize("kind", ["plain", "tied", "bits"])
def test_backends_agree(kind):
    x, y = sample(kind, 400, 5, classes=4)
    one, other = (everything(gcx.profile(x, y, NAMES, per_class=True, backend=b)) for b in ("array_api", "numpy"))
    assert one == pytest.approx(other, abs=1e-6)


@pytest.mark.parametrize("kind", ["tied", "mixed"])
def test_a_survey_is_the_profiles_of_its_subsets(each_backend, kind):
    x, y = mixed_frame() if kind == "mixed" else sample(kind, 48, 4)
    x, rng = pd.DataFrame(x), np.random.default_rng(0)
    rows = [rng.integers(0, 48, 30), rng.choice(np.flatnonzero(y != 1), 30), rng.permutation(48)[:30]]
    features = [[0, 1], [1, 3], [0, 2]]
    options = {"metric": "manhattan", "scale": "none", "per_class": True}
    found = gcx.survey(x, y, gcx.Subsets(features=features, rows=rows), NAMES, **options)
    for at, (some, columns) in enumerate(zip(rows, features)):
        alone = gcx.profile(x.iloc[some, columns], y[some], NAMES, **options)
        assert_close({name: found[name][at] for name in NAMES}, alone)
        for name, values in alone.per_class.items():
            line = {c: v[at] for c, v in found.per_class[name].items() if not np.isnan(v[at])}
            assert line == pytest.approx(values, abs=1e-6), name


@pytest.mark.parametrize("backend", ["array_api", "numpy"])
@pytest.mark.parametrize("method", [gcx.Bootstrap(6), gcx.RandomSubspace(6, n_features=2)])
def test_batches_and_tiles_change_no_bit(backend, method):
    frame, y = mixed_frame(90)
    roomy, tight = (
        gcx.survey(frame, y, method, NAMES, backend=backend, per_class=True, **options)
        for options in ({"n_jobs": 1}, {"memory_limit": "200kB", "n_jobs": 2})
    )
    np.testing.assert_equal(everything(roomy), everything(tight))


def test_a_subset_of_one_class(each_backend):
    rows = [[0, 1, 2], [0, 1, 100], [5]]
    with pytest.warns(DataWarning, match="single class"):
        found = gcx.survey(*WINE, gcx.Subsets(rows=rows), NAMES, per_class=True)
    for name in NAMES:
        defined = name in ("n4", "t2", "t3", "t4")
        assert np.isfinite(found[name]).tolist() == [defined, True, defined], name


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (column(0, 0, 1, 1), "aabb", {"f1": 0, "f1v": 0, "f2": 0, "f3": 0, "f4": 0, "l2": 0, "l3": 0, "n4": 0}),
        (column(0, 0, 1, 1), "aabb", {"f2_log": -52 * np.log(2)}),
        ([[0, 0], [0, 2], [1, 1], [1, 3]], "aabb", {"f1v": 0}),
        ([[0, 0], [3, 3], [1, 1], [2, 2]], "aabb", {"f4": 0.5}),
        (1e8 + column(0, 2, 1, 3), "aabb", {"f1": 0.8, "f1v": 2 / 3, "f2": 1 / 3, "f3": 0.5}),
        (column(0, 2, 5), "aab", {"f1": 3 / 19, "f1v": 1 / 13, "l3": 0, "c2": 0.2}),
        (np.full((6, 2), 7), "aaabbb", {"f1": 1, "f1v": 1, "f2": 1, "f4": 1, "l1": 0, "l2": 0.5, "l3": 0.5, "t3": 0}),
        (np.full((4, 2), 7), "aaab", {"l1": 0.2, "l2": 0.25}),
    ],
)
def test_small_cases(each_backend, x, y, expected):
    found = gcx.profile(x, list(y), NAMES, per_class=True)
    assert np.isfinite(list(everything(found).values())).all()
    assert_close(found, expected)


@pytest.mark.parametrize("labels", [(-1, 1), (2, 1), ("b", "a"), (False, True)])
def test_labels_of_any_kind(labels):
    x, y = sample("plain", 50, 2, classes=2)
    assert_close(gcx.profile(x, np.array(labels)[y], NAMES), gcx.profile(x, y, NAMES))


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e100, 0), (1e296, 0), (1e-305, 0), (1, -5000)])
def test_magnitudes_and_offsets(each_backend, factor, offset):
    x, y = sample("plain", 40, 3)
    assert_close(gcx.profile(x * factor + offset, y, NAMES), gcx.profile(x, y, NAMES))


def test_a_constant_column_and_other_units():
    x, y = load_iris(return_X_y=True)
    names = ["f1", "f1v", "f2", "f2_log", "f3", "f4", "l1", "l2", "l3"]
    for changed in (np.c_[np.full(len(y), 0.1), x], x * [1, 1e9, 1, 1e-9]):
        assert_close(gcx.profile(changed, y, names), gcx.profile(x, y, names))
    assert gcx.profile(WINE[0] * np.r_[1e6, np.ones(12)], WINE[1], "n4")["n4"] == gcx.profile(*WINE, "n4")["n4"]


def test_small_integers_do_not_wrap():
    x, y = (part[:150] for part in load_digits(n_class=3, return_X_y=True))
    assert dict(gcx.profile(x.astype(np.uint8), y, NAMES)) == dict(gcx.profile(x, y, NAMES))


def test_no_distance_is_computed_but_for_n4(monkeypatch):
    monkeypatch.delattr(PortableBackend, "distances")
    assert len(gcx.profile(*WINE, [name for name in NAMES if name != "n4"], backend="array_api")) == 14
    with pytest.raises(AttributeError, match="distances"):
        gcx.profile(*WINE, "n4", backend="array_api")


@pytest.mark.parametrize("shape", [(40, 40_000), (100_000, 16)])
def test_memory_is_a_few_copies_of_the_table(shape):
    x, y = sample("plain", *shape, classes=2)
    names = [name for name in NAMES if name != "n4"]
    gcx.profile(*WINE, names, backend="numpy")
    tracemalloc.start()
    found = gcx.profile(x, y, names, backend="numpy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * x.nbytes
    if shape[1] > shape[0]:
        assert (found["f1v"], found["f2"], found["l2"]) == (0, 0, 0)
        assert found["f2_log"] == pytest.approx(np.log(list(oracle.shares(x[y == 0], x[y == 1]))).sum())
    else:
        assert found["l2"] == pytest.approx(0.1, abs=0.01)  # a fifth of the labels were shuffled


@pytest.mark.parametrize("backend", ["array_api", "numpy"])
@pytest.mark.parametrize(("n", "d"), [(1000, 6), (203, 5), (160, 80), (72, 300)])
def test_the_svm_is_scikit_learns(backend, n, d):
    x, y = sample("plain", n, d, classes=2)
    z, signs = oracle.standardiser(x[y == 0], x[y == 1])(x), np.where(y == 0, 1.0, -1.0)
    weights, offset = linear_svm(select_backend(backend), z.T[None], signs[None])
    np.testing.assert_allclose(z @ weights[0, 0] + offset[0], oracle.svm(x[y == 0], x[y == 1])(x), atol=1e-4)
