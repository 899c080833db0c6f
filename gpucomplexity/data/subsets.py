"""The subsets that the members of an ensemble train on."""

from __future__ import annotations

import numbers
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucomplexity_backends import to_host

from ..errors import InputError
from ..options import suggestion, whole_number
from .dataset import Dataset

MAX_SUBSETS = 10_000_000


@dataclass(frozen=True)
class Selection:
    """Drawn subsets, as positions in a checked table. None stands for all features, or all rows."""

    count: int
    features: Any = None
    rows: Any = None

    def shapes(self, dataset: Dataset) -> np.ndarray:
        """(count, 2): the rows and features of each subset."""
        shapes = np.full((self.count, 2), dataset.values.shape)
        for axis, subsets in enumerate((self.rows, self.features)):
            if subsets is not None:
                shapes[:, axis] = subsets.shape[1] if hasattr(subsets, "shape") else [len(subset) for subset in subsets]
        return shapes


class SubsetMethod(ABC):
    """A way of drawing subsets of a table."""

    @abstractmethod
    def draw(self, dataset: Dataset, seed: int) -> Selection: ...


def _count(name: str, value: Any) -> int:
    if whole_number(name, value) > MAX_SUBSETS:
        raise InputError(f"{name} is {value:,}; a survey takes at most {MAX_SUBSETS:,} subsets", argument=name)
    return int(value)


@dataclass(frozen=True)
class RandomSubspace(SubsetMethod):
    """Ho's random subspace method: all rows, and some of the features, drawn without replacement.

    Parameters
    ----------
    n_subsets : int, default=50
        The number of subspaces.
    n_features : int or float, default=0.5
        The size of each: a count, or a share of the features, which is rounded down to at least one. A categorical
        column counts as one feature.
    """

    n_subsets: int = 50
    n_features: int | float = 0.5

    def __post_init__(self) -> None:
        _count("n_subsets", self.n_subsets)
        size = self.n_features
        is_count = isinstance(size, numbers.Integral) and not isinstance(size, bool) and size >= 1
        if not is_count and not (isinstance(size, float | np.floating) and 0 < size <= 1):
            raise InputError(f"n_features is {size!r}; give a whole number, or a share above 0 and up to 1.0")

    def draw(self, dataset: Dataset, seed: int) -> Selection:
        total, size = len(dataset.columns), self.n_features
        size = int(size) if isinstance(size, numbers.Integral) else max(1, int(round(size * total, 9)))
        if size > total:
            raise InputError(f"subspaces of {size} features need more than the table's {total}; ask for fewer")
        rng, step = np.random.default_rng([seed, 1]), max(1, (1 << 20) // total)
        keys = (rng.random((min(step, self.n_subsets - at), total)) for at in range(0, self.n_subsets, step))
        parts = [np.sort(np.argpartition(part, size - 1, axis=1)[:, :size], axis=1) for part in keys]
        return Selection(self.n_subsets, features=np.concatenate(parts))


@dataclass(frozen=True)
class Bootstrap(SubsetMethod):
    """The samples of bagging: all features, and as many rows as the table has, drawn with replacement.

    Parameters
    ----------
    n_subsets : int, default=50
        The number of samples.
    """

    n_subsets: int = 50

    def __post_init__(self) -> None:
        _count("n_subsets", self.n_subsets)

    def draw(self, dataset: Dataset, seed: int) -> Selection:
        return Selection(self.n_subsets, rows=_Resamples((self.n_subsets, len(dataset.rows)), seed))


@dataclass(frozen=True)
class _Resamples:
    """Bootstrap samples, each drawn when it is asked for, so that memory does not grow with their number."""

    shape: tuple[int, int]
    seed: int

    def __getitem__(self, at: int) -> np.ndarray:
        count, n = self.shape
        return np.sort(np.random.default_rng([self.seed, 2, range(count)[at]]).integers(n, size=n))


@dataclass(frozen=True)
class DataSplit(SubsetMethod):
    """All features, and disjoint parts of the rows, whose sizes differ by at most one.

    Parameters
    ----------
    n_parts : int, default=3
        The number of parts.
    n_repeats : int, default=1
        How often to split; there are ``n_parts * n_repeats`` subsets.
    stratify : bool, default=True
        Whether each part gets its share of each class, set of labels, or tenth of a numeric target's rows.
    """

    n_parts: int = 3
    n_repeats: int = 1
    stratify: bool = True

    def __post_init__(self) -> None:
        parts, repeats = whole_number("n_parts", self.n_parts, least=2), whole_number("n_repeats", self.n_repeats)
        _count("n_parts * n_repeats", parts * repeats)

    def draw(self, dataset: Dataset, seed: int) -> Selection:
        n = len(dataset.rows)
        if 2 * self.n_parts > n:
            raise InputError(f"{n} rows cannot make {self.n_parts} parts of two rows or more; ask for fewer")
        rng, parts = np.random.default_rng([seed, 3]), []
        strata = dataset.outcomes.strata(dataset.labels, self.n_parts) if dataset.outcomes else dataset.labels
        for _ in range(self.n_repeats):
            order = rng.permutation(n).astype(np.int32)
            if self.stratify:
                order = order[np.argsort(strata[order], kind="stable")]
            parts += [np.sort(order[part :: self.n_parts]) for part in range(self.n_parts)]
        return Selection(len(parts), rows=parts)


@dataclass(frozen=True, repr=False, eq=False)
class Subsets(SubsetMethod):
    """Subsets of your own choice.

    Parameters
    ----------
    features : list of lists, default=None
        Each subset's columns: positions in X, names, or a boolean mask. The lists may differ in length. By default
        each subset has all the columns.
    rows : list of lists, default=None
        Each subset's rows: positions in X, which may repeat, or a boolean mask. By default each has all the rows.

    Examples
    --------
    >>> Subsets(features=[[0, 1], [2, 3, 4]])
    Subsets(2 lists of features)
    """

    features: Sequence[Any] | None = None
    rows: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        for name, subsets in self._given().items():
            if isinstance(subsets, str) or not hasattr(subsets, "__len__") or not len(subsets):
                raise InputError(f"{name} must be a list with one list for each subset, such as [[0, 1], [2, 3]]")
        if len({len(subsets) for subsets in self._given().values()}) != 1:
            raise InputError("Subsets needs features, rows, or equally many lists of both")

    def _given(self) -> dict[str, Any]:
        return {name: subsets for name, subsets in vars(self).items() if subsets is not None}

    def __repr__(self) -> str:
        return f"Subsets({', '.join(f'{len(subsets)} lists of {name}' for name, subsets in self._given().items())})"

    def draw(self, dataset: Dataset, seed: int) -> Selection:
        names = dict(zip(dataset.feature_names, dataset.columns.tolist()))
        drawn = {}
        for name, subsets in self._given().items():
            kept = dataset.rows if name == "rows" else dataset.columns
            place = np.full(dataset.input_shape[name == "features"], -1)
            place[kept] = np.arange(len(kept))
            known = names if name == "features" else {}
            drawn[name] = [_positions(f"{name}[{at}]", subset, place, known) for at, subset in enumerate(subsets)]
        return Selection(len(next(iter(drawn.values()))), **drawn)


def _positions(name: str, subset: Any, place: np.ndarray, names: dict[str, int]) -> np.ndarray:
    """From positions in the input to positions in the checked table. Rows that were dropped stay dropped."""
    given = to_host(sorted(subset) if isinstance(subset, set | frozenset) else subset)
    if given.ndim != 1 or not given.size:
        raise InputError(f"{name} must be a list of at least one position: give one list for each subset")
    if names and given.dtype.kind in "UO":
        for item in subset:
            if isinstance(item, str) and item not in names:
                raise InputError(f"{name} has {str(item)!r}, which is not a feature{suggestion(item, names)}")
        given = np.array([names.get(item, item) for item in subset])
    if given.dtype == bool and len(given) == len(place):
        given = np.flatnonzero(given)
    if given.dtype.kind not in "iu" or np.any((given < -len(place)) | (given >= len(place))):
        raise InputError(f"{name} must hold whole positions below {len(place)}, or be a mask of that length")
    found = place[given]
    if names and np.any(found < 0):
        raise InputError(f"{name} has column {given[found < 0][0]}, which was left out; name it in keep=")
    if not np.any(found >= 0):
        raise InputError(f"{name} selects nothing that is in use; leave that subset out")
    return found[found >= 0]
