"""Whether more of the test rows are outliers than of new rows like the training ones."""

from __future__ import annotations

import numpy as np

from ..data.parts import with_rows
from .copies import Copies, are_outliers
from .folds import Units, wilson
from .space import Space

FOLDS, ENOUGH_ROWS = 5, 1000
"""Folds are held out until so many rows have been."""


def has_more_outliers(flags: np.ndarray, usual: float) -> bool:
    """Whether clearly more rows are flagged than twice the `usual` share, and five points."""
    return bool(wilson(flags.mean(), len(flags))[0] > 2 * usual + 0.05)


def usual_outliers(space: Space, copies: Copies, flags: np.ndarray) -> float:
    """The share of outliers to expect among new rows, with which the test rows' `flags` are compared.

    A scaling suits the rows that it was fitted to, so in a skewed or sparse table all new rows lie farther out. If the
    flags are many, training rows are therefore held out from the scaling too.
    """
    distance = space.nearest_unique.distance
    own = float(are_outliers(distance, distance)[space.unique_id].mean())
    if not has_more_outliers(flags, own):
        return own
    unit, found = np.unique(copies.kept_together, return_inverse=True)[1], [np.zeros(0, bool)]
    for train, test in Units(unit, unit, np.zeros_like(unit)).folds(FOLDS, np.random.default_rng(0)):
        if len(train) and len(test) and sum(map(len, found)) < ENOUGH_ROWS:
            known, asked = (with_rows(space.dataset, np.sort(space.order[rows])) for rows in (train, test))
            part = Space(known, space.settings, space.runner)
            nearest = part.search(part.points[part.first], part.points_of(asked))
            found.append(are_outliers(nearest.distance, part.nearest_unique.distance))
    return max(own, float(np.concatenate(found).sum() / max(1, sum(map(len, found)))))
