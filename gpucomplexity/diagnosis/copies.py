"""Copies, near copies and outliers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..data.repeats import repeat_by_chance, with_target
from .space import Space

NEAR = 0.1
"""Near copies are within this share of the usual distance to a unique point's last neighbour."""
FEWEST_FAMILIES = 4
OUTLIER_NEIGHBOURS = 10


@dataclass(frozen=True)
class Copies:
    """Which rows are the same observation twice."""

    family: np.ndarray
    """(rows,): a number that a row shares with its copies and near copies."""
    radius: float
    """Rows at this distance or less are copies."""
    by_chance: bool
    """Whether the table is so coarse that different observations coincide. Repeats then count as evidence."""

    @classmethod
    def of(cls, space: Space, strata: np.ndarray, target: np.ndarray | None = None) -> Self:
        """In a coarse table, a numeric `target` can still tell copies from rows that only coincide."""
        if repeat_by_chance(space.unique_id, strata, space.dataset.levels, space.column):
            if target is None:
                return cls(space.unique_id, 0.0, True)
            family, by_chance = with_target(space.unique_id, target, strata, space.dataset.levels, space.column)
            return cls(family, 0.0, by_chance)
        index, distance = space.nearest_unique
        radius = _near_copy_radius(distance)
        ids, ranks = np.nonzero(distance <= radius)
        links = coo_array((np.ones(len(ids), bool), (ids, index[ids, ranks])), shape=(len(index), len(index)))
        family = connected_components(links, directed=False)[1].astype(np.int64)[space.unique_id]
        # Near rows that make up a whole stratum are a tight class, unless other strata have as many copies of a row.
        is_tight = np.bincount(strata[cls(family, radius, False).distinct(strata)[0]])[strata] < FEWEST_FAMILIES
        is_tight, size = np.isin(family, family[is_tight]), np.bincount(family[space.first])[family]
        is_tight &= size > size[~is_tight].max(initial=0)
        family = np.unique(np.where(is_tight, -1 - space.unique_id, family), return_inverse=True)[1]
        return cls(family, 0.0 if is_tight.mean() > 0.5 else radius, False)

    @property
    def kept_together(self) -> np.ndarray:
        """(rows,): rows with one number here are never used to predict each other."""
        return np.arange(len(self.family)) if self.by_chance else self.family

    def distinct(self, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row for each stratum among each set of copies; and (rows,), each row's place among those."""
        return np.unique(self.kept_together * len(strata) + strata, return_index=True, return_inverse=True)[1:]


def _near_copy_radius(distance: np.ndarray) -> float:
    """The distance under which unique points are near copies, or 0 if they do not stand apart from ordinary neighbours.

    In any number of dimensions, chance puts at least as many pairs between r and 2r as it puts under r.
    """
    if not distance.size:
        return 0.0
    radius = NEAR * float(np.median(distance[:, -1]))
    within, beyond = np.count_nonzero(distance <= radius), np.count_nonzero(distance <= 2 * radius)
    return radius if within > 2 * (beyond - within) and distance.shape[1] >= OUTLIER_NEIGHBOURS else 0.0


def are_outliers(distance: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which rows pass Tukey's fence in the logarithm of their mean distance to their nearest unique points.

    Both arguments are (rows, k) distances; the fence comes from `usual`. On a grid its quartiles may coincide, so
    they count as at least 10 % apart.
    """
    if not usual.size:
        return np.zeros(len(distance), bool)
    low, high = np.quantile(usual[:, :OUTLIER_NEIGHBOURS].mean(axis=1), [0.25, 0.75])
    return distance[:, :OUTLIER_NEIGHBOURS].mean(axis=1) > high * max(high / (low or 1), 1.1) ** 1.5
