"""Excel's xlsx workbooks."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from dataclasses import replace
from typing import IO, Any

import numpy as np

from gpucomplexity_backends.quiet import ignoring

from ..data.validation.names import listed, shown
from ..errors import InputError
from . import delimited
from .raw_table import RawTable, ReadOptions, parsing
from .source import Source

MAX_SHEET_CELLS = 50_000_000
_UNCALCULATED = "#UNCALCULATED_FORMULA"

Grid = list[list[Any]]
"""A worksheet's cells, row by row. The rows may differ in length."""


def recognises(source: Source) -> bool:
    return "xl/workbook.xml" in source.zip_members


def read(source: Source, options: ReadOptions) -> RawTable:
    """Read a worksheet as text, so that titles and headers are found as in any other table."""
    import openpyxl

    sheet, decimal = options.sheet, options.decimal
    # openpyxl warns about styles and other things that we do not read.
    with parsing("xlsx"), ignoring(UserWarning, module="openpyxl"), source.open() as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        pages = {page.title: page for page in book.worksheets}
        if sheet is None:
            shown_pages = [title for title, page in pages.items() if page.sheet_state == "visible"]
            grids = {title: _cells(pages[title]) for title in shown_pages or pages}
            title = _only_table(grids)
            grid = grids[title]
        else:
            title = {**dict(zip(map(str, range(len(pages))), pages)), **dict(zip(pages, pages))}.get(str(sheet), "")
            if not title:
                raise InputError(f"it has no sheet {shown(sheet)}; the sheets are {listed(pages)}")
            grid = _cells(pages[title])
        xml = zipfile.ZipFile(file).read(pages[title]._worksheet_path)
        if re.search(rb"[<:]f[ >]", xml):
            _mark_uncalculated(file, pages[title], grid)
        _fill_merged(xml, grid)
    filled = {j for row in grid for j, cell in enumerate(row) if cell is not None}
    used = sorted(filled | {j + 1 for j in filled})[:-1]  # one empty column stands for a gap of any width
    _check_cells(len(grid) * len(used))
    if any(isinstance(cell, float) for row in grid for cell in row):
        decimal = decimal or "."  # only text leaves the mark in doubt
    text = io.StringIO()
    rows = ([_text(row[j], decimal or ".") if j < len(row) else "" for j in used] for row in grid)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    options = replace(options, delimiter="\t", decimal=decimal)
    result = delimited.read(text.getvalue().encode(errors="replace"), options, unit="row")
    table = result.columns
    for j, levels in table.levels.items():
        if _UNCALCULATED in levels:
            where = result.place(int(np.argmax(table.values[:, j] == levels.index(_UNCALCULATED))))
            table.faults[j] = (
                f"{where}: column {shown(table.names[j])} holds a formula that was never calculated; "
                "open the file in a spreadsheet program and save it"
            )
    if len(pages) > 1 and sheet is None:
        result.notes.insert(0, f"Read sheet {shown(title)} of {len(pages)}; sheet= chooses another.")
    return result


def _cells(page: Any) -> Grid:
    page.reset_dimensions()  # some writers state them wrongly
    grid, count = [], 0
    for row in page.iter_rows(values_only=True):
        _check_cells(count := count + len(row) + 1)
        grid.append(list(row))
    return grid


def _mark_uncalculated(file: IO[bytes], page: Any, grid: Grid) -> None:
    """Mark the formulas that have no saved value. Some programs put 0, and ask for a calculation on opening."""
    import openpyxl

    with zipfile.ZipFile(file) as archive:
        blanks = (None, 0) if b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml") else (None,)
    formulas = openpyxl.load_workbook(file, read_only=True)[page.title]
    formulas.reset_dimensions()
    for i, rows in enumerate(zip(formulas.iter_rows(), page.iter_rows())):
        grid[i] = [
            _UNCALCULATED if typed.data_type + saved.data_type == "fn" and saved.value in blanks else saved.value
            for typed, saved in zip(*rows)
        ]


def _fill_merged(xml: bytes, grid: Grid) -> None:
    """Give a merged cell's value to every row that it covers. openpyxl's streaming mode does not list them."""
    from openpyxl.utils import range_boundaries

    count = 0
    for span in re.findall(rb"""[<:]mergeCell ref=["']([A-Z]+[0-9]+:[A-Z]+[0-9]+)""", xml):
        column, first, _, last = range_boundaries(span.decode())
        rows = grid[first - 1 : last]
        _check_cells(count := count + sum(max(1, column - len(row)) for row in rows))
        for row in rows:
            row.extend([None] * (column - len(row)))
            row[column - 1] = rows[0][column - 1]


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal)
    return "" if cell is None else " ".join(str(cell).split())


def _check_cells(count: int) -> None:
    if count > MAX_SHEET_CELLS:
        raise InputError(f"a sheet has more than the limit of {MAX_SHEET_CELLS:,} cells; save it as CSV")


def _only_table(grids: dict[str, Grid]) -> str:
    """The sheet with the data, unless another has a fair share of its size."""
    sizes = {
        title: sum(filled for row in grid if (filled := len(row) - row.count(None)) > 1)
        for title, grid in grids.items()
    }
    largest = max(sizes, key=sizes.__getitem__)
    rivals = [title for title, size in sizes.items() if size > max(sizes[largest] / 10, 20)]
    if len(rivals) > 1:
        raise InputError(f"the sheets {listed(rivals)} each hold a table; name one (sheet=)")
    return largest
