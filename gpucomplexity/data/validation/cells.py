"""What one column of arbitrary values holds: numbers, categories or gaps."""

from __future__ import annotations

import datetime
import math
import numbers
import re
import sys
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from ...errors import InputError
from .names import shown

MISSING = frozenset({"", "?", "NA", "N/A", "#N/A", "<NA>", "<null>", "NaN", "nan", "NULL"})
"""Text that marks a missing value anywhere."""
DECLARABLE = frozenset({"NA", "N/A", "NULL"})
"""Those of them that are values where they are declared as categories: NA may be North America."""
NO_NUMBER = frozenset({"none", "null", "na", "n/a", "n.a.", "missing", ".", "-", "--", "\u2013", "\u2014"})
"""Text, in any letter case, that marks a gap among numbers but may be a real category or class."""

_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)
_CODE = re.compile(r"[A-Z]{1,2}[0-9]+(\.[0-9]+)?")
"""Such as the diagnoses V57 and E909.1, which stand among others that look like numbers."""
MIN_CODES = 3
"""So many different codes make a column of numbers categories. Fewer may be typing errors, such as O5 for 05."""
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/])\d\d?\3(\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|"
    r"\d\d?[- ][A-Z][a-z]{2,8}[- ](\d\d){1,2}|[A-Z][a-z]{2,8} \d\d?, \d{4})([T ]\d\d?:\d\d.{0,20})?"
)


def is_instance(value: Any, module: str, *names: str) -> bool:
    """`isinstance` that does not import the module."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in names))


def index_of(table: Any) -> Any:
    """The index of a pandas frame or series; None for anything else."""
    return table.index if is_instance(table, "pandas", "DataFrame", "Series") else None


def factorize(column: Any, what: str, declared: Collection[Any] = ()) -> tuple[np.ndarray, list[Any]]:
    """Codes into the sorted distinct values of a NumPy or pandas column, with -1 where one is missing.

    Text in `declared` is a value even if it usually marks a missing one. So is NA in a column of a category type.
    """
    if column.dtype.name == "category":
        declared = DECLARABLE.union(declared)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = column.astype("datetime64[us]")  # finer units come out as bare integers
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
    return recode(codes, found, what, declared)


def recode(
    codes: np.ndarray, found: list[Any], what: str, declared: Collection[Any] = ()
) -> tuple[np.ndarray, list[Any]]:
    """As `factorize`, for a column that is given as positions in `found`, or -1."""
    found = [_plain(value, what, declared) for value in found]
    levels = sorted(dict.fromkeys(value for value in found if value is not None), key=_order)  # quick if in order
    place = {value: code for code, value in enumerate(levels)}
    return np.array([*(place.get(value, -1) for value in found), -1], dtype=np.int64)[codes], levels


def marks_among(categories: Iterable[Any]) -> frozenset[str]:
    """The marks of a missing value that are among these categories, bare or in the quotes of ARFF's reader."""
    return MISSING.intersection(value.strip('"') for value in categories if isinstance(value, str) and value != '"')


def _plain(value: Any, what: str, declared: Collection[Any]) -> Any:
    """A plain Python value, without spaces around it, or None if it is missing."""
    if isinstance(value, np.generic):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        value = value.strip()
        return None if value in MISSING and value not in declared else value
    if isinstance(value, complex):
        raise InputError(f"{what} holds complex numbers; pass their real and imaginary parts as columns")
    return None if type(value).__name__ == "NAType" or value != value else value


def _order(value: Any) -> tuple[bool, Any]:
    """Numbers by size, then everything else by its text."""
    is_number = not isinstance(value, str) and isinstance(value, numbers.Real | Decimal)  # the second test is slow
    return (False, value) if is_number else (True, str(value))


def to_number(value: Any) -> float | None:
    """The number that a cell is or spells, NaN for a mark that stands in for one, and otherwise None."""
    if isinstance(value, str):
        if _NUMBER.fullmatch(value := value.replace("\u2212", "-")):
            return float(value)
        return np.nan if value.lower() in NO_NUMBER else None
    if isinstance(value, numbers.Real | Decimal):
        return np.inf if isinstance(value, int) and abs(value) > sys.float_info.max else float(value)
    if isinstance(value, datetime.date):
        moment = datetime.datetime.fromisoformat(value.isoformat())
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    return value.total_seconds() if isinstance(value, datetime.timedelta) else None


def to_boolean(value: Any) -> float | None:
    """1.0 or 0.0 for a cell that is or spells true or false, and otherwise None."""
    return {"false": 0.0, "true": 1.0}.get(str(value).lower()) if isinstance(value, str | bool) else None


def are_dates(levels: list[Any]) -> bool:
    """Whether every value is a date, or text that spells one."""
    return bool(levels) and all(
        _DATE.fullmatch(level) if isinstance(level, str) else isinstance(level, datetime.date) for level in levels
    )


def interpret(codes: np.ndarray, levels: list[Any]) -> tuple[np.ndarray | None, int | None]:
    """A column's numbers, or None if it holds categories; and the row of stray text among numbers, if any."""
    if all(isinstance(level, bool) for level in levels):  # a target keeps them; features become 0 and 1 later
        return None, None
    if sum(1 for level in levels if isinstance(level, str) and _CODE.fullmatch(level)) >= MIN_CODES:
        return None, None
    parsed = [to_number(level) for level in levels]
    values = np.array([*parsed, None], dtype=np.float64)[codes]
    n_numbers = np.count_nonzero(~np.isnan(values))
    text = np.flatnonzero(np.array([*(number is None for number in parsed), False])[codes])
    words = np.count_nonzero(codes >= 0) - n_numbers
    # "2, 4, more" and "none, 1, 2" are categories. A rare word is not, nor are a few among measurements.
    known = [number for number in parsed if number is not None and math.isfinite(number)]
    measured = len(known) > 12 or not all(number.is_integer() for number in known)
    if not n_numbers or (n_numbers < 9 * words and not (measured and parsed.count(None) < len(known) ** 0.5)):
        return None, None
    if not measured and not text.size:  # "none" beside a few whole numbers may be one more of them
        text = np.flatnonzero(np.array([*(str(level).lower() == "none" for level in levels), False])[codes])
    return (None, int(text[0])) if text.size else (values, None)


def stray_text(name: str, value: Any, where: str) -> str:
    """How a message about text among numbers begins."""
    return f"column {shown(name)} holds numbers, but {shown(value)} {where}"
