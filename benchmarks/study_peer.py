"""The steps of `gpucomplexity.reduction_study`, complexity aside, as one would write them in scikit-learn."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, log_loss, pairwise_distances, rand_score, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.parallel import Parallel, delayed

from gpucomplexity.study.network import NETWORK, PROCESS_ROWS, TEST_SHARE
from gpucomplexity.study.reducers import ICA_STARTS, TRIALS, elbow
from gpucomplexity.study.views import CLUSTERS


def sklearn_study(X, y):
    """Returns the rows of the tables of clusters and of networks.

    It has the same starts, restarts and network as ours, and like ours trains the networks on every core. The
    distances of a view are computed once for all its silhouettes, which is the quickest that scikit-learn offers,
    and needs n x n memory. Its k-means may stop sooner than ours, and each mixture starts from one more k-means run.
    """
    X, y = np.asarray(X, dtype=float), np.asarray(y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return {"Clusters": _clusters(X, y), "Network": _networks(X, y)}


def _clusters(X, y):
    Z, classes, rows, original = StandardScaler().fit_transform(X), len(np.unique(y)), [], {}
    for name, view in _reductions(Z, y).items():
        for method, (k, score, fits) in _cluster(view(Z), {classes}).items():
            original.setdefault(method, fits[k][1])
            pairs = (fits[classes][1], y), (fits[k][1], original[method])
            indices = [index(*pair) for pair in pairs for index in (rand_score, adjusted_rand_score)]
            rows.append((name, method, k, score, *indices))
    return rows


def _networks(X, y):
    train, test = train_test_split(np.arange(len(y)), test_size=TEST_SHARE, stratify=y, random_state=0)
    Z = StandardScaler().fit(X[train]).transform(X)
    inputs = {name: view(Z) for name, view in _reductions(Z[train], y[train]).items()}
    members = np.hstack(
        [np.eye(k)[fits[k][0].predict(V)] for V in inputs.values() for k, _, fits in _cluster(V[train]).values()]
    )
    inputs = {"original + clusters": np.hstack([Z, members]), "clusters": members} | inputs
    pool = Parallel(-1 if len(train) >= PROCESS_ROWS else 1)
    return pool(delayed(_network)(name, V, y, train, test) for name, V in inputs.items())


def _network(name, V, y, train, test):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = MLPClassifier(**NETWORK, random_state=0).fit(V[train], y[train])
    losses = [log_loss(y[part], model.predict_proba(V[part]), labels=model.classes_) for part in (train, test)]
    return name, *losses, *(model.score(V[part], y[part]) for part in (train, test)), model.n_iter_


def _reductions(Z, y):
    """A function for each view. The curves of reconstruction error, which cost little, are left out."""
    width, pca = Z.shape[1], PCA(0.95).fit(Z)
    icas = [FastICA(random_state=seed).fit(Z) for seed in range(ICA_STARTS)]
    kurtosis = np.array([np.abs((ica.transform(Z) ** 4).mean(axis=0) - 3) for ica in icas])
    sources = np.argsort(-kurtosis[0])[: elbow(-np.sort(-kurtosis).mean(axis=0))]
    frames = [np.linalg.qr(np.random.default_rng(seed).normal(size=(width, width)))[0] for seed in range(TRIALS)]
    importance = DecisionTreeClassifier(random_state=0).fit(Z, y).feature_importances_
    features = np.argsort(-importance)[: elbow(-np.sort(-importance))]
    return {
        "original": lambda V: V,
        "pca": pca.transform,
        "ica": lambda V: icas[0].transform(V)[:, sources],
        "projection": lambda V: V @ frames[0][:, : -(-width // 2)],
        "tree": lambda V: V[:, features],
    }


def _cluster(V, also=()):
    """For each method: the best k, its silhouette, and the model and labels of every k."""
    distances, found = pairwise_distances(V), {}
    makers = {
        "k-means": lambda k: KMeans(k, n_init=10, random_state=0),
        "mixture": lambda k: GaussianMixture(k, random_state=0),
    }
    for method, make in makers.items():
        fits = {k: (model := make(k), model.fit_predict(V)) for k in {*CLUSTERS, *also}}
        scores = {k: silhouette_score(distances, fits[k][1], metric="precomputed") for k in CLUSTERS}
        best = max(scores, key=scores.get)
        found[method] = best, scores[best], fits
    return found
