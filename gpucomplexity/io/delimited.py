"""Delimited text. Arrow parses the body, with correct rounding and on all cores."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..data.validation.arrays import MAX_CELLS
from ..data.validation.cells import MISSING
from ..data.validation.names import counted, default_names, shown
from ..errors import InputError
from . import layout
from .layout import SPACES, Record
from .source import Sheet, check_size, new_columns
from .spelling import find_decimal, put_text

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": SPACES, " ": SPACES}
_PLAIN = re.compile(r"[-+0-9.,eE]*[0-9][.,]?")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Body:
    """The data rows of a text, which start at `first_line`."""

    text: bytes
    first_line: int
    delimiter: str
    width: int
    decimal: str = "."
    unit: str = "line"

    @property
    def offset(self) -> int:
        """Where the data rows start in `text`."""
        lines = io.BytesIO(self.text)
        return sum(map(len, islice(lines, self.first_line - 1)))

    def records(self) -> Iterator[Record]:
        """The rows, one by one."""
        for row in layout.records(self.text[self.offset :], self.delimiter, self.first_line):
            if len(row.cells) == self.width:
                yield row
            elif not layout.is_remark(row.cells):
                raise layout.ragged(row, self.width)

    def place(self, row: int) -> str:
        """Where a data row is."""
        found = next(islice(self.records(), row, None), None)
        return f"{self.unit} {found.line}" if found else f"data row {row + 1}"

    def parse(self, numeric: list[bool]) -> list[Any]:
        """Arrow columns without empty rows: float64 if the `numeric` ones all are, else trimmed text."""
        try:
            table = self._read(numeric, None)
        except pa.ArrowInvalid:
            try:
                table = self._read([False] * self.width, self._judge)
            except pa.ArrowInvalid as error:
                for _ in self.records():  # raises at the line
                    pass
                raise InputError(f"cannot be parsed: {str(error)[:200]}") from None
        gaps = pa.array(sorted(MISSING))
        columns, empty = table.columns, None
        for j, column in enumerate(columns):
            if column.type == pa.string():
                if pc.any(pc.match_substring(column, "\n")).as_py():
                    self._check_quotes()
                column = pc.utf8_trim_whitespace(column)
                columns[j] = pc.if_else(pc.is_in(column, gaps), None, column)
        if all(column.null_count for column in columns):
            for column in columns:
                empty = column.is_null() if empty is None else pc.and_(empty, column.is_null())
            columns = [column.filter(pc.invert(empty)) for column in columns]
        return columns

    def _read(self, numeric: list[bool], judge: Callable[[Any], str] | None) -> Any:
        names, offset = default_names(self.width), self.offset
        # A block holds whole rows, and each costs time for every column.
        block = min(max(2**20, 4096 * self.width), 2**30) if judge is None else min(len(self.text) + 1, 2**28)
        return pa.csv.read_csv(
            pa.py_buffer(self.text)[offset:],
            pa.csv.ReadOptions(column_names=names, block_size=block, use_threads=judge is None),
            pa.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=self.text.find(b'"', offset) >= 0,
                invalid_row_handler=judge,
            ),
            pa.csv.ConvertOptions(
                column_types={name: pa.float64() if n else pa.string() for name, n in zip(names, numeric)},
                null_values=[*MISSING, *(f" {mark}" for mark in MISSING)],
                decimal_point=self.decimal,
            ),
        )

    def _judge(self, row: Any) -> str:
        cells = [cell.strip() for cell in row.text.split(self.delimiter)]
        harmless = MISSING.issuperset(cells) or (layout.is_remark(cells) and "\n" not in row.text)
        return "skip" if harmless else "error"

    def _check_quotes(self) -> None:
        """Arrow lets a quote that is left open swallow the rows after it."""
        lines = io.StringIO(self.text[self.offset :].decode(), newline="\n")
        reader, line = csv.reader(lines, delimiter=self.delimiter, strict=True), self.first_line
        try:
            for _ in reader:
                line = self.first_line + reader.line_num
        except csv.Error:
            raise InputError(f"line {line}: a quote is left open or stands inside a cell; mend it") from None


def read_delimited(
    text: bytes, delimiter: str | None, decimal: str | None, header: bool | None, unit: str = "line"
) -> Sheet:
    """Read a table, finding whichever of the options are None."""
    if hint := re.match(rb'"?sep=([^\n"])"?[,;\t]*(?=\n)', text):  # Excel's
        text, delimiter = text[hint.end() :], delimiter or hint[1].decode(errors="replace")
    delimiter = _delimiter(delimiter) if delimiter is not None else layout.find_delimiter(layout.top(text))
    text = layout.tighten(text, delimiter)
    rows = list(layout.records(layout.top(text), delimiter))
    if not rows:
        raise InputError("it is empty, or its first 300 lines are")
    plain = [row.cells for row in rows if not layout.is_remark(row.cells)] or [rows[0].cells]
    width = layout.usual_width(plain[1:] or plain)
    names, start = layout.find_header(rows, width, header)
    data = [row for row in rows[start:] if len(row.cells) == width]
    check_size(len(data), width)
    if len(text) > MAX_CELLS:  # a shorter text cannot hold that many
        check_size(text.count(b"\n", 0, -1) + 2 - rows[start].line, width)
    cells = ((row.line, cell) for row in data for cell in layout.sample(row.cells))
    body = Body(text, rows[start].line, delimiter, width, decimal or find_decimal(cells, delimiter), unit)
    other = "," if body.decimal == "." else "."
    numeric = [
        all(cell in MISSING or (_PLAIN.fullmatch(cell) and other not in cell) for cell in column)
        for column in zip(*(row.cells for row in data[: max(3, 20_000 // width)]))
    ]
    columns = body.parse(numeric)
    notes = []
    if skipped := [row for row in rows[:start] if row is not names]:
        notes.append(f"Skipped {counted(len(skipped), unit)} at the top, from {shown(skipped[0].cells[0])}.")
    if word := _summary_row(columns):
        notes.append(f"Skipped the last row, {shown(word)}, as a summary.")
        columns = [column[:-1] for column in columns]
    columns, labels = _name(columns, names, unit)
    table = new_columns(len(columns[0]), labels)
    _copy_numbers(columns, table.values)
    for j, column in enumerate(columns):
        if column.type == pa.string():
            put_text(table, j, column, body.decimal, body.place)

    def spelling(j: int) -> Any:
        """Parsing again is dear, so whole numbers are trusted unless some at the top are padded with zeros."""
        if np.any(table.values[:, j] > np.floor(table.values[:, j])) or any(
            re.match("0[0-9]", row.cells[j]) for row in data
        ):
            return body.parse([is_number and k != j for k, is_number in enumerate(numeric)])[j][: len(table.values)]
        return None

    return Sheet(table, body.place, has_header=names is not None, notes=notes, spelling=spelling)


def _copy_numbers(columns: list[Any], values: np.ndarray) -> None:
    """On Arrow's number of threads, since first touching the memory takes half as long as the parsing."""

    def copy(first: int) -> None:
        for j in range(first, len(columns), n_threads):
            if columns[j].type == pa.float64():
                parts = [chunk.to_numpy(zero_copy_only=False) for chunk in columns[j].chunks]
                np.concatenate(parts, out=values[:, j])

    n_threads = pa.cpu_count() if len(values) > 50_000 else 1
    with ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(copy, range(n_threads)))


def _delimiter(given: str) -> str:
    mark = _NAMED_DELIMITERS.get(given, given)
    if len(mark) != 1 or not mark.isascii() or mark in '"\n\r\0':
        raise InputError(f"the delimiter must be one ASCII character, 'tab' or 'space', not {shown(given)}")
    return mark


def _summary_row(columns: list[Any]) -> str | None:
    """The word that marks the last row as a spreadsheet's totals, if it does."""
    for column in columns:
        word = column[-1].as_py() if len(column) > 2 and column.type == pa.string() else None
        if word and _SUMMARY.fullmatch(word) and pc.sum(pc.equal(column, word)).as_py() == 1:
            return word
    return None


def _name(columns: list[Any], header: Record | None, unit: str) -> tuple[list[Any], list[str]]:
    """The columns, without the nameless and empty ones at the end, and their names."""
    names = [" ".join(cell.split()) for cell in header.cells] if header else []
    if names and names[0].startswith("#") and (names[0] != "#" or len(names) > len(columns)):
        names[:1] = names[0][1:].split(maxsplit=0) if names[0][1:2] in " " else names[:1]  # numpy.savetxt's
    while len(columns) > 1 and columns[-1].null_count == len(columns[-1]) and not any(names[len(columns) - 1 :]):
        columns.pop()
    if header is None:
        return columns, list(default_names(len(columns)))
    if len(names) == len(columns) - 1 and _are_row_names(columns[0]):  # as R writes them
        names.insert(0, "row names")
    if len(names) < len(columns) or any(names[len(columns) :]):
        raise InputError(
            f"the header in {unit} {header.line} has {counted(len(names), 'name')} but the rows have "
            f"{counted(len(columns), 'field')}; give each column one name"
        )
    return columns, [name or f"Unnamed: {j}" for j, name in enumerate(names[: len(columns)])]


def _are_row_names(column: Any) -> bool:
    if pc.count_distinct(column).as_py() < len(column):
        return False
    return column.type == pa.string() or pc.all(pc.equal(column, pc.floor(column))).as_py()
