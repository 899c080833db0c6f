"""One column as the search for leaks sees it, whether it is a feature or was left out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gpucomplexity_backends.properties import cached_property

from ..features import Features
from ..groups import codes_of

MAX_INDICATORS = 32
"""A linear model sees so many of the commonest categories."""


@dataclass(frozen=True, eq=False)
class Column:
    """Its arrays have shape (rows,), in the sorted order of the features."""

    name: str
    """The user's name for it. The parts of a date share the date's."""
    values: np.ndarray
    """Numbers, with missing values filled in, or the codes of categories."""
    is_missing: np.ndarray
    is_category: bool

    @classmethod
    def of_feature(cls, features: Features, feature: int) -> Self:
        values = features.column(feature).astype(float)
        is_category = bool(features.levels[feature] or features.is_text[feature])
        if is_category:  # shuffled, since the order of codes may be that of the file
            values = codes_of(values)
            values = np.random.default_rng(0).permutation(values.max() + 1)[values]
        return cls(source_name(features, feature), values, features.is_missing(feature), is_category)

    @classmethod
    def of_cells(cls, name: str, cells: pd.Series) -> Self:
        """Cells of any type, by their rank. Text is ordered too, since identifiers are often given out in order."""
        is_missing = cells.isna().to_numpy()
        sortable = cells.astype(str) if cells.dtype == object else cells
        return cls(name, pd.factorize(sortable, sort=True)[0].astype(float), is_missing, is_category=False)

    @cached_property
    def ranks(self) -> np.ndarray:
        """The rank of each value among the distinct ones, from 1; and 0 for a missing one."""
        return np.where(self.is_missing, 0, codes_of(self.values) + 1)

    def design(self, rows: np.ndarray, in_logs: bool = False) -> np.ndarray:
        """(len(rows), width) for a linear model: a standardised number, or an indicator for each category."""
        if self.is_category:
            commonest = np.argsort(-np.bincount(self.values[rows]), kind="stable")[:MAX_INDICATORS]
            return (self.values[rows, None] == commonest).astype(float)
        values = self.values[rows]
        if in_logs and values.min() > 0:
            values = np.log(values)
        values = values / (np.abs(values).max() or 1)  # so that no square overflows
        return ((values - values.mean()) / (values.std() or 1))[:, None]


def source_name(features: Features, feature: int) -> str:
    """The name of the user's column that a feature comes from."""
    name = features.names[feature]
    return next((date for date, parts in features.table.dates.items() if name in parts), name)


def features_from(features: Features, names: list[str]) -> np.ndarray:
    """(features,): which come from the user's columns of these names."""
    parts = {part for name in names for part in features.table.dates.get(name, [name])}
    return np.array([name in parts for name in features.names])
