"""JSON Lines: an object on each line, whose keys name the columns. Or one JSON array of such objects."""

from __future__ import annotations

import json
import re
from typing import Any

import pandas as pd

from ..data.validation.names import unique_names
from ..errors import InputError
from .frames import from_frame
from .raw_table import Cells, RawTable, ReadOptions, check_size, parsing

MAX_CELLS_PER_VALUE = 100
"""Objects with keys of their own would make a small file a huge and nearly empty table."""

_COMMENTS = rb"(?:\s|(?:#|//|```)[^\r\n]*)*+"


def recognises(text: bytes) -> bool:
    """Whether the text is JSON of any shape, so that `read` can name what is wrong with it."""
    return bool(re.match(_COMMENTS + rb'(\{\s*"|\[\s*[\[{])', text))


def read(text: bytes, _: ReadOptions) -> RawTable:
    if re.match(rb"\s*\[", text):
        with parsing("JSON"):
            records = {f"item {number}": item for number, item in enumerate(json.loads(text), 1)}
    else:
        lines = enumerate(text.splitlines(), 1)
        records = {f"line {number}": _value(line) for number, line in lines if not re.fullmatch(_COMMENTS, line)}
    for place, record in records.items():
        if not isinstance(record, dict):
            raise InputError(
                f"{place} is not one whole JSON object; write an object for each row, on a line of its own"
            )
    keys = dict.fromkeys(key for record in records.values() for key in record)
    check_size(len(records), len(keys))
    if len(records) * len(keys) > max(MAX_CELLS_PER_VALUE * sum(map(len, records.values())), 10**6):
        raise InputError(f"its objects share few of their {len(keys):,} keys; give every row the same keys")
    with parsing("JSON"):
        frame = pd.DataFrame({key: [record.get(key) for record in records.values()] for key in keys}, dtype=object)
        found = from_frame(frame.infer_objects())
    # JSON declares nothing about a column, so its labels are judged by their spelling, as those of any text are.
    cells = frame.set_axis(list(unique_names(frame.columns)), axis=1)
    places = list(records)

    def typed(j: int) -> pd.Series:
        return pd.Series(found.original(j))

    return RawTable(
        found.columns,
        places.__getitem__,
        original=lambda j: typed(j).astype(str),
        as_written=typed,
        all_cells=lambda: Cells(cells, list(cells.columns), is_text=False),
        lists=found.lists,
    )


def _value(line: bytes) -> Any:
    """The JSON value on a line, or None if it holds none."""
    try:
        return json.loads(line.rstrip(b", \t").decode())
    except (ValueError, RecursionError):
        return None
