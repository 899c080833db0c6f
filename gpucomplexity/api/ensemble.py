"""A random subspace ensemble that chooses its subspaces by their complexity."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from array_api_compat import is_array_api_obj
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import assert_all_finite, column_or_1d

from gpucomplexity_backends import on_device, to_host
from gpucomplexity_backends.selector import namespace

from ..data.dataset import Dataset
from ..data.subsets import DataSplit, RandomSubspace, Subsets
from ..data.validation.arrays import as_array
from ..data.validation.estimators import CleansInput, keeping_rows
from ..errors import InputError
from ..options import whole_number
from .request import Request

SELECTIONS = ("auto", "easiest", "similar", "random")
CANDIDATES_PER_MEMBER = 20
POOLS_TRIED = 4
"""From no selection to the strictest, in equal ratios."""


class ComplexitySubspaceClassifier(CleansInput, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A random subspace ensemble (Ho) that draws many subspaces and trains members on those it selects.

    The candidates are surveyed in one batch on the scaled training data, on its device. Members are on the CPU. They
    see all rows, and their columns unscaled, with gaps filled and categories as codes.
    The ensemble averages their probabilities, or their votes if they give none.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The member to copy; by default a decision tree.
    n_estimators : int
    n_features : int, float or "sqrt"
        The size of a subspace: a count, a share of the features, or the square root of their number.
    n_candidates : int, optional
        How many subspaces to draw; by default 20 for each member.
    measure : str
        The measure that ranks them.
    selection : {"auto", "easiest", "similar", "random"}
        "similar" takes those nearest the median complexity. "auto" takes the easiest of as many candidates
        as validation inside the training data supports, down to no selection at all.
    cv : int, splitter or list of splits
        The validation of "auto". A number means stratified, shuffled folds.
    options : dict, optional
        Further keywords of `survey`, such as `metric`, `scale`, `categorical` and `backend`.
    n_jobs : int, optional
        Threads. By default the survey takes every core and the members one.
    random_state : int, generator or None
        The seed of the candidates, the folds and the members.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    subspaces_ : ndarray of shape (n_estimators, n_features)
        The columns of each member, by their position in the input.
    complexities_ : ndarray of shape (n_estimators,)
        The measure on each member's subspace.
    candidates_, candidate_complexities_ : ndarray
        The same for all the subspaces among which the members' were selected.
    validation_scores_ : dict
        For "auto", the out-of-fold accuracy with each number of candidates that was tried; otherwise empty.
    classes_, n_features_in_, feature_names_in_
        As everywhere in scikit-learn.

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
    def fit(self, X: Any, y: Any) -> Self:
        """Select subspaces of the table `X`, and fit a member on each. `X` is as for `gpucomplexity.profile`."""
        pool = self._checked_pool()
        X = self._table(X, reset=True)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        # Members and predictions have the labels just as they are given.
        y = column_or_1d(to_host(as_array(y, "y")) if is_array_api_obj(y) else y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) == 1:
            raise InputError(f"y has one class, {classes.tolist()[0]!r}; a classifier needs rows of at least two")
        keywords = keeping_rows(self.options or {}) | {"n_jobs": self.n_jobs, "random_state": self.random_state}
        call = Request.of(X, labels, self.measure, keywords, compact=False)
        X, columns = to_host(call.dataset.values), call.dataset.columns
        if len(call.measures) != 1:
            raise InputError(f"measure is {self.measure!r}; name a single measure, such as 'mst'")
        seed = call.settings.random_state
        size: Any = math.isqrt(X.shape[1]) if self.n_features == "sqrt" else self.n_features
        candidates = call.job(RandomSubspace(pool, size)).selection.features

        scores: dict[int, float] = {}
        if self.selection == "auto" and pool > self.n_estimators:
            hits = self._validate(call, X, y, classes, candidates)
            scores = {pool: float(hit.mean()) for pool, hit in hits.items()}
            candidates = candidates[: _supported_pool(hits) if hits else self.n_estimators]
        complexities = _complexities(call, call.dataset, candidates)
        chosen = self._select(complexities)
        self.estimators_ = list(self._map(_fitted, self._members(chosen, seed), candidates[chosen], X=X, y=y))
        self.subspaces_, self.complexities_ = columns[candidates[chosen]], complexities[chosen]
        self.candidates_, self.candidate_complexities_ = columns[candidates], complexities
        self.classes_, self.validation_scores_, self.cleaning_ = classes, scores, call.dataset.cleaning
        return self

    @on_device
    def predict_proba(self, X: Any) -> np.ndarray:
        """The members' mean probability of each of `classes_`."""
        dataset = self._cleaned(X)
        subspaces = np.searchsorted(dataset.columns, self.subspaces_)
        votes = self._map(_vote, self.estimators_, subspaces, X=to_host(dataset.values), classes=self.classes_)
        return np.asarray(sum(votes)) / len(self.estimators_)

    @on_device
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _checked_pool(self) -> int:
        """Check the parameters that no survey checks, and say how many subspaces to draw."""
        if self.selection not in SELECTIONS:
            raise InputError(f"selection is {self.selection!r}; use one of {', '.join(SELECTIONS)}")
        given = self.estimator
        if given is not None and not (isinstance(given, BaseEstimator) and is_classifier(given)):
            raise InputError(f"estimator is {given!r}; give a scikit-learn classifier, such as KNeighborsClassifier()")
        if isinstance(self.n_features, str) and self.n_features != "sqrt":
            raise InputError(f"n_features is {self.n_features!r}; give a whole number, a share or 'sqrt'")
        if not isinstance(self.options, Mapping | None):
            raise InputError(f"options is {self.options!r}; give a dict, such as {{'metric': 'manhattan'}}")
        for name in {"n_jobs", "random_state", "checkpoint"}.intersection(self.options or ()):
            remedy = "give it to the classifier itself" if hasattr(self, name) else "it does not apply here"
            raise InputError(f"options has {name!r}; {remedy}")
        members = whole_number("n_estimators", self.n_estimators)
        pool = CANDIDATES_PER_MEMBER * members if self.n_candidates is None else self.n_candidates
        pool = whole_number("n_candidates", pool, least=members)
        return members if self.selection == "random" else pool

    def _select(self, complexities: np.ndarray) -> np.ndarray:
        """The candidates that get a member. Ties go to the one drawn first."""
        rank = np.abs(complexities - np.median(complexities)) if self.selection == "similar" else complexities
        return np.argsort(rank, kind="stable")[: self.n_estimators]

    def _splits(self, call: Request, X: np.ndarray, y: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Each fold's training and test rows. Unlike scikit-learn's stratified folds, ours take classes of any size."""
        if not isinstance(self.cv, numbers.Number):
            rows = np.arange(len(y))  # a split may be a pair of masks
            return [(rows[train], rows[test]) for train, test in check_cv(self.cv, y, classifier=True).split(X, y)]
        folds = min(whole_number("cv", self.cv, least=2), len(y) // 2)
        parts = DataSplit(folds).draw(call.dataset, call.settings.random_state).rows if folds > 1 else []
        return [(np.delete(np.arange(len(y)), part), part) for part in parts]

    def _validate(
        self, call: Request, X: np.ndarray, y: np.ndarray, classes: np.ndarray, candidates: np.ndarray
    ) -> dict[int, np.ndarray]:
        """For each number of candidates, which held-out rows the ensemble of their easiest gets right.

        A fold's scaling, survey and members see its training rows alone. The pools share their members.
        """
        pools = np.unique(np.geomspace(self.n_estimators, len(candidates), POOLS_TRIED).round().astype(int)).tolist()
        hits: dict[int, list[np.ndarray]] = {}
        seed = call.settings.random_state
        for train, test in self._splits(call, X, y):
            known, labels = X[train], y[train]
            if len(np.unique(labels)) < 2:
                continue
            complexities = _complexities(call, _part(call.dataset, train), candidates)
            chosen = [self._select(complexities[:pool]) for pool in pools]
            needed = np.unique(chosen)
            members = list(self._map(_fitted, self._members(needed, seed), candidates[needed], X=known, y=labels))
            votes = self._map(_vote, members, candidates[needed], X=X[test], classes=classes)
            totals = np.zeros((len(pools), len(test), len(classes)))
            for vote, candidate in zip(votes, needed):
                totals[np.any(chosen == candidate, axis=1)] += vote
            for pool, total in zip(pools, totals):
                hits.setdefault(pool, []).append(classes[total.argmax(axis=1)] == y[test])
        return {pool: np.concatenate(parts) for pool, parts in hits.items()}

    def _members(self, candidates: np.ndarray, seed: int) -> Iterator[Any]:
        """Unfitted members, each seeded by its candidate's number."""
        template = DecisionTreeClassifier() if self.estimator is None else self.estimator
        names = [name for name in template.get_params() if name.split("__")[-1] == "random_state"]
        for candidate in candidates.tolist():
            seeds = np.random.default_rng([seed, 4, candidate]).integers(2**31 - 1, size=len(names))
            yield clone(template).set_params(**dict(zip(names, seeds.tolist())))

    def _map(self, function: Any, members: Iterable[Any], subspaces: np.ndarray, **shared: Any) -> Iterator[Any]:
        """`function(member, columns, **shared)` for each member, on `n_jobs` threads."""
        parallel = Parallel(n_jobs=self.n_jobs, prefer="threads", return_as="generator")
        return parallel(delayed(function)(member, columns, **shared) for member, columns in zip(members, subspaces))


def _part(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """The table of some rows, in any order, with the classes that they have."""
    present, labels = np.unique(dataset.labels[rows], return_inverse=True)
    classes = tuple(dataset.classes[at] for at in present)
    xp = namespace(dataset.values)
    values = xp.take(dataset.values, xp.asarray(rows, device=dataset.values.device), axis=0)
    return replace(dataset, values=values, labels=labels, classes=classes, rows=dataset.rows[rows])


def _complexities(call: Request, dataset: Dataset, candidates: np.ndarray) -> np.ndarray:
    """The measure on each of (count, n_features) subspaces. One that was drawn twice is measured once."""
    distinct, back = np.unique(candidates, axis=0, return_inverse=True)
    job = call.job(Subsets(features=dataset.columns[distinct].tolist()), dataset)
    (values,) = call.values(job).values()
    return values[back, 0]


def _fitted(member: Any, columns: np.ndarray, X: np.ndarray, y: np.ndarray) -> Any:
    return member.fit(X[:, columns], y)


def _vote(member: Any, columns: np.ndarray, X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A member's (rows, classes) probabilities or one-hot votes, even if it has not seen every class."""
    vote = np.zeros((len(X), len(classes)))
    if hasattr(member, "predict_proba"):
        vote[:, np.searchsorted(classes, member.classes_)] = member.predict_proba(X[:, columns])
    else:
        vote[np.arange(len(X)), np.searchsorted(classes, member.predict(X[:, columns]))] = 1
    return vote


def _supported_pool(hits: Mapping[int, np.ndarray]) -> int:
    """The most accurate pool, if it beats the smallest, which selects nothing, by over one standard error.

    Selection costs diversity, so it has to show a gain. The error is that of a paired difference in hits.
    """
    plain, best = min(hits), max(hits, key=lambda pool: hits[pool].sum())
    gain = hits[best].sum() - hits[plain].sum()
    return best if gain > math.sqrt(np.count_nonzero(hits[best] != hits[plain])) else plain
