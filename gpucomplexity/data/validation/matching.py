"""Recognising a value or a column name that is written a little differently: 'P07' and 'p07', or 4 and '4.0'."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .cells import to_boolean, to_number

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,400})(\.0+)?")


def normalised(value: Any) -> Hashable:
    """The form that all spellings of a value share.

    Letter case, runs of spaces, a final point and the Unicode form do not count. Text that spells a whole number,
    true or false is that number. Other numbers stay text, since 3.1 and 3.10 may be two codes.
    """
    if not isinstance(value, str):
        return value
    text = " ".join(unicodedata.normalize("NFKC", value).casefold().split()).removesuffix(".")
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return int(whole[1])
    flag = to_boolean(text)
    return text if flag is None else flag


def match_values(values: Sequence[Any], known: Sequence[Any]) -> list[int]:
    """Each value's position in `known`, or -1.

    An equal value comes first. Failing that, a value matches the one known value that is another spelling of it, or
    the same number in float32.

    Examples
    --------
    >>> match_values(["MALE", "true", "4", "x"], [True, 4.0, "male"])
    [2, 0, 1, -1]
    """
    return _match(values, known, (lambda value: value, _as_text, normalised, _as_float32))


def match_names(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """Each column name's position in `known`, or -1. No position is given twice.

    Letter case does not count, nor whether a space, a point, a hyphen or an underscore separates two words.

    Examples
    --------
    >>> match_names(["Sepal.Length", "x", "X"], ["x", "sepal length"])
    [1, 0, -1]
    """
    found = [-1] * len(names)
    for key in (str, normalised, _as_words):
        waiting = [at for at, position in enumerate(found) if position < 0]
        if not waiting:
            break
        free = sorted(set(range(len(known))).difference(found))
        ours = _unique_keys([names[at] for at in waiting], key)
        theirs = _unique_keys([known[position] for position in free], key)
        for shared in ours.keys() & theirs.keys():
            found[waiting[ours[shared]]] = free[theirs[shared]]
    return found


def _match(values: Sequence[Any], known: Sequence[Any], keys: Sequence[Callable[[Any], Hashable]]) -> list[int]:
    """Match by each of the `keys` in turn."""
    found = [-1] * len(values)
    for key in keys:
        if -1 not in found:
            break
        positions = _unique_keys(known, key)
        found = [positions.get(key(value), -1) if at < 0 else at for value, at in zip(values, found)]
    return found


def _unique_keys(values: Sequence[Any], key: Callable[[Any], Hashable]) -> dict[Hashable, int]:
    """The position of each key that only one of the values has. The key None matches nothing."""
    positions: dict[Hashable, int] = {}
    for at, found in enumerate(map(key, values)):
        positions[found] = -1 if found in positions else at
    return {found: at for found, at in positions.items() if at >= 0 and found is not None}


def _as_text(value: Any) -> str | None:
    """A value as a text file would hold it. The quotes that ARFF's reader puts around "NA" do not count."""
    if value is None:
        return None
    return f"{value:.15g}" if isinstance(value, float) else unicodedata.normalize("NFC", str(value)).strip('"')


def _as_float32(value: Any) -> float | None:
    """A number with a fraction, rounded to float32. Whole numbers are left out: rounding would confuse long codes."""
    number = to_number(value.replace(",", ".") if isinstance(value, str) else value)
    if number is None or number.is_integer() or not abs(number) < 2**23:
        return None
    return float(np.float32(number))


def _as_words(name: str) -> str:
    return re.sub(r"[\s._-]+", " ", str(normalised(name))).strip()
