"""Parquet: one file, or a folder of parts."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError
from .frames import from_arrow
from .raw_table import RawTable, ReadOptions, check_size, parsing
from .source import check_bytes


def recognises(raw: bytes) -> bool:
    return raw.startswith(b"PAR1") and b"\0" in raw


def read(raw: bytes, _: ReadOptions) -> RawTable:
    import pyarrow.parquet

    with parsing("Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(raw))
        _check_size([file.metadata])
        return from_arrow(file.read(use_threads=False))


def read_folder(folder: Path) -> RawTable:
    """Read the parts in the order of their names. Subfolders named key=value, as Hive has them, give a column."""
    import pyarrow.dataset

    if not any(folder.glob("*.parq*")) and not any(folder.glob("*=*")) and folder.suffix != ".parquet":
        raise InputError("cannot be opened: it is a folder without Parquet files; name a file")
    with parsing("a folder of Parquet files"):
        dataset = pyarrow.dataset.dataset(folder, format="parquet", partitioning="hive")
        parts = list(dataset.get_fragments())
        check_bytes(sum(Path(part.path).stat().st_size for part in parts))
        _check_size([part.metadata for part in parts])
        for part in parts:  # Arrow would take the first part's columns, and fill in or drop the others'
            if set(part.physical_schema.names) != set(parts[0].physical_schema.names):
                raise InputError(f"{part.path} has other columns than {parts[0].path}; name one file")
        return from_arrow(dataset.to_table())


def _check_size(parts: list[Any]) -> None:
    """Refuse too large a table by its metadata, which count the values in lists too."""
    groups = [part.row_group(k) for part in parts for k in range(part.num_row_groups)]
    n_rows = sum(group.num_rows for group in groups)
    n_values = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
    check_size(n_rows, n_values // max(n_rows, 1))
