"""Parquet: one file, or a folder of parts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError
from .batches import ArrowFile, matrix_cell_bytes
from .frames import from_arrow
from .hugging_face import one_split
from .raw_table import CELL_BYTES, RawTable, ReadOptions, check_size, parsing
from .source import Source

BATCH_VALUES = 2**18
"""Lists are decoded about so many values at a time."""
BUFFER_BYTES = 2**18
"""Without a buffer, Arrow reads all of a column in a row group at once."""
_LIST_ITEM = re.compile(r"\.list\.\w+$")
"""What Parquet adds to the name of a column of lists."""


def recognises(source: Source) -> bool:
    return source.head.startswith(b"PAR1") and b"\0" in source.head


def read(source: Source, _: ReadOptions) -> RawTable:
    with parsing("Parquet"):
        file = _open(source.arrow())
        n_rows = _checked_length([file.metadata], file.schema_arrow)
        table = partial(file.read, use_threads=False)
        return from_arrow(ArrowFile(file.schema_arrow, n_rows, table, partial(_batches, file)))


def _open(file: Any, metadata: Any = None) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(file, metadata=metadata, buffer_size=BUFFER_BYTES, pre_buffer=False)


def _batches(file: Any, names: list[str]) -> Iterator[pa.RecordBatch]:
    """Some `matrix_columns`, a few rows at a time."""
    for k in range(file.num_row_groups):
        group = file.metadata.row_group(k)
        n_values = group.num_rows * len(names)
        if len(names) == 1:
            n_values = max(group.column(j).num_values for j in range(group.num_columns))
        n_rows = max(1, BATCH_VALUES * group.num_rows // max(1, n_values))
        yield from file.iter_batches(n_rows, [k], names, use_threads=False)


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
        open_parts = partial(
            pyarrow.dataset.dataset, files, partitioning="hive", partition_base_dir=folder.absolute().as_posix()
        )
        dataset = open_parts()
        parts = list(dataset.get_fragments())
        for part in parts:  # Arrow would take the first part's columns, and fill in or drop the others'
            if set(part.physical_schema.names) != set(parts[0].physical_schema.names):
                raise InputError(f"{part.path} has other columns than {parts[0].path}; name one file")
        schemas = [dataset.schema, *(part.physical_schema for part in parts)]  # one may have only whole numbers
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        n_rows = _checked_length([part.metadata for part in parts], schema)

        def batches(names: list[str]) -> Iterator[pa.RecordBatch]:
            unified = pa.schema([schema.field(name) for name in names])
            for part in parts:
                for batch in _batches(_open(part.path, part.metadata), names):
                    yield batch.select(names).cast(unified)

        found = from_arrow(ArrowFile(schema, n_rows, open_parts(schema).to_table, batches))
    found.notes.extend(notes)
    return found


def _checked_length(parts: list[Any], schema: pa.Schema) -> int:
    """The number of rows. Too large a table is refused by its metadata, which count the values in lists too."""
    groups = [part.row_group(k) for part in parts for k in range(part.num_row_groups)]
    n_rows = sum(group.num_rows for group in groups)
    cell_bytes = matrix_cell_bytes(schema)
    n_values = 0
    n_bytes = 0
    for column in (group.column(j) for group in groups for j in range(group.num_columns)):
        n_values += column.num_values
        n_bytes += column.num_values * cell_bytes.get(_LIST_ITEM.sub("", column.path_in_schema), CELL_BYTES)
    check_size(n_rows, n_values // max(n_rows, 1), n_bytes)
    return n_rows
