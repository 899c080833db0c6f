"""Numbers as people write them: with either decimal mark, and with thousands set apart."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.validation.cells import MISSING, NO_NUMBER, recode, to_number
from ..data.validation.columns import Columns
from ..data.validation.names import shown
from ..errors import InputError

_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}([{other} '\u2019][0-9]{{3}})+([{mark}][0-9]*)?")
    for mark, other in (".,", ",.")
}
_DRESSED = re.compile(r"[-+(<>~]?[$€£¥₹]? ?-?[0-9]+([., ][0-9]+)*( ?[-%‰°$€£¥₹)]| ?°?[^\W\d][\w/]{0,4})?")
"""A number with a currency, a unit or an accountant's minus."""


def spelled(cell: str, decimal: str) -> float | None:
    """The number that a cell spells with this decimal mark, NaN for a gap, and otherwise None."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if cell in MISSING or cell.lower() in NO_NUMBER:
        return np.nan
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(f"[^-0-9{decimal}]", "", cell)
    elif decimal == "," and ("." in cell or cell == ","):
        return None
    return to_number(cell.replace(decimal, "."))


def is_number(cell: str) -> bool:
    """Whether a cell is a number with one decimal mark or the other."""
    return not is_gap(cell) and (spelled(cell, ".") is not None or spelled(cell, ",") is not None)


def is_gap(cell: str) -> bool:
    """Whether a cell could stand for a missing number."""
    return cell in MISSING or cell.lower() in NO_NUMBER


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
    codes = coded.indices.fill_null(-1).to_numpy()
    texts = [unicodedata.normalize("NFC", text) for text in coded.dictionary.to_pylist()]
    numbers = [spelled(text, decimal) for text in texts]
    mixed = [text if n is None or n != n else n for text, n in zip(texts, numbers)]
    table.put_coded(j, *recode(codes, mixed, ""))
    if j in table.levels and mixed != texts:  # categories keep their spelling
        table.put_coded(j, *recode(codes, texts, ""), is_category=True)
    odd = [code for code, number in enumerate(numbers) if number is None]
    if odd and all(is_number(texts[code]) for code in odd):
        remedy = f"but the decimal mark seems to be {shown(decimal)}; use one mark throughout (--decimal)"
    elif len(texts) > 10 and j not in table.stray and j not in table.dates and _dressed(texts, odd):
        remedy = "a number with a unit or sign attached; write bare numbers"
    else:
        return
    where = place(int(np.argmax(codes == odd[0])))
    table.put_coded(j, *recode(codes, texts, ""), is_category=True)
    table.doubts[j] = f"{where}: column {shown(table.names[j])} holds {shown(texts[odd[0]])}, {remedy}"


def _dressed(texts: list[str], odd: list[int]) -> bool:
    """Whether the text is numbers in one or two costumes, and not codes such as 12A, 12B, 12C."""
    costumes = {re.sub("[-0-9., ]", "", texts[code]) for code in odd}
    return 0 < len(costumes) <= 2 and all(_DRESSED.fullmatch(texts[code]) for code in odd)
