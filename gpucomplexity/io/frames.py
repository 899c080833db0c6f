"""From the typed columns of Parquet, Feather and JSON Lines to a `RawTable`, by the rules for a data frame."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa

from ..data.validation.convert import to_columns
from ..data.validation.frames import as_frame, unnested
from .raw_table import RawTable, check_size


def from_arrow(table: Any) -> RawTable:
    """Read an Arrow table. An index that pandas stored in it is no feature."""
    check_size(*table.shape)
    table.validate(full=True)
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    table = table.select([j for j, name in enumerate(table.column_names) if not name.startswith("__index_level_")])
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # a gap would make them floats
    found = from_frame(table.replace_schema_metadata().to_pandas(use_threads=False, types_mapper=exact.get))
    found.unused = {j: "the index" for j, name in enumerate(found.columns.names) if name in index}
    return found


def from_frame(frame: Any) -> RawTable:
    """Read a pandas frame, with a column of equal-length lists as the features name[0], name[1], ..."""
    frame = unnested(as_frame(frame)).to_native()
    return RawTable(to_columns(frame), is_typed=True, original=lambda j: frame.iloc[:, j])
