"""`diagnose` for a numeric target."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from gpucomplexity_backends import Neighbours

from ..data.dataset import Dataset
from ..data.validation.names import counted, listed
from ..engine import Runner
from ..errors import InputError
from ..geometry.responses import clipped_targets
from ..options import Resources, Settings
from .copies import Copies, are_outliers
from .correlations import LEAK, feature_table
from .estimate import fold_count, gain_from_doubling
from .findings import VERDICT, leak_and_shift
from .folds import Units
from .regressors import held_out, pool_at, pooled
from .result import Finding
from .rows import new_neighbour_columns
from .shift import usual_outliers
from .space import Space, is_held_sparse
from .task_results import RegressionDiagnosis

SUSPECT = 5
"""In robust standard deviations of the residuals."""
LEAST_SPREAD = 0.05
"""That deviation counts as at least this share of the target's, or a nearly exact fit would make every miss suspect."""
WORTH_NAMING = 0.02
"""Of the variance."""


def diagnose_regression(
    dataset: Dataset,
    groups: np.ndarray | None,
    test: Dataset | None,
    test_targets: Any,
    settings: Settings,
    resources: Resources,
) -> RegressionDiagnosis:
    """`groups` has a code for each row of the dataset, and `test_targets` are the `checked_test_outcomes`."""
    assert dataset.outcomes is not None
    n, rng = len(dataset.rows), np.random.default_rng([settings.random_state, 2])
    resources = replace(resources, backend="numpy") if is_held_sparse(dataset) else resources
    with Runner(resources, n * (fold_count(n) + (test is not None))) as runner:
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
        if test is not None:
            points = space.points_of(test)
            test_predicted = low + span * (pool_at(space, y, members, points) + centre)
            nearest = space.search(space.points[space.first], points)
            outliers = usual_outliers(space, copies, are_outliers(nearest.distance, space.nearest_unique.distance))

    def unexplained(guess: np.ndarray) -> float:
        return float(np.mean((y - guess) ** 2) / y.var())

    error, residuals = unexplained(predicted), y - predicted
    margin = units.margin((residuals**2 - error * y**2) / y.var())  # the delta method for a ratio of means
    margin = max(margin, 2 * error / units.count)  # which misses what estimating the mean costs
    sizes = [round(np.mean([len(train) for train, _ in splits])) for splits in (halves, folds)]
    curve = pd.DataFrame({"rows": sizes, "error": [unexplained(from_half), error]})
    spread = max(1.4826 * np.median(np.abs(residuals - np.median(residuals))), LEAST_SPREAD * y.std())
    far = SUSPECT * spread * span
    models = pd.Series({name: unexplained(guess) for name, guess in members.items()}).sort_values(kind="stable")
    found = RegressionDiagnosis(
        error,
        (max(0.0, error - margin), error + margin),
        float(span * np.sqrt(np.mean(residuals**2))),
        gain_from_doubling(curve, n) if min(sizes) else np.nan,
        models.rename_axis("model").to_frame("error"),
        feature_table(space, given, unit, importance),
        _row_table(dataset, space.order, given, low + span * (predicted + centre), far, {}),
        replace(space.info, settings=space.info.settings | {"task": "regression"}),
    )
    details = list(_findings(found, n - len(np.unique(copies.kept_together))))
    if test is None:
        return replace(found, details=tuple(details))

    targets = test_targets[:, 0]
    columns, by_chance = _test_copies(space, copies, given, nearest, targets)
    bounds = np.where([low > given.min(), clipped.max() < given.max()], [low, clipped.max()], [-np.inf, np.inf])
    is_counted = ~np.isnan(targets) & ((columns["duplicate_of"] < 0) | by_chance)
    losses = ((np.clip(targets, *bounds) - test_predicted)[is_counted] / span) ** 2 / y.var()
    found = replace(
        found,
        test_error=float(losses.mean()) if len(losses) else None,
        test_rows=_row_table(test, np.arange(len(targets)), targets, test_predicted, far, columns),
    )
    for weight, finding in leak_and_shift(found, by_chance, outliers, _is_above(losses, found.error_interval[1])):
        details.insert(details[0].topic == "leak" if weight > VERDICT else len(details), finding)
    return replace(found, details=tuple(details))


def _row_table(
    dataset: Dataset, at: np.ndarray, target: np.ndarray, predicted: np.ndarray, far: float, more: dict[str, Any]
) -> pd.DataFrame:
    """The public table of a dataset's input, from columns for its rows `at`. A residual beyond `far` is suspect."""
    frame = pd.DataFrame({"target": target, "predicted": predicted, "residual": target - predicted}, dataset.rows[at])
    frame = frame.assign(suspect=frame["residual"].abs() > far, **more)
    rows, flags = pd.RangeIndex(dataset.input_shape[0]), frame.select_dtypes(bool)
    positions = frame.select_dtypes(np.int64).astype("Int64")
    frame = frame.reindex(rows).assign(**flags.reindex(rows, fill_value=False), **positions.mask(positions < 0))
    return frame if dataset.index is None else frame.set_axis(dataset.index)


def _test_copies(
    space: Space, copies: Copies, given: np.ndarray, nearest: Neighbours, targets: np.ndarray
) -> tuple[dict[str, np.ndarray], bool]:
    """The test rows' `new_neighbour_columns`, and whether their repeats only coincide.

    Where identical training rows are copies only if their targets agree, so are test rows.
    """
    columns = new_neighbour_columns(space, copies, nearest)
    if len(np.unique(copies.family)) <= len(space.first):
        return columns, copies.by_chance
    if np.isnan(targets).all():
        return columns, True
    first = pd.Series(space.dataset.rows[space.order]).groupby([space.unique_id, given]).min()
    same = first.reindex(pd.MultiIndex.from_arrays([nearest.index[:, 0], targets]), fill_value=-1).to_numpy()
    return columns | {"duplicate_of": np.where(nearest.distance[:, 0] == 0, same, -1)}, copies.by_chance


def _is_above(losses: np.ndarray, level: float) -> bool:
    """Whether the 95 % interval of the losses' mean lies above a level."""
    n = len(losses)
    return n > 1 and bool(losses.mean() - stdtrit(n - 1, 0.975) * losses.std(ddof=1) / np.sqrt(n) > level)


def _findings(d: RegressionDiagnosis, copies: int) -> Iterator[Finding]:
    (low, high), errors = d.error_interval, d.models["error"]
    if len(leaks := d.features[d.features["leaks"]]):
        where = "" if leaks["correlation"].abs().min() >= LEAK else ", without gaps and values that may stand for them"
        yield Finding(
            "leak",
            f"The target can be read off {listed(leaks.index)}.",
            f"The rank correlation is at least {LEAK} in size{where}.",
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
