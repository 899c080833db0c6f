"""Delimited text. Arrow parses the body, with correct rounding and on all cores."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpucomplexity_backends.properties import cached_property

from ..data.memory import fits_in_memory
from ..data.validation.cells import MISSING
from ..data.validation.labels import TARGET_NAMES
from ..data.validation.matching import match_names
from ..data.validation.names import counted, default_names, shown
from ..data.validation.spelling import decimal_mark
from ..errors import InputError
from . import layout, margins
from .layout import SPACES, Record
from .raw_table import CELL_BYTES, Cells, RawTable, ReadOptions, check_size, new_columns
from .spelling import find_decimal, put_text

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": SPACES, " ": SPACES}
_PLAIN = re.compile(r"[-+0-9.,eE]*[0-9][.,]?")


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
        return max((end.end() for end in islice(layout.LINE_END.finditer(self.text), self.first_line - 1)), default=0)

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

    @cached_property
    def _has_quotes(self) -> bool:
        return self.text.find(b'"', self.offset) >= 0

    def parse(self, numeric: list[bool], verbatim: int | None = None, as_is: bool = False) -> list[Any]:
        """Arrow columns without empty rows: float64 if the `numeric` ones all are, else trimmed text.

        Text that marks a missing value is null, except in the column `verbatim`. With `as_is`, no text is touched.
        """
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
                if self._has_quotes and pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py():
                    self._check_quotes()
                column = pc.utf8_trim_whitespace(column)
                columns[j] = pc.if_else(pc.is_in(column, gaps), None, column)
        if all(column.null_count for column in columns):
            empty = reduce(pc.and_, (column.is_null() for column in columns))
        if verbatim is not None:
            columns[verbatim] = pc.utf8_trim_whitespace(table.column(verbatim))
        if as_is:
            columns = table.columns
        return columns if empty is None else [column.filter(pc.invert(empty)) for column in columns]

    def _read(self, numeric: list[bool], judge: Callable[[Any], str] | None) -> Any:
        names, offset = default_names(self.width), self.offset
        # A block holds whole rows, and each costs time for every column.
        block = min(max(2**20, 4096 * self.width), 2**30) if judge is None else min(len(self.text) + 1, 2**28)
        return pa.csv.read_csv(
            pa.py_buffer(self.text)[offset:],
            pa.csv.ReadOptions(column_names=names, block_size=block, use_threads=judge is None),
            pa.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=self._has_quotes,
                invalid_row_handler=judge,
            ),
            pa.csv.ConvertOptions(
                column_types={name: pa.float64() if n else pa.string() for name, n in zip(names, numeric)},
                null_values=[*MISSING, *(f" {mark}" for mark in MISSING)],
                decimal_point=self.decimal,
            ),
        )

    def _judge(self, row: Any) -> str:
        """Arrow's handler for a row of the wrong length: skip it if it is empty or a comment."""
        cells = [cell.strip() for cell in row.text.split(self.delimiter)]
        harmless = MISSING.issuperset(cells) or (layout.is_remark(cells) and not re.search("[\r\n]", row.text))
        return "skip" if harmless else "error"

    def _check_quotes(self) -> None:
        """Refuse a quote that is left open, which Arrow lets swallow the rows after it."""
        lines = io.StringIO(self.text[self.offset :].decode(), newline="")
        reader, line = csv.reader(lines, delimiter=self.delimiter, strict=True), self.first_line
        try:
            for _ in reader:
                line = self.first_line + reader.line_num
        except csv.Error:
            raise InputError(f"line {line}: a quote is left open or stands inside a cell; mend it") from None


def read(text: bytes, options: ReadOptions, unit: str = "line") -> RawTable:
    """Read a table, finding whichever of the options are None. `unit` is what messages call a line."""
    delimiter = None if options.delimiter is None else _delimiter(options.delimiter)
    if hint := re.match(rb'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', text):  # Excel's
        text, delimiter = text[hint.end() :], delimiter or _delimiter(hint[1].decode(errors="replace"))
    delimiter = delimiter or layout.find_delimiter(layout.top(text), spaces=not options.one_column)
    text = layout.tighten(text, delimiter)
    rows = list(layout.records(layout.top(text), delimiter))
    if not rows:
        raise InputError("it is empty, or its first 300 lines are")
    plain = [row.cells for row in rows if not layout.is_remark(row.cells)] or [rows[0].cells]
    width = layout.usual_width(plain[1:] or plain)
    has_header = options.header
    if has_header is None and len(rows[0].cells) == width and _names_the_columns(rows[0].cells, options.like):
        has_header = True
    header, start = layout.find_header(rows, width, has_header)
    data = [row.cells for row in rows[start:] if len(row.cells) == width]
    check_size(len(data), width)
    if not fits_in_memory(len(text) * CELL_BYTES):  # a shorter text cannot hold too many cells
        check_size(max(text.count(end, 0, -1) for end in b"\r\n") + 2 - rows[start].line, width)
    decimal = options.decimal or decimal_mark(cell for cells in data for cell in layout.sample(cells))
    body = Body(text, rows[start].line, delimiter, width, decimal or ".", unit)
    numeric = _numeric_columns(data, header, body.decimal)
    if not decimal and delimiter != "," and (b"." in text or b"," in text):  # any later cell may settle the mark
        numeric = [False] * width
    columns, names = _name(body.parse(numeric), header, unit)

    notes = []
    if skipped := [row for row in rows[:start] if row is not header]:
        notes.append(f"Skipped {counted(len(skipped), unit)} at the top, from {shown(skipped[0].cells[0])}.")
    beside = margins.side_columns(columns, names) if header else set()
    inside = [j for j in range(len(columns)) if j not in beside]
    kept = margins.data_rows([columns[j] for j in inside], [names[j] for j in inside], notes)
    if len(kept) < len(columns[0]):
        columns = [column.take(kept) for column in columns]

    def place(row: int) -> str:
        return body.place(int(kept[row]))

    table = new_columns(len(kept), [name or f"Unnamed: {j}" for j, name in enumerate(names)])
    _copy_numbers(columns, table.values)
    texts = {j: column for j, column in enumerate(columns) if column.type == pa.string()}
    decimal = decimal or find_decimal([texts[j] for j in inside if j in texts], delimiter, place)
    for j, column in texts.items():
        put_text(table, j, column, decimal, place)

    def as_written(j: int) -> Any:
        if j in texts and not texts[j].null_count:
            return texts[j].to_pandas()
        others = [is_number and k != j for k, is_number in enumerate(numeric)]
        return body.parse(others, verbatim=j)[j].take(kept).to_pandas()

    def original(j: int) -> Any:
        return texts[j].to_pandas() if j in texts else as_written(j)

    def all_cells() -> Cells:
        parts = zip(table.names, body.parse([False] * width, as_is=True))
        return Cells(pa.table(dict(parts)).take(kept).to_pandas(), names, True, delimiter)

    unused = dict.fromkeys(sorted(beside), "beside the table")
    return RawTable(
        table,
        place,
        header is not None,
        original=original,
        as_written=as_written,
        all_cells=all_cells,
        unused=unused,
        notes=notes,
    )


def _names_the_columns(cells: list[str], like: tuple[str, ...]) -> bool:
    """Whether a row of a second file holds most of the first file's column names."""
    return bool(like) and sum(at >= 0 for at in match_names(like, cells)) > len(like) / 2


def _numeric_columns(data: list[list[str]], header: Record | None, decimal: str) -> list[bool]:
    """Which columns to parse straight to float64, by the top rows. Likely targets stay text, to save a second parse."""
    width, other = len(data[0]), "," if decimal == "." else "."
    targets = {
        0,
        width - 1,
        *(j for j, name in enumerate(header.cells if header else ()) if name.lower() in TARGET_NAMES),
    }
    return [
        j not in targets and all(cell in MISSING or (_PLAIN.fullmatch(cell) and other not in cell) for cell in column)
        for j, column in enumerate(zip(*data[: max(3, 20_000 // width)]))
    ]


def _copy_numbers(columns: list[Any], values: np.ndarray) -> None:
    """Copy the float64 columns, on Arrow's number of threads: first touching the memory costs half a parse."""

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
    return columns, names[: len(columns)]


def _are_row_names(column: Any) -> bool:
    """Whether a column of text has another word or whole number in each row."""
    has_fractions = pc.any(pc.match_substring_regex(column, "^[-+]?[0-9]*[.,][0-9]*[1-9]")).as_py()
    return pc.count_distinct(column).as_py() == len(column) and not has_fractions
