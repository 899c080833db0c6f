"""The measures of regression, against a plain oracle and reference values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import NearestNeighbors

import gpucomplexity as gcx
from gpucomplexity.measures import GROUPS, correlation, regression
from gpucomplexity_backends import select_backend
from oracles import regression as oracle

X, Y = make_friedman1(120, 5, noise=1, random_state=0)


def expected(x, y, **options):
    found = oracle.measures(x, y, **options)
    variance = oracle.unit(np.asarray(y, float)).var()
    found |= {"c1": 1 - found["c1"], "c2": 1 - found["c2"]}
    found |= {"unexplained": found["l2"] / variance, "noise": found["s3"] / variance / 2}
    return {name: found[name.removeprefix("reg_")] for name in GROUPS["regression"]}


def close(values, names=None):
    return pytest.approx({name: values[name] for name in names or values}, abs=1e-9, rel=0)


@pytest.mark.parametrize("metric", ["gower", "euclidean"])
def test_every_backend_equals_the_oracle(each_backend, metric):
    x, y = X[:40], Y[:40]
    found = gcx.profile(x, y, task="regression", metric=metric, random_state=3)
    assert dict(found) == close(expected(x, y, metric=metric, seed=3))


def test_reference_values():
    found = gcx.profile(*load_diabetes(return_X_y=True), "regression")
    known = {"c1": 1 - 0.5894156103, "c2": 1 - 0.3440269509, "c3": 0.3393665158, "c4": 0.2556561086}
    known |= {"l1": 0.1348207228, "l2": 0.0277529949, "s1": 0.1842668532, "s3": 0.0589698051}
    assert {name: found[f"reg_{name}"] for name in known} == close(known)
    assert (found["reg_unexplained"], found["reg_noise"]) == pytest.approx((0.4823, 0.5123), abs=5e-5)
    by_hand = gcx.profile([0, 1, 3, 7, 15], [0, 2, 1, 4, 8], "regression")
    known = {"c1": 0.1, "c3": 0, "c4": 0.4, "l1": 0.0635080645, "l2": 0.0068674395, "l3": 0.0048170139}
    known |= {"s1": 0.3125, "s2": 0.3166666667, "s3": 0.10625}
    assert {name: by_hand[f"reg_{name}"] for name in known} == close(known)


def test_the_hand_case_of_s4(monkeypatch):
    between = regression.error_between
    monkeypatch.setattr(regression, "error_between", lambda space, shares: between(space, np.full_like(shares, 0.25)))
    assert gcx.profile([0, 1, 3, 7, 15], [0, 2, 1, 4, 8], "reg_s4")["reg_s4"] == pytest.approx(0.0249023438, abs=1e-9)


def test_euclidean_reference_values():
    found = gcx.profile(*load_diabetes(return_X_y=True), "reg_s1 reg_s3", metric="euclidean", scale="minmax")
    assert dict(found) == close({"reg_s1": 0.1841467636, "reg_s3": 0.0582857652})


@pytest.mark.parametrize("seed", range(40))
def test_ties_constants_and_copies_among_the_columns(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([3, 5, 12, 60, 400]))
    x = rng.integers(0, rng.choice([2, 4, 30, 10**6], 3), (n, 3)) * 1.0
    y = np.round(x[:, 0] / max(1, x[:, 0].max()) * rng.normal(0, 2) + rng.normal(size=n), rng.integers(0, 3))
    x, y[0] = np.column_stack([x, np.ones(n), x[:, 0] - x[:, 1]]), y.max() + 0.377
    names = ["reg_c1", "reg_c2", "reg_c3", "reg_c4", "reg_l1", "reg_l2"]
    assert dict(gcx.profile(x, y, names, scale="minmax")) == close(expected(x, y), names)


@pytest.mark.parametrize("metric", ["gower", "cosine"])
def test_tied_targets_and_copies_give_the_same_anywhere_and_in_any_order(each_backend, metric):
    frame = pd.DataFrame(np.round(X[:36, :2] * 3)).assign(kind=list("abc") * 12)
    y, order = np.round(Y[:36] / 4), np.random.default_rng(0).permutation(36)
    found = gcx.profile(frame.iloc[order], y[order], "regression", metric=metric, baseline=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gcx.engine.runner, "select_backend", lambda *_, **__: select_backend("array_api"))
        known = gcx.profile(frame, y, "regression", metric=metric, baseline=True)
    assert (dict(found), dict(found.baseline)) == (close(known), close(known.baseline))


def test_a_category_is_a_mismatch_in_distances_and_an_indicator_in_fits():
    frame, y = pd.DataFrame({"kind": list("acbacb"), "size": [0.0] * 6}), [1, 2, 9, 1, 2, 9]
    found = gcx.profile(frame, y, "regression")
    assert (found["reg_l2"], found["reg_s2"], found["reg_s3"]) == pytest.approx((0, 2 / 5 / 2, 0))


@pytest.mark.parametrize("method", [gcx.RandomSubspace(4, 2), gcx.Bootstrap(3), gcx.DataSplit(3)], ids=repr)
def test_a_subsets_value_is_its_own_profile(method):
    x, y = np.round(X * 4), np.clip(Y, *np.quantile(Y, [0.2, 0.8]))  # so that every subset spans the same ranges
    x = np.clip(x, 1, 3)
    found = gcx.survey(x, y, method, "regression")
    for at, (rows, features) in enumerate(zip(found.rows, found.features)):
        alone = gcx.profile(x[rows][:, features], y[rows], "regression")
        assert {name: values[at] for name, values in found.items()} == close(alone)


def test_repeated_splits_differ_and_span_the_target():
    found = gcx.compare(X, Y, {"split": gcx.DataSplit(3, n_repeats=2)}, "reg_l1")["split", "as given"]
    assert len({tuple(rows) for rows in found.rows}) == 6
    assert all(np.count_nonzero(Y[rows] > np.median(Y)) == 20 for rows in found.rows)


def test_a_constant_target_is_refused_and_is_nan_in_a_subset():
    for y in (np.full(120, 3.5), 0.3 + np.arange(120) % 2 * 6e-17):
        with pytest.raises(gcx.InputError, match="y is constant"):
            gcx.profile(X, y, task="regression")
    with pytest.warns(gcx.DataWarning, match="a constant target"):
        found = gcx.survey(X[:6], [1, 1, 1, 2, 3, 4], gcx.Subsets(rows=[[0, 1, 2], [3, 4, 5], [1]]), "regression")
    assert all(np.isnan(found[name]).tolist() == [True, False, True] for name in found if name != "t2")


def test_one_far_target_does_not_make_the_problem_look_easy():
    far = np.where(np.arange(120) == 0, 1000 * Y.max(), Y)
    found, low, span = gcx.profile(X, far, "regression"), Y[1:].min(), np.ptp(Y[1:])
    clipped = np.minimum((far - low) / span, 2)
    assert found["reg_l2"] == pytest.approx(np.mean((LinearRegression().fit(X, clipped).predict(X) - clipped) ** 2))
    assert "target" in found.info.notes[0]
    assert dict(gcx.profile(X, far, "regression", scale="minmax")) == close(expected(X, far))


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        (Y, {}, "looks continuous.*task='regression'"),
        (Y, {"measures": "mst", "task": "regression"}, "mst is for classes"),
        (Y, {"measures": "reg_c1 mst"}, "mst is for classes"),
        (Y > 14, {"measures": "reg_c1", "task": "classification"}, "reg_c1 is for a numeric target"),
        (Y, {"task": "regression", "per_class": True}, "needs classes"),
        (["a", "b"] * 60, {"task": "regression"}, "holds 'a'"),
        ([np.inf, *Y[1:]], {"task": "regression"}, "infinite"),
        (X, {"task": "regression"}, "regression takes one"),
    ],
)
def test_the_task_is_never_switched_silently(y, arguments, message):
    with pytest.raises(gcx.InputError, match=message):
        gcx.profile(X, y, **arguments)


def test_gaps_and_a_target_left_among_the_features():
    frame = pd.DataFrame(X).assign(price=np.where(np.arange(120) == 7, np.nan, Y))
    with pytest.warns(gcx.DataWarning, match="the target itself.*Dropped 1 row"):
        found = gcx.profile(frame, frame["price"], "all", task="regression")
    assert found == gcx.profile(np.delete(X, 7, axis=0), np.delete(Y, 7), "regression")


@pytest.mark.parametrize(("slow", "limit"), [("reg_c3", "MAX_DELETION_WORK"), ("reg_c4", "MAX_LINE_WORK")])
def test_the_limits_of_the_quadratic_measures(monkeypatch, slow, limit):
    monkeypatch.setattr(correlation, limit, 1000)
    with pytest.raises(gcx.InputError, match=f"{slow} cannot take 120 rows"):
        gcx.profile(X, Y, slow)
    with pytest.warns(gcx.DataWarning, match="may be at most 1,000"):
        assert [name for name, value in gcx.profile(X, Y, "regression").items() if np.isnan(value)] == [slow]


def test_scores_of_rows(each_backend, tmp_path):
    x, y = oracle.unit(X[:40]), oracle.unit(Y[:40])
    found = gcx.hardness(X[:40], Y[:40], task="regression", k=3)
    neighbours = NearestNeighbors(n_neighbors=3).fit(x).kneighbors()[1]
    u, v = oracle.tree(oracle.distances(x, x, "euclidean"))
    gaps = pd.Series(np.tile(np.abs(y[u] - y[v]), 2)).groupby(np.append(u, v)).mean()
    known = {"target": Y[:40], "l1": np.abs(LinearRegression().fit(x, y).predict(x) - y), "s1": gaps}
    known["s3"] = (y[neighbours].mean(axis=1) - y) ** 2
    known["rank"] = np.argsort(np.argsort(-known["s3"])) + 1
    np.testing.assert_allclose(found.astype(float), pd.DataFrame(known), atol=1e-9)
    assert gcx.hardness(X[:40], Y[:40], task="regression", k=3, checkpoint=tmp_path / "rows").equals(found)


def test_results_are_saved_and_a_checkpoint_knows_the_targets_values(tmp_path):
    found = gcx.profile(X, Y, "regression", baseline=True, checkpoint=tmp_path / "run")
    found.save(tmp_path / "found.json")
    assert gcx.load(tmp_path / "found.json") == found == gcx.profile(X, Y, "regression")
    assert "a numeric target" in repr(found)
    assert found.baseline["reg_unexplained"] > 0.85 > 0.4 > found["reg_unexplained"]
    with pytest.raises(gcx.InputError, match="was written for other"):
        gcx.profile(X, Y**3, "regression", baseline=True, checkpoint=tmp_path / "run")
