"""k-means and the Gaussian mixture as scikit-learn estimators."""

from __future__ import annotations

import math
import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import ClassifierTags

from gpucomplexity_backends import Array, Backend, on_device, to_host, transposed

from ...data.dataset import Dataset
from ...docstrings import documents_keywords
from ...errors import InputError, warn
from ...options import whole_number
from .. import clusterers
from ..clusterers import MAX_TURNS, REG_COVAR, TOLERANCE, Canonical, Mixture, centre_distances, nearest_centres
from ..table import width_of
from .base import OnBackend, beside, coordinates_of

KMEANS_COST = 1e-6
"""The portable backend's seconds for each cell and cluster."""


class _Clusterer(ClusterMixin, OnBackend):
    """What k-means and the mixture share: their start, and `fit_predict`."""

    init: Any
    n_init: int
    max_iter: int
    labels_: np.ndarray

    def _fit(self, dataset: Dataset) -> None:
        raise NotImplementedError

    @on_device
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows. They are not scaled.
        y : ignored, default=None
            Present for scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        self.fit_predict(X)
        return self

    @on_device
    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Cluster the rows, and return each one's cluster.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows. They are not scaled.
        y : ignored, default=None
            Present for scikit-learn's pipelines.

        Returns
        -------
        array of shape (n_rows,)
            The clusters, on the device of X.
        """
        whole_number("n_init", self.n_init)
        whole_number("max_iter", self.max_iter)
        self._fit(dataset := self._fit_cleaning(X))
        return beside(dataset, self.labels_)

    def _start(self, dataset: Dataset, name: str) -> tuple[int, np.ndarray | None]:
        """The number of clusters, which is the parameter `name`, and the centres to start from."""
        k, n = whole_number(name, getattr(self, name)), len(dataset.rows)
        if k > n:
            raise InputError(f"{name} is {k}, but X has only n_samples={n}; ask for fewer")
        if self.init is None:
            return k, None
        shape = k, width_of(dataset)
        centres = None if isinstance(self.init, str) else to_host(coordinates_of(self.init).values)
        if centres is None or centres.shape != shape:
            raise InputError(f"init must be None, for k-means++, or centres of shape {shape}")
        return k, centres


@documents_keywords()
class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Clusterer):
    """k-means by Lloyd's algorithm from k-means++ seeds (Arthur and Vassilvitskii), as in the measure `clc`.

    It finds the same clusters on every backend, and in any order of the rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : array-like of shape (n_clusters, n_features), default=None
        The centres from which to make a single run.
    n_init : int, default=10
        Without `init`, the runs from k-means++ seeds, of which the one with the lowest inertia is kept.
    max_iter : int, default=300
        The most iterations in a run. It ends sooner only when no row moves.
    random_state : int, Generator, RandomState or None, default=0
        The seed of k-means++.
    {backend}
    {categorical}
    missing : {"impute", "drop", "raise"}, default="impute"
        "impute" fills missing values from the training rows. No row is ever dropped, so the other two refuse them.
    {keep}
    {drop}

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    labels_ : ndarray of shape (n_rows,)
        The cluster of each training row.
    inertia_ : float
        The sum of squared distances from the training rows to their centres.
    n_iter_ : int
        The number of iterations.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose column names are all text.

    Examples
    --------
    >>> sorted(KMeans(2).fit([[0], [2], [10], [12]]).cluster_centers_.ravel().tolist())
    [1.0, 11.0]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = None,
        n_init: int = 10,
        max_iter: int = 300,
        random_state: Any = 0,
        backend: str = "auto",
        categorical: Any = None,
        missing: str = "impute",
        keep: Any = (),
        drop: Any = (),
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter = n_clusters, init, n_init, max_iter
        self.random_state, self.backend = random_state, backend
        self.categorical, self.missing, self.keep, self.drop = categorical, missing, keep, drop

    def _fit(self, dataset: Dataset) -> None:
        (k, start), seed = self._start(dataset, "n_clusters"), self._seed()

        def work(backend: Backend, points: Array) -> None:
            init = None if start is None else backend.asarray(start)
            labels, centres, inertia, turns = Canonical(backend, points).kmeans(
                k, self.n_init, seed, self.max_iter, init
            )
            if turns >= self.max_iter:  # the centres moved after the rows were last assigned
                labels, inertia = nearest_centres(backend, points, centres), _inertia(backend, points, centres)
            self.labels_, self.cluster_centers_ = to_host(labels), to_host(centres)
            self.inertia_, self.n_iter_, self._n_features_out = inertia, turns, k

        self._run(dataset, work, k * KMEANS_COST)
        _warn_of_empty_clusters(self.labels_, k)

    @on_device
    def predict(self, X: Any) -> Array:
        """Find each row's nearest centre.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows,)
            The clusters, on the device of X.
        """
        return self._apply(self._cleaned(X), lambda on, x: nearest_centres(on, x, on.asarray(self.cluster_centers_)))

    @on_device
    def transform(self, X: Any) -> Array:
        """Compute the distance from each row to each centre.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows, n_clusters)
            The distances, on the device of X.
        """

        def work(backend: Backend, points: Array) -> Array:
            squares = centre_distances(backend, points, backend.asarray(self.cluster_centers_))
            return backend.xp.sqrt(backend.xp.concat(list(squares)))

        return self._apply(self._cleaned(X), work)

    @on_device
    def score(self, X: Any, y: Any = None) -> float:
        """Score the clustering on some rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.
        y : ignored, default=None
            Present for scikit-learn's pipelines.

        Returns
        -------
        float
            Minus the sum of squared distances to the nearest centres.
        """
        return -self._run(self._cleaned(X), lambda on, x: _inertia(on, x, on.asarray(self.cluster_centers_)))


def _warn_of_empty_clusters(labels: np.ndarray, k: int) -> None:
    """Warn as scikit-learn does, whose words a filter may match."""
    if (found := np.count_nonzero(np.bincount(labels))) < k:
        message = f"Number of distinct clusters ({found}) found smaller than n_clusters ({k})."
        warn(f"{message} Possibly due to duplicate points in X.", ConvergenceWarning)


def _inertia(backend: Backend, points: Array, centres: Array) -> float:
    """The sum of squared distances to the nearest centres."""
    xp = backend.xp
    return sum(float(xp.sum(xp.min(tile, axis=1))) for tile in centre_distances(backend, points, centres))


@documents_keywords()
class GaussianMixture(_Clusterer):
    """A Gaussian mixture with full covariances, fitted by expectation-maximisation (EM) from the clusters of `KMeans`.

    Parameters
    ----------
    n_components : int, default=2
        The number of components.
    init : array-like of shape (n_components, n_features), default=None
        Start instead from the rows nearest to each of these points.
    n_init : int, default=10
        The runs of the k-means that gives the start.
    tol : float, default=0.001
        EM stops when the mean log likelihood changes by less.
    reg_covar : float, default=1e-06
        Added to each variance. It is raised to 1e-11 of the variance, so that dependent columns are safe.
    max_iter : int, default=100
        The most iterations of EM.
    random_state : int, Generator, RandomState or None, default=0
        The seed of k-means++.
    {backend}
    {categorical}
    missing : {"impute", "drop", "raise"}, default="impute"
        "impute" fills missing values from the training rows. No row is ever dropped, so the other two refuse them.
    {keep}
    {drop}

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The weight of each component.
    means_ : ndarray of shape (n_components, n_features)
        The mean of each.
    covariances_ : ndarray of shape (n_components, n_features, n_features)
        The covariance matrix of each.
    labels_ : ndarray of shape (n_rows,)
        The likeliest component of each training row.
    n_iter_ : int
        The number of iterations of EM.
    converged_ : bool
        Whether EM reached `tol`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose column names are all text.

    Examples
    --------
    >>> sorted(GaussianMixture(2).fit([[0], [2], [10], [12]]).means_.round(6).ravel().tolist())
    [1.0, 11.0]
    """

    _mixture: Mixture
    _span: tuple[np.ndarray, np.ndarray] | None
    _floor: float

    def __init__(
        self,
        n_components: int = 2,
        *,
        init: Any = None,
        n_init: int = 10,
        tol: float = TOLERANCE,
        reg_covar: float = REG_COVAR,
        max_iter: int = MAX_TURNS,
        random_state: Any = 0,
        backend: str = "auto",
        categorical: Any = None,
        missing: str = "impute",
        keep: Any = (),
        drop: Any = (),
    ) -> None:
        self.n_components, self.init, self.n_init, self.max_iter = n_components, init, n_init, max_iter
        self.tol, self.reg_covar, self.random_state, self.backend = tol, reg_covar, random_state, backend
        self.categorical, self.missing, self.keep, self.drop = categorical, missing, keep, drop

    def _fit(self, dataset: Dataset) -> None:
        (k, start), seed = self._start(dataset, "n_components"), self._seed()
        if not isinstance(self.tol, numbers.Real) or not float(self.tol) >= 0:
            raise InputError(f"tol is {self.tol!r}; it must be a number of 0 or more")
        if not isinstance(self.reg_covar, numbers.Real) or not 0 < float(self.reg_covar) < math.inf:
            raise InputError(f"reg_covar is {self.reg_covar!r}; it must be a positive number")
        clusterers.refuse_large_mixture(k, (len(dataset.rows), width_of(dataset)), "reduce X first")

        def work(backend: Backend, points: Array) -> np.ndarray:
            if start is None:
                labels, centres, _, _ = Canonical(backend, points).kmeans(k, self.n_init, seed)
            else:
                labels = nearest_centres(backend, points, centres := backend.asarray(start))
            span = clusterers.span_of(backend, points)
            if span:
                points, centres = span.transform(backend, points), span.transform(backend, centres)
            columns, limits = transposed(backend.xp, points), (self.reg_covar, self.tol, self.max_iter)
            mixture, self.n_iter_, self.converged_ = clusterers.fit_mixture(backend, columns, labels, centres, *limits)
            self.labels_ = clusterers.likeliest(backend, columns, mixture)
            self._mixture, self._floor = Mixture._make(map(to_host, mixture)), self.reg_covar
            self._span = (to_host(span.mean), to_host(span.components)) if span else None
            return to_host(labels)

        _warn_of_empty_clusters(self._run(dataset, work, k * KMEANS_COST), k)
        self.weights_, self.means_ = self._mixture.weights, self._mixture.means
        if self._span:
            self.means_ = self.means_ @ self._span[1] + self._span[0]
        if not self.converged_:
            message = f"EM has not settled after {self.max_iter} iterations; raise max_iter or tol"
            warn(message, ConvergenceWarning)

    @property
    def covariances_(self) -> np.ndarray:
        """(components, features, features). With more features than rows, they are formed only on request."""
        if self._span is None:
            return self._mixture.covariances
        basis = self._span[1]
        return basis.T @ self._mixture.covariances @ basis + self._floor * (np.eye(basis.shape[1]) - basis.T @ basis)

    def _expect(self, backend: Backend, points: Array) -> tuple[Array, Array]:
        """The E step: (rows, components) responsibilities, and the log densities."""
        xp, outside = backend.xp, 0.0
        if self._span:
            mean, basis = map(backend.asarray, self._span)
            inside = (points - mean) @ xp.matrix_transpose(basis)
            squares = xp.sum((points - mean - inside @ basis) ** 2, axis=1)
            outside = squares / self._floor + (basis.shape[1] - basis.shape[0]) * math.log(2 * math.pi * self._floor)
            points = inside
        mixture = Mixture._make(map(backend.asarray, self._mixture))
        shares, density = clusterers.responsibilities(backend, transposed(xp, points), mixture)
        return xp.matrix_transpose(shares), density - outside / 2

    @on_device
    def predict_proba(self, X: Any) -> Array:
        """Compute how likely each row is to come from each component.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows, n_components)
            The probabilities, on the device of X.
        """
        return self._apply(self._cleaned(X), lambda on, x: self._expect(on, x)[0])

    @on_device
    def predict(self, X: Any) -> Array:
        """Find each row's likeliest component.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows,)
            The components, on the device of X.
        """
        return self._apply(self._cleaned(X), lambda on, x: on.xp.argmax(self._expect(on, x)[0], axis=1))

    @on_device
    def score_samples(self, X: Any) -> Array:
        """Compute each row's log density.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows,)
            The log densities, on the device of X.
        """
        return self._apply(self._cleaned(X), lambda on, x: self._expect(on, x)[1])

    @on_device
    def score(self, X: Any, y: Any = None) -> float:
        """Score the mixture on some rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.
        y : ignored, default=None
            Present for scikit-learn's pipelines.

        Returns
        -------
        float
            The mean log density.
        """
        return float(to_host(self.score_samples(X)).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn's check of sparse input reads this of whatever has `predict_proba`, classifier or not.
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags
