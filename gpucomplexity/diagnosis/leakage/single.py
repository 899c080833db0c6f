"""Whether one column gives the target away: in all rows, in those where it is known, or by having a value at all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from .column import Column
from .rules import EXACT, full_tree, pruned_tree, smooth, unexplained
from .target import LeakCandidate, Target

MIN_BY_CHANCE = 15
"""A column marks a class only if chance would put so many of its values into other classes."""
MIN_SHARE_BESIDE_STAND_IN = 0.2
"""A value that nearly all rows have, such as a capital gain of 0, is the rule and not a code for "unknown"."""
SCREEN = 0.25
"""Rules are only tried if neighbours in a column's order differ at most this much, relative to the baseline."""


def single_suspect(column: Column, target: Target, others: Sequence[Column]) -> LeakCandidate | None:
    """`others` are columns that may explain where this one has values."""
    if not target.is_numeric and column.is_missing.any() and (suspect := _by_presence(column, target, others)):
        return suspect
    for how, part in _parts(column, target):
        if _roughness(column, part) <= SCREEN and part.has_enough_observations:
            share = _unexplained_alone(column, part)
            if share <= part.tolerance:
                return LeakCandidate((column,), how, part, share, _is_exact(column, part, share))
    return None


def _parts(column: Column, target: Target) -> Iterator[tuple[Literal["everywhere", "where known"], Target]]:
    """All rows; those with a value; and those with a value that is no stand-in."""
    yield "everywhere", target
    known = target
    if column.is_missing.any():
        known = target.within(np.flatnonzero(~column.is_missing))
        yield "where known", known
    if len(known.rows) and (stand_in := _stand_in(column, known)) is not None:
        rows = known.rows[column.ranks[known.rows] != stand_in]
        is_code = len(np.unique(column.ranks[rows])) <= 2 * (target.codes.max() + 1)
        if is_code or len(rows) >= MIN_SHARE_BESIDE_STAND_IN * len(known.rows):
            yield "where known", target.within(rows)


def _stand_in(column: Column, target: Target) -> int | None:
    """The rank of a value that may stand for "unknown".

    It is the one over which the target spreads most, if that is a category, the commonest value or, like -999, an end.
    """
    ranks = column.ranks[target.rows]
    sizes = np.bincount(ranks)
    if target.is_numeric:
        spread = np.bincount(ranks, target.ranks**2) - np.bincount(ranks, target.ranks) ** 2 / np.maximum(sizes, 1)
    else:
        n_classes = target.codes.max() + 1
        cells, counts = np.unique(ranks * n_classes + target.codes, return_counts=True)
        spread = sizes - np.bincount(cells // n_classes, counts**2) / np.maximum(sizes, 1)
    worst = int(spread.argmax())
    may_be_code = column.is_category or worst in (ranks.min(), ranks.max(), sizes.argmax())
    return worst if may_be_code and spread[worst] > 0 else None


def _roughness(column: Column, target: Target) -> float:
    """How much the targets of neighbours in the column's order differ, as a share of the baseline's loss."""
    if not len(target.rows) or not target.baseline_loss:
        return np.inf
    shuffled = np.random.default_rng(0).permutation(len(target.rows))  # since rows are sorted by the other columns
    order = shuffled[np.argsort(column.ranks[target.rows][shuffled], kind="stable")]
    if target.is_numeric:
        return float(np.sum(np.diff(target.ranks[order]) ** 2)) / 2 / target.baseline_loss
    n_classes = target.codes.max() + 1
    return (np.count_nonzero(np.diff(target.codes[order])) - (n_classes - 1)) / target.baseline_loss


def _unexplained_alone(column: Column, target: Target) -> float:
    """The held-out share. A column that puts the targets in order needs no fit, which would err at the borders."""
    share = unexplained([column], target, [full_tree, pruned_tree, smooth], target.tolerance)
    ranks = column.ranks[target.rows]
    if column.is_category or not np.ptp(ranks):
        return share
    if target.is_numeric:
        return min(share, max(1 - spearmanr(ranks, target.ranks).statistic ** 2, 0.0))
    spans = pd.Series(ranks).groupby(target.codes).agg(["min", "max"]).sort_values("min").to_numpy()
    return 0.0 if (spans[1:, 0] > spans[:-1, 1]).all() else share


def _is_exact(column: Column, target: Target, share: float) -> bool:
    """A measurement may part the classes by nature. A column with only a value or two for each class is a code."""
    n_values = len(np.unique(column.ranks[target.rows]))
    return bool(share < EXACT and (target.is_numeric or n_values <= 2 * (target.codes.max() + 1)))


def _by_presence(column: Column, target: Target, others: Sequence[Column]) -> LeakCandidate | None:
    """A column that has values in one class only, as a date of death does."""
    filled = target.within(np.flatnonzero(~column.is_missing))
    if not len(filled.rows):
        return None
    is_marked = target.values == np.bincount(filled.values).argmax()
    share = _impurity(is_marked, filled.rows)
    if share > target.tolerance or len(filled.observations) * np.mean(~is_marked) < MIN_BY_CHANCE:
        return None
    for other in others:
        if other.name != column.name and (around := _range_around(other, filled.rows)) is not None:
            # A range that holds the whole class is itself a suspect, and excuses nothing.
            is_narrow = np.count_nonzero(is_marked[around]) < (1 - target.tolerance) * np.count_nonzero(is_marked)
            if is_narrow and _impurity(is_marked, around) <= 2 * target.tolerance:
                return None
    return LeakCandidate((column,), "by presence", filled, share)


def _impurity(is_marked: np.ndarray, rows: np.ndarray) -> float:
    """How many of the rows are of other classes, as a share of how many chance would give."""
    return float(np.mean(~is_marked[rows]) / np.mean(~is_marked))


def _range_around(column: Column, rows: np.ndarray) -> np.ndarray | None:
    """All rows within the range, or the categories, that a column has in some `rows`.

    None if that cannot explain why these rows have values: it is mostly missing there, or has no value elsewhere.
    """
    ranks = column.ranks
    own = ranks[rows][~column.is_missing[rows]]
    if 2 * len(own) < len(rows):
        return None
    is_inside = np.isin(ranks, own) if column.is_category else (ranks >= own.min()) & (ranks <= own.max())
    return None if np.all(is_inside | column.is_missing) else np.flatnonzero(is_inside)
