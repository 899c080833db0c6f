"""Feature selection by a forward search over batched surveys."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from gpucomplexity_backends import on_device, to_host

from ..data.dataset import Dataset
from ..data.parts import with_rows
from ..data.repeats import observations
from ..data.subsets import Subsets
from ..data.validation.arrays import take
from ..data.validation.cells import is_instance
from ..data.validation.estimators import CleansInput
from ..data.validation.frames import as_frame, unnested
from ..errors import InputError
from ..measures import MEASURES, task_of, words
from ..options import TaskKeywords, whole_number
from .estimators import checked_options, class_labels
from .pairs import interacting_pairs
from .request import Request

DEFAULTS = {"k": 10, "scale": "standard"}
"""More neighbours than a survey's make a steadier score, and z-scores let a skewed feature compete with flat noise."""
PAIRS = 8
"""How many pairs each step tries, beside the single features."""
SCREENED = 1000
"""Among more features than this, pairs are sought among the best single ones."""
PATIENCE = 2
"""Steps without a gain after which the search for a number of features ends."""

Subset = tuple[int, ...]


class ComplexityFeatureSelector(CleansInput, SelectorMixin, BaseEstimator):
    """Selects the features on which the classes are least complex, by a greedy forward search.

    Each step surveys, in one batch, the best subset so far with each further feature, and the one before it with
    each of a few pairs that only work together. Copies of a row count once.

    Parameters
    ----------
    n_features : int, optional
        By default, features are added for as long as they lower the measure by more than chance would.
    measure : str, optional
        The measure to lower: by default "kdn", or "reg_noise" for regression. One that has a value for each class is
        averaged over the classes.
    task : {"classification", "regression", "multilabel"}, optional
        As for `profile`.
    options : dict, optional
        Further keywords of `survey`, such as `metric`, `categorical` and `backend`. `k` is 10 and `scale` "standard".
    n_jobs : int, optional
        Threads; by default one for each core.

    Attributes
    ----------
    support_ : ndarray of shape (n_features_in_,)
        Which columns are selected.
    complexities_ : ndarray
        The measure on the best subset of 1, 2, ... features. It is not held out.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.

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
        """Select among the columns of `X`, which is as for `gpucomplexity.profile`."""
        wanted = None if self.n_features is None else whole_number("n_features", self.n_features)
        keywords = DEFAULTS | checked_options(self) | {"n_jobs": self.n_jobs}
        X = self._table(X, reset=True)
        task = task_of(words(self.measure or ()), self.task)
        measure = self.measure or ("reg_noise" if task == "regression" else "kdn")
        y = class_labels(self, X, y)[2] if task == "classification" else y
        keywords = ({"metric": "euclidean"} if task == "regression" else {}) | keywords | {"task": task}
        call = Request.of(X, y, measure, keywords, TaskKeywords, compact=False)
        if len(call.measures) != 1:
            raise InputError(f"measure is {self.measure!r}; name a single measure, such as 'kdn'")
        whole, width = call.dataset, len(call.dataset.columns)
        if wanted and wanted > width:
            raise InputError(f"n_features is {wanted}, but X has {width} feature(s) in use; ask for fewer")
        settings = replace(call.settings, per_class="per_class" in MEASURES[call.measures[0]].outputs)
        strata = whole.outcomes.strata(whole.labels, 5) if whole.outcomes and task == "regression" else None
        rows = observations(to_host(whole.values), whole.labels, whole.levels, strata)[0]
        call = replace(call, dataset=with_rows(whole, rows), settings=settings)

        chosen: Subset = ()
        complexities, least = [], np.inf
        for subset, complexity in _forward_search(call, wanted or width):
            complexities.append(complexity)
            chance = _chance(call.dataset, abs(least))
            if wanted or not chosen or complexity < least - chance * np.sqrt(len(subset) - len(chosen)):
                chosen, least = subset, complexity
            elif len(subset) - len(chosen) >= PATIENCE:
                break
        self.support_ = np.isin(np.arange(whole.input_shape[1]), whole.columns[list(chosen)])
        self.complexities_ = MEASURES[call.measures[0]].sign * np.array(complexities)
        return self

    @on_device
    def transform(self, X: Any) -> Any:
        """The selected columns as they are, categories and gaps included. A pandas or Polars frame stays one."""
        chosen = self.get_support(indices=True)
        X = self._table(X, reset=False)
        if is_instance(X, "pandas", "DataFrame") and X.shape[1] == len(self.support_):
            return X.iloc[:, chosen]
        if (frame := as_frame(X)) is not None:
            return unnested(frame)[:, chosen.tolist()].to_native()
        return X.tocsr()[:, chosen] if hasattr(X, "tocsr") else take(X, chosen, axis=1)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _chance(dataset: Dataset, value: float) -> float:
    """What the best of many useless features may gain on a measure with this value.

    For a share of rows, a quarter of its standard error: a useless feature also blurs the neighbours. For regression's
    mean of squares, two: near the level of the noise, that blur costs next to nothing.
    """
    if dataset.outcomes and not dataset.is_multilabel:
        return 2 * value * np.sqrt(3 / len(dataset.rows))
    targets = dataset.outcomes.targets(dataset.labels) if dataset.outcomes else [dataset]
    variances = [np.mean(1 / np.bincount(target.labels)) / len(target.classes) for target in targets]
    return np.sqrt(min(value, 1) * sum(variances)) / len(targets) / 4


def _forward_search(call: Request, most: int) -> Iterator[tuple[Subset, float]]:
    """The least complex subset that is found of each size up to `most`, and its measure times that one's `sign`."""
    dataset, width = call.dataset, len(call.dataset.columns)
    best: list[Subset] = [()]
    pairs: list[Subset] = []
    labels = dataset.outcomes.targets(dataset.labels) if dataset.outcomes else ()
    strata = dataset.outcomes.strata(dataset.labels, 5) if dataset.outcomes else dataset.labels
    with call.runner(width * min(most, 10)) as runner:
        for size in range(1, most + 1):
            grown = [(*best[-1], feature) for feature in range(width)] + [(*best[-2], *pair) for pair in pairs]
            subsets = list(dict.fromkeys(tuple(sorted(each)) for each in grown if len(set(each)) == size))
            job = call.job(Subsets(features=dataset.columns[np.array(subsets)].tolist()))
            runner.start(job := replace(job, other_targets=labels))
            values = np.mean([ledger.values[call.measures[0]] for ledger in runner.run(job)], axis=0)
            found = np.nan_to_num(
                MEASURES[call.measures[0]].sign * values[:, call.settings.per_class :].mean(axis=1), nan=np.inf
            )
            best.append(subsets[found.argmin()])
            yield best[-1], float(found.min())
            if size == 1 and most > 1:
                leading = np.sort(np.argsort(found, kind="stable")[:SCREENED])
                screened = to_host(dataset.values)[:, leading]
                pairs = leading[interacting_pairs(screened, strata, dataset.levels[leading], PAIRS)].tolist()
