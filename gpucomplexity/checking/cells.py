"""What one column of arbitrary values holds: numbers, categories or gaps."""

from __future__ import annotations

import datetime
import numbers
import re
import sys
from decimal import Decimal
from typing import Any

import numpy as np

from gpucomplexity.checking.names import shown
from gpucomplexity.errors import InputError

MISSING = frozenset({"", "?", "NA", "N/A", "#N/A", "<NA>", "<null>", "NaN", "nan", "NULL"})
"""Text that marks a missing value anywhere."""
NO_NUMBER = frozenset({"none", "null", "na", "n/a", "n.a.", "missing", ".", "-", "--", "\u2013", "\u2014"})
"""Text, in any letter case, that marks a gap among numbers but may be a real category or class."""

_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)


def is_instance(value: Any, module: str, *names: str) -> bool:
    """`isinstance` that does not import the module."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in names))


def factorize(column: Any, what: str) -> tuple[np.ndarray, list[Any]]:
    """Codes into the sorted distinct values of a NumPy or pandas column, with -1 where one is missing."""
    try:
        if not isinstance(column, np.ndarray):
            codes, distinct = column.factorize()
            found = distinct.tolist()
        elif column.dtype.kind in "biuf":
            distinct = np.unique(column)
            codes, found = np.searchsorted(distinct, column), distinct.tolist()
        else:
            seen: dict[Any, int] = {}
            codes = np.array([seen.setdefault(cell, len(seen)) for cell in column.tolist()], dtype=np.int64)
            found = list(seen)
    except (TypeError, NotImplementedError):
        raise InputError(f"{what} holds lists or other containers; each cell must be one value") from None
    found = [_plain(value, what) for value in found]
    levels = sorted({value for value in found if value is not None}, key=_order)
    place = {value: code for code, value in enumerate(levels)}
    return np.array([*(place.get(value, -1) for value in found), -1], dtype=np.int64)[codes], levels


def _plain(value: Any, what: str) -> Any:
    """A plain Python value, without spaces around it, or None if it is missing."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        value = value.strip()
        return None if value in MISSING else value
    if isinstance(value, complex):
        raise InputError(f"{what} holds complex numbers; pass their real and imaginary parts as columns")
    return None if type(value).__name__ == "NAType" or value != value else value


def _order(value: Any) -> tuple[bool, Any]:
    """Numbers by size, then everything else by its text."""
    return (False, value) if isinstance(value, numbers.Real | Decimal) else (True, str(value))


def to_number(value: Any) -> float | None:
    """The number that a cell is or spells, NaN for a mark that stands in for one, and otherwise None."""
    if isinstance(value, str):
        if _NUMBER.fullmatch(value := value.replace("\u2212", "-")):
            return float(value)
        return np.nan if value.lower() in NO_NUMBER else None
    if isinstance(value, numbers.Real | Decimal):
        return float(value) if abs(value) <= sys.float_info.max else np.inf
    if isinstance(value, datetime.date):
        return float(np.datetime64(value.isoformat()[:19], "s").astype(np.int64))
    return value.total_seconds() if isinstance(value, datetime.timedelta) else None


def interpret(codes: np.ndarray, levels: list[Any]) -> tuple[np.ndarray | None, int | None]:
    """A column's numbers, or None if it holds categories; and the row of stray text among numbers, if any."""
    if all(isinstance(level, bool) for level in levels):
        return None, None
    parsed = [to_number(level) for level in levels]
    values = np.array([*parsed, None], dtype=np.float64)[codes]
    n_numbers = np.count_nonzero(~np.isnan(values))
    text = np.flatnonzero(np.array([*(number is None for number in parsed), False])[codes])
    if n_numbers and not text.size:
        return values, None
    # "2, 3, 4, 5more" are categories. One odd cell in ten or fewer, or a word among fractions, is a slip.
    fractions = np.count_nonzero(np.isfinite(values) & (values != np.floor(values)))
    stray = text.size and (n_numbers >= 9 * text.size or fractions > text.size)
    return None, int(text[0]) if stray else None


def stray_text(name: str, value: Any, where: str) -> str:
    """How a message about text among numbers begins."""
    return f"column {shown(name)} holds numbers, but {shown(value)} {where}"
