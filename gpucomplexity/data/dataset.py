"""The checked table that everything past the public boundary works on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gpucomplexity_backends.properties import cached_property

from . import sparsity
from .target import Outcomes

if TYPE_CHECKING:
    from .validation.cleaning import FittedCleaning, Schema


@dataclass(frozen=True, eq=False)
class Dataset:
    """Finite numbers and coded labels, with the way back to the caller's rows and columns."""

    values: Any
    """(rows, features) float64, on the input's device; never written to. A category is its code 0, 1, ...

    A table that was checked as `compact` may be float32, or a SciPy CSR array.
    """
    labels: np.ndarray
    """(rows,) int64 positions in `classes`, on the host. All zero without a target."""
    classes: tuple[Any, ...]
    """The labels that occur, sorted, as plain Python values. Empty without a target."""
    feature_names: tuple[str, ...]
    levels: np.ndarray
    """(features,) int64: how many categories each column has, or 0 for a number."""
    rows: np.ndarray
    """(rows,) int64: each row's position in the input, ascending."""
    columns: np.ndarray
    """(features,) int64: each feature's position in the input, ascending."""
    input_shape: tuple[int, int]
    index: Any = None
    """The input's pandas index, for all its rows, if it had one."""
    notes: tuple[str, ...] = field(default=())
    """What was left out or filled in, as sentences."""
    schema: Schema = field(kw_only=True)
    """How the input's columns were read."""
    outcomes: Outcomes | None = field(default=None, kw_only=True)
    """For regression or several labels, what `labels` are positions in. `classes` is then empty."""
    has_missing: bool = field(default=False, kw_only=True)
    """Whether missing values were filled in. Those that only got the code of a missing category may not count."""

    @property
    def is_multilabel(self) -> bool:
        return bool(self.outcomes and self.outcomes.labels)

    @property
    def is_sparse(self) -> bool:
        return sparsity.is_sparse(self.values)

    @cached_property
    def vectors(self) -> dict[str, list[int]]:
        """For each column of lists, the numeric features that it became: name[0], name[1], ..."""
        names = {name[:-3] for name in self.schema.names if name.endswith("[0]")}
        parts: dict[str, list[int]] = {}
        for at, feature in enumerate(self.feature_names if names else ()):
            name, _, index = feature.rpartition("[")
            if name in names and index[:-1].isdecimal() and not self.levels[at]:
                parts.setdefault(name, []).append(at)
        return parts

    @cached_property
    def _widest(self) -> np.ndarray:
        return np.cumsum(np.sort(np.maximum(self.levels, 1))[::-1])

    def width(self, features: int) -> int:
        """The most coordinates that so many of the features have, with an indicator for each category."""
        return max(features, int(self._widest[min(features, len(self.levels)) - 1]))

    def spared(self, rows: int, features: int) -> tuple[int, int]:
        """If such a subset is better held sparse: about how many values a row stores, and the cells that it spares.

        Otherwise both are 0.
        """
        if self.is_sparse:
            share, cells = self.values.nnz / self.values.shape[0] / self.values.shape[1], rows * features
        else:
            share, cells = features / self.width(features), rows * (self.width(features) - features)
        stored = int(share * self.width(features)) + 1
        return (stored, cells) if sparsity.is_worth_sparing(cells, share) else (0, 0)

    @cached_property
    def cleaning(self) -> FittedCleaning:
        """What puts other rows into this table's form: ``dataset.cleaning.transform(X_new)``.

        Filling gaps with a median leaves the median as it is, so it is found only here, when it is needed.
        """
        return self.schema.fitted(self.values)
