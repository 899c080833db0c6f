"""`diagnose` for a numeric target, and for several labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ..batching.responses import clipped_targets
from ..data.dataset import Dataset
from ..data.validation.names import counted, listed
from ..engine import Runner
from ..errors import InputError
from ..options import Resources, Settings
from .copies import Copies
from .estimate import fold_count, gain_from_doubling
from .folds import Units
from .regressors import held_out, pooled
from .result import Finding
from .space import Space, is_held_sparse
from .task_results import RegressionDiagnosis

LEAK = 0.995
"""A feature with so high a Spearman correlation, in size, is the target in other units."""
SUSPECT = 5
"""In robust standard deviations of the residuals."""
LEAST_SPREAD = 0.05
"""That deviation counts as at least this share of the target's, or a nearly exact fit would make every miss suspect."""
WORTH_NAMING = 0.02
"""Of the variance."""


def label_tables(dataset: Dataset) -> Iterator[tuple[object, Dataset]]:
    """Each label of a multilabel table, with its two-class table."""
    assert dataset.outcomes is not None
    for name, target in zip(dataset.outcomes.labels, dataset.outcomes.targets(dataset.labels)):
        yield name, replace(dataset, labels=target.labels, classes=target.classes, outcomes=None)


def diagnose_regression(
    dataset: Dataset, groups: np.ndarray | None, settings: Settings, resources: Resources
) -> RegressionDiagnosis:
    """`groups` has a code for each row of the dataset."""
    assert dataset.outcomes is not None
    n, rng = len(dataset.rows), np.random.default_rng([settings.random_state, 2])
    resources = replace(resources, backend="numpy") if is_held_sparse(dataset) else resources
    with Runner(resources, n * fold_count(n)) as runner:
        space = Space(dataset, settings, runner)
        given = dataset.outcomes.values[dataset.labels[space.order], 0]
        clipped = runner.on_table(dataset, lambda table: clipped_targets(table, settings.scale))[space.order]
        low, span = clipped.min(), np.ptp(clipped)
        centre = ((clipped - low) / span).mean()
        y = (clipped - low) / span - centre

        strata = np.unique(dataset.outcomes.strata(dataset.labels, 5)[space.order], return_inverse=True)[1]
        copies = Copies.of(space, strata, given)
        unit = np.unique(copies.kept_together if groups is None else groups[space.order], return_inverse=True)[1]
        if not unit.any():
            raise InputError("all rows of X are copies of one, so none can be held out; check how X was made")
        units = Units(unit, copies.kept_together, strata)
        folds, halves = units.folds(fold_count(n), rng), units.folds(2, rng)
        members, importance = held_out(space, y, folds)
        predicted, from_half = pooled(members, y, folds), pooled(held_out(space, y, halves)[0], y, halves)

    def unexplained(guess: np.ndarray) -> float:
        return float(np.mean((y - guess) ** 2) / y.var())

    error, residuals = unexplained(predicted), y - predicted
    margin = units.margin((residuals**2 - error * y**2) / y.var())  # the delta method for a ratio of means
    margin = max(margin, 2 * error / units.count)  # which misses what estimating the mean costs
    sizes = [round(np.mean([len(train) for train, _ in splits])) for splits in (halves, folds)]
    curve = pd.DataFrame({"rows": sizes, "error": [unexplained(from_half), error]})
    spread = max(1.4826 * np.median(np.abs(residuals - np.median(residuals))), LEAST_SPREAD * y.std())
    in_units = low + span * (predicted + centre)
    rows = {"target": given, "predicted": in_units, "residual": given - in_units}
    frame = pd.DataFrame(rows, dataset.rows[space.order]).reindex(pd.RangeIndex(dataset.input_shape[0]))
    frame["suspect"] = frame["residual"].abs() > SUSPECT * spread * span
    models = pd.Series({name: unexplained(guess) for name, guess in members.items()}).sort_values(kind="stable")
    found = RegressionDiagnosis(
        error,
        (max(0.0, error - margin), error + margin),
        float(span * np.sqrt(np.mean(residuals**2))),
        gain_from_doubling(curve, n) if min(sizes) else np.nan,
        models.rename_axis("model").to_frame("error"),
        _features(space, given, importance),
        frame if dataset.index is None else frame.set_axis(dataset.index),
        replace(space.info, settings=space.info.settings | {"task": "regression"}),
    )
    return replace(found, details=tuple(_findings(found, n - len(np.unique(copies.kept_together)))))


def _features(space: Space, y: np.ndarray, importance: np.ndarray) -> pd.DataFrame:
    """Each feature's importance, and Spearman's correlation with the target; for a category, the correlation ratio."""

    def standard(values: np.ndarray) -> np.ndarray:
        ranks = rankdata(values) - (len(values) + 1) / 2
        return ranks / (np.linalg.norm(ranks) or 1.0)

    def ratio(values: np.ndarray) -> float:
        """Kelley's epsilon of the ranks, which allows for the number of categories."""
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        left, freedom = 1 - np.sum(np.bincount(codes, target) ** 2 / counts), len(y) - len(counts)
        return np.sqrt(np.clip(1 - left * (len(y) - 1) / freedom, 0, 1)) if freedom >= len(counts) else np.nan

    target, levels = standard(y), space.dataset.levels
    rho = [ratio(space.column(at)) if count else standard(space.column(at)) @ target for at, count in enumerate(levels)]
    names = pd.Index(space.dataset.feature_names, name="feature")
    return pd.DataFrame({"importance": importance, "correlation": rho}, names)


def _findings(d: RegressionDiagnosis, copies: int) -> Iterator[Finding]:
    (low, high), errors = d.error_interval, d.models["error"]
    if leaks := d.features.index[d.features["correlation"].abs() >= LEAK].tolist():
        yield Finding(
            "leak",
            f"The target can be read off {listed(leaks)}.",
            f"The rank correlation is at least {LEAK} in size.",
            "Unless that will be known when you predict, leave it out and diagnose again.",
        )
    interval = f"The 95 % interval is {low:.1%} to {high:.1%}, and the root mean squared error {d.rmse:.3g}."
    if high < 1:
        headline = f"Good models leave about {d.error:.1%} of the target's variance unexplained."
        yield Finding("verdict", headline, interval, "Judge your own model's 1 - R^2 against that.")
        gap, best = errors["linear"] - d.error, errors.drop("linear").idxmin()
        evidence = f"It leaves {errors['linear']:.1%}, and the best other kind, {best}, {errors[best]:.1%}."
        if gap > max(WORTH_NAMING, (high - low) / 2):
            yield Finding("model", "A linear model is not enough.", evidence, "Use a flexible one.")
        else:
            yield Finding("model", "A linear model does about as well as any.", evidence, "Start with one.")
        if d.gain_from_doubling > WORTH_NAMING:
            evidence = f"Twice as many might explain a further {d.gain_from_doubling:.1%} of the variance."
            yield Finding("rows", "More rows should help.", evidence, "Collect more if they are cheap.")
    else:
        headline = f"No model clearly beats the mean: {d.error:.1%} of the target's variance is unexplained."
        yield Finding(
            "verdict", headline, interval, "Check that X and y are in one order, and look for other features."
        )
    if count := len(d.suspects):
        yield Finding(
            "targets",
            f"The target is far from its prediction in {counted(count, 'row')}.",
            f"Each misses by over {SUSPECT} times the usual residual.",
            "Check the suspects for wrong units and slips; a long tail of true values looks the same.",
        )
    if copies:
        yield Finding(
            "copies",
            f"Copies or near copies make up {counted(copies, 'row')}.",
            "They were not used to predict each other here.",
            "Keep them together in your own validation too.",
        )
