"""Whether a table's identical rows are copies of one observation, or different ones that coincide."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .validation.labels import few


def repeat_by_chance(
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


def observations(values: np.ndarray, labels: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row for each observation of a table on the host, in the order of their content; and each row's place there.

    Rows with the same features and label are one observation, unless they `repeat_by_chance`.
    """
    unique_id = np.unique(values, axis=0, return_inverse=True)[1].ravel()
    keys = unique_id * len(unique_id) + labels
    if repeat_by_chance(unique_id, labels, levels, lambda feature: values[:, feature]):
        order = np.argsort(keys, kind="stable")
        return order, np.argsort(order)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
