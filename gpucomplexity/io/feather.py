"""Feather, which is Arrow's IPC file format, and Arrow's IPC streams."""

from __future__ import annotations

import pyarrow as pa

from .frames import from_arrow
from .raw_table import RawTable, ReadOptions, check_size, parsing

_FILE, _STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"


def recognises(raw: bytes) -> bool:
    return raw.startswith((_FILE, _STREAM))


def read(raw: bytes, _: ReadOptions) -> RawTable:
    from pyarrow.dataset import IpcFileFormat

    with parsing("Feather"):
        if raw.startswith(_STREAM):
            return from_arrow(pa.ipc.open_stream(raw).read_all())
        file = pa.ipc.open_file(raw)
        check_size(IpcFileFormat().make_fragment(pa.py_buffer(raw)).count_rows(), len(file.schema))
        return from_arrow(file.read_all())
