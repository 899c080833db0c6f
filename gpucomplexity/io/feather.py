"""Feather, which is Arrow's IPC file format, and Arrow's IPC streams."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import pyarrow as pa

from .batches import ArrowFile, matrix_cell_bytes
from .frames import from_arrow
from .raw_table import CELL_BYTES, RawTable, ReadOptions, check_size, parsing
from .source import Source

_FILE, _STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"


def recognises(source: Source) -> bool:
    return source.head.startswith((_FILE, _STREAM))


def read(source: Source, _: ReadOptions) -> RawTable:
    with parsing("Feather"):
        schema = _reader(source, source.arrow()).schema
        n_rows = _count_rows(source, schema)
        cell_bytes = matrix_cell_bytes(schema)
        row_bytes = sum(cell_bytes.get(name, CELL_BYTES) for name in schema.names)
        check_size(n_rows, len(schema), max(source.size, n_rows * row_bytes))

        def table(names: list[str] | None) -> pa.Table:
            return pa.Table.from_batches(_batches(source, schema, names))

        return from_arrow(ArrowFile(schema, n_rows, table, partial(_matrix_batches, source, schema)))


def _count_rows(source: Source, schema: pa.Schema) -> int:
    """Neither form states its length, so one plain column is read. Mapped lists are not touched unless compressed."""
    plain = [j for j, field in enumerate(schema) if not pa.types.is_nested(field.type)]
    return sum(map(len, _reader(source, source.arrow(mapped=not plain), plain[:1])))


def _reader(source: Source, file: pa.NativeFile, fields: list[int] | None = None) -> pa.RecordBatchReader:
    """A reader of the `fields` at these positions, or of all."""
    options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    if source.head.startswith(_STREAM):
        return pa.ipc.open_stream(file, options=options)
    reader = pa.ipc.open_file(file, options=options)
    return pa.RecordBatchReader.from_batches(reader.schema, map(reader.get_batch, range(reader.num_record_batches)))


def _batches(source: Source, schema: pa.Schema, names: list[str] | None) -> Iterable[pa.RecordBatch]:
    fields = None if names is None else [schema.get_field_index(name) for name in names]
    return _reader(source, source.arrow(), fields)


def _matrix_batches(source: Source, schema: pa.Schema, names: list[str]) -> Iterable[pa.RecordBatch]:
    """The lists of a single batch are used where they lie. Several would stay mapped beside their copy."""
    if len(names) == 1 and source.head.startswith(_FILE) and pa.ipc.open_file(source.arrow()).num_record_batches == 1:
        return _reader(source, source.arrow(mapped=True))  # Arrow would copy a choice of fields
    return _batches(source, schema, names)
