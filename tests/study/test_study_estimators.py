"""The reducers and clusterers, against scikit-learn and known answers."""

import warnings

import array_api_strict
import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
import sklearn.decomposition
import sklearn.mixture
from scipy.stats import kurtosis
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning, SkipTestWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gpucomplexity as gcx
from gpucomplexity.study import ICA, PCA, GaussianMixture, KMeans, RandomProjection, TreeSelection
from gpucomplexity.study.reducers import elbow
from gpucomplexity_backends import to_host

ESTIMATORS = [PCA, ICA, RandomProjection, TreeSelection, KMeans, GaussianMixture]
WINE, GRAPES = load_wine(return_X_y=True)
BLOBS = make_blobs(300, 4, centers=4, cluster_std=3, random_state=1)[0]


def close(found, expected, tolerance=1e-9):
    np.testing.assert_allclose(to_host(found), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_check_estimator(kind, monkeypatch):
    with monkeypatch.context() as patch:  # scikit-learn 1.6 cannot import its checks beside array-api-compat otherwise
        patch.setenv("SCIPY_ARRAY_API", "1")
        from sklearn.utils.estimator_checks import check_estimator
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SkipTestWarning)
        check_estimator(kind())


@pytest.mark.parametrize("step", [PCA(), ICA(4), RandomProjection(3), TreeSelection(2), KMeans(5)], ids=repr)
def test_transformers_work_in_a_pipeline(step):
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = make_pipeline(StandardScaler(), step, LogisticRegression()).set_output(transform="pandas")
    assert cross_val_score(model, X, y, cv=3).mean() > 0.8
    assert isinstance(model.fit(X, y)[:-1].transform(X), pd.DataFrame)


def test_a_mixture_ends_a_pipeline():
    assert gcx.rand_index(make_pipeline(StandardScaler(), GaussianMixture(3)).fit_predict(WINE), GRAPES) > 0.9


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_device_arrays_stay_on_their_device(kind):
    device = array_api_strict.Device("device1")
    x, y = WINE[::4, :4], GRAPES[::4]
    there, method = array_api_strict.asarray(x, device=device), "predict" if kind is GaussianMixture else "transform"
    found = getattr(kind(2).fit(there, y), method)(there)
    assert found.device == device
    close(found, getattr(kind(2).fit(x, y), method)(x), 1e-6)


@pytest.mark.parametrize("x", [WINE, WINE[:9]], ids=["tall", "wide"])
def test_pca_agrees_with_scikit_learn(each_backend, x):
    ours, theirs = PCA(5).fit(x), sklearn.decomposition.PCA(5, svd_solver="full").fit(x)
    for name in ("mean_", "components_", "explained_variance_", "explained_variance_ratio_"):
        close(getattr(ours, name), getattr(theirs, name))
    close(ours.transform(WINE), theirs.transform(WINE))
    close(back := ours.inverse_transform(ours.transform(x)), theirs.inverse_transform(theirs.transform(x)))
    close(ours.curves_["error"][4], np.mean((x - back) ** 2))
    z = StandardScaler().fit_transform(x)
    assert PCA().fit(z).n_components_ == sklearn.decomposition.PCA(0.95).fit(z).n_components_


def test_ica_recovers_sources_in_order_of_kurtosis(each_backend):
    rng, n = np.random.default_rng(0), 4000
    sources = np.column_stack([rng.exponential(size=n), rng.laplace(size=n), rng.choice([-1, 1], n), rng.random(n)])
    x = sources @ rng.normal(size=(4, 4)) + 100
    x = np.column_stack([x, x[:, 0] - x[:, 1], np.full(n, 0.1)])
    model = ICA(4).fit(x)
    found = model.transform(x)
    assert np.abs(np.diag(np.corrcoef(sources.T, found.T)[:4, 4:])).min() > 0.995
    close(model.curves_["kurtosis"], kurtosis(found))
    close(model.inverse_transform(found), x)
    top = ICA(2).fit(x)
    close(model.curves_["error"][1], np.mean((x - top.inverse_transform(top.transform(x))) ** 2))
    with pytest.raises(gcx.InputError, match=r"n_components is 5, .* at most 4"):
        ICA(5).fit(x)


def test_projection_is_orthonormal_and_seeded(each_backend):
    half, whole = RandomProjection().fit(WINE), RandomProjection(13).fit(WINE)
    close(half.components_ @ half.components_.T, np.eye(7))
    close(half.components_, RandomProjection(13, backend="numpy").fit(WINE).components_[:7])
    close(whole.inverse_transform(whole.transform(WINE)), WINE)
    assert not np.allclose(half.components_, RandomProjection(random_state=1).fit(WINE).components_)


def test_tree_selection_has_the_importances_of_a_tree():
    importance = DecisionTreeClassifier(random_state=0).fit(WINE, GRAPES).feature_importances_
    model = TreeSelection(3).fit(WINE, GRAPES)
    close(model.feature_importances_, importance)
    close(model.transform(WINE), WINE[:, np.sort(np.argsort(importance)[-3:])])
    close(TreeSelection().fit(WINE * 1e-12 + 1, GRAPES).feature_importances_, importance)  # all 1 in float32


def test_elbow():
    curves = [10, 4, 1, 0.9, 0.8], [5, 4.9, 4.8, 4.7, 0], [3, 2, 1], [1, 0], [7]
    assert [elbow(np.array(curve)) for curve in curves] == [3, 4, 3, 2, 1]


@pytest.mark.parametrize("turns", [2, 300])
def test_kmeans_reaches_the_same_optimum_from_the_same_start(each_backend, turns):
    ours = KMeans(5, init=BLOBS[:5], max_iter=turns).fit(BLOBS)
    theirs = sklearn.cluster.KMeans(5, init=BLOBS[:5], n_init=1, tol=0, max_iter=turns).fit(BLOBS)
    assert ours.labels_.tolist() == theirs.labels_.tolist() == ours.predict(BLOBS).tolist()
    close(ours.cluster_centers_, theirs.cluster_centers_)
    close([ours.inertia_, -ours.score(BLOBS)], theirs.inertia_)
    close(ours.transform(BLOBS), theirs.transform(BLOBS))


def test_kmeans_is_that_of_clc():
    order = np.random.default_rng(0).permutation(len(WINE))
    x, y = WINE[order], GRAPES[order]
    table = pd.crosstab(KMeans(9, n_init=1, random_state=3).fit_predict(x), y)
    expected = gcx.clc(WINE, GRAPES, n_clusters=9, n_init=1, random_state=3, scale="none")
    assert 1 - (table.max(axis=1) / table.sum(axis=1)).mean() == pytest.approx(expected)


@pytest.mark.parametrize("x", [BLOBS, np.random.default_rng(0).normal(size=(12, 20))], ids=["tall", "wide"])
def test_mixture_reaches_the_same_optimum_from_the_same_start(each_backend, monkeypatch, x):
    monkeypatch.setattr("gpucomplexity.study.clusterers.HOST_STRIP", 1)
    nearest, ridge = np.linalg.norm(x[:, None] - x[:3], axis=2).argmin(axis=1), 1e-3
    parts = [x[nearest == c] for c in range(3)]
    theirs = sklearn.mixture.GaussianMixture(
        3,
        reg_covar=ridge,
        weights_init=[len(part) / len(x) for part in parts],
        means_init=[part.mean(axis=0) for part in parts],
        precisions_init=[np.linalg.inv(np.cov(part.T, bias=True) + ridge * np.eye(x.shape[1])) for part in parts],
    ).fit(x)
    ours = GaussianMixture(3, init=x[:3], reg_covar=ridge).fit(x)
    assert (ours.n_iter_, ours.labels_.tolist()) == (theirs.n_iter_, theirs.predict(x).tolist())
    for name in ("weights_", "means_", "covariances_"):
        close(getattr(ours, name), getattr(theirs, name))
    close(ours.predict_proba(x + 0.1), theirs.predict_proba(x + 0.1))
    close(ours.score_samples(x + 0.1), theirs.score_samples(x + 0.1))


def test_mixture_takes_dependent_columns_in_large_units():
    x, y = make_blobs(200, 2, centers=[[0, 0], [20, 20]], random_state=0)
    x = np.column_stack([x, x.sum(axis=1), np.ones(200)]) * 1e9
    assert gcx.rand_index(GaussianMixture(2).fit_predict(x), y) == 1


@pytest.mark.parametrize("kind", [KMeans, GaussianMixture])
def test_more_clusters_than_distinct_rows(kind):
    with pytest.warns(
        ConvergenceWarning, match=r"distinct clusters \(2\) found smaller than n_clusters \(4\)"
    ) as caught:
        model = kind(4).fit(np.repeat([[0.0], [5.0]], 4, axis=0))
    assert (caught[0].filename, len(set(model.labels_))) == (__file__, 2)
    if kind is GaussianMixture:
        close(np.sort(model.weights_), [0, 0, 0.5, 0.5])


ROUNDINGS = {
    "float32": lambda x: x.astype(np.float32),
    "float32, widened": lambda x: x.astype(np.float32).astype(float),
    "float32, far from 0": lambda x: (x + 300).astype(np.float32),
    "float16": lambda x: x.astype(np.float16),
    "4 decimals": lambda x: x.round(4),
}


@pytest.mark.parametrize("rounded", ROUNDINGS.values(), ids=ROUNDINGS)
def test_ica_takes_rounding_error_for_no_source(rounded):
    sources = np.random.default_rng(0).laplace(size=(3000, 2))
    x = rounded(sources @ [[1, 2, 3], [1, -1, 0]])
    assert np.abs(np.corrcoef(sources.T, ICA(2).fit_transform(x).T)[:2, 2:]).max(axis=1).min() > 0.995
    assert len(gcx.reduction_study(x, stages="reduction").tables["ICA"]) == 2


def test_ica_keeps_a_faint_source_that_float64_holds():
    sources = np.random.default_rng(0).laplace(size=(3000, 2))
    found = ICA(2).fit_transform(sources @ [[1, 1], [1e-8, -1e-8]])
    assert np.abs(np.corrcoef(sources.T, found.T)[:2, 2:]).max(axis=1).min() > 0.995


@pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")
def test_a_frame_is_cleaned_as_for_the_verbs_and_later_rows_likewise():
    size, red = np.random.default_rng(0).normal(size=40), np.arange(40) % 2
    frame = pd.DataFrame({"id": range(40), "size": size, "colour": np.where(red, "red", "blue")})
    new = pd.DataFrame({"id": [0, 0], "size": [np.nan, 2], "colour": ["red", "green"]})
    plain = PCA(2).fit(np.c_[size, 1 - red, red])
    close(PCA(2).fit(frame).transform(new), plain.transform([[np.median(size), 0, 1], [2, 0, 0]]))
    tree = TreeSelection(1).fit(frame, red * (size < 1.3))
    assert (tree.feature_importances_[0], tree.get_feature_names_out().tolist()) == (0, ["colour"])
    assert tree.transform(new).tolist() == [[1], [2]]
    with pytest.raises(gcx.InputError, match="missing values in 'size'"):
        KMeans(2, missing="drop").fit(frame).predict(new)


def test_mixture_warns_when_cut_short():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        GaussianMixture(4, max_iter=1).fit(BLOBS)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PCA(0.95), "whole number"),
        (PCA(14), "at most 13"),
        (PCA(backend="gpu"), "backend is 'gpu'"),
        (RandomProjection(14), "at most 13"),
        (TreeSelection(14), "at most 13"),
        (KMeans(200), "n_clusters is 200"),
        (KMeans(2, init="random"), r"shape \(2, 13\)"),
        (GaussianMixture(reg_covar=0), "reg_covar"),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(gcx.InputError, match=message):
        model.fit(WINE, GRAPES)


def test_a_wide_projection_is_the_qr_of_its_gaussian_matrix(monkeypatch):
    monkeypatch.setattr("gpucomplexity.study.reducers.GRAM_BLOCK", 128)
    q, r = np.linalg.qr(np.random.default_rng([0, 0, 1]).standard_normal((300, 600)).T)
    found = RandomProjection(random_state=0).fit(np.random.default_rng(1).normal(size=(5, 600))).components_
    np.testing.assert_allclose(found, (q * np.sign(np.diag(r))).T, atol=1e-14)
