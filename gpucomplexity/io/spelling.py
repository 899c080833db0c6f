"""A text file's decimal mark, and its columns of text as numbers or categories."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..data.validation.columns import Columns
from ..data.validation.names import shown
from ..data.validation.spelling import spelled
from ..errors import InputError


def find_decimal(cells: Iterable[tuple[int, str]], delimiter: str) -> str:
    """The decimal mark that the cells, each with its line, give evidence of."""
    votes, doubt = {".": 0, ",": 0}, None
    for line, cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in votes if spelled(cell, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
                if votes[marks[0]] == 200:
                    break
            elif marks and delimiter != "," and ("," in cell or delimiter == ";"):
                doubt = doubt or (line, cell)
    if doubt and not any(votes.values()):
        raise InputError(
            f"line {doubt[0]}: {shown(doubt[1])} could hold a decimal mark or a thousands separator; "
            "give the decimal mark (--decimal . or --decimal ,)"
        )
    return "," if votes[","] > votes["."] else "."


def put_text(table: Columns, j: int, cells: Any, decimal: str, place: Callable[[int], str]) -> None:
    """Fill column `j` from trimmed Arrow strings, as numbers if that is what they spell."""
    if decimal == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
        try:
            pointed = cells if decimal == "." else pc.replace_substring(cells, ",", ".")
            pointed[:20].cast(pa.float64())  # Arrow is slow to give up on a whole column
            table.values[:, j] = pointed.cast(pa.float64()).to_numpy()
            return
        except pa.ArrowInvalid:
            pass
    coded = cells.dictionary_encode().combine_chunks()
    table.put_spelled(j, coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist(), decimal, place)
