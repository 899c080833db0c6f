"""Which rows are duplicates or near duplicates of each other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils.extmath import row_norms

from ..data.repeats import repeats_of
from .features import Features
from .groups import merge_partitions
from .tasks import Regression, Task

NEAR = 0.1
"""Near duplicates are within this share of the usual distance to a unique point's last neighbour."""
MIN_UNIQUE_POINTS = 10
MANY_FAMILIES = 10
"""With fewer, a table without other rows to compare them with is just a table of clusters."""


@dataclass(frozen=True)
class Duplicates:
    """Which rows are the same observation twice."""

    family: np.ndarray
    """(rows,): a number that a row shares with its duplicates and near duplicates."""
    radius: np.ndarray
    """(unique points,): a new row at this distance or less is a duplicate."""
    by_chance: bool
    """Whether the table is so coarse that different observations coincide. Repeats then count as evidence."""

    @classmethod
    def of(cls, features: Features, task: Task) -> Self:
        """In a coarse table, a numeric `target` can still tell duplicates from rows that only coincide."""
        strata = task.strata
        target = task.given if isinstance(task, Regression) else None
        repeats = repeats_of(features.graph.unique_id, strata, features.levels, features.column, target)
        exact = cls(repeats.family, np.zeros(len(features.graph.first)), repeats.by_chance)
        if repeats.is_coarse or len(features.graph.first) <= MIN_UNIQUE_POINTS:
            return exact
        strata = strata[features.graph.first]
        # One class's duplicates can be lost among the table's chance pairs, or be so many that they set its scale.
        families, radii = zip(
            _near_duplicates(features, np.zeros_like(strata), 0),
            _near_duplicates(features, strata, 1),
            _large_families(features),
        )
        family = merge_partitions(list(families))
        if _are_tight_classes(family, strata):
            return exact
        return cls(family[features.graph.unique_id], np.max(radii, axis=0), False)

    @property
    def kept_together(self) -> np.ndarray:
        """(rows,): rows with one number here are never used to predict each other."""
        return np.arange(len(self.family)) if self.by_chance else self.family

    def distinct(self, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row for each stratum among each set of duplicates; and (rows,), each row's place among those."""
        return np.unique(self.kept_together * len(strata) + strata, return_index=True, return_inverse=True)[1:]


def _near_duplicates(features: Features, parts: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Each unique point's family of near duplicates within its part of the table, and its radius, which may be 0.

    The usual distance is that of the sparsest of the large parts, since oversampling leaves the largest class alone.
    A part has near duplicates if it has `least` for each point, and they stand apart from ordinary neighbours: in any
    number of dimensions, chance puts at least as many pairs between r and 2r as it puts under r.
    """
    (index, distance), sizes = features.graph.nearest, np.bincount(parts)
    radius = NEAR * pd.Series(distance[:, -1]).groupby(parts).median()[np.flatnonzero(sizes >= sizes.max() / 2)].max()
    is_near = (distance <= radius) & (parts[index] == parts[:, None])
    is_beyond = (distance > radius) & (distance <= 2 * radius)
    within, beyond = (np.bincount(parts, pairs.sum(axis=1)) for pairs in (is_near, is_beyond))
    has_duplicates = ((within > 2 * beyond) & (within >= least * sizes))[parts]
    family = _linked(index, is_near & has_duplicates[:, None])
    # Where lists of neighbours end before 2r, they cannot show a gap. A family that stretches on is a dense region.
    crowded = np.flatnonzero(distance[:, -1] <= 2 * radius)
    leaders = np.unique(family, return_index=True)[1][family[crowded]]
    is_far = (
        row_norms(features.points[features.graph.first[crowded]] - features.points[features.graph.first[leaders]])
        > 2 * radius
    )
    is_dense = (np.bincount(family[crowded], is_far, len(family)) > np.bincount(family, None, len(family)) / 2)[family]
    return np.where(is_dense, -1 - np.arange(len(family)), family), np.where(has_duplicates & ~is_dense, radius, 0.0)


def _large_families(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """As `_near_duplicates`, for families so large that most lists of neighbours hold nothing else.

    Their scale is then the distance between families. There must be many, each a tenth as wide as that at most.
    """
    index, distance = features.graph.nearest
    family = _linked(index, distance <= 2 * np.median(distance[:, -1]))
    leaders, sizes = np.unique(family, return_index=True, return_counts=True)[1:]
    radius, is_tight = 0.0, np.zeros(len(family), bool)
    if np.median(sizes[family]) <= len(family) / MANY_FAMILIES:
        points = features.points[features.graph.first[leaders]]
        radius = NEAR * np.median(features.graph.search(points).distance[family, 0])
        is_far = row_norms(features.points[features.graph.first] - points[family]) > radius
        is_tight = (np.bincount(family, is_far) == 0)[family]
    is_tight &= is_tight.mean() > 0.5
    return np.where(is_tight, family, -1 - np.arange(len(family))), radius * is_tight


def _linked(index: np.ndarray, is_link: np.ndarray) -> np.ndarray:
    """Each point's connected component under the flagged ones of its neighbours."""
    ids, ranks = np.nonzero(is_link)
    links = coo_array((np.ones(len(ids), bool), (ids, index[ids, ranks])), shape=(len(index), len(index)))
    return connected_components(links, directed=False)[1]


def _are_tight_classes(family: np.ndarray, strata: np.ndarray) -> bool:
    """Whether each stratum is one family, but for strays. As duplicates, they would leave no class a row to test on."""
    pairs, counts = np.unique(family * len(strata) + strata, return_counts=True)
    of_family, of_stratum = np.divmod(pairs, len(strata))
    is_main = counts > np.bincount(strata)[of_stratum] / 2
    is_second = ~is_main & (counts > np.maximum(np.bincount(family)[of_family] / 2, 1))
    return is_main.sum() == len(np.unique(strata)) and not is_second.any()


def duplicates_of_test_rows(
    features: Features, task: Task, duplicates: Duplicates, test_y: np.ndarray
) -> tuple[np.ndarray, bool]:
    """(test rows,): the position in X of the row that each duplicates, or -1; and whether they only coincide.

    Where identical training rows are duplicates only if their numeric targets agree, so are test rows.
    """
    graph = features.graph
    point = graph.test_nearest.index[:, 0]
    distance = graph.test_nearest.distance[:, 0]
    if isinstance(task, Regression) and len(np.unique(duplicates.family)) > len(graph.first):
        if np.isnan(test_y).all():
            return np.where(distance == 0, earliest(graph.unique_id, features.position)[point], -1), True
        first = pd.Series(features.position).groupby([graph.unique_id, task.given]).min()
        same = first.reindex(pd.MultiIndex.from_arrays([point, test_y]), fill_value=-1).to_numpy()
        return np.where(distance == 0, same, -1), duplicates.by_chance
    nearest = earliest(graph.unique_id, features.position)[point]
    return np.where(distance <= duplicates.radius[point], nearest, -1), duplicates.by_chance


def earliest(keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """For each key from 0, the least of its positions."""
    least = np.full(keys.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(least, keys, positions)
    return least
