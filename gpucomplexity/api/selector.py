"""Feature selection by a forward search over batched surveys."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from gpucomplexity_backends import on_device, to_host
from gpucomplexity_backends.selector import namespace

from ..data.dataset import Dataset
from ..data.parts import with_rows
from ..data.repeats import observations
from ..data.subsets import Selection, SubsetMethod
from ..data.validation.arrays import as_array, take
from ..data.validation.cells import is_instance
from ..data.validation.estimators import CleansInput
from ..data.validation.frames import as_frame, unnested
from ..data.validation.names import counted
from ..engine import Runner
from ..errors import InputError
from ..measures import MEASURES, task_of, words
from ..options import TaskKeywords, whole_number
from .estimators import checked_options, class_labels, has_missing_labels
from .pairs import interacting_pairs
from .request import Request

DEFAULTS = {"k": 10, "scale": "standard"}
"""More neighbours than a survey's make a steadier score, and z-scores let a skewed feature compete with flat noise."""

# benchmarks/diagnose.py measures the accuracy and the time that the constants below give together.
N_PAIRS = 8
"""How many pairs of features each step tries, beside the single ones."""
MAX_SCREENED = 1000
"""Pairs are sought among this many of the best single features."""
HALVING_FACTOR = 4
"""From one round of successive halving to the next, the rows grow and the candidates shrink by this factor."""
SAMPLE_ROUNDS = 2
"""The rounds on samples of the rows, before the one on all rows."""
MIN_CANDIDATES = 6
"""At least this many go on to the next round."""
MIN_SAMPLE_ROWS = 200
"""A round whose sample would be smaller is skipped."""
PATIENCE = 2
"""Without `n_features`, the search ends after this many steps without a gain."""
SEED_STREAM = 9
"""Combined with the seed, so that the samples are independent of its other uses."""

Subset = tuple[int, ...]


class ComplexityFeatureSelector(CleansInput, SelectorMixin, BaseEstimator):
    """Select the features on which the classes are least complex, by a greedy forward search.

    Each step measures, in one batch, the best subset so far with each further feature added. It also tries a few pairs
    of features that work only together. Duplicates count once. On a large table, samples of the rows first rule out
    most candidates.

    Parameters
    ----------
    n_features : int, default=None
        The number of features to select. By default the search ends after two steps that gain less than chance would.
    measure : str, default=None
        The measure to lower: by default "kdn", or "reg_noise" for regression. If it has a value for each class, their
        mean is used, so that small classes count as much as large ones.
    task : {"classification", "regression", "multilabel"}, default=None
        What the target holds; by default classes, unless `measure` is one for regression. Several labels count equally.
    options : dict, default=None
        Further keywords of `survey`, such as `metric`, `categorical` and `backend`. Here `k` defaults to 10, and
        `scale` to "standard".
    n_jobs : int, default=None
        The number of threads; by default one for each core.

    Attributes
    ----------
    support_ : ndarray of shape (n_features_in_,)
        A mask of the selected columns.
    complexities_ : ndarray of shape (n_steps,)
        The measure on the best subset of 1, 2, ... features, on the training rows.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a frame whose column names are all text.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 12))
    >>> ComplexityFeatureSelector().fit(X, X[:, 3] * X[:, 7] > 0).get_support(indices=True).tolist()
    [3, 7]
    """

    def __init__(
        self,
        n_features: int | None = None,
        *,
        measure: str | None = None,
        task: str | None = None,
        options: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_features = n_features
        self.measure = measure
        self.task = task
        self.options = options
        self.n_jobs = n_jobs

    @on_device
    def fit(self, X: Any, y: Any) -> Self:
        """Select features.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows, in any form that `profile` takes.
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
            The target. Rows in which it is missing are left out, with a warning.

        Returns
        -------
        self
            The fitted estimator.
        """
        wanted = None if self.n_features is None else whole_number("n_features", self.n_features)
        keywords = DEFAULTS | checked_options(self) | {"n_jobs": self.n_jobs}
        X = self._table(X, reset=True)
        task = task_of(words(self.measure or ()), self.task)
        measure = self.measure or ("reg_noise" if task == "regression" else "kdn")
        if task == "classification" and not has_missing_labels(y):  # else Request drops those rows
            y = class_labels(self, X, y, "for numbers or several labels, set task")[2]
        if task == "regression":
            keywords.setdefault("metric", "euclidean")
        keywords["task"] = task
        request = Request.of(X, y, measure, keywords, TaskKeywords, compact=False)
        if len(request.measures) != 1:
            raise InputError(f"measure is {self.measure!r}; name a single measure, such as 'kdn'")
        whole = request.dataset
        width = len(whole.columns)
        if wanted and wanted > width:
            raise InputError(f"n_features is {wanted}, but X has {width} feature(s) in use; ask for fewer")
        settings = replace(request.settings, per_class="per_class" in MEASURES[request.measures[0]].outputs)
        rows = observations(to_host(whole.values), whole.labels, is_numeric=task == "regression")[0]
        request = replace(request, dataset=with_rows(whole, rows), settings=settings)

        chosen: Subset = ()
        lowest = np.inf
        complexities = []
        for subset, complexity in _forward_search(request, wanted or width):
            complexities.append(complexity)
            chance = _chance_gain(request.dataset, abs(lowest))
            if wanted or not chosen or complexity < lowest - chance * np.sqrt(len(subset) - len(chosen)):
                chosen = subset
                lowest = complexity
            elif len(subset) - len(chosen) >= PATIENCE:
                break
        self.support_ = np.isin(np.arange(whole.input_shape[1]), whole.columns[list(chosen)])
        self.complexities_ = MEASURES[request.measures[0]].sign * np.array(complexities)
        return self

    @on_device
    def transform(self, X: Any) -> Any:
        """Keep only the selected columns.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array-like of shape (n_rows, n_selected)
            The columns as they are, with their categories and missing values. A pandas or Polars frame stays one.
        """
        chosen = self.get_support(indices=True)
        X = self._table(X, reset=False)
        if is_instance(X, "pandas", "DataFrame") and X.shape[1] == len(self.support_):
            return X.iloc[:, chosen]
        if (frame := as_frame(X)) is not None:
            return unnested(frame)[:, chosen.tolist()].to_native()
        return X.tocsr()[:, chosen] if hasattr(X, "tocsr") else take(X, chosen, axis=1)

    @on_device
    def inverse_transform(self, X: Any) -> Any:
        """Put the selected columns back in their places.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_selected)
            What `transform` returned.

        Returns
        -------
        array of shape (n_rows, n_features_in_)
            It has zeros in the other columns.
        """
        support = self.get_support()
        is_sparse = hasattr(X, "tocsr")
        if not is_sparse:
            X = as_array(X, "X") if (frame := as_frame(X)) is None else np.asarray(frame.to_numpy())
        if X.ndim != 2 or X.shape[1] != support.sum():
            selected = counted(int(support.sum()), "column")
            raise InputError(f"X has shape {X.shape}, but the selection has {selected}; pass what transform returned")
        if is_sparse:
            return super().inverse_transform(X)
        xp = namespace(X)
        padded = xp.concat([X, xp.zeros_like(X[:, :1])], axis=1)
        source = np.where(support, np.cumsum(support) - 1, X.shape[1])  # the column of zeros is the last
        return xp.take(padded, xp.asarray(source, device=X.device), axis=1)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _chance_gain(dataset: Dataset, value: float) -> float:
    """How much the best of many useless features may lower a measure with this value, by chance alone.

    For a share of rows it is a quarter of a standard error, since a useless feature also blurs the neighbours. For a
    regression's mean of squares it is two standard errors: near the level of the noise, that blur costs very little.
    """
    if dataset.outcomes and not dataset.is_multilabel:
        return 2 * value * np.sqrt(3 / len(dataset.rows))
    targets = dataset.outcomes.targets(dataset.labels) if dataset.outcomes else [dataset]
    variances = [np.mean(1 / np.bincount(target.labels)) / len(target.classes) for target in targets]
    return np.sqrt(min(value, 1) * sum(variances)) / len(targets) / 4


def _forward_search(request: Request, max_size: int) -> Iterator[tuple[Subset, float]]:
    """Yield the least complex subset that is found of each size, and its measure times the measure's `sign`."""
    dataset = request.dataset
    width = len(dataset.columns)
    strata = dataset.outcomes.strata(dataset.labels, 5) if dataset.outcomes else dataset.labels
    samples = _nested_samples(strata, request.settings.random_state)
    best: list[Subset] = [()]  # by size
    pairs: list[Subset] = []
    expected_subsets = width * min(max_size, 10) * (2 if samples else 1)  # for the progress bar
    with request.runner(expected_subsets) as runner:
        for size in range(1, max_size + 1):
            grown = [(*best[-1], feature) for feature in range(width)] + [(*best[-2], *pair) for pair in pairs]
            subsets = np.array(list(dict.fromkeys(tuple(sorted(each)) for each in grown if len(set(each)) == size)))
            ranking, complexity = _successive_halving(request, runner, subsets, samples)
            best.append(tuple(subsets[ranking[0]].tolist()))
            yield best[-1], complexity
            if size == 1 and max_size > 1:
                leading = np.sort(ranking[:MAX_SCREENED])
                screened = to_host(dataset.values)[:, leading]
                pairs = leading[interacting_pairs(screened, strata, dataset.levels[leading], N_PAIRS)].tolist()


def _successive_halving(
    request: Request, runner: Runner, subsets: np.ndarray, samples: list[np.ndarray]
) -> tuple[np.ndarray, float]:
    """Rank the subsets from the least complex, and return that ranking with the winner's complexity.

    Only the best on a sample of the rows go on to a larger sample, and finally to all rows (Karnin, Koren and Somekh,
    2013). The others keep the rank that they had when they dropped out.
    """
    ranking = np.arange(len(subsets))
    remaining = np.arange(len(subsets))
    for rows in [*samples, None]:
        if rows is None or len(remaining) > 2 * MIN_CANDIDATES:
            complexities = _complexities(request, runner, subsets[remaining], rows)
            ranking[: len(remaining)] = remaining[np.argsort(complexities, kind="stable")]
            remaining = np.sort(ranking[: max(MIN_CANDIDATES, len(remaining) // HALVING_FACTOR)])
    return ranking, float(complexities.min())


def _nested_samples(strata: np.ndarray, seed: int) -> list[np.ndarray]:
    """Nested samples of the rows, the smallest first. They take from each stratum in turn, so small ones stay whole."""
    shuffled = np.random.default_rng([seed, SEED_STREAM]).permutation(len(strata))
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    rank_in_stratum = np.arange(len(strata)) - np.searchsorted(strata[grouped], strata[grouped])
    order = grouped[np.argsort(rank_in_stratum, kind="stable")]
    sizes = len(strata) // HALVING_FACTOR ** np.arange(SAMPLE_ROUNDS, 0, -1)
    return [np.sort(order[:size]) for size in sizes if size >= max(MIN_SAMPLE_ROWS, 10 * len(np.unique(strata)))]


def _complexities(request: Request, runner: Runner, subsets: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    """The measure times its `sign`, for each of (count, size) subsets of the features, on some rows or on all.

    It is the mean over the classes, if the measure has a value for each, and over the labels.
    """
    dataset = request.dataset
    [name] = request.measures
    chosen = None if rows is None else np.broadcast_to(rows, (len(subsets), len(rows)))
    job = replace(
        request.job(_Drawn(Selection(len(subsets), subsets, chosen))),
        other_targets=dataset.outcomes.targets(dataset.labels) if dataset.outcomes else (),
    )
    runner.start(job)
    first = 1 if request.settings.per_class else 0  # the classes' values follow the overall one
    values = np.column_stack([ledger.values[name][:, first:] for ledger in runner.run(job)])
    if rows is not None:  # a sample may lack a rare label
        values = values[:, ~np.isnan(values).all(axis=0)]
    return np.nan_to_num(MEASURES[name].sign * values.sum(axis=1) / max(1, values.shape[1]), nan=np.inf)


@dataclass(frozen=True)
class _Drawn(SubsetMethod):
    """Subsets that have been drawn already."""

    selection: Selection

    def draw(self, dataset: Dataset, seed: int) -> Selection:
        return self.selection
