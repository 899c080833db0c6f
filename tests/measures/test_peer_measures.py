"""Measures and scores that come from pycol, PyHard and transformer-ranker. The values on wine are from their runs."""

import numpy as np
import pytest
from sklearn.covariance import ledoit_wolf
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale
from sklearn.svm import LinearSVC

import gpucomplexity as gcx

X, Y = load_wine(return_X_y=True)


def test_values_on_wine():
    exact = {"knn_c1": 0.0532958801, "input_noise": 0.6421280275, "bayes_lower": 0.0316501767}
    assert dict(gcx.profile(X, Y, list(exact))) == pytest.approx(exact, abs=1e-10)
    assert dict(gcx.profile(X, Y, "h_score logme")) == pytest.approx({"h_score": 1.682154, "logme": 0.040437}, abs=1e-5)


def test_h_score_of_more_features_than_rows():
    x, y = minmax_scale(X[::20]), Y[::20]
    covariance, shrinkage = ledoit_wolf(x)
    between = np.cov(np.array([x[y == c].mean(axis=0) for c in y]).T)
    known = (1 - shrinkage) * np.trace(np.linalg.solve(covariance, between))
    assert gcx.profile(x, y, "h_score")["h_score"] == pytest.approx(known)
    assert gcx.profile(x * 1e200, y, "h_score logme", scale="none")["h_score"] == pytest.approx(known)


def test_scores_of_rows_on_wine():
    found = gcx.hardness(X, Y, columns="mv cb")[["mv", "cb"]]
    assert [*found.mean(), *found.loc[83]] == pytest.approx([0.143377, 0.743735, 0, 0.700843], abs=1e-6)


def test_likelihoods_are_those_of_naive_bayes(each_backend):
    x, y = minmax_scale(X[::5, :3]), Y[::5]
    probabilities = GaussianNB(priors=[1 / 3] * 3).fit(x, y).predict_proba(x)
    own, other = probabilities[np.arange(len(y)), y], (probabilities * (1 - np.eye(3)[y])).max(axis=1)
    found = gcx.hardness(X[::5, :3], y, columns="cl cld")
    np.testing.assert_allclose(found[["cl", "cld"]].T, [1 - own, (1 - own + other) / 2], atol=1e-9)


def test_instance_hardness_is_held_out_and_finds_a_wrong_label():
    y, order = np.where(np.arange(178) == 0, 2, Y), np.random.default_rng(0).permutation(178)
    options = {"estimators": [LogisticRegression(), LinearSVC(random_state=0)], "columns": "instance_hardness"}
    found = gcx.hardness(X, y, **options)["instance_hardness"]
    assert found.idxmax() == 0
    assert gcx.hardness(X[order], y[order], **options)["instance_hardness"].tolist() == found[order].tolist()
    noise = np.tile(order % 2, 2)  # a copy of the row in the training folds would give its label away
    assert gcx.hardness(np.tile(X, (2, 1)), noise, estimators=KNeighborsClassifier(1))["instance_hardness"].mean() > 0.3


@pytest.mark.parametrize("arguments", [{"estimators": ["svm"]}, {"estimators": []}, {"columns": "instance_hardness"}])
def test_instance_hardness_needs_classifiers(arguments):
    with pytest.raises(gcx.InputError, match="estimators"):
        gcx.hardness(X, Y, **arguments)


@pytest.mark.parametrize("name", ["h_score", "logme"])
def test_the_estimators_read_a_measures_direction(name):
    x = np.random.default_rng(0).normal(size=(200, 6)) @ (np.eye(6) + 0.3)
    y = x[:, 4] > 0
    model = gcx.ComplexitySubspaceClassifier(n_estimators=2, n_features=2, selection="easiest", measure=name).fit(x, y)
    assert all(4 in subspace for subspace in model.subspaces_)
    assert gcx.ComplexityFeatureSelector(n_features=1, measure=name).fit(x, y).get_support(indices=True).tolist() == [4]
