"""X or X_test after cleaning, with what the cleaning forgets."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from gpucomplexity_backends import to_host
from gpucomplexity_backends.properties import cached_property

from ..data.dataset import Dataset
from ..data.parts import with_features, with_rows
from ..data.validation.frames import as_frame
from ..data.validation.names import unique_names
from ..data.validation.values import is_clean


@dataclass(frozen=True, eq=False)
class InputTable:
    """A checked table. Its rows are the dataset's, in the order of the input."""

    dataset: Dataset
    missing: np.ndarray | None
    """(rows, features): which cells had no value; or None, if all had one or the table is sparse."""

    @classmethod
    def of(cls, X: Any, dataset: Dataset) -> Self:
        """`dataset` was made from `X`."""
        return cls(dataset, _missing_cells(X, dataset))

    @cached_property
    def _by_column(self) -> Any:
        return self.dataset.values.tocsc() if self.dataset.is_sparse else to_host(self.dataset.values)

    def column(self, feature: int) -> np.ndarray:
        """(rows,): a feature's unscaled numbers, with missing values filled in, or its categories' codes."""
        cells = self._by_column[:, feature : feature + 1]
        return (cells.toarray() if issparse(cells) else cells)[:, 0]

    def is_missing(self, feature: int) -> np.ndarray:
        """(rows,): where a feature had no value."""
        return np.zeros(len(self.dataset.rows), bool) if self.missing is None else self.missing[:, feature]

    def heavy_tailed_features(self) -> list[int]:
        """The numeric features of a dense table that have a value over 4 standard deviations from their mean."""
        values = self._by_column
        with np.errstate(over="ignore", invalid="ignore"):
            mean = values.mean(axis=0)
            reach = np.maximum(values.max(axis=0) - mean, mean - values.min(axis=0))
            return np.flatnonzero((reach > 4 * values.std(axis=0)) & (self.dataset.levels == 0)).tolist()

    def used_columns(self, X: Any) -> Any:
        """The features of X or X_test as the caller gave them: a pandas frame, or an array on the host."""
        schema = self.dataset.schema
        if not isinstance(X, pd.DataFrame) and (frame := as_frame(X)) is not None:
            X = frame.to_pandas()
        if isinstance(X, pd.DataFrame):
            unused = set(schema.names) - set(schema.feature_names)
            # A column of lists stands for name[0], name[1], ...
            return X.loc[:, [name not in unused and f"{name}[0]" not in unused for name in unique_names(X.columns)]]
        X = X.tocsr() if issparse(X) else to_host(X).reshape(len(X), -1)
        return X if len(schema.columns) == X.shape[1] else X[:, schema.columns]

    def with_rows(self, rows: np.ndarray) -> InputTable:
        missing = None if self.missing is None else self.missing[rows]
        return replace(self, dataset=with_rows(self.dataset, rows), missing=missing)

    def with_features(self, features: np.ndarray) -> InputTable:
        """The table of some features, in ascending order."""
        missing = None if self.missing is None else self.missing[:, features]
        return replace(self, dataset=with_features(self.dataset, features), missing=missing)


def _missing_cells(X: Any, dataset: Dataset) -> np.ndarray | None:
    if dataset.is_sparse:
        return None
    missing_code = {at: len(levels) - 1 for at, levels in dataset.schema.categories.items() if levels[-1] is None}
    values = dataset.schema.read(X, compact=True)[0]
    if not missing_code and is_clean(values):
        return None
    values = to_host(values)[dataset.rows]
    missing = np.isnan(values)
    missing[:, list(missing_code)] = values[:, list(missing_code)] == list(missing_code.values())
    return missing
