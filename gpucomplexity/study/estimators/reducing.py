"""The reductions as scikit-learn transformers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from gpucomplexity_backends import Array, Backend, on_device, select_backend, to_host

from ...data.validation.arrays import take
from ...docstrings import documents_keywords
from ...errors import InputError
from ...options import whole_number
from .. import reducers
from ..plan import refuse_beyond
from ..precision import relative_steps
from ..reducers import Linear
from ..table import points_of, width_of
from .base import OnBackend, coordinates_of


class _LinearReducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, OnBackend):
    """What the linear reductions share: `transform` by `components_`, and the way back by `mixing_`."""

    n_components: int | None

    def _reduce(self, backend: Backend, points: Array, size: int | None) -> Linear:
        raise NotImplementedError

    @on_device
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows. They are centred, but not scaled.
        y : ignored, default=None
            Present for scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        size = None if self.n_components is None else whole_number("n_components", self.n_components)
        dataset = self._fit_cleaning(X, min_rows=2)
        refuse_beyond("n_components", size, width_of(dataset))
        fitted = self._run(dataset, lambda backend, points: self._reduce(backend, points, size), cost=1e-6)
        refuse_beyond("n_components", size, fitted.components.shape[0])
        self.mean_, self.components_ = to_host(fitted.mean), np.array(to_host(fitted.components))
        self.mixing_ = (self.components_ if fitted.mixing is fitted.components else to_host(fitted.mixing)).T
        self.n_components_ = self._n_features_out = len(self.components_)
        self.curves_ = fitted.curves
        return self

    @on_device
    def transform(self, X: Any) -> Array:
        """Project rows on the components.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows, n_components_)
            The reduced rows, on the device of X.
        """
        return self._apply(
            self._cleaned(X), lambda on, x: (x - on.asarray(self.mean_)) @ on.asarray(self.components_.T)
        )

    @on_device
    def inverse_transform(self, X: Any) -> Array:
        """Reconstruct rows from their components.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_components_)
            What `transform` returned.

        Returns
        -------
        array of shape (n_rows, n_features)
            The reconstruction, on the device of X.
        """
        check_is_fitted(self)
        reduced = coordinates_of(X)
        if len(reduced.columns) != self.n_components_:
            raise InputError(f"X has {len(reduced.columns)} columns; pass the {self.n_components_} of transform")
        return self._apply(reduced, lambda on, x: x @ on.asarray(self.mixing_.T) + on.asarray(self.mean_))


@documents_keywords()
class PCA(_LinearReducer):
    """The leading principal components, from a full singular value decomposition.

    Parameters
    ----------
    n_components : int, default=None
        The number of components to keep. By default the fewest that hold 95 % of the variance.
    {backend}
    {categorical}
    missing : {"impute", "drop", "raise"}, default="impute"
        "impute" fills missing values from the training rows. No row is ever dropped, so the other two refuse them.
    {keep}
    {drop}

    Attributes
    ----------
    n_components_ : int
        The number of components that were kept.
    mean_ : ndarray of shape (n_features,)
        The mean of the training rows.
    components_ : ndarray of shape (n_components_, n_features)
        The matrix by which `transform` multiplies centred rows.
    mixing_ : ndarray of shape (n_features, n_components_)
        The matrix by which `inverse_transform` goes back.
    explained_variance_ : ndarray of shape (n_components_,)
        The variance along each component.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
        The same, as a share of the total.
    curves_ : dict of str to ndarray
        For k = 1, 2, ... components: "variance", "cumulative" and the reconstruction's mean squared "error".
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose column names are all text.

    Examples
    --------
    >>> PCA().fit_transform([[0, 0], [3, 4], [6, 8]]).round(6).ravel().tolist()
    [-5.0, 0.0, 5.0]
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        backend: str = "auto",
        categorical: Any = None,
        missing: str = "impute",
        keep: Any = (),
        drop: Any = (),
    ) -> None:
        self.n_components, self.backend = n_components, backend
        self.categorical, self.missing, self.keep, self.drop = categorical, missing, keep, drop

    def _reduce(self, backend: Backend, points: Array, size: int | None) -> Linear:
        axes = reducers.principal_axes(backend, points)
        fitted = reducers.pca(axes, size)
        kept = fitted.components.shape[0]
        self.explained_variance_ = axes.lengths[:kept] ** 2 / max(1, axes.rows - 1)
        self.explained_variance_ratio_ = fitted.curves["variance"][:kept]
        return fitted


@documents_keywords()
class ICA(_LinearReducer):
    """Independent components of unit variance by FastICA, those with most absolute excess kurtosis first.

    It separates as many sources as the data have independent columns, but at most 50 or `n_components`. A direction
    that holds only the rounding error of the input, such as float32 or 4 decimals, is not a source.

    Parameters
    ----------
    n_components : int, default=None
        The number of components to keep. By default up to the elbow of the mean kurtosis.
    n_init : int, default=5
        The number of starts, of which the one with the least Gaussian sources is kept.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the starts.
    {backend}
    {categorical}
    missing : {"impute", "drop", "raise"}, default="impute"
        "impute" fills missing values from the training rows. No row is ever dropped, so the other two refuse them.
    {keep}
    {drop}

    Attributes
    ----------
    n_components_ : int
        The number of components that were kept.
    mean_ : ndarray of shape (n_features,)
        The mean of the training rows.
    components_ : ndarray of shape (n_components_, n_features)
        The matrix by which `transform` multiplies centred rows.
    mixing_ : ndarray of shape (n_features, n_components_)
        The matrix by which `inverse_transform` goes back.
    n_iter_ : int
        The number of iterations.
    curves_ : dict of str to ndarray
        By rank: the "mean kurtosis" (absolute, over the starts), the "kurtosis", and the "error" of the top k.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose column names are all text.

    Examples
    --------
    >>> sources = np.random.default_rng(0).laplace(size=(2000, 2))
    >>> found = ICA(2).fit_transform(sources @ [[1, 2], [1, -1]])
    >>> bool(np.abs(np.corrcoef(sources.T, found.T)[:2, 2:]).max(axis=1).min() > 0.99)
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_init: int = 5,
        random_state: Any = 0,
        backend: str = "auto",
        categorical: Any = None,
        missing: str = "impute",
        keep: Any = (),
        drop: Any = (),
    ) -> None:
        self.n_components, self.n_init, self.random_state, self.backend = n_components, n_init, random_state, backend
        self.categorical, self.missing, self.keep, self.drop = categorical, missing, keep, drop

    def _reduce(self, backend: Backend, points: Array, size: int | None) -> Linear:
        starts, axes = whole_number("n_init", self.n_init), reducers.principal_axes(backend, points)
        fitted, self.n_iter_ = reducers.ica(
            backend, points, axes, relative_steps(backend, points), size, self._seed(), starts
        )
        return fitted


@documents_keywords()
class RandomProjection(_LinearReducer):
    """Random projection on a Gaussian matrix that QR has made orthonormal. Its transpose is the way back.

    Parameters
    ----------
    n_components : int, default=None
        The number of components to keep. By default half the features, rounded up.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the matrix.
    {backend}
    {categorical}
    missing : {"impute", "drop", "raise"}, default="impute"
        "impute" fills missing values from the training rows. No row is ever dropped, so the other two refuse them.
    {keep}
    {drop}

    Attributes
    ----------
    n_components_ : int
        The number of components that were kept.
    mean_ : ndarray of shape (n_features,)
        The mean of the training rows.
    components_ : ndarray of shape (n_components_, n_features)
        The matrix by which `transform` multiplies centred rows.
    mixing_ : ndarray of shape (n_features, n_components_)
        The matrix by which `inverse_transform` goes back.
    curves_ : dict
        Empty; the other reductions keep their curves here.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose column names are all text.

    Examples
    --------
    >>> RandomProjection().fit_transform(np.eye(5)).shape
    (5, 3)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        random_state: Any = 0,
        backend: str = "auto",
        categorical: Any = None,
        missing: str = "impute",
        keep: Any = (),
        drop: Any = (),
    ) -> None:
        self.n_components, self.random_state, self.backend = n_components, random_state, backend
        self.categorical, self.missing, self.keep, self.drop = categorical, missing, keep, drop

    def _reduce(self, backend: Backend, points: Array, size: int | None) -> Linear:
        return reducers.projection(backend, backend.xp.mean(points, axis=0), size, self._seed())


@documents_keywords()
class TreeSelection(SelectorMixin, OnBackend):
    """The features with most Gini importance in a fully grown decision tree, in their original order.

    The tree is scikit-learn's CART, and grows on the CPU. A category's importance is that of its indicators.

    Parameters
    ----------
    n_components : int, default=None
        The number of features to keep. By default up to the elbow of the importances.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the tree.
    {categorical}
    missing : {"impute", "drop", "raise"}, default="impute"
        "impute" fills missing values from the training rows. No row is ever dropped, so the other two refuse them.
    {keep}
    {drop}

    Attributes
    ----------
    n_components_ : int
        The number of features that were kept.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The Gini importance of each feature.
    ranking_ : ndarray of shape (n_features,)
        The features' positions, the most important first.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose column names are all text.

    Examples
    --------
    >>> TreeSelection(1).fit_transform([[5, 0], [6, 1], [6, 8], [5, 9]], list("aabb")).ravel().tolist()
    [0.0, 1.0, 8.0, 9.0]
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        random_state: Any = 0,
        categorical: Any = None,
        missing: str = "impute",
        keep: Any = (),
        drop: Any = (),
    ) -> None:
        self.n_components, self.random_state = n_components, random_state
        self.categorical, self.missing, self.keep, self.drop = categorical, missing, keep, drop

    @on_device
    def fit(self, X: Any, y: Any) -> Self:
        """Rank the features by how well they tell the classes apart.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows, in any form that `profile` takes.
        y : array-like of shape (n_rows,)
            The class labels.

        Returns
        -------
        self
            The fitted estimator.
        """
        size = None if self.n_components is None else whole_number("n_components", self.n_components)
        if y is None:
            raise InputError("TreeSelection requires y to be passed, but the target y is None")
        dataset = self._fit_cleaning(X, y)
        refuse_beyond("n_components", size, len(dataset.columns))
        points = points_of(select_backend("array_api"), replace(dataset, values=to_host(dataset.values)), "none")
        ranking, _, curves = reducers.tree_selection(points, dataset.labels, None, self._seed())
        features = np.repeat(np.arange(len(dataset.columns)), np.maximum(dataset.levels, 1))
        importances = np.bincount(features[ranking], curves["importance"])
        order = np.argsort(-importances, kind="stable")
        self.ranking_, self.n_components_ = dataset.columns[order], size or reducers.elbow(importances[order])
        self.feature_importances_ = np.bincount(dataset.columns, importances, self.n_features_in_)
        return self

    @on_device
    def transform(self, X: Any) -> Array:
        """Keep only the chosen columns.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows, n_components_)
            The columns as numbers: missing values are filled, and a category is its code.
        """
        dataset = self._cleaned(X)
        return take(dataset.values, np.flatnonzero(self.get_support()[dataset.columns]), axis=1)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.ranking_[: self.n_components_])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
