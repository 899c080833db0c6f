"""JSON Lines: an object on each line, whose keys name the columns."""

from __future__ import annotations

import json
import re
from typing import Any

import pandas as pd

from ..errors import InputError
from .frames import from_frame
from .raw_table import RawTable, ReadOptions, check_size, parsing


def recognises(text: bytes) -> bool:
    """Whether the text is JSON of any shape, so that `read` can name what is wrong with it."""
    return bool(re.match(rb'\s*(\{\s*"|\[\s*[\[{])', text))


def read(text: bytes, _: ReadOptions) -> RawTable:
    records = {number: _record(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()}
    check_size(len(records), len({key for record in records.values() for key in record}))
    with parsing("JSON Lines"):
        found = from_frame(pd.DataFrame(list(records.values()), dtype=object).infer_objects())
    numbers = list(records)
    found.place = lambda row: f"line {numbers[row]}"
    return found


def _record(number: int, line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line.decode())
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(f"line {number} is not one whole JSON object; write JSON Lines, with an object for each row")
    return record
