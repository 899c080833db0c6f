"""A table as numbers, in which text is coded and a gap is NaN."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import InputError
from .cells import are_dates, factorize, interpret, recode
from .names import shown
from .spelling import decimal_mark, have_units, is_number, is_vector, spelled_column, split_amount


@dataclass
class Columns:
    """A table as numbers, before anything is left out or filled in."""

    values: Any
    """(rows, columns) float64. If `compact`, also a narrower or sparse matrix, or `ColumnBlocks`."""
    names: tuple[str, ...]
    is_frame: bool = False
    index: Any = None
    asked: list[int] = field(default_factory=list)
    """The columns that the caller called categorical."""
    levels: dict[int, list[Any]] = field(default_factory=dict)
    """For each column that holds codes, the sorted values that they stand for."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a column cannot be a feature."""
    stray: dict[int, int] = field(default_factory=dict)
    """For each column of numbers with a little text in it, the first row of text."""
    doubts: dict[int, str] = field(default_factory=dict)
    """Why a column of text is taken for badly written numbers."""
    dates: set[int] = field(default_factory=set)
    decimal_commas: set[int] = field(default_factory=set)
    """The columns of a frame whose text was read with a decimal comma."""
    is_boolean: bool = False
    """Whether the input was an array of booleans."""
    compact: bool = False
    """Whether the numbers may stay float32, float16 or sparse."""
    declared: dict[int, frozenset[str]] = field(default_factory=dict)
    """By column, the text that is a value there although it usually marks a missing one."""
    verbatim: bool = False
    """Whether `put` leaves text as it is, and does not look for numbers in it."""

    def put(self, j: int, column: Any, is_category: bool = False) -> None:
        """Fill column `j` from a NumPy or pandas column of any type. Text is read as it is in a file."""
        try:
            codes, levels = factorize(column, f"column {shown(self.names[j])}", self.declared.get(j, ()))
        except InputError as error:
            self.faults[j], self.values[:, j] = str(error), 0
            return
        is_category = is_category or self.verbatim or j in self.asked
        if is_category or not all(isinstance(level, str) for level in levels):
            self.put_coded(j, codes, levels, is_category)
            return
        if (decimal := decimal_mark(levels) or ".") == ",":
            self.decimal_commas.add(j)
        self.put_spelled(j, codes, levels, decimal)

    def put_coded(self, j: int, codes: np.ndarray, levels: list[Any], is_category: bool = False) -> None:
        """Fill column `j` from what `factorize` returns."""
        numbers, stray = (None, None) if is_category or j in self.asked else interpret(codes, levels)
        if are_dates(levels):
            self.dates.add(j)
        if stray is not None:
            self.stray[j] = stray
        if numbers is None:
            self.levels[j] = levels
        self.values[:, j] = np.where(codes < 0, np.nan, codes) if numbers is None else numbers

    def put_spelled(
        self,
        j: int,
        codes: np.ndarray,
        texts: list[str],
        decimal: str,
        place: Callable[[int], str] = "row {}".format,
        hint: str = "",
    ) -> None:
        """Fill column `j` from positions in trimmed `texts`, as numbers if that is what they spell.

        `place` says where a row is, and `hint` how the caller may choose the decimal mark.
        """
        texts = [unicodedata.normalize("NFC", text) for text in texts]
        numbers = spelled_column(texts, decimal)
        mixed = [text if n is None or n != n else n for text, n in zip(texts, numbers)]
        self.put_coded(j, *recode(codes, mixed, ""))
        if j in self.levels and mixed != texts:  # categories keep their spelling
            self.put_coded(j, *recode(codes, texts, ""), is_category=True)
        odd = [code for code, number in enumerate(numbers) if number is None]
        # A few values such as 5mg or 1st may be categories, but percentages and money are numbers.
        is_amount = len(texts) > 10 or any(sign in texts[code] for code in odd for sign in "%‰$€£¥₹")
        if odd and all(is_number(texts[code]) for code in odd):
            remedy = f"but the decimal mark seems to be {shown(decimal)}; use one mark throughout{hint}"
        elif odd and all(split_amount(texts[code]) for code in odd):
            remedy = "but its amounts differ in their unit or sign, or in the decimal mark; write them all alike"
        elif is_amount and j not in self.stray and j not in self.dates and have_units(texts, odd):
            remedy = "a number with a unit or sign attached; write bare numbers"
        elif odd and all(map(is_vector, texts)):
            remedy = "a list of numbers written as text; store it as a list, as Parquet and JSON Lines can"
        else:
            return
        row = int(np.argmax(np.isin(codes, odd)))
        self.put_coded(j, *recode(codes, texts, ""), is_category=True)
        self.doubts[j] = f"{place(row)}: column {shown(self.names[j])} holds {shown(texts[codes[row]])}, {remedy}"
