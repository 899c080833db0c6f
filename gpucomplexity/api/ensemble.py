"""A random subspace ensemble that chooses its subspaces by their complexity."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from gpucomplexity_backends import on_device, to_host

from ..data.parts import with_rows
from ..data.repeats import observations
from ..data.subsets import RandomSubspace, Subsets
from ..data.validation.arrays import as_array
from ..data.validation.estimators import CleansInput, keeping_rows
from ..errors import InputError
from ..measures import MEASURES, resolve
from ..options import whole_number
from .estimators import checked_options, class_labels, class_probabilities
from .request import Request
from .splits import RoundRobinGroupKFold

SELECTIONS = ("auto", "easiest", "similar", "random")
CANDIDATES_PER_ESTIMATOR = 20
N_COUNTS_TRIED = 4
"""How many numbers of candidates "auto" validates, in equal ratios from `n_estimators` to `n_candidates`.

benchmarks/ensemble.py measures the accuracy that these two constants give.
"""
SEED_STREAM = 4
"""Combined with the seed, so that the base estimators' seeds are independent of its other uses."""


class ComplexitySubspaceClassifier(CleansInput, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A random subspace ensemble (Ho) that draws many subspaces, and fits base estimators on those it selects.

    The candidate subspaces are measured in one batch on the scaled training data, where duplicates count once. The base
    estimators run on the CPU. They see all rows and unscaled columns, with missing values filled and categories as
    codes. The ensemble averages their probabilities, or their votes if they give none.

    Parameters
    ----------
    estimator : scikit-learn classifier, default=None
        The base estimator, which is cloned for each subspace. By default a decision tree.
    n_estimators : int, default=50
        The number of base estimators.
    n_features : int, float or "sqrt", default="sqrt"
        The size of a subspace: a count, a share of the features, or the square root of their number.
    n_candidates : int, default=None
        The number of subspaces to draw; by default 20 times `n_estimators`. One may be drawn, and selected, twice.
    measure : str, default="mst"
        The complexity measure that ranks the candidates.
    selection : {"auto", "easiest", "similar", "random"}, default="auto"
        "easiest" takes the least complex candidates, "similar" those nearest the median complexity, and "random" the
        first that were drawn. "auto" takes the easiest of as many candidates as cross-validation supports, which may
        mean no selection at all.
    cv : int, splitter or list of splits, default=3
        The cross-validation of "auto". A number means stratified, shuffled folds that keep duplicates together. Give
        your own splits if rows come in groups or in time order.
    options : dict, default=None
        Further keywords of `survey`, such as ``{"metric": "manhattan", "categorical": ["region"]}``.
    n_jobs : int, default=None
        The number of threads. By default the survey takes every core, and the base estimators one.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the candidates, the folds and the base estimators.

    Attributes
    ----------
    estimators_ : list of classifiers
        The fitted base estimators.
    subspaces_ : ndarray of shape (n_estimators, subspace_size)
        The columns of each, by their position in X.
    complexities_ : ndarray of shape (n_estimators,)
        The measure on each of those subspaces.
    candidates_ : ndarray of shape (n_considered, subspace_size)
        The subspaces among which those were selected.
    candidate_complexities_ : ndarray of shape (n_considered,)
        The measure on each of them.
    validation_scores_ : dict
        For "auto", the out-of-fold accuracy with each number of candidates that was tried. Otherwise empty.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose column names are all text.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 12))
    >>> model = ComplexitySubspaceClassifier(n_estimators=3, n_features=2, selection="easiest").fit(X, X[:, 7] > 0)
    >>> [7 in subspace for subspace in model.subspaces_]
    [True, True, True]
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 50,
        *,
        n_features: int | float | str = "sqrt",
        n_candidates: int | None = None,
        measure: str = "mst",
        selection: str = "auto",
        cv: Any = 3,
        options: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.n_features = n_features
        self.n_candidates = n_candidates
        self.measure = measure
        self.selection = selection
        self.cv = cv
        self.options = options
        self.n_jobs = n_jobs
        self.random_state = random_state

    @on_device
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Select subspaces, and fit a base estimator on each.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows, in any form that `profile` takes.
        y : array-like of shape (n_rows,)
            The class labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Weights for the base estimators and the cross-validation. The survey only leaves out rows of weight 0.

        Returns
        -------
        self
            The fitted estimator.
        """
        n_candidates = self._checked_n_candidates()
        keywords = keeping_rows(checked_options(self)) | {"n_jobs": self.n_jobs, "random_state": self.random_state}
        X = self._table(X, reset=True)
        y, classes, labels = class_labels(self, X, y)
        request = Request.of(X, labels, self.measure, keywords, compact=False, every_row=True)
        if len(request.measures) != 1:
            raise InputError(f"measure is {self.measure!r}; name a single measure, such as 'mst'")
        dataset = request.dataset
        X = to_host(dataset.values)
        first_row, group = observations(X, labels)
        data = _TrainingData(X, y, self._checked_weights(sample_weight, labels), first_row, group)
        n_features: Any = math.isqrt(X.shape[1]) if self.n_features == "sqrt" else self.n_features
        candidates = request.job(RandomSubspace(n_candidates, n_features)).selection.features

        scores: dict[int, float] = {}
        if self.selection == "auto" and n_candidates > self.n_estimators:
            hits, total_weight = self._cross_validate(request, data, classes, candidates)
            scores = {count: float(hit.sum() / total_weight) for count, hit in hits.items()}
            candidates = candidates[: _supported_count(hits) if hits else self.n_estimators]

        rows = data.with_weight(np.arange(len(y)))
        complexities = _complexities(request, data.distinct(rows), candidates)
        chosen = self._select(complexities)
        self.estimators_ = self._fit_estimators(chosen, candidates, data, rows, request.settings.random_state)
        self.subspaces_ = dataset.columns[candidates[chosen]]
        self.complexities_ = complexities[chosen]
        self.candidates_ = dataset.columns[candidates]
        self.candidate_complexities_ = complexities
        self.classes_ = classes
        self.validation_scores_ = scores
        self.cleaning_ = dataset.cleaning
        return self

    @on_device
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities, as the mean over the base estimators.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        dataset = self._cleaned(X)
        subspaces = np.searchsorted(dataset.columns, self.subspaces_)
        X = to_host(dataset.values)
        votes = self._map(class_probabilities, self.estimators_, subspaces, X=X, classes=self.classes_)
        return np.asarray(sum(votes)) / len(self.estimators_)

    @on_device
    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows,)
            The class labels.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _checked_n_candidates(self) -> int:
        """Check the parameters that no survey checks, and return the number of subspaces to draw."""
        if self.selection not in SELECTIONS:
            raise InputError(f"selection is {self.selection!r}; use one of {', '.join(SELECTIONS)}")
        given = self.estimator
        if given is not None and not (isinstance(given, BaseEstimator) and is_classifier(given)):
            raise InputError(f"estimator is {given!r}; give a scikit-learn classifier, such as KNeighborsClassifier()")
        if isinstance(self.n_features, str) and self.n_features != "sqrt":
            raise InputError(f"n_features is {self.n_features!r}; give a whole number, a share or 'sqrt'")
        n_estimators = whole_number("n_estimators", self.n_estimators)
        n_candidates = CANDIDATES_PER_ESTIMATOR * n_estimators if self.n_candidates is None else self.n_candidates
        n_candidates = whole_number("n_candidates", n_candidates, least=n_estimators)
        return n_estimators if self.selection == "random" else n_candidates

    def _checked_weights(self, sample_weight: Any, labels: np.ndarray) -> np.ndarray | None:
        if sample_weight is None:
            return None
        if self.estimator is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            raise InputError(f"{type(self.estimator).__name__} takes no sample_weight; leave it out, or use another")
        weights = np.asarray(to_host(as_array(sample_weight, "sample_weight")), dtype=float)
        if weights.shape != labels.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(f"sample_weight must hold a finite weight of 0 or more for each of {len(labels):,} rows")
        if len(np.unique(labels[weights > 0])) < 2:
            raise InputError("sample_weight is zero for all rows, or for all but one class; two classes need weight")
        return weights

    def _select(self, complexities: np.ndarray) -> np.ndarray:
        """The positions of the candidates that get a base estimator. Ties go to the one drawn first."""
        hardness = complexities * MEASURES[resolve(self.measure)[0]].sign
        rank = np.abs(hardness - np.median(hardness)) if self.selection == "similar" else hardness
        return np.argsort(rank, kind="stable")[: self.n_estimators]

    def _splits(self, data: _TrainingData, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's training and test rows, without those of weight 0."""
        all_rows = np.arange(len(data.y))
        if not isinstance(self.cv, numbers.Number):
            for train, test in check_cv(self.cv, data.y, classifier=True).split(data.X, data.y):
                yield data.with_weight(all_rows[train]), data.with_weight(all_rows[test])  # these may be masks
            return
        rows = data.with_weight(all_rows)
        n_groups = len(data.distinct(rows))
        n_splits = min(whole_number("cv", self.cv, least=2), n_groups // 2)
        if n_splits < 2:
            return
        # Groups are numbered by content, so repeating a row gives the same folds as doubling its weight.
        is_plain = n_groups == len(all_rows) and (data.weights is None or (data.weights == 1).all())
        groups = None if is_plain else data.group[rows]
        for train, test in RoundRobinGroupKFold(n_splits, random_state=seed).split(rows, data.y[rows], groups):
            yield rows[train], rows[test]

    def _cross_validate(
        self, request: Request, data: _TrainingData, classes: np.ndarray, candidates: np.ndarray
    ) -> tuple[dict[int, np.ndarray], float]:
        """Cross-validate the ensembles that select among the first few, and among more and more, of the candidates.

        In each fold the scaling, the survey and the base estimators see the training rows alone. A base estimator
        that several of the ensembles select is fitted once.

        Returns
        -------
        hits : dict
            For each number of candidates, the weight that its ensemble predicts correctly in each held-out group.
        total_weight : float
            The weight of all held-out rows.
        """
        counts = np.geomspace(self.n_estimators, len(candidates), N_COUNTS_TRIED)
        counts = np.unique(counts.round().astype(int)).tolist()
        seed = request.settings.random_state
        hits: dict[int, list[np.ndarray]] = {}
        total_weight = 0.0
        for train, test in self._splits(data, seed):
            if len(np.unique(data.y[train])) < 2 or not len(test):
                continue
            complexities = _complexities(request, data.distinct(train), candidates)
            chosen = [self._select(complexities[:count]) for count in counts]
            needed = np.unique(chosen)
            estimators = self._fit_estimators(needed, candidates, data, train, seed)
            votes = self._map(class_probabilities, estimators, candidates[needed], X=data.X[test], classes=classes)
            totals = np.zeros((len(counts), len(test), len(classes)))
            for vote, candidate in zip(votes, needed):
                totals[np.any(chosen == candidate, axis=1)] += vote
            weights = np.ones(len(test)) if data.weights is None else data.weights[test]
            total_weight += weights.sum()
            for count, total in zip(counts, totals):
                is_right = classes[total.argmax(axis=1)] == data.y[test]
                hits.setdefault(count, []).append(np.bincount(data.group[test], weights * is_right))
        return {count: np.concatenate(parts) for count, parts in hits.items()}, total_weight

    def _fit_estimators(
        self, chosen: np.ndarray, candidates: np.ndarray, data: _TrainingData, rows: np.ndarray, seed: int
    ) -> list[Any]:
        """Fit a base estimator to some rows in each `chosen` candidate. The candidate's number seeds it."""
        template = DecisionTreeClassifier() if self.estimator is None else self.estimator
        seed_names = [name for name in template.get_params() if name.split("__")[-1] == "random_state"]

        def seeded(candidate: int) -> Any:
            seeds = np.random.default_rng([seed, SEED_STREAM, candidate]).integers(2**31 - 1, size=len(seed_names))
            return clone(template).set_params(**dict(zip(seed_names, seeds.tolist())))

        return list(self._map(_fit, map(seeded, chosen.tolist()), candidates[chosen], **data.fit_arguments(rows)))

    def _map(self, function: Any, estimators: Iterable[Any], subspaces: np.ndarray, **shared: Any) -> Iterator[Any]:
        """Yield `function(estimator, columns, **shared)` for each estimator and its subspace, on `n_jobs` threads."""
        parallel = Parallel(n_jobs=self.n_jobs, prefer="threads", return_as="generator")
        return parallel(delayed(function)(each, columns, **shared) for each, columns in zip(estimators, subspaces))


@dataclass(frozen=True)
class _TrainingData:
    """The cleaned training rows, on the host. A group is a row and its duplicates; see `observations`."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    first_row: np.ndarray
    """(groups,): a row of each group."""
    group: np.ndarray
    """(rows,): the group of each row."""

    def with_weight(self, rows: np.ndarray) -> np.ndarray:
        """Those of the `rows` whose weight is not 0."""
        return rows if self.weights is None else rows[self.weights[rows] > 0]

    def distinct(self, rows: np.ndarray) -> np.ndarray:
        """One row for each group that occurs among `rows`."""
        return self.first_row[np.unique(self.group[rows])]

    def fit_arguments(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        weights = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        return {"X": self.X[rows], "y": self.y[rows], **weights}


def _complexities(request: Request, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The measure on some rows in each of the candidate subspaces. One that was drawn twice is measured once."""
    dataset = with_rows(request.dataset, rows)
    distinct, inverse = np.unique(candidates, axis=0, return_inverse=True)
    job = request.job(Subsets(features=dataset.columns[distinct].tolist()), dataset)
    (values,) = request.values(job).values()
    return values[inverse, 0]


def _fit(estimator: Any, columns: np.ndarray, X: np.ndarray, y: np.ndarray, **weights: np.ndarray) -> Any:
    return estimator.fit(X[:, columns], y, **weights)


def _supported_count(hits: Mapping[int, np.ndarray]) -> int:
    """The number of candidates to select among.

    Selection costs diversity, so it has to show a gain. The most accurate number wins only if it beats the smallest,
    which selects nothing, by more than one standard error of their paired difference.
    """
    smallest = min(hits)
    best = max(hits, key=lambda count: hits[count].sum())
    gain = hits[best].astype(float) - hits[smallest]
    return best if gain.sum() > math.sqrt(gain @ gain) else smallest
