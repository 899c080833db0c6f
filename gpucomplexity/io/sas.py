"""SAS's data sets (sas7bdat) and transport files (xpt)."""

from __future__ import annotations

import pandas as pd

from .frames import from_frame
from .raw_table import RawTable, ReadOptions, check_size, parsing
from .source import Source

_DATA_SET = bytes(12) + b"\xc2\xea\x81\x60"
_TRANSPORT = b"HEADER RECORD*******LIBRARY HEADER RECORD"
_TRANSPORT_ZERO = 16.0**-65
"""What pandas makes of a transport file's 0."""


def recognises(source: Source) -> bool:
    return source.head.startswith((_DATA_SET, _TRANSPORT))


def read(source: Source, options: ReadOptions) -> RawTable:
    kind, usual_encoding = ("xport", "latin-1") if source.head.startswith(_TRANSPORT) else ("sas7bdat", "infer")
    source.check_loadable()
    with parsing("a SAS file"), source.open() as file:
        if kind == "xport" and source.size % 80:  # pandas would only warn
            raise ValueError("it ends inside a record")
        frame = pd.read_sas(file, format=kind, encoding=options.encoding or usual_encoding)
        check_size(*frame.shape)
        return from_frame(frame.replace(_TRANSPORT_ZERO, 0.0))
