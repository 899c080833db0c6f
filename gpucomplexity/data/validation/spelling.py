"""Numbers as people write them: with either decimal mark, and with thousands set apart. Files and frames share it."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np

from .cells import MISSING, NO_NUMBER, to_number

_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}([{other} '\u2019][0-9]{{3}})+([{mark}][0-9]*)?")
    for mark, other in (".,", ",.")
}
_DRESSED = re.compile(r"[-+(<>~]?[$€£¥₹]? ?-?[.,]?[0-9]+([., ][0-9]+)*( ?[-%‰°$€£¥₹)]| ?°?[^\W\d][\w/]{0,4})?")
"""A number with a currency, a unit or an accountant's minus."""
_CURRENCY = r"[A-Z]{0,2}[$\u00a2-\u00a5\u0e3f\u20a0-\u20c0]"
"""Such as $, R$, £ and €."""
_AMOUNT = re.compile(
    rf"(?P<minus>[-+]?)(?P<before>{_CURRENCY})? ?(?P<number>[-+]?[.,]?[0-9]([0-9., '\u2019]*[0-9])?) ?"
    rf"(?(before)|(?P<after>{_CURRENCY}|[%‰]))"
)
_DECIMAL_PLACES = {"%": 2, "‰": 3}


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


def spelled_column(cells: Sequence[Any], decimal: str) -> list[float | None]:
    """The number that each of a column's cells is or spells, NaN for a missing one, and otherwise None.

    Amounts are numbers if they all have the same currency sign, and 12% is 0.12, as in a spreadsheet. Beside a bare
    12, which could mean either, a percentage is none.

    Examples
    --------
    >>> spelled_column(["$1,200.50", "($3)", "0"], "."), spelled_column(["12,5 %"], ",")
    ([1200.5, -3.0, 0.0], [0.125])
    >>> spelled_column(["$1", "£1"], ".")
    [None, None]
    """
    numbers = [spelled(cell, decimal) if isinstance(cell, str) else to_number(cell) for cell in cells]
    texts = (at for at, number in enumerate(numbers) if number is None and isinstance(cells[at], str))
    amounts = {at: amount for at in texts if (amount := split_amount(cells[at]))}
    signs = {sign for sign, _ in amounts.values()}
    if len(signs) != 1:
        return numbers
    places = _DECIMAL_PLACES.get(signs.pop(), 0)
    if places and any(number and not math.isnan(number) for number in numbers):
        return numbers
    for at, (_, bare) in amounts.items():
        if (number := spelled(bare, decimal)) is not None:
            numbers[at] = float(Decimal(repr(number)).scaleb(-places))  # 1.1 / 100 is not 0.011
    return numbers


def split_amount(cell: str) -> tuple[str, str] | None:
    """The currency or percent sign of an amount, and its bare number. Accountants' brackets are a minus."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if cell.endswith(")") and "(" in cell:
        cell = "-" + cell[:-1].replace("(", "", 1)
    found = _AMOUNT.fullmatch(cell)
    return (found["before"] or found["after"], found["minus"] + found["number"]) if found else None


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
    marked = ((split_amount(cell) or ("", cell))[1] for cell in cells if "," in cell or "." in cell)
    votes = ((spelled(cell, ".") is None) - (spelled(cell, ",") is None) for cell in marked)
    telling = list(islice(filter(None, votes), 400))
    return ("," if sum(telling) > 0 else ".") if telling else None


def have_units(texts: list[str], odd: list[int]) -> bool:
    """Whether the text is numbers with one or two units, and not codes such as 12A, 12B, 12C."""
    if not all(_DRESSED.fullmatch(texts[code]) for code in odd):
        return False
    return 0 < len({re.sub("[-0-9., ]", "", texts[code]) for code in odd}) <= 2
