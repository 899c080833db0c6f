"""The independent observations of a table: which rows belong together, and so must stay in one fold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components


@dataclass(frozen=True)
class Groups:
    """Each row's group, set of duplicates and stratum. All three arrays have shape (rows,).

    Without the caller's groups, each set of duplicates is a group. Most groups are then single rows.
    """

    group: np.ndarray
    """Numbered from 0, with no number unused."""
    duplicate_set: np.ndarray
    """Duplicates may lie in several groups. A row whose duplicate is being predicted is then left out of training."""
    strata: np.ndarray
    """What random folds share evenly: the classes, or ranges of a numeric target."""

    @classmethod
    def of(cls, group: np.ndarray, duplicate_set: np.ndarray, strata: np.ndarray) -> Self:
        """The same, from any numbers for the groups."""
        return cls(codes_of(group), duplicate_set, strata)

    @property
    def count(self) -> int:
        return int(self.group.max()) + 1

    def take(self, rows: np.ndarray) -> Groups:
        return Groups.of(self.group[rows], self.duplicate_set[rows], self.strata[rows])

    def shuffled_ranks(self, rng: np.random.Generator) -> np.ndarray:
        """(rows,): the rank of each row's group in a random order that goes by stratum and then by size.

        The rank modulo k is therefore a stratified fold.
        """
        sizes = np.bincount(self.group)
        stratum = np.round(np.bincount(self.group, self.strata) / sizes)
        order = np.lexsort((rng.random(len(sizes)), -np.log2(sizes).astype(int), stratum))
        return np.argsort(order)[self.group]


def codes_of(values: np.ndarray) -> np.ndarray:
    """(rows,): the rank of each value among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def merge_partitions(partitions: list[np.ndarray]) -> np.ndarray:
    """(rows,): numbers from 0, which two rows share if a chain of shared numbers in any partitions links them."""
    n_rows = len(partitions[0])
    leaders = []
    for keys in partitions:
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        leaders.append(first[inverse])
    ends = np.concatenate(leaders)
    links = coo_array((np.ones(len(ends), bool), (np.arange(len(ends)) % n_rows, ends)), shape=(n_rows, n_rows))
    return connected_components(links, directed=False)[1].astype(np.int64)


def at_most(rows: np.ndarray, count: float, rng: np.random.Generator) -> np.ndarray:
    """The ascending `rows`, or a random `count` of them in their order."""
    return rows if len(rows) <= count else np.sort(rng.choice(rows, int(count), replace=False))


def sampled_classes(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` classes, ascending. They are the first to occur among the rows in a random order."""
    classes, first = np.unique(rng.permutation(labels), return_index=True)
    return np.sort(classes[np.argsort(first)[:count]])


def class_sums(points: Any, labels: np.ndarray, n_classes: int = 0) -> np.ndarray:
    """(classes, width): the sum of each class's (rows, width) points. There are at least `n_classes`."""
    shape = max(n_classes, labels.max() + 1), len(labels)
    return csr_array((np.ones(len(labels), points.dtype), (labels, np.arange(len(labels)))), shape) @ points
