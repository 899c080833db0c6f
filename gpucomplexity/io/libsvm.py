"""LIBSVM's lines of `label index:value ...`."""

from __future__ import annotations

import io
import re
from typing import Any

from ..data.memory import fits_in_memory
from ..data.sparsity import MAX_CELLS, is_worth_sparing
from ..data.validation.columns import Columns
from ..data.validation.names import shown
from ..errors import InputError
from .layout import top
from .raw_table import CELL_BYTES, RawTable, ReadOptions, check_size
from .sparse import SparseCells

_NAME = re.compile(r"x[0-9]{1,9}")
_ROW = re.compile(rb"\s*[^\s:]+(\s+qid:\d+)?(\s+\d+:[^\s:]+)+\s*")


def recognises(text: bytes) -> bool:
    """Whether most of the first lines with more than a label are index:value pairs, and not clock times."""
    lines = [line.partition(b"#")[0] for line in top(text).splitlines()]
    lines = [line for line in lines if len(line.split(maxsplit=1)) > 1][:20]
    rows = [line for line in lines if _ROW.fullmatch(line) and not re.search(rb":\S*[,;]\S*[,;a-df-z]", line)]
    return len(rows) > len(lines) / 2 and not all(re.search(rb"\d[-/]\d+[-/]", row.split()[0]) for row in rows)


def read(text: bytes, options: ReadOptions) -> RawTable:
    """Read the label into a first column, and name each feature by its index in the file."""
    from scipy.sparse import csr_array, hstack

    lines = text.splitlines()
    X, y = _load(lines) or _raise_at_first_bad(lines)
    first = 0 if (X.nnz and X.indices.min() == 0) or "x0" in options.like else 1
    if indices := [int(name[1:]) for name in options.like if _NAME.fullmatch(name)]:  # an absent index is a zero
        X.resize(len(y), max(indices) + 1)
    cells = X.shape[0] * X.shape[1]
    is_large = cells > MAX_CELLS or not fits_in_memory(cells * CELL_BYTES)
    is_sparse = is_large if options.sparse is None else options.sparse
    is_sparse = is_sparse and is_worth_sparing(cells, X.nnz / max(1, cells))
    check_size(len(y), X.shape[1], X.nnz * CELL_BYTES if is_sparse else None)
    names = ["label", *(f"x{j}" for j in range(first, X.shape[1]))]
    matrix = csr_array(hstack([csr_array(y[:, None]), X[:, first:]], format="csr"))
    table = Columns(SparseCells(matrix) if is_sparse else matrix.toarray(order="F"), tuple(names))
    return RawTable(table, has_header=False, targets=[0], unused={0: "the file's own labels"})


def _load(lines: list[bytes]) -> Any:
    """The sparse features and the labels, or None if a line is not LIBSVM."""
    from sklearn.datasets import load_svmlight_file

    try:
        return load_svmlight_file(io.BytesIO(b"\n".join(lines)), zero_based=True)
    except (ValueError, OverflowError, IndexError):
        return None


def _raise_at_first_bad(lines: list[bytes]) -> Any:
    """Find the first bad line by bisection, since scikit-learn names none."""
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _load(lines[low:middle]) else (low, middle)
    raise InputError(
        f"line {low + 1}, {shown(lines[low].decode())}, is not LIBSVM; expected one numeric label, "
        "then index:value pairs with rising indices"
    )
