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
from ..data.subsets import DataSplit, RandomSubspace, Subsets
from ..data.validation.arrays import as_array
from ..data.validation.estimators import CleansInput, keeping_rows
from ..errors import InputError
from ..measures import MEASURES, resolve
from ..options import whole_number
from .estimators import checked_options, class_labels, votes_of
from .request import Request

SELECTIONS = ("auto", "easiest", "similar", "random")
CANDIDATES_PER_MEMBER = 20
POOLS_TRIED = 4
"""From no selection to the strictest, in equal ratios."""


class ComplexitySubspaceClassifier(CleansInput, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A random subspace ensemble (Ho) that draws many subspaces and trains members on those it selects.

    The candidates are surveyed in one batch on the scaled training data, on its device. Members are on the CPU. They
    see all rows, and their columns unscaled, with gaps filled and categories as codes.
    The ensemble averages their probabilities, or their votes if they give none. Copies count once in the survey.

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
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Select subspaces of the table `X`, and fit a member on each. `X` is as for `gpucomplexity.profile`.

        `sample_weight` weighs the rows for the members and in validation. The survey only leaves out those of weight 0.
        """
        pool = self._checked_pool()
        keywords = keeping_rows(checked_options(self)) | {"n_jobs": self.n_jobs, "random_state": self.random_state}
        X = self._table(X, reset=True)
        y, classes, labels = class_labels(self, X, y)
        call = Request.of(X, labels, self.measure, keywords, compact=False, every_row=True)
        X, columns = to_host(call.dataset.values), call.dataset.columns
        if len(call.measures) != 1:
            raise InputError(f"measure is {self.measure!r}; name a single measure, such as 'mst'")
        weights = self._checked_weights(sample_weight, labels)
        rows = _Rows(X, y, weights, *observations(X, labels, call.dataset.levels))
        seed = call.settings.random_state
        size: Any = math.isqrt(X.shape[1]) if self.n_features == "sqrt" else self.n_features
        candidates = call.job(RandomSubspace(pool, size)).selection.features

        scores: dict[int, float] = {}
        if self.selection == "auto" and pool > self.n_estimators:
            hits, total = self._validate(call, rows, classes, candidates)
            scores = {pool: float(hit.sum() / total) for pool, hit in hits.items()}
            candidates = candidates[: _supported_pool(hits) if hits else self.n_estimators]
        everyone = rows.weighty(np.arange(len(y)))
        complexities = _complexities(call, rows.distinct(everyone), candidates)
        chosen = self._select(complexities)
        self.estimators_ = list(
            self._map(_fitted, self._members(chosen, seed), candidates[chosen], **rows.of(everyone))
        )
        self.subspaces_, self.complexities_ = columns[candidates[chosen]], complexities[chosen]
        self.candidates_, self.candidate_complexities_ = columns[candidates], complexities
        self.classes_, self.validation_scores_, self.cleaning_ = classes, scores, call.dataset.cleaning
        return self

    @on_device
    def predict_proba(self, X: Any) -> np.ndarray:
        """The members' mean probability of each of `classes_`."""
        dataset = self._cleaned(X)
        subspaces = np.searchsorted(dataset.columns, self.subspaces_)
        votes = self._map(votes_of, self.estimators_, subspaces, X=to_host(dataset.values), classes=self.classes_)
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
        members = whole_number("n_estimators", self.n_estimators)
        pool = CANDIDATES_PER_MEMBER * members if self.n_candidates is None else self.n_candidates
        pool = whole_number("n_candidates", pool, least=members)
        return members if self.selection == "random" else pool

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
        """The candidates that get a member. Ties go to the one drawn first."""
        hardness = complexities * MEASURES[resolve(self.measure)[0]].sign
        rank = np.abs(hardness - np.median(hardness)) if self.selection == "similar" else hardness
        return np.argsort(rank, kind="stable")[: self.n_estimators]

    def _splits(self, call: Request, rows: _Rows) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Each fold's training and test rows. Ours take classes of any size, and keep the copies of a row together."""
        everyone = np.arange(len(rows.y))
        if not isinstance(self.cv, numbers.Number):  # a split may be a pair of masks
            splits = check_cv(self.cv, rows.y, classifier=True).split(rows.X, rows.y)
            return [(everyone[train], everyone[test]) for train, test in splits]
        distinct = rows.distinct(rows.weighty(everyone))
        if len(distinct) == len(everyone) and (rows.weights is None or (rows.weights == 1).all()):
            distinct = everyone  # otherwise they go by content, so that repeats and weights give the same folds
        folds, seed = min(whole_number("cv", self.cv, least=2), len(distinct) // 2), call.settings.random_state
        parts = DataSplit(folds).draw(with_rows(call.dataset, distinct), seed).rows if folds > 1 else []
        masks = (np.isin(rows.observation, rows.observation[distinct[part]]) for part in parts)
        return [(everyone[~test], everyone[test]) for test in masks]

    def _validate(
        self, call: Request, rows: _Rows, classes: np.ndarray, candidates: np.ndarray
    ) -> tuple[dict[int, np.ndarray], float]:
        """For each number of candidates, the weight of each held-out observation that the ensemble of their easiest
        gets right; and the weight of all.

        A fold's scaling, survey and members see its training rows alone. The pools share their members.
        """
        pools = np.unique(np.geomspace(self.n_estimators, len(candidates), POOLS_TRIED).round().astype(int)).tolist()
        hits: dict[int, list[np.ndarray]] = {}
        seed, tested = call.settings.random_state, 0.0
        for train, test in (map(rows.weighty, split) for split in self._splits(call, rows)):
            if len(np.unique(rows.y[train])) < 2 or not len(test):
                continue
            complexities = _complexities(call, rows.distinct(train), candidates)
            chosen = [self._select(complexities[:pool]) for pool in pools]
            needed = np.unique(chosen)
            members = list(self._map(_fitted, self._members(needed, seed), candidates[needed], **rows.of(train)))
            votes = self._map(votes_of, members, candidates[needed], X=rows.X[test], classes=classes)
            totals = np.zeros((len(pools), len(test), len(classes)))
            for vote, candidate in zip(votes, needed):
                totals[np.any(chosen == candidate, axis=1)] += vote
            weights = np.ones(len(test)) if rows.weights is None else rows.weights[test]
            tested += weights.sum()
            for pool, total in zip(pools, totals):
                is_right = classes[total.argmax(axis=1)] == rows.y[test]
                hits.setdefault(pool, []).append(np.bincount(rows.observation[test], weights * is_right))
        return {pool: np.concatenate(parts) for pool, parts in hits.items()}, tested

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


@dataclass(frozen=True)
class _Rows:
    """The training rows on the host, and the two results of `observations`."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    first: np.ndarray
    observation: np.ndarray

    def weighty(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.weights is None else rows[self.weights[rows] > 0]

    def distinct(self, rows: np.ndarray) -> np.ndarray:
        """One row for each observation among `rows`."""
        return self.first[np.unique(self.observation[rows])]

    def of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The keywords of a member's `fit`."""
        weights = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        return {"X": self.X[rows], "y": self.y[rows], **weights}


def _complexities(call: Request, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The measure on some rows in each of (count, n_features) subspaces. One that was drawn twice is measured once."""
    dataset = with_rows(call.dataset, rows)
    distinct, back = np.unique(candidates, axis=0, return_inverse=True)
    job = call.job(Subsets(features=dataset.columns[distinct].tolist()), dataset)
    (values,) = call.values(job).values()
    return values[back, 0]


def _fitted(member: Any, columns: np.ndarray, X: np.ndarray, y: np.ndarray, **weights: np.ndarray) -> Any:
    return member.fit(X[:, columns], y, **weights)


def _supported_pool(hits: Mapping[int, np.ndarray]) -> int:
    """The most accurate pool, if it beats the smallest, which selects nothing, by over one standard error.

    Selection costs diversity, so it has to show a gain. The error is that of a paired difference in hits.
    """
    plain, best = min(hits), max(hits, key=lambda pool: hits[pool].sum())
    gain = hits[best] * 1.0 - hits[plain]
    return best if gain.sum() > math.sqrt(gain @ gain) else plain
