"""Making the `Changes` to X and y, each of which keeps its type."""

from __future__ import annotations

import re
from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from array_api_compat import array_namespace, device, is_array_api_obj
from scipy.sparse import issparse

from gpucomplexity_backends import to_host

from ...data.validation.arrays import as_array
from ...data.validation.frames import as_frame
from ...data.validation.names import names_of, shown, unique_names
from ...errors import InputError, warn
from .changes import Changes

if TYPE_CHECKING:
    from ..result import Diagnosis

SAME_TABLE = "pass the X and y that were diagnosed, in the same order"


class Cleaned(tuple[Any, Any]):
    """The pair (X, y) that `Diagnosis.clean` returns.

    Attributes
    ----------
    X, y : as they were given
        The cleaned table and target.
    kept : ndarray
        The position of each of their rows in the given X, with which to cut groups or weights to match.
    dropped_columns : list of str
        The names of the columns that were dropped.
    changes : list of str
        A sentence for each change.
    """

    kept: np.ndarray
    dropped_columns: list[str]
    changes: list[str]

    @property
    def X(self) -> Any:
        return self[0]

    @property
    def y(self) -> Any:
        return self[1]

    def __repr__(self) -> str:
        return "\n".join([f"Cleaned X and y, with {len(self.kept):,} rows.", *(self.changes or ["Nothing changed."])])


def cleaned(d: Diagnosis, X: Any, y: Any, changes: Changes) -> Cleaned:
    """Make the changes, and warn of them."""
    _check_same_rows(d, X, y)
    table = _taken(X, changes.kept)
    dropped: list[str] = []
    if changes.leaks:
        table, dropped = _without_leaks(d, table, X, changes.leaks)
    target = _taken(y, changes.label_from)
    if isinstance(y, pd.Series | pd.DataFrame):
        target.index = y.index[changes.kept]
    result = Cleaned((table, target))
    result.kept = changes.kept
    result.dropped_columns = dropped
    result.changes = changes.sentences(dropped)
    if result.changes:
        warn(" ".join(result.changes))
    return result


def _check_same_rows(d: Diagnosis, X: Any, y: Any) -> None:
    """Refuse another table, or the same in another order, since the wrong rows would be dropped."""
    for name, given in ("X", X), ("y", y):
        n_rows = _row_count(given)
        if n_rows is None:
            raise InputError(f"{name} is a {type(given).__name__}; pass an array, a list or a frame in memory")
        if n_rows != len(d.rows):
            raise InputError(f"{name} has {n_rows:,} rows, and the diagnosis {len(d.rows):,}; {SAME_TABLE}")
    if isinstance(X, pd.DataFrame | pd.Series) and _is_reordered(X.index, d.rows.index):
        if _was_frame(d):
            raise InputError(f"the index of X is in another order than the diagnosis's; {SAME_TABLE}")
        if isinstance(y, pd.DataFrame | pd.Series) and _is_reordered(X.index, y.index):
            raise InputError(f"the index of X is in another order than that of y; {SAME_TABLE}")
    known = d.rows["label" if "label" in d.rows else "target"].reset_index(drop=True)
    cells = _cells(y)
    if "label" in d.rows:  # by which rows share a label, since a file's reader may have spelled them otherwise
        differs = known.notna() & (known != known.groupby(pd.factorize(cells)[0]).transform("first"))
    else:
        numbers = pd.to_numeric(cells, errors="coerce").astype(float)
        differs = known.notna() & numbers.notna() & ~np.isclose(numbers, known, rtol=1e-6, atol=0)
    if differs.any():
        raise InputError(f"y is not the target that was diagnosed; {SAME_TABLE}")


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    return not index.equals(other) and bool(index.isin(other).all())


def _was_frame(d: Diagnosis) -> bool:
    """Whether the diagnosed X named its rows or its columns. An array's columns are x0, x1, ..."""
    has_names = any(name != f"x{at}" for at, name in d.info.feature_names.items())
    return has_names or not d.rows.index.equals(pd.RangeIndex(len(d.rows)))


def _row_count(table: Any) -> int | None:
    """None for a lazy frame, and for what is no table."""
    if shape := getattr(table, "shape", None):
        return shape[0] if isinstance(shape[0], int) else None
    return len(table) if isinstance(table, Sized) else None


def _cells(y: Any) -> pd.Series:
    if (frame := as_frame(y)) is not None:
        return pd.Series(frame[frame.columns[0]].to_list(), dtype=object)
    if isinstance(y, list | tuple) and isinstance(y[0], tuple):
        return pd.Series(y, dtype=object)
    return pd.Series(to_host(as_array(y, "y")).ravel(), dtype=object)


def _taken(table: Any, positions: np.ndarray, axis: int = 0) -> Any:
    """Some rows or columns of any table, as a new one of its type."""
    index = (slice(None), positions) if axis else positions
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.take(positions, axis=axis)
    if issparse(table):
        return table.tocsr()[index].asformat(table.format)
    if isinstance(table, np.ndarray):
        return table[index]
    if isinstance(table, list | tuple):
        return [_taken(row, positions) for row in table] if axis else [table[at] for at in positions]
    if is_array_api_obj(table):
        xp = array_namespace(table)
        return xp.take(table, xp.asarray(positions, device=device(table)), axis=axis)
    if axis:
        frame = as_frame(table)
        return frame.select([frame.columns[at] for at in positions]).to_native()
    return table.take(positions) if hasattr(table, "take") else table[positions]


def columns_named(leaks: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The position among a table's `names` of each leak that it has. A column of lists stands for e[0], e[1], ..."""
    position = {name: at for at, name in enumerate(names)}
    column_of = {leak: leak if leak in position else re.sub(r"\[\d+\]$", "", leak) for leak in leaks}
    return {leak: position[column] for leak, column in column_of.items() if column in position}


def _without_leaks(d: Diagnosis, table: Any, X: Any, leaks: list[str]) -> tuple[Any, list[str]]:
    """`table`, which has some rows of X, without the leaking columns; and their names."""
    fields = getattr(getattr(X, "dtype", None), "names", None)
    if isinstance(X, pd.DataFrame) or fields:
        names = unique_names(fields or X.columns)
    elif (frame := as_frame(X)) is not None:
        names = tuple(frame.columns)
    else:
        shape = (X if hasattr(X, "shape") else as_array(X[:1], "X")).shape
        usual = names_of(X, shape[1] if len(shape) > 1 else 1)
        names = tuple(d.info.feature_names.get(at, name) for at, name in enumerate(usual))
    found = columns_named(leaks, names)
    if absent := [name for name in leaks if name not in found and name in d.features.index]:
        raise InputError(f"X has no column {shown(absent[0])}, which leaks; {SAME_TABLE}, or give leaks=False")
    kept = np.setdiff1d(np.arange(len(names)), list(found.values()))
    if not len(kept):
        raise InputError("every column of X gives the target away, so none would be left; give leaks=False")
    dropped = [names[at] for at in sorted(set(found.values()))]
    return table[[fields[at] for at in kept]] if fields else _taken(table, kept, axis=1), dropped
