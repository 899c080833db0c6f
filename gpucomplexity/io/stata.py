"""Stata's dta files."""

from __future__ import annotations

import io
import re
from contextlib import suppress

import pandas as pd

from .frames import from_frame
from .raw_table import RawTable, ReadOptions, check_size, parsing


def recognises(raw: bytes) -> bool:
    return bool(re.match(rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0", raw))


def read(raw: bytes, _: ReadOptions) -> RawTable:
    """A variable whose values all have labels is those categories. One with a few, as for 99, stays numbers."""
    with parsing("a Stata file"):
        frame = pd.read_stata(io.BytesIO(raw), convert_categoricals=False)
        check_size(*frame.shape)
        with suppress(ValueError):  # pandas refuses two values with one label, and the numbers then stay
            labelled = pd.read_stata(io.BytesIO(raw)).select_dtypes("category")
            for name, column in labelled.items():
                if all(isinstance(label, str) for label in column.cat.categories):
                    frame[name] = column
        return from_frame(frame)
