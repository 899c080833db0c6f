"""`Diagnosis.probabilities`: a dense frame or, for very many rows and classes, a sparse one."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from .shortlists import Predictions, dense_blocks, row_blocks

MAX_DENSE_CELLS = 30_000_000


def probability_table(
    predictions: Predictions, positions: np.ndarray, n_input: int, index: pd.Index | None, classes: pd.Index
) -> pd.DataFrame:
    """The `predictions` in the rows at these `positions` of the input."""
    if len(positions) * len(classes) <= MAX_DENSE_CELLS or isinstance(predictions, np.ndarray):
        values = np.full((n_input, len(classes)), np.nan, np.float32)
        for block, cells in zip(row_blocks(*predictions.shape), dense_blocks(predictions)):
            values[positions[block]] = cells
        return pd.DataFrame(values, index, classes, copy=False)
    cells = predictions.tocsr().tocoo()
    by_class = csc_array((cells.data, (positions[cells.row].astype(np.int32), cells.col)), (n_input, len(classes)))
    parts = zip(*(np.split(each, by_class.indptr[1:-1]) for each in (by_class.indices, by_class.data)))
    columns = dict(enumerate(sparse_column(n_input, rows, values) for rows, values in parts))
    return pd.DataFrame(columns, index, copy=False).set_axis(classes, axis=1)


def sparse_column(length: int, rows: np.ndarray, values: np.ndarray) -> pd.arrays.SparseArray:
    """A column with `values` in some `rows`, and 0 in the others."""
    return pd.arrays.SparseArray.from_spmatrix(csc_array((values, rows, [0, len(rows)]), (length, 1)))


def label_probabilities(table: pd.DataFrame, positions: np.ndarray, labels: list) -> np.ndarray:
    """What such a table gives the `labels` of the rows at some `positions`. A row without one has 0 or NaN."""
    columns = table.columns.get_indexer(pd.Index(labels, dtype=object, tupleize_cols=False))
    if not len(positions):
        return np.zeros(0)
    is_sparse = isinstance(table.dtypes.iloc[0], pd.SparseDtype)
    cells = csr_array(table.sparse.to_coo()) if is_sparse else table.to_numpy()
    return cells[positions, columns]
