"""xlsx, Parquet and npz."""

from __future__ import annotations

import csv
import io
import warnings
import zipfile
from typing import Any

import numpy as np
import pyarrow as pa

from gpucomplexity.checking.columns import to_columns
from gpucomplexity.checking.names import default_names, listed, shown
from gpucomplexity.errors import InputError
from gpucomplexity.reading.delimited import read_delimited
from gpucomplexity.reading.source import Sheet, check_bytes, check_size, new_columns, parsing
from gpucomplexity.reading.target import TARGET_NAMES

MAX_SHEET_CELLS = 50_000_000


def zip_format(raw: bytes) -> str:
    """Whether a zip archive is "xlsx" or "npz"."""
    with parsing("xlsx or npz"), zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
    if "xl/workbook.xml" in names:
        return "xlsx"
    if any(name.endswith(".npy") for name in names):
        return "npz"
    raise InputError(
        f"it is a zip archive of {listed(names, 3)}; unpack it, or save the table as xlsx or CSV"
    )


def read_parquet(raw: bytes) -> Sheet:
    """Read every column but a nameless pandas index."""
    import pyarrow.parquet

    with parsing("Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(raw))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read(use_threads=False)
        table.validate(full=True)
        chosen = [j for j, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
        frame = table.select(chosen).replace_schema_metadata().to_pandas(use_threads=False)
        return Sheet(to_columns(frame))


def read_npz(raw: bytes, target: Any) -> Sheet:
    """Read a matrix, its labels, and `feature_names` if they are there."""
    with parsing("npz"), np.load(io.BytesIO(raw), allow_pickle=False) as archive:
        try:
            arrays = {
                name: archive[name] for name in archive.files if f"{name}.npy" in archive.zip.namelist()
            }
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise InputError(
                "it holds Python objects, and loading those can run code; save text with .astype(str)"
            ) from None
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    matrices = [name for name in arrays if name.lower() == "x" and arrays[name].ndim in (1, 2)] or matrices
    names = arrays.pop("feature_names", None)
    if len(matrices) != 1 or matrices[0] not in arrays:
        raise InputError(f"it holds {listed(arrays)}; save one dense matrix as X and its labels as y")
    X = arrays.pop(matrices[0])
    X = X[:, None] if X.ndim == 1 else X
    check_size(len(X), X.shape[1])
    vectors = [name for name, array in arrays.items() if array.shape in ((len(X),), (len(X), 1))]
    usual = [name for name in arrays if name.lower().removesuffix("s") in TARGET_NAMES]
    chosen = [target] if target in vectors else usual or vectors
    if len(chosen) > 1:
        raise InputError(f"any of the arrays {listed(chosen)} could be the labels; name one (--target)")
    if chosen and chosen[0] not in vectors:
        raise InputError(
            f"{shown(chosen[0])} has shape {arrays[chosen[0]].shape}, not one label for each of {len(X):,} rows"
        )
    if names is not None and names.shape != X.shape[1:]:
        raise InputError(f"feature_names has shape {names.shape}, but there are {X.shape[1]:,} columns")
    features = to_columns(X)
    table = new_columns(
        len(X), [*(default_names(X.shape[1]) if names is None else names.astype(str)), *chosen], False
    )
    table.values[:, : X.shape[1]] = features.values
    table.levels, table.stray, table.faults = features.levels, features.stray, features.faults
    for name in chosen:
        table.put(X.shape[1], arrays[name].ravel(), is_category=True)
    return Sheet(table, has_header=names is not None, declared=table.names[X.shape[1] :])


def read_xlsx(raw: bytes, sheet: str | int | None, decimal: str, header: bool | None) -> Sheet:
    """Read a worksheet as text, so that titles and headers are found as in any other table."""
    import openpyxl

    with parsing("xlsx"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and other things we do not read
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
        pages = {page.title: page for page in book.worksheets}
        if sheet is None:
            shown_pages = [title for title, page in pages.items() if page.sheet_state == "visible"]
            grids = {title: _cells(pages[title], decimal) for title in shown_pages or pages}
            title = _only_table(grids)
            grid = grids[title]
        else:
            title = {**dict(zip(map(str, range(len(pages))), pages)), **dict(zip(pages, pages))}.get(
                str(sheet), ""
            )
            if not title:
                raise InputError(f"it has no sheet {shown(sheet)}; the sheets are {listed(pages)}")
            grid = _cells(pages[title], decimal)
    used = sorted({j for row in grid for j, cell in enumerate(row) if cell})
    _check_cells(len(grid) * len(used))
    text = io.StringIO()
    rows = ([row[j] if j < len(row) else "" for j in used] for row in grid)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    result = read_delimited(text.getvalue().encode(errors="replace"), "\t", decimal, header, unit="row")
    if len(pages) > 1 and sheet is None:
        result.notes.insert(0, f"Read sheet {shown(title)} of {len(pages)}; --sheet chooses another.")
    return result


def _cells(page: Any, decimal: str) -> list[list[str]]:
    page.reset_dimensions()  # some writers state them wrongly
    grid, count = [], 0
    for row in page.iter_rows(values_only=True):
        _check_cells(count := count + len(row) + 1)
        grid.append([_text(cell, decimal) for cell in row])
    return grid


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal)
    return "" if cell is None else " ".join(str(cell).split())


def _check_cells(count: int) -> None:
    if count > MAX_SHEET_CELLS:
        raise InputError(f"a sheet has more than the limit of {MAX_SHEET_CELLS:,} cells; save it as CSV")


def _only_table(grids: dict[str, list[list[str]]]) -> str:
    """The sheet with the data, unless another has a fair share of its size."""
    sizes = {
        title: sum(filled for row in grid if (filled := len(row) - row.count("")) > 1)
        for title, grid in grids.items()
    }
    largest = max(sizes, key=sizes.__getitem__)
    rivals = [title for title, size in sizes.items() if size > max(sizes[largest] / 10, 20)]
    if len(rivals) > 1:
        raise InputError(f"the sheets {listed(rivals)} each hold a table; name one (--sheet)")
    return largest
