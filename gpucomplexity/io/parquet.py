"""Parquet: one file, or a folder of parts."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError
from .frames import from_arrow
from .hugging_face import one_split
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


def has_parts(folder: Path) -> bool:
    """Whether a folder's names suggest Parquet parts."""
    return folder.suffix == ".parquet" or any(any(folder.glob(pattern)) for pattern in ("*.parq*", "*=*", "*/*.parq*"))


def read_folder(folder: Path, options: ReadOptions) -> RawTable:
    """Read the parts in the order of their names, with 9 before 10. Hive's subfolders named key=value give a column."""
    import pyarrow.dataset

    if not has_parts(folder):
        raise InputError("cannot be opened: it is a folder without Parquet files; name a file")
    with parsing("a folder of Parquet files"):
        files = pyarrow.dataset.dataset(folder.absolute(), pa.schema([])).files
        files = [file for file in files if ".parq" in Path(file).name] or files
        files.sort(key=lambda file: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), file))
        files, notes = one_split(files, folder, "test" if options.like else "train")
        check_bytes(sum(Path(file).stat().st_size for file in files))
        open_parts = partial(
            pyarrow.dataset.dataset, files, partitioning="hive", partition_base_dir=folder.absolute().as_posix()
        )
        dataset = open_parts()
        parts = list(dataset.get_fragments())
        _check_size([part.metadata for part in parts])
        for part in parts:  # Arrow would take the first part's columns, and fill in or drop the others'
            if set(part.physical_schema.names) != set(parts[0].physical_schema.names):
                raise InputError(f"{part.path} has other columns than {parts[0].path}; name one file")
        schemas = [dataset.schema, *(part.physical_schema for part in parts)]  # one may have only whole numbers
        found = from_arrow(open_parts(pa.unify_schemas(schemas, promote_options="permissive")).to_table())
    found.notes.extend(notes)
    return found


def _check_size(parts: list[Any]) -> None:
    """Refuse too large a table by its metadata, which count the values in lists too."""
    groups = [part.row_group(k) for part in parts for k in range(part.num_row_groups)]
    n_rows = sum(group.num_rows for group in groups)
    n_values = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
    check_size(n_rows, n_values // max(n_rows, 1))
