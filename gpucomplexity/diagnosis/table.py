"""X or X_test after cleaning, with what the cleaning forgets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from gpucomplexity_backends import to_host
from gpucomplexity_backends.properties import cached_property

from ..data.dataset import Dataset
from ..data.parts import with_features, with_rows
from ..data.validation.arrays import as_array, take
from ..data.validation.frames import as_frame
from ..data.validation.left_out import LeftOut
from ..data.validation.names import unique_names
from .shortlists import row_blocks

if TYPE_CHECKING:
    from .columns import ColumnRoles


class KnownGroups(NamedTuple):
    """Which test rows belong to groups of the training rows."""

    keyword: str
    """The argument that takes the test rows' groups."""
    group: np.ndarray | None
    """(test rows,): a number for such a group, or -1 for any other. None if the test rows' groups are not known."""


@dataclass(frozen=True, eq=False)
class InputTable:
    """A checked table. Its rows are the dataset's, in the order of the input."""

    dataset: Dataset
    missing: np.ndarray | None
    """(rows, features): which cells had no value; or None, if all had one or the table is sparse."""
    left_out: tuple[LeftOut, ...] = ()
    """The columns that are no features, with their `values` in the dataset's rows."""
    dates: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each column of dates, its features. The first has the column's name and holds the seconds since 1970 in UTC.
    The others are parts of the calendar, such as "day (weekday)"."""
    texts: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each column of free text, the (rows,) strings, with "" for a missing one. The feature of that name is a whole
    number that equal texts share, and has no other meaning."""
    identifiers: tuple[str, ...] = ()
    """The features that look like identifiers, but whose values repeat."""
    roles: ColumnRoles | None = None
    """How dates and text became numbers, for other rows."""
    new_categories: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """Of test rows: each feature's categories that the training rows lack, the commonest first."""
    known_groups: KnownGroups | None = None
    """Of test rows, if the training rows have groups."""

    @classmethod
    def of(cls, X: Any, dataset: Dataset) -> Self:
        """`dataset` was made from `X`."""
        left_out = _in_rows(dataset.schema.left_out_columns(X), dataset.rows)
        return cls(dataset, _missing_cells(X, dataset), left_out)

    @cached_property
    def values(self) -> Any:
        """(rows, features): the dataset's values on the host, as an array or a CSR matrix."""
        return self.dataset.values if self.dataset.is_sparse else to_host(self.dataset.values)

    @cached_property
    def _by_column(self) -> Any:
        return self.values.tocsc() if self.dataset.is_sparse else self.values

    def column(self, feature: int) -> np.ndarray:
        """(rows,): a feature's unscaled numbers, with missing values filled in, or its categories' codes."""
        cells = self._by_column[:, feature : feature + 1]
        return (cells.toarray() if issparse(cells) else cells)[:, 0].astype(float, copy=False)

    def is_missing(self, feature: int) -> np.ndarray:
        """(rows,): where a feature had no value."""
        if (name := self.dataset.feature_names[feature]) in self.texts:
            return self.texts[name] == ""
        return np.zeros(len(self.dataset.rows), bool) if self.missing is None else self.missing[:, feature]

    def lopsided_features(self) -> list[int]:
        """The numeric features of a dense table whose mean lies in the first or the last third of their range."""
        values = self._by_column
        low = np.full(values.shape[1], np.inf)
        high = -low
        mean = np.zeros(values.shape[1])
        for block in row_blocks(*values.shape):
            cells = values[block].astype(np.promote_types(values.dtype, np.float32), copy=False)
            low = np.minimum(low, cells.min(axis=0))
            high = np.maximum(high, cells.max(axis=0))
            mean += cells.sum(axis=0, dtype=float) / len(values)
        is_lopsided = np.abs(mean - (low + high) / 2) > (high - low) / 6
        return np.flatnonzero(is_lopsided & (self.dataset.levels == 0)).tolist()

    def used_columns(self, X: Any) -> Any:
        """The features of X or X_test as the caller gave them: a pandas frame, or an array on the host.

        A list or series of texts stays one-dimensional, as scikit-learn's vectorisers want it.
        """
        schema = self.dataset.schema
        if self.texts and not hasattr(X, "columns") and (cells := as_array(X, "X")).ndim == 1 and not cells.dtype.names:
            return cells
        if not isinstance(X, pd.DataFrame) and (frame := as_frame(X)) is not None:
            X = frame.to_pandas()
        if isinstance(X, pd.DataFrame):
            unused = set(schema.names) - set(schema.feature_names)
            # A column of lists stands for name[0], name[1], ...
            return X.loc[:, [name not in unused and f"{name}[0]" not in unused for name in unique_names(X.columns)]]
        X = X.tocsr() if issparse(X) else to_host(as_array(X, "X")).reshape(len(X), -1)
        columns = schema.columns[schema.columns < X.shape[1]]  # the parts of dates come after the caller's columns
        return X if len(columns) == X.shape[1] else X[:, columns]

    def with_rows(self, rows: np.ndarray) -> InputTable:
        missing = None if self.missing is None else self.missing[rows]
        texts = {name: cells[rows] for name, cells in self.texts.items()}
        left_out = _in_rows(self.left_out, rows)
        return replace(self, dataset=with_rows(self.dataset, rows), missing=missing, left_out=left_out, texts=texts)

    def with_features(self, features: np.ndarray) -> InputTable:
        """The table of some features, in ascending order."""
        missing = None if self.missing is None else self.missing[:, features]
        dataset = with_features(self.dataset, features)
        names = set(dataset.feature_names)
        return replace(
            self,
            dataset=dataset,
            missing=missing,
            dates={name: (*filter(names.__contains__, parts),) for name, parts in self.dates.items() if name in names},
            texts={name: cells for name, cells in self.texts.items() if name in names},
            identifiers=tuple(name for name in self.identifiers if name in names),
        )


def _in_rows(columns: Iterable[LeftOut], rows: np.ndarray) -> tuple[LeftOut, ...]:
    return tuple(replace(column, values=column.values.iloc[rows].reset_index(drop=True)) for column in columns)


def _missing_cells(X: Any, dataset: Dataset) -> np.ndarray | None:
    missing_code = {at: len(levels) - 1 for at, levels in dataset.schema.categories.items() if levels[-1] is None}
    if not missing_code and not dataset.has_missing:
        return None
    values = take(to_host(dataset.schema.read(X, compact=True)[0]), dataset.rows, axis=0)
    missing = np.isnan(values)
    missing[:, list(missing_code)] = values[:, list(missing_code)] == list(missing_code.values())
    return missing
