"""From any array or data frame to `Columns`. narwhals reads the frames, whichever library made them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from gpucomplexity_backends import to_host
from gpucomplexity_backends.selector import namespace

from ...errors import InputError
from ..sparsity import kept_sparse
from .arrays import as_array, check_dense_size, take, with_columns
from .blocks import ColumnBlocks
from .cells import factorize, index_of, is_instance
from .columns import Columns
from .floats import is_narrow
from .frames import FlatFrame, as_frame
from .names import names_of, positions, unique_names
from .values import is_clean

Declare = Callable[[Columns], None]

MIN_BLOCK_COLUMNS = 16
"""So many adjacent float32 or float16 columns keep their type beside others. Fewer are not worth the second array."""


def to_columns(X: Any, categorical: Any = None, compact: bool = False) -> Columns:
    """`X` as one float64 table, which shares its memory where it is float64 already. See `Columns.compact`."""

    def declare(table: Columns) -> None:
        table.asked = positions(categorical, table.names, "categorical")
        table.compact = compact

    return convert(X, declare)


def convert(X: Any, declare: Declare, what: str = "X") -> Columns:
    """As `to_columns`. `declare` sees the table's names before its values are read, and says how to read them.

    Errors call the table `what`.
    """
    if isinstance(X, FlatFrame):
        return _from_frame(X, declare, what)
    if (frame := as_frame(X)) is not None:
        table = _from_frame(FlatFrame.of(frame), declare, what)
        table.index = index_of(X)
        return table
    if (
        is_instance(X, "scipy.sparse", "spmatrix", "sparray")
        and X.ndim == 2
        and (kept := _from_sparse(X, declare, what))
    ):
        return kept
    array = as_array(X, what)
    if isinstance(array, np.ndarray) and array.dtype.names and array.ndim == 1:
        table = _named(array.dtype.names, len(array), declare, what)
        table.values = np.empty((len(array), len(table.names)), order="F")
        for j, name in enumerate(array.dtype.names):
            table.put(j, array[name])
        return table
    if isinstance(X, list | tuple) and array.dtype.kind == "f" and (np.abs(array) >= 2**53).any():
        array = np.array(X, dtype=object)  # NumPy rounds long whole numbers that stand beside a fraction
    return _from_array(array, declare, what, X)


def raw_columns(X: Any) -> tuple[Sequence[str] | None, Callable[[int], Any]]:
    """The names of the columns that `convert` finds, if they have any; and what gives one as it is, on the host."""
    if (frame := as_frame(X)) is not None:
        flat = FlatFrame.of(frame)
        return flat.names, flat.cells
    if is_instance(X, "scipy.sparse", "spmatrix", "sparray"):
        matrix = X.tocsc()
        return None, lambda j: matrix[:, [j]].toarray()[:, 0]
    array = as_array(X, "X")
    if names := getattr(array.dtype, "names", None):
        return names, lambda j: array[names[j]]
    return None, lambda j: to_host(array[:, j])


def _from_sparse(X: Any, declare: Declare, what: str) -> Columns | None:
    """The table, if it may stay sparse."""
    _check_shape(what, *X.shape)
    declare(table := Columns(X, names_of(X, X.shape[1])))
    if not table.compact or (matrix := kept_sparse(X)) is None:
        return None
    if table.asked or not is_clean(matrix.data):
        cause = "categories" if table.asked else "missing, infinite or huge values"
        check_dense_size(X.shape[0], X.shape[1], f"the sparse {what} has {cause}, which need its dense form. It")
        return None
    table.values, table.is_boolean = matrix, X.dtype.kind == "b"
    return table


def _from_array(X: Any, declare: Declare, what: str, given: Any) -> Columns:
    """`given` is what the array was made from."""
    xp = namespace(X)
    if X.ndim == 1:
        X = xp.reshape(X, (X.shape[0], 1))
    if X.ndim != 2:
        raise InputError(f"{what} must be rows x features, but has shape {X.shape}; reshape it to two dimensions")
    _check_shape(what, *X.shape)
    declare(table := Columns(X, names_of(given, X.shape[1])))
    if xp is np and X.dtype.kind not in "biufc":
        table.values = np.empty(X.shape)
        for j in range(X.shape[1]):
            table.put(j, X[:, j])
        return table
    if X.dtype != xp.float64 and not (table.compact and is_narrow(X) and not table.asked):
        if xp.isdtype(X.dtype, "complex floating"):
            raise InputError(f"{what} holds complex numbers; pass their real and imaginary parts as columns")
        with np.errstate(over="ignore"):
            table.values = xp.astype(X, xp.float64)
        table.is_boolean = xp.isdtype(X.dtype, "bool")
    if table.asked:  # from the array's own type, since float64 would merge long whole numbers
        codes = np.empty((X.shape[0], len(table.asked)))
        for at, (j, column) in enumerate(zip(table.asked, to_host(take(X, table.asked, axis=1)).T)):
            found, table.levels[j] = factorize(column, what)
            codes[:, at] = np.where(found < 0, np.nan, found)
        table.values = with_columns(table.values, table.asked, codes)
    return table


def _from_frame(flat: FlatFrame, declare: Declare, what: str) -> Columns:
    import narwhals as nw

    frame = flat.frame
    native = frame.to_native()
    shape = (len(frame), len(flat.names))
    if is_instance(native, "pandas", "DataFrame") and any(hasattr(kind, "fill_value") for kind in set(native.dtypes)):
        check_dense_size(*shape, f"the sparse {what}")
    table = _named(flat.names, len(frame), declare, what)
    schema = frame.schema
    position = {name: j for j, (name, at) in enumerate(flat.sources) if not at}
    matrices = {position[name]: matrix for name, matrix in flat.vectors.items()}
    if table.compact:
        matrices |= {position[name]: matrix for name, matrix in _narrow_runs(frame, list(schema.values()))}
    waiting = set(range(shape[1]))
    for first, matrix in matrices.items():
        waiting.difference_update(range(first, first + matrix.shape[1]))
    waiting.difference_update(table.asked)
    is_number = {name: dtype.is_integer() or dtype.is_float() for name, dtype in schema.items()}
    numeric = [j for j in sorted(waiting) if is_number[flat.sources[j][0]]]
    if len(numeric) == shape[1]:
        table.values = _numbers(frame)
        return table

    table.values = ColumnBlocks(*shape) if table.compact and matrices else np.empty(shape, order="F")
    for first, matrix in matrices.items():
        table.values[:, first : first + matrix.shape[1]] = matrix
    if numeric:
        table.values[:, numeric] = _numbers(frame[:, [flat.sources[j][0] for j in numeric]])
    for j in sorted(waiting.difference(numeric).union(table.asked)):
        table.put(j, flat.cells(j), isinstance(schema[flat.sources[j][0]], nw.Categorical | nw.Enum))
    return table


def _narrow_runs(frame: Any, dtypes: list[Any]) -> Iterator[tuple[str, np.ndarray]]:
    """Each long run of float32 or of float16 columns: its first name and its matrix, a view if the frame allows."""
    native = frame.to_native()
    is_pandas = is_instance(native, "pandas", "DataFrame")
    # pandas calls its nullable type Float32 and NumPy's float32. Only the second makes a matrix of that type.
    kinds = map(str, native.dtypes) if is_pandas else (str(dtype).lower() for dtype in dtypes)
    first = 0
    for kind, run in groupby(kinds):
        columns = slice(first, first + len(list(run)))
        if kind in ("float16", "float32") and columns.stop - first >= min(MIN_BLOCK_COLUMNS, len(dtypes)):
            part = _view_of_columns(native, columns) if is_pandas else frame[:, columns]
            yield frame.columns[first], part.to_numpy()
        first = columns.stop


def _view_of_columns(frame: Any, columns: slice) -> Any:
    """Adjacent columns of a pandas frame. pandas 2 copies those that `iloc` picks, but not those that `del` leaves."""
    names = np.full(frame.shape[1], "other")
    names[columns] = "kept"
    view = frame.copy(deep=False)
    view.columns = names
    if "other" in names:
        del view["other"]
    return view


def _numbers(frame: Any) -> np.ndarray:
    """A frame of numbers as float64, with NaN for a gap. pandas needs no copy of one block, if it is asked itself."""
    native = frame.to_native()
    if is_instance(native, "pandas", "DataFrame"):
        return native.to_numpy(dtype=np.float64)
    return np.asarray(frame.to_numpy(), dtype=np.float64)


def _named(labels: Iterable[Any], n_rows: int, declare: Declare, what: str) -> Columns:
    """A table with these column labels, and no `values` yet."""
    names = unique_names(labels)
    _check_shape(what, n_rows, len(names))
    declare(table := Columns(None, names, is_frame=True))
    return table


def _check_shape(what: str, n_rows: int, n_columns: int) -> None:
    if not n_rows or not n_columns:
        raise InputError(
            f"{what} has no {'features' if n_rows else 'rows'}: its shape is {(n_rows, n_columns)}; "
            "pass a table with one row per example and one column per feature"
        )
