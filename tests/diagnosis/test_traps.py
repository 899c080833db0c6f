"""Tables on which a naive estimate misleads. Each has an answer that is known from how it was made."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import gpucomplexity as gcx
from support.diagnoses import finding


def gaussians(rng, y, features, error):
    """Two classes whose Bayes error, if they are equally large, is `error`. The signal is spread over all features."""
    return rng.normal(size=(len(y), features)) + (2 * y[:, None] - 1) * norm.isf(error) / np.sqrt(features)


def test_the_error_is_near_the_bayes_error_where_neighbours_are_not():
    rng, y = np.random.default_rng(0), np.arange(800) % 2
    X = gaussians(rng, y, 32, 0.1)
    d = gcx.diagnose(X, y)
    assert d.error_interval[0] < 0.1 < d.error_interval[1] < 0.16
    assert gcx.profile(X, y, "n3")["n3"] > 0.2
    assert finding(d, "model").startswith("A linear model is enough")
    assert not any(claim in " ".join(d.findings).lower() for claim in ("no model can", "bayes", "lower bound"))
    assert d.error == pytest.approx(1 - np.trace(d.confusion) / 800)
    assert d.learning_curve["error"].iloc[0] > d.learning_curve["error"].iloc[-1] == d.error


@pytest.mark.parametrize(("rows", "features", "small"), [(200, 5, 0.5), (500, 5, 0.05), (100, 5000, 0.5)])
def test_random_labels_have_nothing_to_learn(rows, features, small):
    rng = np.random.default_rng(1)
    d = gcx.diagnose(rng.normal(size=(rows, features)), rng.random(rows) < small)
    assert d.error_interval[0] <= d.baseline_error <= d.error_interval[1]
    assert "nothing to learn" in d.findings[0]
    assert not d.rows["suspect"].any()
    assert not d.features["leaks"].any()


def test_a_small_class_is_hard_and_not_wrong():
    rng, y = np.random.default_rng(2), (np.arange(1000) < 50) * 1
    X = gaussians(rng, y, 4, 0.15)
    d = gcx.diagnose(X, y)
    assert y[gcx.hardness(X, y).nsmallest(25, "rank").index].mean() > 0.8
    assert d.rows["suspect"][y == 1].mean() < 0.1
    assert "small class" in finding(d, "imbalance")
    assert d.balanced_error > 3 * d.error


@pytest.mark.parametrize("name", ["label", "p_wrong"])
def test_the_index_may_be_named_like_a_column_of_the_result(name, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5)))
    y, worst = (X[0] > 0).to_numpy().copy(), X[0].argmax()
    y[worst] = False
    d = gcx.diagnose(X.set_axis(pd.Index([None, *range(1, 200)], dtype="Int64", name=name)), y)
    assert d.suspects.index[0] == worst
    d.save(tmp_path / "d.json")
    assert pd.isna(gcx.load(tmp_path / "d.json").rows.index[0])


@pytest.mark.parametrize("estimator", ["ComplexityFeatureSelector", "ComplexitySubspaceClassifier"])
def test_estimators_refuse_labels_in_another_order(estimator):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)))
    with pytest.raises(gcx.InputError, match="different orders"):
        getattr(gcx, estimator)().fit(X, (X[0] > 0).sort_index(ascending=False))
