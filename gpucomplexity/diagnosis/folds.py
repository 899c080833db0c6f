"""Splits of the rows that keep groups and copies on one side, and statistics that count each such unit once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

SHARED_TRAINING = 1.5
"""Folds train on each other's rows, so their errors vary more than independent ones (Bates, Hastie and Tibshirani).

The factor is 1 for a model that ignores its training rows, and 2 for one that predicts pairs of rows from each other.
"""


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Units:
    """The independent observations: the caller's groups, or else the families of copies. Arrays are (rows,)."""

    unit: np.ndarray
    """Numbered from 0, without gaps."""
    family: np.ndarray
    """Copies may lie in several groups. One whose family is being predicted is then left out of training."""
    strata: np.ndarray
    """What the folds share evenly."""

    @property
    def count(self) -> int:
        return int(self.unit.max()) + 1

    def dealt(self, rng: np.random.Generator) -> np.ndarray:
        """(rows,): each unit's place in a random order that goes by stratum and size. Modulo k, it is a fold."""
        sizes = np.bincount(self.unit)
        stratum = np.round(np.bincount(self.unit, self.strata) / sizes)
        order = np.lexsort((rng.random(len(sizes)), -np.log2(sizes).astype(int), stratum))
        return np.argsort(order)[self.unit]

    def split(self, train: np.ndarray, test: np.ndarray) -> Split:
        """The rows of two masks, without the training rows that have a copy among the test rows."""
        return Split(np.flatnonzero(train & ~np.isin(self.family, self.family[test])), np.flatnonzero(test))

    def folds(self, count: int, rng: np.random.Generator) -> list[Split]:
        fold = self.dealt(rng) % count
        return [self.split(fold != at, fold == at) for at in range(min(count, self.count))]

    def _variance(self, values: np.ndarray) -> float:
        """That of the mean of (rows,) values, by the cluster-robust formula."""
        totals = np.bincount(self.unit, values - values.mean())
        return float(totals @ totals) * self.count / (self.count - 1) / len(values) ** 2

    def _reach(self, level: float = 0.975) -> float:
        """How many standard errors lie below this quantile."""
        return float(stdtrit(self.count - 1, level) * np.sqrt(SHARED_TRAINING))

    def margin(self, values: np.ndarray) -> float:
        """Half the width of a 95 % interval for the mean of (rows,) held-out values."""
        return float(self._reach() * np.sqrt(self._variance(values)))

    def is_positive(self, values: np.ndarray, level: float = 0.975) -> bool:
        """Whether the mean of (rows,) held-out values is above zero by more than chance allows.

        A few groups say little of chance. If each has several strata and a positive sum, rows are counted instead.
        """
        first = self.strata[np.unique(self.unit, return_index=True)[1]]
        units, mixed = self, np.bincount(self.unit, self.strata != first[self.unit]) > 0
        if mixed.all() and (np.bincount(self.unit, values) > 0).all():
            units = Units(np.unique(self.family, return_inverse=True)[1], self.family, self.strata)
        return units.count > 1 and bool(values.mean() > units._reach(level) * np.sqrt(units._variance(values)))

    def interval(self, wrong: np.ndarray) -> tuple[float, float]:
        """A 95 % interval for the share of (rows,) flags: Wilson's, with Korn and Graubard's effective sample size.

        If all flags are alike, that size comes from how much the units share their strata.
        """
        flags = wrong if wrong.any() != wrong.all() else self.strata == np.bincount(self.strata).argmax()
        size = min(len(wrong), flags.var() / max(self._variance(flags), 1e-300))
        return wilson(wrong.mean(), size, self._reach())


def joined(partitions: list[np.ndarray]) -> np.ndarray:
    """(rows,): numbers from 0 that rows share if a chain of shared numbers in any of the partitions links them."""
    n = len(partitions[0])
    firsts = [np.unique(keys, return_index=True, return_inverse=True)[1:] for keys in partitions]
    ends = np.concatenate([first[back] for first, back in firsts])
    links = coo_array((np.ones(len(ends), bool), (np.arange(len(ends)) % n, ends)), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.int64)


def wilson(share: float, size: float, z: float = 1.96) -> tuple[float, float]:
    middle = (share + z * z / (2 * size)) / (1 + z * z / size)
    reach = z * np.sqrt(share * (1 - share) / size + z * z / (4 * size * size)) / (1 + z * z / size)
    return float(np.clip(middle - reach, 0, share)), float(np.clip(middle + reach, share, 1))


def at_most(rows: np.ndarray, count: float, rng: np.random.Generator) -> np.ndarray:
    """The rows, or a random `count` of them, in their order."""
    return rows if len(rows) <= count else np.sort(rng.choice(rows, int(count), replace=False))
