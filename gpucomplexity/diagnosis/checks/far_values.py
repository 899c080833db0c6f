"""Values that lie far beyond all others of their column, as a slip or a code such as -999 does."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...data.validation.names import counted, listed, shown
from ..dates import time_text
from ..finding import Finding
from .base import Check, Evidence
from .words import amount, is_or_are

MAX_FAR_SHARE = 0.02
MIN_GAP = 3
"""How far they must lie from the other values, in units of the range of those."""
MIN_DISTINCT = 10
"""A column with fewer other values has no usual range."""


class FarEnd(NamedTuple):
    rows: np.ndarray
    low: float
    high: float
    """The range of the other values."""


class FarValues(Check):
    """A few values lie far beyond all others of their column."""

    topic = "outliers"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        features = evidence.problem.features
        if features.dataset.is_sparse:
            return
        # Such a gap leaves nearly all values in the outer quarter of the range, and so the mean in the outer third.
        ends = {at: far_end(features.column(at)) for at in features.table.lopsided_features()}
        found = {at: end for at, end in ends.items() if end is not None}
        if not found:
            return
        feature, end = next(iter(found.items()))
        values = features.column(feature)[end.rows]
        farthest = np.abs(values - end.low).argmax()
        row = evidence.diagnosis.rows.index[features.position[end.rows[farthest]]]
        count = len(end.rows)
        if features.names[feature] in features.table.dates:
            far, low, high = map(time_text, (values[farthest], end.low, end.high))
        else:
            far, low, high = amount(values[farthest], 6), amount(end.low), amount(end.high)
        told = (
            f"Row {shown(row)} has {far}, where all other rows"
            f"{'' if count == 1 else f' but {count - 1:,}'} have {low} to {high}."
        )
        if len(found) > 1:
            told += f" There are such values in {listed([features.names[at] for at in found][1:], 3)} too."
        yield self.finding(
            "note",
            f"{counted(count, 'value')} of {shown(features.names[feature])} {is_or_are(count)} far from all others.",
            told,
            "Check for a slip, another unit, or a code for a missing value.",
            rows=count,
        )


def far_end(column: np.ndarray) -> FarEnd | None:
    """The few rows at one end of a column that a wide gap parts from the rest, if there are any.

    A long tail has wide gaps too. So for values of one sign the gap must also be wide on a logarithmic scale.
    """
    for sign in (1, -1):
        values = np.sort(sign * column.astype(float))
        counts = np.arange(max(1, int(MAX_FAR_SHARE * len(values))), 0, -1)
        lasts = values[-counts - 1]
        for count in counts[values[-counts] - lasts > MIN_GAP * (lasts - values[0])].tolist():
            last = values[-count - 1]
            rest = values[:-count]
            positive = rest[rest > 0]
            is_tail = rest[0] >= 0 and len(positive) and values[-count] / last < _spread_ratio(positive)
            if len(np.unique(rest)) >= MIN_DISTINCT and not is_tail:
                low, high = sorted([sign * rest[0], sign * last])
                return FarEnd(np.flatnonzero(sign * column > last), low, high)
    return None


def _spread_ratio(positive: np.ndarray) -> float:
    """The ratio of the last decile to the first."""
    low, high = np.quantile(positive, [0.1, 0.9])
    return float(high / low)
