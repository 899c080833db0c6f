"""xlsx, Parquet and npz."""

from __future__ import annotations

import csv
import io
import math
import re
import warnings
import zipfile
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..data.validation.convert import to_columns
from ..data.validation.labels import TARGET_NAMES
from ..data.validation.names import listed, shown
from ..errors import InputError
from .delimited import read_delimited
from .source import Sheet, check_bytes, check_size, new_columns, parsing

MAX_SHEET_CELLS = 50_000_000
_UNCALCULATED = "#UNCALCULATED_FORMULA"


def zip_format(raw: bytes) -> str:
    """Whether a zip archive is "xlsx" or "npz"."""
    with parsing("xlsx or npz"), zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
    if "xl/workbook.xml" in names:
        return "xlsx"
    if any(name.endswith(".npy") for name in names):
        return "npz"
    raise InputError(f"it is a zip archive of {listed(names, 3)}; unpack it, or save the table as xlsx or CSV")


def read_parquet(raw: bytes) -> Sheet:
    """Read every column but a nameless pandas index."""
    import pyarrow.parquet

    with parsing("Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(raw))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read(use_threads=False)
        table.validate(full=True)
        chosen = [j for j, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
        table = table.select(chosen).replace_schema_metadata()
        texts = {j: cells for j, cells in enumerate(table.columns) if cells.type in (pa.string(), pa.large_string())}
        return Sheet(to_columns(table.to_pandas(use_threads=False)), spelling=texts.get)


def read_npz(raw: bytes, target: Any) -> Sheet:
    """Read a matrix, its labels, and `feature_names` if they are there."""
    arrays = _arrays(raw)
    names = arrays.pop("feature_names", None)
    matrices = [name for name in arrays if name.lower() == "x" and arrays[name].ndim]
    matrices = matrices or [name for name, array in arrays.items() if array.ndim == 2 or array.dtype.names]
    if len(matrices) != 1:
        raise InputError(f"it holds {listed(arrays)}; save one dense matrix as X and its labels as y")
    X = arrays.pop(matrices[0])
    check_size(len(np.atleast_1d(X)), math.prod(X.shape[1:]))
    features = to_columns(X)
    n_rows, n_features = features.values.shape
    if names is not None and names.shape != (n_features,):
        raise InputError(f"feature_names must hold one name for each of {n_features:,} columns")
    vectors = [name for name, array in arrays.items() if array.shape in ((n_rows,), (n_rows, 1))]
    usual = [name for name in arrays if name.lower() in (*TARGET_NAMES, "labels", "targets")]
    chosen = [target] if target in vectors else usual or vectors
    if len(chosen) > 1:
        raise InputError(f"any of the arrays {listed(chosen)} could be the labels; name one (--target)")
    if chosen and chosen[0] not in vectors:
        shape = arrays[chosen[0]].shape
        raise InputError(f"{shown(chosen[0])} has shape {shape}, but {n_rows:,} rows need one label each")
    with parsing("npz"):
        labels = features.names if names is None else names.astype(str)
    table = new_columns(n_rows, [*labels, *chosen], features.is_frame)
    table.values[:, :n_features] = features.values
    table = replace(features, values=table.values, names=table.names)
    for name in chosen:
        table.put(n_features, arrays[name].ravel(), is_category=True)
    return Sheet(table, has_header=names is not None or features.is_frame, declared=table.names[n_features:])


def _arrays(raw: bytes) -> dict[str, np.ndarray]:
    with parsing("npz"), np.load(io.BytesIO(raw), allow_pickle=False) as archive:
        try:
            arrays = dict(archive)
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise InputError(
                "it holds Python objects, and loading those can run code; save text with .astype(str)"
            ) from None
        for name, array in arrays.items():
            if not isinstance(array, np.ndarray):
                raise ValueError(f"{shown(name)} is no array")
            for part in [array[field] for field in array.dtype.names or ()] or [array]:
                if part.dtype.kind == "U":  # NumPy does not check that its text is Unicode
                    part.astype(part.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
    return arrays


def read_xlsx(raw: bytes, sheet: str | int | None, decimal: str | None, header: bool | None) -> Sheet:
    """Read a worksheet as text, so that titles and headers are found as in any other table."""
    import openpyxl

    with parsing("xlsx"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and other things we do not read
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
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
        _mark_uncalculated(raw, pages[title], grid)
    used = sorted({j for row in grid for j, cell in enumerate(row) if cell is not None})
    _check_cells(len(grid) * len(used))
    if any(isinstance(cell, float) for row in grid for cell in row):
        decimal = decimal or "."  # only text leaves the mark in doubt
    text = io.StringIO()
    rows = ([_text(row[j], decimal or ".") if j < len(row) else "" for j in used] for row in grid)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    result = read_delimited(text.getvalue().encode(errors="replace"), "\t", decimal, header, unit="row")
    table = result.columns
    for j, levels in table.levels.items():
        if _UNCALCULATED in levels:
            where = result.place(int(np.argmax(table.values[:, j] == levels.index(_UNCALCULATED))))
            table.faults[j] = (
                f"{where}: column {shown(table.names[j])} holds a formula that was never calculated; "
                "open the file in a spreadsheet program and save it"
            )
    if len(pages) > 1 and sheet is None:
        result.notes.insert(0, f"Read sheet {shown(title)} of {len(pages)}; --sheet chooses another.")
    return result


def _cells(page: Any) -> list[tuple[Any, ...]]:
    page.reset_dimensions()  # some writers state them wrongly
    grid, count = [], 0
    for row in page.iter_rows(values_only=True):
        _check_cells(count := count + len(row) + 1)
        grid.append(tuple(row))
    return grid


def _mark_uncalculated(raw: bytes, page: Any, grid: list[tuple[Any, ...]]) -> None:
    """Programs that write formulas leave them without a value, or put 0 and ask for a calculation on opening."""
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
        if not any(re.search(rb"[<:]f[ >]", xml) for xml in sheets):
            return
        blanks = (None, 0) if b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml") else (None,)
    formulas = openpyxl.load_workbook(io.BytesIO(raw), read_only=True)[page.title]
    formulas.reset_dimensions()
    for i, rows in enumerate(zip(formulas.iter_rows(), page.iter_rows())):
        grid[i] = tuple(
            _UNCALCULATED if typed.data_type + saved.data_type == "fn" and saved.value in blanks else saved.value
            for typed, saved in zip(*rows)
        )


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal)
    return "" if cell is None else " ".join(str(cell).split())


def _check_cells(count: int) -> None:
    if count > MAX_SHEET_CELLS:
        raise InputError(f"a sheet has more than the limit of {MAX_SHEET_CELLS:,} cells; save it as CSV")


def _only_table(grids: dict[str, list[tuple[Any, ...]]]) -> str:
    """The sheet with the data, unless another has a fair share of its size."""
    sizes = {
        title: sum(filled for row in grid if (filled := len(row) - row.count(None)) > 1)
        for title, grid in grids.items()
    }
    largest = max(sizes, key=sizes.__getitem__)
    rivals = [title for title, size in sizes.items() if size > max(sizes[largest] / 10, 20)]
    if len(rivals) > 1:
        raise InputError(f"the sheets {listed(rivals)} each hold a table; name one (--sheet)")
    return largest
