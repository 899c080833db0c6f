"""LIBSVM's lines of `label index:value ...`."""

from __future__ import annotations

import io
import re
from typing import Any

from ..data.validation.names import shown
from ..errors import InputError
from .layout import top
from .raw_table import RawTable, ReadOptions, check_size, new_columns

_ROW = re.compile(rb"\s*[^\s:]+(\s+qid:\d+)?(\s+\d+:[^\s:]+)+\s*")


def recognises(text: bytes) -> bool:
    """Whether most of the first lines with more than a label are index:value pairs, and not clock times."""
    lines = [line.partition(b"#")[0] for line in top(text).splitlines()]
    lines = [line for line in lines if len(line.split(maxsplit=1)) > 1][:20]
    rows = [line for line in lines if _ROW.fullmatch(line) and not re.search(rb":\S*[,;]\S*[,;a-df-z]", line)]
    return len(rows) > len(lines) / 2 and not all(re.search(rb"\d[-/]\d+[-/]", row.split()[0]) for row in rows)


def read(text: bytes, _: ReadOptions) -> RawTable:
    """Read the label into a first column, and name each feature by its index in the file."""
    lines = text.splitlines()
    X, y = _load(lines) or _raise_at_first_bad(lines)
    first = 0 if X.nnz and X.indices.min() == 0 else 1
    check_size(*X.shape)
    table = new_columns(len(y), ["label", *(f"x{j}" for j in range(first, X.shape[1]))], is_frame=False)
    entries = X.tocoo()
    table.values[entries.row, entries.col + 1 - first] = entries.data
    table.values[:, 0] = y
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
