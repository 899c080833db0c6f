"""Whether a table's identical rows are copies of one observation, or different ones that coincide."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .validation.labels import few


def _repeat_by_chance(
    unique_id: np.ndarray, strata: np.ndarray, levels: np.ndarray, column: Callable[[int], np.ndarray]
) -> bool:
    """Whether every number lies on a grid, and a good part of the repeats survive shuffling each column.

    `unique_id` is (rows,), a number from 0 that identical rows share. Each `column(feature)` is shuffled within the
    (rows,) `strata`, which keeps the repeats that their differences explain. `levels` are the `Dataset`'s.
    """
    n, repeats = len(unique_id), len(unique_id) - unique_id.max() - 1
    if not repeats:
        return False
    most_values = max(few(n), len(np.unique(unique_id * n + strata)) / 2)
    order, keys, rng = np.lexsort((unique_id, strata)), np.zeros(n, np.int64), np.random.default_rng(0)
    for feature in range(len(levels)):
        values, codes = np.unique(column(feature)[order], return_inverse=True)
        if len(values) > most_values and not levels[feature]:
            return False
        shuffled = codes[np.argsort(strata[order] + rng.random(n) / 2)]
        distinct, keys = np.unique(keys * n + shuffled, return_inverse=True)
        if n - len(distinct) < repeats / 4:
            return False
    return True


class Repeats(NamedTuple):
    """What a table's identical rows are."""

    family: np.ndarray
    """(rows,): a number from 0 that they share; in a coarse table, only if they agree in a numeric target too."""
    is_coarse: bool
    """Whether different observations have the same features."""
    by_chance: bool
    """Whether even the rows of a family only coincide. Otherwise they are copies."""


def repeats_of(
    unique_id: np.ndarray,
    strata: np.ndarray,
    levels: np.ndarray,
    column: Callable[[int], np.ndarray],
    target: np.ndarray | None = None,
) -> Repeats:
    """The arguments are `_repeat_by_chance`'s, and a numeric `target`, which counts as one more column."""
    is_coarse = _repeat_by_chance(unique_id, strata, levels, column)
    if not is_coarse or target is None:
        return Repeats(unique_id, is_coarse, is_coarse)
    codes = np.unique(target, return_inverse=True)[1]
    family = np.unique(unique_id * len(codes) + codes, return_inverse=True)[1]
    by_chance = _repeat_by_chance(
        family, strata, np.append(levels, 0), lambda at: column(at) if at < len(levels) else codes
    )
    return Repeats(family, True, by_chance)


def observations(
    values: np.ndarray, labels: np.ndarray, levels: np.ndarray, strata: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """One row for each observation of a table on the host, in the order of their content; and each row's place there.

    Rows with the same features and label are one observation, unless they repeat by chance. Labels that are the
    ranks of a numeric target come with its `strata`.
    """
    unique_id = np.unique(values, axis=0, return_inverse=True)[1].ravel()
    keys = unique_id * len(unique_id) + labels
    strata, target = (labels, None) if strata is None else (strata, labels)
    if repeats_of(unique_id, strata, levels, values.T.__getitem__, target).by_chance:
        order = np.argsort(keys, kind="stable")
        return order, np.argsort(order)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
