"""Stata's dta files."""

from __future__ import annotations

import re
from contextlib import suppress

import pandas as pd

from .frames import from_frame
from .raw_table import RawTable, ReadOptions, check_size, parsing
from .source import Source


def recognises(source: Source) -> bool:
    return bool(re.match(rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0", source.head))


def read(source: Source, _: ReadOptions) -> RawTable:
    """A variable whose values all have labels is those categories. One with a few, as for 99, stays numbers."""
    source.check_loadable()
    with parsing("a Stata file"), source.open() as file, source.open() as again:
        frame = pd.read_stata(file, convert_categoricals=False)
        check_size(*frame.shape)
        with suppress(ValueError):  # pandas refuses two values with one label, and the numbers then stay
            labelled = pd.read_stata(again).select_dtypes("category")
            for name, column in labelled.items():
                if all(isinstance(label, str) for label in column.cat.categories):
                    frame[name] = column
        return from_frame(frame)
