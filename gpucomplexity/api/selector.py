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
from .estimators import checked_options, class_labels, has_gaps
from .pairs import interacting_pairs
from .request import Request

DEFAULTS = {"k": 10, "scale": "standard"}
"""More neighbours than a survey's make a steadier score, and z-scores let a skewed feature compete with flat noise."""
PAIRS = 8
"""How many pairs each step tries, beside the single features."""
SCREENED = 1000
"""Among more features than this, pairs are sought among the best single ones."""
HALVING, ROUNDS = 4, 2
"""From each round of a race to the next, rows grow and candidates shrink by this factor; and the rounds on samples."""
FINALISTS, FEWEST_ROWS = 6, 200
"""The fewest candidates that go on, and the fewest rows that they are judged on."""
PATIENCE = 2
"""Steps without a gain after which the search for a number of features ends."""

Subset = tuple[int, ...]


class ComplexityFeatureSelector(CleansInput, SelectorMixin, BaseEstimator):
    """Selects the features on which the classes are least complex, by a greedy forward search.

    Each step surveys, in one batch, the best subset so far with each further feature, and the one before it with
    each of a few pairs that only work together. Copies of a row count once. On a large table, samples of
    the rows first narrow the field.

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
        if task == "classification" and not has_gaps(y):  # such rows are dropped, as everywhere
            y = class_labels(self, X, y, "for numbers or several labels, set task")[2]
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

    @on_device
    def inverse_transform(self, X: Any) -> Any:
        """An array with the selected columns in their old places, and zeros in the others."""
        support, is_sparse = self.get_support(), hasattr(X, "tocsr")
        if not is_sparse:
            X = as_array(X, "X") if (frame := as_frame(X)) is None else np.asarray(frame.to_numpy())
        if X.ndim != 2 or X.shape[1] != support.sum():
            selected = counted(int(support.sum()), "column")
            raise InputError(f"X has shape {X.shape}, but the selection has {selected}; pass what transform returned")
        if is_sparse:
            return super().inverse_transform(X)
        xp = namespace(X)
        padded = xp.concat([X, xp.zeros_like(X[:, :1])], axis=1)
        return xp.take(
            padded, xp.asarray(np.where(support, np.cumsum(support) - 1, X.shape[1]), device=X.device), axis=1
        )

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
    """The least complex subset that is found of each size up to `most`, and its measure times that one's `sign`.

    A step's candidates race by successive halving (Karnin, Koren and Somekh, 2013): only the best on a sample of the
    rows go on to a larger one, and finally to all rows.
    """
    dataset, width = call.dataset, len(call.dataset.columns)
    best: list[Subset] = [()]
    pairs: list[Subset] = []
    strata = dataset.outcomes.strata(dataset.labels, 5) if dataset.outcomes else dataset.labels
    samples = _samples(strata, call.settings.random_state)
    with call.runner(width * min(most, 10) * (1 + bool(samples))) as runner:
        for size in range(1, most + 1):
            grown = [(*best[-1], feature) for feature in range(width)] + [(*best[-2], *pair) for pair in pairs]
            subsets = np.array(list(dict.fromkeys(tuple(sorted(each)) for each in grown if len(set(each)) == size)))
            racing, standing = np.arange(len(subsets)), np.arange(len(subsets))
            for rows in [*samples, None]:
                if rows is None or len(racing) > 2 * FINALISTS:
                    found = _complexities(call, runner, subsets[racing], rows)
                    standing[: len(racing)] = racing[np.argsort(found, kind="stable")]
                    racing = np.sort(standing[: max(FINALISTS, len(racing) // HALVING)])
            best.append(tuple(subsets[standing[0]].tolist()))
            yield best[-1], float(found.min())
            if size == 1 and most > 1:
                leading = np.sort(standing[:SCREENED])
                screened = to_host(dataset.values)[:, leading]
                pairs = leading[interacting_pairs(screened, strata, dataset.levels[leading], PAIRS)].tolist()


def _samples(strata: np.ndarray, seed: int) -> list[np.ndarray]:
    """Nested samples of the rows, the smallest first. They take from each stratum in turn, so small ones stay whole."""
    shuffled = np.random.default_rng([seed, 9]).permutation(len(strata))
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    turn = np.arange(len(strata)) - np.searchsorted(strata[grouped], strata[grouped])
    order, sizes = grouped[np.argsort(turn, kind="stable")], len(strata) // HALVING ** np.arange(ROUNDS, 0, -1)
    return [np.sort(order[:size]) for size in sizes if size >= max(FEWEST_ROWS, 10 * len(np.unique(strata)))]


def _complexities(call: Request, runner: Runner, subsets: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    """The measure times its `sign`, for each of (count, size) subsets of the features, on some rows or on all."""
    dataset, [name] = call.dataset, call.measures
    chosen = None if rows is None else np.broadcast_to(rows, (len(subsets), len(rows)))
    job = replace(
        call.job(_Drawn(Selection(len(subsets), subsets, chosen))),
        other_targets=dataset.outcomes.targets(dataset.labels) if dataset.outcomes else (),
    )
    runner.start(job)
    values = np.column_stack([ledger.values[name][:, call.settings.per_class :] for ledger in runner.run(job)])
    values = values[:, ~np.isnan(values).all(axis=0)] if rows is not None else values  # a sample may lack a rare label
    return np.nan_to_num(MEASURES[name].sign * values.sum(axis=1) / max(1, values.shape[1]), nan=np.inf)


@dataclass(frozen=True)
class _Drawn(SubsetMethod):
    selection: Selection

    def draw(self, dataset: Dataset, seed: int) -> Selection:
        return self.selection
