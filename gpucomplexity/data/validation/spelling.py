"""Numbers as people write them: with either decimal mark, and with thousands set apart. Files and frames share it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

import numpy as np

from .cells import MISSING, NO_NUMBER, to_number

_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}([{other} '\u2019][0-9]{{3}})+([{mark}][0-9]*)?")
    for mark, other in (".,", ",.")
}
_DRESSED = re.compile(r"[-+(<>~]?[$€£¥₹]? ?-?[.,]?[0-9]+([., ][0-9]+)*( ?[-%‰°$€£¥₹)]| ?°?[^\W\d][\w/]{0,4})?")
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


def is_vector(cell: str) -> bool:
    """Whether a cell is a printed list of numbers with fractions, as an embedding in a CSV file is."""
    return bool(re.fullmatch(r"\[[-+0-9eE.,\s]+\]", cell)) and cell.count(".") > 1


def is_gap(cell: str) -> bool:
    """Whether a cell could stand for a missing number."""
    return cell in MISSING or cell.lower() in NO_NUMBER


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that more of the first 400 telling cells need in order to be numbers; None if none tells."""
    marked = (cell for cell in cells if "," in cell or "." in cell)
    votes = ((spelled(cell, ".") is None) - (spelled(cell, ",") is None) for cell in marked)
    telling = list(islice(filter(None, votes), 400))
    return ("," if sum(telling) > 0 else ".") if telling else None


def have_units(texts: list[str], odd: list[int]) -> bool:
    """Whether the text is numbers in one or two costumes, and not codes such as 12A, 12B, 12C."""
    costumes = {re.sub("[-0-9., ]", "", texts[code]) for code in odd}
    return 0 < len(costumes) <= 2 and all(_DRESSED.fullmatch(texts[code]) for code in odd)
