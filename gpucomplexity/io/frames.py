"""From typed columns, as Parquet, JSON Lines and Stata have, to a `RawTable`, by the rules for a data frame."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.validation.convert import to_columns
from ..data.validation.frames import as_frame, unnested
from ..data.validation.labels import TARGET_NAMES
from ..data.validation.names import positions, shown, unique_names
from . import hugging_face
from .raw_table import Cells, RawTable, check_size


def from_arrow(table: Any) -> RawTable:
    """Read an Arrow table. An index that pandas stored in it is no feature."""
    check_size(*table.shape)
    table.validate(full=True)
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    table = table.select([j for j, name in enumerate(table.column_names) if not name.startswith("__index_level_")])
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # a gap would make them floats
    frame = table.replace_schema_metadata().to_pandas(use_threads=False, types_mapper=exact.get)
    class_names = hugging_face.name_classes(frame, table.schema.metadata)
    found = from_frame(frame)
    found.class_names = class_names
    found.all_cells = partial(_cells, table)
    if len(class_names) == 1 and not any(name.lower() in TARGET_NAMES for name in found.columns.names):
        found.targets = positions(list(class_names), found.columns.names, "a ClassLabel")
    found.unused = {j: "the index" for j, name in enumerate(found.columns.names) if name in index}
    return found


def _cells(table: Any) -> Cells:
    """An Arrow table's cells in their own types."""
    named = table.replace_schema_metadata().rename_columns(list(unique_names(table.column_names)))
    return Cells(named.to_pandas(types_mapper=pd.ArrowDtype), table.column_names, is_text=False)


def from_frame(frame: Any) -> RawTable:
    """Read a pandas frame, with a column of equal-length lists as the features name[0], name[1], ..."""
    nested = as_frame(frame)
    frame = unnested(nested).to_native()
    found = RawTable(to_columns(frame), is_typed=True, original=lambda j: frame.iloc[:, j])
    native = nested.to_native()
    objects = native.columns[native.dtypes == np.dtype(object)]
    found.lists = {name: native[name] for name in objects if _holds_lists(native[name])}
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
