"""From typed columns, as Parquet, JSON Lines and Stata have, to a `RawTable`, by the rules for a data frame."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.validation.convert import to_columns
from ..data.validation.frames import FlatFrame, as_frame
from ..data.validation.labels import TARGET_NAMES
from ..data.validation.names import positions, shown, unique_names
from . import hugging_face
from .batches import ArrowFile, matrix_columns, read_matrix
from .joining import side_by_side
from .raw_table import Cells, RawTable, parsing

_INDEX = "__index_level_"
"""How the name starts under which pandas stores an index that has none."""


def from_arrow(file: ArrowFile) -> RawTable:
    """Read a file of Arrow columns. An index that pandas stored in it is no feature."""
    index = (file.schema.pandas_metadata or {}).get("index_columns", [])
    matrices = [matrix for names in matrix_columns(file.schema) if (matrix := read_matrix(file, names)) is not None]
    taken = {name for matrix in matrices for name in matrix.columns}
    others = [name for name in file.schema.names if name not in taken]
    frame = pd.DataFrame(index=pd.RangeIndex(file.n_rows))
    if others:
        table = _checked(file.table(others if taken else None))
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # a gap would make them floats
        frame = table.to_pandas(use_threads=False, types_mapper=exact.get)
    class_names = hugging_face.name_classes(frame, file.schema.metadata)
    if matrices:
        frame = side_by_side([*matrices, frame], [name for name in file.schema.names if not name.startswith(_INDEX)])
    found = from_frame(frame)
    found.class_names = class_names
    found.all_cells = partial(_cells, file)
    if len(class_names) == 1 and not any(name.lower() in TARGET_NAMES for name in found.columns.names):
        found.targets = positions(list(class_names), found.columns.names, "a ClassLabel")
    found.unused = {j: "the index" for j, name in enumerate(found.columns.names) if name in index}
    return found


def _checked(table: pa.Table) -> pa.Table:
    """A valid table without its metadata, and without the unnamed index of a pandas frame."""
    table.validate(full=True)
    chosen = [j for j, name in enumerate(table.column_names) if not name.startswith(_INDEX)]
    return table.select(chosen).replace_schema_metadata()


def _cells(file: ArrowFile) -> Cells:
    """The cells in their own types."""
    with parsing("a table"):
        table = _checked(file.table(None))
    named = table.rename_columns(list(unique_names(table.column_names)))
    return Cells(named.to_pandas(types_mapper=pd.ArrowDtype), table.column_names, is_text=False)


def from_frame(frame: Any) -> RawTable:
    """Read a pandas frame, with a column of equal-length lists as the features name[0], name[1], ..."""
    flat = FlatFrame.of(as_frame(frame))
    found = RawTable(to_columns(flat, compact=True), is_typed=True, original=flat.cells)
    native = flat.frame.to_native()
    found.lists = {
        name: native[name]
        for name, dtype in native.dtypes.items()
        if name in flat.vectors or (dtype == np.dtype(object) and _holds_lists(native[name]))
    }
    for j in found.columns.faults:
        if (name := found.columns.names[j]) in found.lists:
            found.columns.faults[j] = (
                f"column {shown(name)} holds lists that are no vectors of one length; if they are each row's labels, "
                "measure those (task='multilabel')"
            )
    return found


def _holds_lists(column: pd.Series) -> bool:
    first = column.first_valid_index()
    return first is not None and isinstance(column[first], list | np.ndarray)
