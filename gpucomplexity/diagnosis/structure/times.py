"""Columns that may say when each row was recorded."""

from __future__ import annotations

import calendar
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...data.validation.names import listed, shown
from ..dates import Calendar, UnreadableDatesError
from ..features import Features
from .names import is_birth, is_time, words_of

MIN_TIMES = 3
MAX_MISSING = 0.05
"""A date that more rows lack is that of some event, and not of the row."""
SECONDS_PER_DAY = 86_400
MONTHS = {calendar.month_abbr[number].lower(): number for number in range(1, 13)}


class Time(NamedTuple):
    """When each row was recorded."""

    values: np.ndarray
    """(rows,): numbers that rise with the time. A row without one counts as the earliest, and so is never tested."""
    source: str | None
    """The columns, as a sentence shows them."""
    is_guess: bool = False
    """Whether only names suggest that it is a time."""


def likeliest_time(features: Features, leaks: Sequence[str] = ()) -> Time | None:
    """Of the table's dates, the one that the file follows most closely; or else a guess from the columns' names.

    A column among the `leaks` is the time of the outcome, and so not by itself that of the row.
    """
    ruled_out = [shown(name) for name in leaks]
    for candidates in (_dates, _named_times):
        if times := [time for time in candidates(features) if _is_usable(time.values) and time.source not in ruled_out]:
            best = max(times, key=lambda time: round(_agreement(time.values, features.position), 1))
            return best._replace(values=np.nan_to_num(best.values, nan=-np.inf))
    return None


def _is_usable(values: np.ndarray) -> bool:
    is_missing = np.isnan(values)
    return bool(is_missing.mean() <= MAX_MISSING and len(np.unique(values[~is_missing])) >= MIN_TIMES)


def _agreement(values: np.ndarray, position: np.ndarray) -> float:
    """The size of Spearman's correlation."""
    return abs(pd.Series(values).rank().corr(pd.Series(position).rank()))


def known_numbers(features: Features, feature: int) -> np.ndarray:
    """(rows,): a feature's numbers, with NaN where they are missing."""
    return np.where(features.is_missing(feature), np.nan, features.column(feature).astype(float))


def _dates(features: Features) -> Iterator[Time]:
    for name in features.table.dates:
        if not is_birth(name):
            yield Time(known_numbers(features, features.names.index(name)), shown(name))
    for column in features.table.left_out:
        if pd.api.types.is_datetime64_any_dtype(column.values) or column.kind == "date" or is_time(column.name):
            codes, levels = pd.factorize(column.values.iloc[features.order])
            if not is_birth(column.name) and not pd.api.types.is_numeric_dtype(column.values):
                with suppress(UnreadableDatesError):
                    yield Time(np.append(seconds_of(list(levels)), np.nan)[codes], shown(column.name))


def seconds_of(dates: list) -> np.ndarray:
    """Dates, typed or spelled out, as seconds since 1970."""
    return Calendar(None, ()).numbers(dates)[:, 0]


def _named_times(features: Features) -> Iterator[Time]:
    """A year with its month and day, if there is such a set of columns; or else numbers that are named as a time."""
    if features.dataset.is_sparse:
        return
    if in_parts := date_in_parts(features):
        parts, seconds = in_parts
        yield Time(seconds, f"the date in {listed(features.names[at] for at in parts)}", is_guess=True)
        return
    for at, name in enumerate(features.names):
        if not features.levels[at] and (is_time(name) or words_of(name) == ["year"]):
            yield Time(known_numbers(features, at), shown(name), is_guess=True)


def date_in_parts(features: Features) -> tuple[list[int], np.ndarray] | None:
    """The columns that hold a year, a month and perhaps a day; and their (rows,) seconds since 1970, or NaN."""
    if features.dataset.is_sparse:
        return None
    derived = {part for parts in features.table.dates.values() for part in parts}
    parts: dict[str, int] = {}
    for at, name in enumerate(features.names):
        unit = next((word for word in words_of(name) if word in ("year", "month", "day")), None)
        if unit is None or is_birth(name) or name in derived:
            continue
        if not np.isnan(_calendar_part(features, at, unit)).all():
            parts.setdefault(unit, at)
    if "year" not in parts or "month" not in parts:
        return None
    values = {unit: _calendar_part(features, at, unit) for unit, at in parts.items()}
    months = 12 * (values["year"] - 1970) + values["month"] - 1
    first_days = np.nan_to_num(months).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]").astype(float)
    days = np.where(np.isnan(months), np.nan, first_days + values.get("day", 1) - 1)
    return list(parts.values()), SECONDS_PER_DAY * days


def _calendar_part(features: Features, feature: int, unit: str) -> np.ndarray:
    """(rows,): a feature as a year, a month or a day of the month. All are NaN unless its values can be those."""
    values = known_numbers(features, feature)
    if levels := features.dataset.schema.categories.get(feature):
        months = np.array([MONTHS.get(str(level)[:3].lower(), np.nan) for level in levels])
        values = months[features.column(feature).astype(np.int64)]
    low, high = {"year": (1800, 2200), "month": (1, 12), "day": (1, 31)}[unit]
    known = values[~np.isnan(values)]
    is_part = ((known >= low) & (known <= high) & (known == np.floor(known))).all()
    return values if is_part else np.full(len(values), np.nan)
