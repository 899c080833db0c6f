"""A column of dates as numbers: the time, and the parts of the calendar."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.validation.names import shown

PARTS = {
    "month": lambda moment: moment.month,
    "day of month": lambda moment: moment.day,
    "weekday": lambda moment: moment.weekday(),
    "hour": lambda moment: moment.hour,
}
"""They are read off the local clock. Monday is 0."""

_DAY_AND_CLOCK = re.compile(r"(.*?)(?:[T ](\d\d?:\d\d.*))?", re.DOTALL)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_ZONE_NAME = re.compile(r" (?![AP]M)[A-Z]{2,5}$")
_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%d %B %Y", "%d %B %y", "%b %d %Y", "%B %d %Y")
"""Those that can be read in one way only, with a space for each separator."""


class UnreadableDatesError(ValueError):
    """Its text says why, in a form that can follow a column's name in brackets."""


@dataclass(frozen=True)
class Calendar:
    """How one column of dates is read, and which of its `PARTS` are features."""

    day_first: bool | None
    """Whether 03/04/2021 is in April; None if the column has no date of that form."""
    parts: tuple[str, ...]

    @classmethod
    def of(cls, values: Sequence[Any]) -> Self:
        """From a column's distinct values. A part is kept unless it only repeats the order of the time or a part."""
        day_first = _is_day_first(values)
        numbers = cls(day_first, tuple(PARTS)).numbers(values)
        numbers = numbers[np.argsort(numbers[:, 0])[: np.count_nonzero(~np.isnan(numbers[:, 0]))]]
        parts: dict[bytes, str] = {}
        for name, column in zip(PARTS, numbers.T[1:]):
            if (np.diff(column) < 0).any():
                parts.setdefault(pd.factorize(column)[0].tobytes(), name)
        return cls(day_first, tuple(parts.values()))

    def numbers(self, values: Sequence[Any]) -> np.ndarray:
        """(values, 1 + parts): the seconds since 1970 in UTC, and then the parts."""
        day_first = _is_day_first(values) if self.day_first is None else self.day_first
        numbers = np.full((len(values), 1 + len(self.parts)), np.nan)
        for row, value in zip(numbers, values):
            if (moment := _moment(value, day_first)) is not None:
                seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
                row[:] = [seconds, *(PARTS[part](moment) for part in self.parts)]
        return numbers


def time_text(seconds: float) -> str:
    """A time feature's value as a sentence shows it."""
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _is_day_first(values: Sequence[Any]) -> bool | None:
    """The order of day and month, which the values must prove. Only with points, as in 3.4.2021, is it understood."""
    found = [match for value in values if isinstance(value, str) and (match := _YEAR_LAST.match(value))]
    if not found:
        return None
    first, second, last = np.array([[int(match[at]) for at in (1, 3, 4)] for match in found]).T
    if second.max() > 12:
        return False
    # In 21/03/04 the year may come first. It would then take fewer values than the day.
    may_be_year = last.max() <= 31 and len(set(first)) < len(set(last))
    is_proven = first.max() > 12 or (first == second).all() or all(match[2] == "." for match in found)
    if may_be_year or not is_proven:
        raise UnreadableDatesError(f"dates such as {shown(found[0][0])} can be read in two ways")
    return True


def _moment(value: Any, day_first: bool | None) -> datetime | None:
    """The moment that a cell is or spells. Databases write 0000-00-00 for none."""
    if isinstance(value, date):
        return datetime.fromisoformat(value.isoformat())
    text = str(value)
    if text.startswith("0000-00-00"):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    day, clock = _DAY_AND_CLOCK.fullmatch(text).groups()  # type: ignore[union-attr]
    try:
        return datetime.combine(_day(day, day_first), _clock(clock or "00:00"))
    except ValueError:
        raise UnreadableDatesError(f"{shown(value)} cannot be read as a date like the others") from None


@lru_cache(maxsize=4096)
def _day(text: str, day_first: bool | None) -> date:
    order = "%d %m" if day_first else "%m %d"
    formats = (f"{order} %Y", f"{order} %y") if _YEAR_LAST.match(text) else _PLAIN_FORMATS
    spaced = re.sub(r"[-/., ]+", " ", text).replace("Sept ", "Sep ")
    for each in formats:
        with suppress(ValueError):
            return datetime.strptime(spaced, each).date()
    raise ValueError(text)


@lru_cache(maxsize=4096)
def _clock(text: str) -> time:
    """A zone's name is ignored, since one name may stand for several zones."""
    text = _ZONE_NAME.sub("", text)
    with suppress(ValueError):
        return time.fromisoformat(text)
    return pd.Timestamp(f"2000-01-01 {text}").timetz()
