"""What a rule may say of one column, in the user's names and units."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...data.validation.names import shown
from ..dates import time_text
from ..features import Features, column_variances, dense

MAX_FEATURES = 40
MAX_CATEGORIES = 30
MAX_SCREENED_CELLS = 5_000_000
QUANTILES = np.array([0.02, *np.arange(1, 20) / 20, 0.98])
SLACK = 0.015
"""A threshold may move by this share of the rows to become a round number."""
DAY = 86_400
COMPARISONS = {"<=": operator.le, ">": operator.gt, "==": operator.eq, "!=": operator.ne}


class Condition(NamedTuple):
    """A feature's value compared with a number or a category's code. A missing number meets only "is missing"."""

    feature: int
    relation: str
    value: float = np.nan

    @property
    def is_category(self) -> bool:
        return self.relation not in ("<=", ">")

    def holds(self, values: np.ndarray) -> np.ndarray:
        """For some of the feature's `values_of`."""
        return np.isnan(values) if self.relation == "is missing" else COMPARISONS[self.relation](values, self.value)


def values_of(features: Features, feature: int) -> np.ndarray:
    """(rows,): a feature's numbers with NaN for a missing one, or its categories' codes."""
    values = features.column(feature).astype(float)
    return values if features.levels[feature] else np.where(features.is_missing(feature), np.nan, values)


def promising_features(features: Features, rows: np.ndarray, losses: np.ndarray) -> list[int]:
    """All features but free text; of very many, those that go most with the `losses` of some `rows`."""
    usable = np.flatnonzero(~features.is_text)
    if len(usable) <= MAX_FEATURES:
        return usable.tolist()
    cells_per_row = features.points.size / features.n_rows  # of a sparse table, those that are stored
    step = int(np.ceil(len(rows) / max(MAX_SCREENED_CELLS / max(cells_per_row, 1), 500)))
    points = features.points[rows[::step]]
    centred = losses[::step] - losses[::step].mean()
    covariance = dense((points * centred[:, None]).sum(axis=0)).ravel()
    strength = np.zeros(len(features.names))
    np.maximum.at(strength, features.feature_of, np.abs(covariance) / np.sqrt(column_variances(points) + 1e-300))
    return np.sort(usable[np.argsort(-strength[usable], kind="stable")[:MAX_FEATURES]]).tolist()


def conditions_on(features: Features, feature: int, values: np.ndarray) -> Iterator[Condition]:
    """The conditions that are worth trying on some of a feature's `values_of`."""
    known = np.sort(values[~np.isnan(values)])
    if len(known) < len(values):
        yield Condition(feature, "is missing")
    distinct, counts = np.unique(known, return_counts=True)
    is_date = features.names[feature] in features.table.dates
    if features.levels[feature] or (len(distinct) <= 2 and not is_date):
        for value in distinct[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]].tolist():
            yield Condition(feature, "==", value)
            if len(distinct) > 2:
                yield Condition(feature, "!=", value)
    elif len(distinct) <= MAX_CATEGORIES:
        yield from (Condition(feature, relation, value) for value in distinct[:-1].tolist() for relation in ("<=", ">"))
    else:
        lows, highs = (known[((QUANTILES + shift) * len(known)).astype(int)].tolist() for shift in (-SLACK, SLACK))
        for threshold in dict.fromkeys(map(_whole_day if is_date else _roundest, lows, highs)):
            yield Condition(feature, "<=", threshold)
            yield Condition(feature, ">", threshold)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 0.0
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 17))
    return next((value for value in rounded if low <= value <= high), low)


def _whole_day(low: float, high: float) -> float:
    """A time in seconds from `low` to `high`, at midnight if there is one."""
    midnight = high // DAY * DAY
    return midnight if midnight >= low else float(np.ceil(low))


def rule_text(features: Features, rule: Sequence[Condition]) -> str:
    """Such as "tenure <= 6 and Contract == 'monthly'"."""
    ordered = sorted(rule, key=lambda each: (each.feature, each.relation != ">"))
    return " and ".join(_text(features, condition) for condition in ordered)


def _text(features: Features, condition: Condition) -> str:
    feature, relation, value = condition
    name = features.names[feature]
    if relation == "is missing":
        return f"{name} is missing"
    if features.levels[feature]:
        category = features.dataset.schema.categories[feature][int(value)]
        if category is None:
            return f"{name} is missing" if relation == "==" else f"{name} is not missing"
        return f"{name} {relation} {shown(category)}"
    number = time_text(value) if name in features.table.dates else repr(value).removesuffix(".0")
    return f"{name} {relation} {number}"
