"""What every format's reader takes and returns, and the limits that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..data.memory import check_memory
from ..data.validation.columns import Columns
from ..data.validation.names import unique_names
from ..errors import InputError

MAX_COLUMNS = 1_000_000
CELL_BYTES = 16
"""A cell as a reader parses it, and as float64."""
SAMPLE = "save a sample of its rows"


@dataclass(frozen=True)
class ReadOptions:
    """The caller's answers about an ambiguous file. None leaves one to the reader."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    one_column: bool = False
    """Whether one column is expected, so that spaces are no delimiter."""
    sparse: bool | None = False
    """As in `read_table`."""
    like: tuple[str, ...] = ()
    """The columns of the table that these rows go with, if they are a second file."""


class Cells(NamedTuple):
    """All of a file's cells, with nothing interpreted."""

    frame: Any
    """A pandas frame, whose columns have the names that the reader gives them."""
    header: list[str]
    """Those names as the file has them, which may be blank or repeat."""
    is_text: bool
    delimiter: str = ","


@dataclass
class RawTable:
    """Every column of a file, and what its format declares about them, before the target is chosen."""

    columns: Columns
    place: Callable[[int], str] = "row {}".format
    """Where a row is in the file, as in "line 12"."""
    has_header: bool = True
    is_typed: bool = False
    """Whether the format stores or declares types, so that two spellings are two values."""
    original: Callable[[int], Any] = lambda _: None
    """A column as the file has it, before it became float64: a pandas or NumPy column, or None."""
    as_written: Callable[[int], Any] | None = None
    """The same with the text that marks a missing value, if `original` does not keep that."""
    all_cells: Callable[[], Cells] | None = None
    """The whole table as the file has it, if that is not just its columns one by one."""
    lists: dict[str, Any] = field(default_factory=dict)
    """The columns that hold a list in each row, as pandas Series. A key may stand for name[0], name[1], ..."""
    class_names: dict[str, list[Any]] = field(default_factory=dict)
    """For each column that the file stores as class numbers, the names that were put in their place."""
    targets: list[int] = field(default_factory=list)
    """The columns that the format declares as targets."""
    usual_targets: list[int] = field(default_factory=list)
    """The columns that the format's convention makes targets, if none is declared or named as one."""
    unused: dict[int, str] = field(default_factory=dict)
    """The columns that are no features, with the reason."""
    notes: list[str] = field(default_factory=list)

    def cells(self, j: int) -> Any:
        """A column with nothing interpreted, not even NA: a pandas or NumPy column, or None if it is not kept."""
        return (self.as_written or self.original)(j)


def check_size(n_rows: int, n_columns: int, n_bytes: int | None = None) -> None:
    """Refuse a table without rows, or too large. Reading it takes `n_bytes`, or by default `CELL_BYTES` a cell."""
    if not n_rows or not n_columns:
        raise InputError("it has no data rows")
    if n_columns > MAX_COLUMNS:
        raise InputError(f"it has {n_columns:,} columns, and the limits allow {MAX_COLUMNS:,}; save fewer columns")
    n_bytes = n_rows * n_columns * CELL_BYTES if n_bytes is None else n_bytes
    check_memory(n_bytes, f"its {n_rows:,} x {n_columns:,} cells", f"{SAMPLE}, or fewer columns")


def new_columns(n_rows: int, names: list[str], is_frame: bool = True) -> Columns:
    """A table of zeros for a reader to fill."""
    check_size(n_rows, len(names))
    return Columns(np.zeros((n_rows, len(names)), order="F"), unique_names(names), is_frame)


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report a library's failure on a damaged file, for which it has no one exception type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"cannot be read as {kind} ({str(error)[:200]}); it is damaged or cut short, so save or fetch it again"
        ) from error
