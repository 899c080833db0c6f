"""A text file's decimal mark, and its columns of text as numbers or categories."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..data.validation.columns import Columns
from ..data.validation.names import shown
from ..data.validation.spelling import decimal_mark
from ..errors import InputError

_BEFORE = r"^[-+(\x{2212}]?([A-Z]{0,2}\p{Sc}\pZ?-?)?"
_AFTER = r"(\pZ?[\p{Sc}%])?\)?$"
"""What may stand around a number: a minus, a currency or percent sign, and accountants' brackets."""
_MARKED = _BEFORE + r"[0-9 '.,]*[.,][-+0-9eE]*" + _AFTER
_WHOLE = _BEFORE + "[1-9][0-9]*" + _AFTER
_AMBIGUOUS = _BEFORE + "[1-9][0-9]{0,2}[.,][0-9]{3}" + _AFTER
"""Such as 1,234: a fraction with one decimal mark, and a whole number with the other."""


def find_decimal(columns: list[Any], delimiter: str, place: Callable[[int], str]) -> str:
    """The decimal mark by every cell of these Arrow string columns. Asks if both marks are plausible."""
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    marked = cells.filter(pc.match_substring_regex(cells, _MARKED))
    telling = marked.filter(pc.invert(pc.match_substring_regex(marked, _AMBIGUOUS)))
    if decimal := decimal_mark(telling[:10_000].to_pylist()):
        return decimal
    for column in columns if delimiter != "," and len(marked) > len(telling) else ():
        row = pc.index(pc.match_substring_regex(column, _AMBIGUOUS), True).as_py()
        # Points are taken for decimal marks in a column that has one in every cell, unless semicolons hint otherwise.
        if row >= 0 and (delimiter == ";" or pc.any(pc.match_substring_regex(column, f",|{_WHOLE}")).as_py()):
            raise InputError(
                f"{place(row)}: {shown(column[row].as_py())} could hold a decimal mark or a thousands separator; "
                "give the decimal mark (decimal='.' or decimal=',')"
            )
    return "."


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
    texts = coded.dictionary.to_pylist()
    if not pc.any(pc.match_substring(coded.dictionary, decimal)).as_py():  # the column may have a mark of its own
        decimal = decimal_mark(texts) or decimal
    table.put_spelled(j, coded.indices.fill_null(-1).to_numpy(), texts, decimal, place, " (decimal=)")
