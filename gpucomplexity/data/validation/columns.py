"""From arrays and frames to one float64 table, in which text is coded and a gap is NaN."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import InputError
from .arrays import as_array, check_dense_size, namespace
from .cells import are_dates, factorize, interpret, is_instance, recode
from .names import default_names, positions, shown, unique_names
from .spelling import have_units, is_number, spelled


@dataclass
class Columns:
    """A table as numbers, before anything is left out or filled in."""

    values: Any
    names: tuple[str, ...]
    is_frame: bool = False
    index: Any = None
    asked: list[int] = field(default_factory=list)
    """The columns that the caller called categorical."""
    levels: dict[int, list[Any]] = field(default_factory=dict)
    """For each column that holds codes, the sorted values that they stand for."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a column cannot be a feature."""
    stray: dict[int, int] = field(default_factory=dict)
    """For each column of numbers with a little text in it, the first row of text."""
    doubts: dict[int, str] = field(default_factory=dict)
    """Why a reader takes a column of text for badly written numbers."""
    dates: set[int] = field(default_factory=set)

    def put(self, j: int, column: Any, is_category: bool = False) -> None:
        """Fill column `j` from a NumPy or pandas column of any type."""
        try:
            codes, levels = factorize(column, f"column {shown(self.names[j])}")
        except InputError as error:
            self.faults[j], self.values[:, j] = str(error), 0
            return
        self.put_coded(j, codes, levels, is_category)

    def put_coded(self, j: int, codes: np.ndarray, levels: list[Any], is_category: bool = False) -> None:
        """Fill column `j` from what `factorize` returns."""
        numbers, stray = (None, None) if is_category or j in self.asked else interpret(codes, levels)
        if are_dates(levels):
            self.dates.add(j)
        if stray is not None:
            self.stray[j] = stray
        if numbers is None:
            self.levels[j] = levels
        self.values[:, j] = np.where(codes < 0, np.nan, codes) if numbers is None else numbers

    def put_spelled(
        self, j: int, codes: np.ndarray, texts: list[str], decimal: str, place: Callable[[int], str] = "row {}".format
    ) -> None:
        """Fill column `j` from positions in trimmed `texts`, as numbers if that is what they spell."""
        texts = [unicodedata.normalize("NFC", text) for text in texts]
        numbers = [spelled(text, decimal) for text in texts]
        mixed = [text if n is None or n != n else n for text, n in zip(texts, numbers)]
        self.put_coded(j, *recode(codes, mixed, ""))
        if j in self.levels and mixed != texts:  # categories keep their spelling
            self.put_coded(j, *recode(codes, texts, ""), is_category=True)
        odd = [code for code, number in enumerate(numbers) if number is None]
        if odd and all(is_number(texts[code]) for code in odd):
            remedy = f"but the decimal mark seems to be {shown(decimal)}; use one mark throughout (--decimal)"
        elif len(texts) > 10 and j not in self.stray and j not in self.dates and have_units(texts, odd):
            remedy = "a number with a unit or sign attached; write bare numbers"
        else:
            return
        where = place(int(np.argmax(codes == odd[0])))
        self.put_coded(j, *recode(codes, texts, ""), is_category=True)
        self.doubts[j] = f"{where}: column {shown(self.names[j])} holds {shown(texts[odd[0]])}, {remedy}"


def to_columns(X: Any, categorical: Any = None) -> Columns:
    """Convert `X`, sharing its memory where it is float64 already."""
    if type(X) is not np.ndarray:
        if is_instance(X, "pandas", "Series") or is_instance(X, "polars", "Series"):
            X = X.to_frame("x0" if X.name in (None, "") else X.name)
        if is_instance(X, "pandas", "DataFrame"):
            return _from_pandas(X, categorical)
        if is_instance(X, "polars", "DataFrame"):
            return _from_polars(X, categorical)
        X = as_array(X, "X")
    xp = namespace(X)
    if xp is np and X.dtype.names and X.ndim == 1:
        table = _frame(X.dtype.names, len(X), categorical, [], None)
        for j, name in enumerate(table.names):
            table.put(j, X[name])
        return table
    if X.ndim == 1:
        X = xp.reshape(X, (X.shape[0], 1))
    if X.ndim != 2:
        raise InputError(f"X must be rows x features, but has shape {X.shape}; reshape it to two dimensions")
    _check_shape(*X.shape)
    names = default_names(X.shape[1])
    table = Columns(X, names, asked=positions(categorical, names, "categorical"))
    if X.dtype == xp.float64:
        return table
    if xp is np and X.dtype.kind not in "biufc":
        table.values = np.empty(X.shape)
        for j in range(len(names)):
            table.put(j, X[:, j])
    elif xp.isdtype(X.dtype, "complex floating"):
        raise InputError("X holds complex numbers; pass their real and imaginary parts as columns")
    else:
        with np.errstate(over="ignore"):
            table.values = xp.astype(X, xp.float64)
        if xp.isdtype(X.dtype, "bool"):
            table.levels = {j: [False, True] for j in range(len(names))}
    return table


def _check_shape(n_rows: int, n_columns: int) -> None:
    if not n_rows or not n_columns:
        raise InputError(
            f"X has no {'features' if n_rows else 'rows'}: its shape is {(n_rows, n_columns)}; "
            "pass a table with one row per example and one column per feature"
        )


def _frame(labels: Iterable[Any], n_rows: int, categorical: Any, numeric: list[int], block: Any) -> Columns:
    """A frame's table, with the `numeric` columns filled from `block`."""
    names = unique_names(labels)
    _check_shape(n_rows, len(names))
    if len(numeric) == len(names):
        values = np.asarray(block, dtype=np.float64)
    else:
        values = np.empty((n_rows, len(names)), order="F")
        if numeric:
            values[:, numeric] = block
    return Columns(values, names, is_frame=True, asked=positions(categorical, names, "categorical"))


def _from_pandas(X: Any, categorical: Any) -> Columns:
    dtypes = X.dtypes.tolist()
    if any(hasattr(dtype, "fill_value") for dtype in set(dtypes)):
        check_dense_size(len(X), len(dtypes), "the sparse X")
    numeric = [j for j, dtype in enumerate(dtypes) if dtype.kind in "iufb"]
    block = X if len(numeric) == len(dtypes) else X.iloc[:, numeric]
    table = _frame(X.columns.tolist(), len(X), categorical, numeric, block.to_numpy(dtype=np.float64))
    for j, dtype in enumerate(dtypes):
        if dtype.kind == "b":
            table.levels[j] = [False, True]
        elif dtype.kind not in "iuf":
            table.put(j, X.iloc[:, j], dtype.name == "category")
    table.index = X.index
    return table


def _from_polars(X: Any, categorical: Any) -> Columns:
    dtypes = X.dtypes
    numeric = [j for j, dtype in enumerate(dtypes) if dtype.is_integer() or dtype.is_float()]
    block = X if len(numeric) == len(dtypes) else X[:, numeric]
    table = _frame(X.columns, len(X), categorical, numeric, block.to_numpy())
    for j in sorted(set(range(len(dtypes))) - set(numeric)):
        cells = np.fromiter(X.to_series(j).to_list(), dtype=object, count=len(X))
        table.put(j, cells, type(dtypes[j]).__name__ in ("Categorical", "Enum"))
    return table
