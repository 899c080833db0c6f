"""Which columns differ between the training rows and the test rows, and in what way.

A change counts if it is large and also significant, with Bonferroni's correction for the number of columns.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.special import chdtrc, kolmogi

from ..data.validation.names import listed, shown
from .checks.words import amount, percent
from .features import Features, column_variances
from .groups import Groups, at_most
from .table import InputTable
from .two_samples import TwoSamples

LEVEL = 0.002
"""The chance of naming any column of two tables that do not differ."""
TESTS_PER_COLUMN = 3
MAX_ROWS = 5000
MAX_COLUMNS = 50
"""Of a table with over three times as many, so many are tested by each of three screens."""
MIN_DISTANCE = 0.1
"""The least share of rows by which two distributions must differ."""
MIN_MISSING = 0.05
MIN_UNSEEN = 0.01
"""The least share of rows with a kind of value that training lacks."""
MIN_FACTOR = 2
MIN_EXPECTED = 10


class ColumnChange(NamedTuple):
    """What changed in one column."""

    column: str
    kind: str
    """'missing values', 'categories', 'unit' or 'distribution'."""
    share: float
    """Of the test rows, at least so many are affected."""
    sentence: str


def column_changes(features: Features, groups: Groups) -> list[ColumnChange]:
    """Each changed column, the most affected first. Test rows may be later, so dates count only by their gaps."""
    table = features.table
    test = features.test
    assert test is not None
    rng = np.random.default_rng(0)
    rows = at_most(np.arange(features.n_rows), MAX_ROWS, rng)
    test_rows = at_most(np.arange(len(test.dataset.rows)), MAX_ROWS, rng)
    samples = TwoSamples(groups.group[rows], LEVEL / TESTS_PER_COLUMN / len(features.names))
    rows = features.order[rows]
    parts_of_dates = {name for names in table.dates.values() for name in names[1:]}
    changes: list[ColumnChange] = []
    for feature in _screened(table, test, rows, test_rows):
        if features.names[feature] not in parts_of_dates:
            changes += _Column(table, test, feature, rows, test_rows, samples).changes()
    return sorted(changes, key=lambda change: -change.share)


def _screened(table: InputTable, test: InputTable, rows: np.ndarray, test_rows: np.ndarray) -> list[int]:
    """The features to test: all, or the categories and those whose mean, spread or gaps differ most."""
    levels = table.dataset.levels
    if len(levels) <= 3 * MAX_COLUMNS:
        return list(range(len(levels)))

    def moments(part: InputTable, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        values = part.values[chosen[: MAX_ROWS * MAX_COLUMNS * 10 // len(levels) + MIN_EXPECTED]]
        values = values if issparse(values) else values.astype(float)
        gaps = 0 if part.missing is None else part.missing[chosen].mean(axis=0)
        return np.ravel(values.mean(axis=0)), np.sqrt(column_variances(values)), gaps

    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        mean, spread, gaps = moments(table, rng.permutation(rows))
        test_mean, test_spread, test_gaps = moments(test, rng.permutation(test_rows))
        both = spread + test_spread
        screens = (test_mean - mean) / both, (test_spread - spread) / both, test_gaps - gaps + np.zeros(len(levels))
    chosen = [np.argsort(-np.abs(np.nan_to_num(screen)), kind="stable")[:MAX_COLUMNS] for screen in screens]
    return np.unique(np.concatenate([*chosen, np.flatnonzero(levels)])).tolist()


@dataclass(frozen=True)
class _Column:
    """One feature, in samples of the training rows and of the test rows."""

    table: InputTable
    test: InputTable
    feature: int
    rows: np.ndarray
    test_rows: np.ndarray
    samples: TwoSamples

    @property
    def name(self) -> str:
        return self.table.dataset.feature_names[self.feature]

    def change(self, kind: str, share: float, told: str) -> ColumnChange:
        return ColumnChange(self.name, kind, float(share), f"{shown(self.name)} {told}.")

    def changes(self) -> Iterator[ColumnChange]:
        """Its missing values, and then its other values."""
        is_missing = self.table.is_missing(self.feature)[self.rows]
        test_is_missing = self.test.is_missing(self.feature)[self.test_rows]
        before = is_missing.mean()
        now = test_is_missing.mean()
        least = MIN_MISSING if before else MIN_UNSEEN
        if abs(now - before) >= least and self.samples.shares_differ(is_missing, test_is_missing):
            told = "is empty in all test rows" if now == 1 else f"is missing in {percent(now)} of the test rows"
            yield self.change("missing values", abs(now - before), f"{told}, against {_share(before)} in training")
        if is_missing.all() or test_is_missing.all() or self.name in self.table.dates or self.name in self.table.texts:
            return
        values = self.table.column(self.feature)[self.rows[~is_missing]]
        test_values = self.test.column(self.feature)[self.test_rows[~test_is_missing]]
        samples = self.samples.among(~is_missing)
        if self.table.dataset.levels[self.feature]:
            codes = values.astype(np.int64), test_values.astype(np.int64)
            found = self._new_categories(*codes, samples) or self._other_shares(*codes, samples)
        else:
            numbers = values.astype(float), test_values.astype(float)
            found = self._other_numbers(*numbers, samples) or self._out_of_range(*numbers, samples)
        if found:
            yield found

    def _new_categories(self, codes: np.ndarray, test_codes: np.ndarray, samples: TwoSamples) -> ColumnChange | None:
        """New categories are expected as often as training has ones that occur once (Good and Turing)."""
        known = self.table.dataset.schema.categories[self.feature]
        is_new = test_codes == len(known)
        counts = np.bincount(self.table.column(self.feature).astype(np.int64))
        is_rare = counts[codes] == 1
        if is_new.mean() < is_rare.mean() + MIN_UNSEEN:
            return None
        if not samples.shares_differ(is_rare, is_new, clustered_like=codes == np.bincount(codes).argmax()):
            return None
        names = self.test.new_categories.get(self.name, ())
        told = f"has {'the new category' if len(names) == 1 else 'new categories'} {listed(names, 3)}".strip()
        told += f" in {percent(is_new.mean())} of the test rows"
        shares = np.bincount(codes, minlength=len(known)) / len(codes)
        is_absent = np.bincount(test_codes, minlength=len(known) + 1)[:-1] == 0
        gone = np.flatnonzero(is_absent & (shares * len(test_codes) >= MIN_EXPECTED / 2))
        if len(gone):
            lacking = listed((known[code] for code in gone), 3)
            told += f" and lacks {lacking} ({percent(shares[gone].sum())} in training), as after a renaming"
        return self.change("categories", is_new.mean(), told)

    def _other_shares(self, codes: np.ndarray, test_codes: np.ndarray, samples: TwoSamples) -> ColumnChange | None:
        """Pearson's test of the categories' shares, with the rare ones pooled."""
        known = self.table.dataset.schema.categories[self.feature]
        counts = np.array([np.bincount(each, minlength=len(known) + 1) for each in (codes, test_codes)])
        sizes = counts.sum(axis=1, keepdims=True)
        is_common = counts.sum(axis=0) * sizes.min() / sizes.sum() >= MIN_EXPECTED
        is_common[-1] = False
        pooled = np.column_stack([counts[:, is_common], counts[:, ~is_common].sum(axis=1)])
        pooled = pooled[:, pooled.any(axis=0)]
        distance = np.abs(pooled[0] / sizes[0] - pooled[1] / sizes[1]).sum() / 2
        if distance < MIN_DISTANCE:
            return None
        shares = counts[:, :-1] / sizes
        most = int(np.abs(shares[1] - shares[0]).argmax())
        expected = sizes * pooled.sum(axis=0) / sizes.sum()
        statistic = ((np.abs(pooled - expected) - 0.5).clip(0) ** 2 / expected).sum()
        if chdtrc(pooled.shape[1] - 1, statistic / samples.design_effect(codes == most)) >= samples.level:
            return None
        before, now = shares[:, most]
        told = f"is {shown(known[most])} in {_share(now)} of the test rows, against {_share(before)} in training"
        return self.change("distribution", distance, told)

    def _other_numbers(self, values: np.ndarray, test_values: np.ndarray, samples: TwoSamples) -> ColumnChange | None:
        """Kolmogorov and Smirnov's test. If one factor undoes the difference, the unit has changed."""
        cut, before, now = _widest_gap(values, test_values)
        distance = abs(now - before)
        if distance < MIN_DISTANCE:
            return None
        error = np.sqrt(samples.design_effect(values <= np.median(values)) * (1 / len(values) + 1 / len(test_values)))
        if distance <= kolmogi(samples.level) * error:
            return None
        with np.errstate(all="ignore"):
            factor = _size(test_values) / _size(values)
        if 0 < factor < np.inf and max(factor, 1 / factor) >= MIN_FACTOR:
            _, *left = _widest_gap(values, test_values / factor)
            # Where values tie, the slightest error in the factor moves all of them.
            ties = np.unique(values[values != 0], return_counts=True)[1].max() / len(values)
            if np.ptp(left) <= min(distance / 3, kolmogi(0.01) * error + ties):
                times = amount(max(factor, 1 / factor), 2)
                told = f"is about {times} times {'larger' if factor > 1 else 'smaller'}, as after a change of unit"
                return self.change("unit", distance, told)
        side = f"at most {amount(cut, 4)}"
        if now < before:
            side = f"over {amount(cut, 4)}"
            before = 1 - before
            now = 1 - now
        told = f"is {side} in {_share(now)} of the test rows, against {_share(before)} in training"
        return self.change("distribution", distance, told)

    def _out_of_range(self, values: np.ndarray, test_values: np.ndarray, samples: TwoSamples) -> ColumnChange | None:
        """Values beyond all of training's, such as a code for a missing value, that are too few to move the rest."""
        column = self.table.column(self.feature)
        low = column.min()
        high = column.max()
        slack = 1e-6 * max(abs(low), abs(high)) + 0.1 * (high - low)
        is_outside = (test_values < low - slack) | (test_values > high + slack)
        if is_outside.mean() < MIN_UNSEEN:
            return None
        if not samples.shares_differ(np.zeros(len(values), bool), is_outside, values <= np.median(values)):
            return None
        farthest = test_values[np.maximum(low - test_values, test_values - high).argmax()]
        told = f"lies outside its range in training, {amount(low)} to {amount(high)}, in {percent(is_outside.mean())}"
        return self.change("distribution", is_outside.mean(), f"{told} of the test rows, as far as {amount(farthest)}")


def _widest_gap(values: np.ndarray, test_values: np.ndarray) -> tuple[float, float, float]:
    """The value at which two distribution functions differ most, and both of them there."""
    both = np.sort(np.concatenate([values, test_values]))
    # Values that differ only by the error of float32 are equal.
    cuts = both + np.minimum(2.0**-22 * np.abs(both), 1e-4 * (both[-1] - both[0]) + 1e-15 * np.abs(both))
    before, now = (np.searchsorted(np.sort(each), cuts, side="right") / len(each) for each in (values, test_values))
    at = np.abs(now - before).argmax()
    return both[at], before[at], now[at]


def _size(values: np.ndarray) -> float:
    """The mean magnitude, which a few far values cannot move."""
    magnitudes = np.abs(values)
    return np.minimum(magnitudes, np.quantile(magnitudes, 0.95)).mean()


def _share(share: float) -> str:
    return "none" if share == 0 else "all" if share == 1 else percent(share)
