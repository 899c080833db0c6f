"""A file's column as categories or class labels, told apart as the file writes them."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from ..data.validation.cells import factorize, recode
from ..data.validation.names import shown
from ..errors import InputError
from .raw_table import RawTable


def as_categories(found: RawTable, j: int) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in the column's sorted values, or -1 if it has none; and those values.

    Numbers stay numbers unless that would merge two codes, such as 3.1 and 3.10, or 01 and 1.
    """
    table, what = found.columns, f"column {shown(found.columns.names[j])}"
    cells = found.original(j) if found.is_typed or j not in table.levels else None
    if found.is_typed and cells is not None:
        codes, levels = factorize(cells, what)
    elif j in table.levels:
        codes, levels = np.nan_to_num(table.values[:, j], nan=-1).astype(np.int64), table.levels[j]
    else:
        codes, levels = factorize(pd.Series(table.values[:, j], copy=False), what)
        if cells is not None:
            codes, levels = _as_spelled(codes, levels, *factorize(cells.where(codes >= 0), what))
        elif max(map(abs, levels), default=0) >= 2**53:
            raise InputError(f"{what} holds numbers too long to tell apart; write them as text")
    if all(isinstance(level, float) and level.is_integer() for level in levels):
        levels = [int(level) for level in levels]
    return codes, levels


def _as_spelled(
    codes: np.ndarray, numbers: list[float], text_codes: np.ndarray, texts: list[str]
) -> tuple[np.ndarray, list[Any]]:
    """A column of numbers, coded by value and by text. 1, +1 and 1.0 are one whole number."""
    if all(number.is_integer() for number in numbers) and not any(re.match("[-+]?0[0-9]", text) for text in texts):
        code_of = np.zeros(len(texts) + 1, dtype=np.int64)
        code_of[text_codes] = codes
        exact = [int(text if re.fullmatch("[-+]?[0-9]+", text) else numbers[k]) for text, k in zip(texts, code_of)]
        return recode(text_codes, exact, "")
    return (text_codes, texts) if len(texts) > len(numbers) else (codes, numbers)


def two_spellings(found: RawTable, j: int, codes: np.ndarray, levels: list[Any]) -> str | None:
    """Two categories that look like one word or one number, with the rarer one's place. 'a' and 'A' are two codes."""
    if j in found.columns.levels:
        words = [unicodedata.normalize("NFKC", str(level)).casefold().rstrip(".") for level in levels]
        keys: list[Any] = [word if len(word) > 2 else code for code, word in enumerate(words)]
    else:
        numbers = np.zeros(len(levels) + 1)
        numbers[codes] = found.columns.values[:, j]
        keys = [number if isinstance(level, str) else level for level, number in zip(levels, numbers.tolist())]
    return _first_pair(found, codes, levels, keys)


def refuse_mixed_encodings(found: RawTable, j: int) -> None:
    """Refuse a column with a word beside that word's UTF-8 misread as Windows-1252, as joined files have."""
    levels = found.columns.levels[j]
    words = [level for level in levels if isinstance(level, str) and not level.isascii()]
    meant = {
        word.encode(errors="replace").decode(page, "replace").strip(): word
        for word in words
        for page in ("cp1252", "latin-1")
    }
    if pair := words and _first_pair(found, found.columns.values[:, j], levels, [meant.get(x, x) for x in levels]):
        raise InputError(
            f"column {shown(found.columns.names[j])} holds both {pair}, so the file mixes the encodings UTF-8 and "
            "Windows-1252; save it in one encoding"
        )


def _first_pair(found: RawTable, codes: np.ndarray, levels: list[Any], keys: list[Any]) -> str | None:
    """The first two levels with one key, and where the rarer is."""
    seen: dict[Any, int] = {}
    for code, key in enumerate(keys):
        if (other := seen.setdefault(key, code)) != code:
            rare, usual = sorted((code, other), key=lambda k: np.count_nonzero(codes == k))
            return f"{shown(levels[rare])} ({found.place(int(np.argmax(codes == rare)))}) and {shown(levels[usual])}"
    return None
