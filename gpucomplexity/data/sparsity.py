"""When a table is better held without its zeros. Either way it gets the same answers."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpucomplexity_backends import to_host

MAX_CELLS = 500_000_000
"""The largest dense table, 4 GB of float64, that is built from a more compact form."""
SPARSE_CELLS = 1 << 22
"""Fewer cells than this are not worth sparing."""
SPARSE_GAIN = 16
"""With one value in so many, searching the sparse rows takes about as long as searching the dense ones."""


def is_sparse(values: Any) -> bool:
    """Whether a checked table's values, or their transpose, are a SciPy matrix."""
    return hasattr(values, "indptr")


def is_worth_sparing(cells: float, share_stored: float) -> bool:
    """Whether to do without so many dense `cells`."""
    return cells > MAX_CELLS or (cells >= SPARSE_CELLS and SPARSE_GAIN * share_stored <= 1)


def kept_sparse(X: Any) -> Any:
    """A SciPy matrix as CSR of float64 with sorted indices, or None if it is better dense."""
    from scipy.sparse import csr_array

    cells = X.shape[0] * X.shape[1]
    if not cells or X.dtype.kind not in "biuf" or not is_worth_sparing(cells, X.nnz / cells):
        return None
    matrix = csr_array(X if X.dtype.kind == "b" else X.astype(np.float64), copy=X.dtype.kind == "b")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix.astype(np.float64, copy=False)


def on_host(values: Any) -> Any:
    """A checked table's values, on the host."""
    return values if is_sparse(values) else to_host(values)
