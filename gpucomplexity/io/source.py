"""Bytes from a file, text from bytes, and what every format's reader returns."""

from __future__ import annotations

import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..data.validation.arrays import MAX_CELLS
from ..data.validation.columns import Columns
from ..data.validation.names import shown, unique_names
from ..errors import InputError

MAX_BYTES = 2**31
MAX_COLUMNS = 1_000_000


@dataclass
class Sheet:
    """Every column of a file, before the target is chosen."""

    columns: Columns
    place: Callable[[int], str] = "row {}".format
    """Where a row is in the file, as in "line 12"."""
    has_header: bool = True
    declared: tuple[str, ...] = ()
    """The targets that the format declares."""
    unused: dict[int, str] = field(default_factory=dict)
    """The columns that the format says are no features, with the reason."""
    notes: list[str] = field(default_factory=list)
    spelling: Callable[[int], Any] = lambda _: None
    """A column of numbers as the Arrow text that it was read from, if two texts may have become one number."""


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table without rows or past the limits."""
    if not n_rows:
        raise InputError("it has no data rows")
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"it has {n_rows:,} x {n_columns:,} cells, and the limits are {MAX_CELLS:,} cells and "
            f"{MAX_COLUMNS:,} columns; save a sample of its rows, or fewer columns"
        )


def new_columns(n_rows: int, names: list[str], is_frame: bool = True) -> Columns:
    """A table of zeros for a reader to fill."""
    check_size(n_rows, len(names))
    return Columns(np.zeros((n_rows, len(names)), order="F"), unique_names(names), is_frame)


def check_bytes(size: int) -> None:
    """Refuse a file past the limit."""
    if size > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES:,} bytes; save a sample of its rows")


def load(path: Path) -> bytes:
    """The file's bytes, unpacked if gzipped. A pipe works too."""
    try:
        size = path.stat().st_size
        check_bytes(size)
        with path.open("rb") as file:
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            if size and not zipped:
                return path.read_bytes()
            stream, blocks = gzip.GzipFile(fileobj=file) if zipped else file, []
            while block := stream.read(2**24):
                blocks.append(block)
                check_bytes(sum(map(len, blocks)))
            return b"".join(blocks)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"its gzip stream is damaged or cut short ({error}); fetch it again") from None
    except OSError as error:
        raise InputError(f"cannot be opened: {error.strerror}") from None


def to_utf8(raw: bytes, encoding: str | None) -> bytes:
    """Text as UTF-8, with line feeds for line ends."""
    if encoding is not None:
        try:
            raw = raw.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(f"cannot be read with encoding {shown(encoding)}: {error}") from None
    elif not (raw := raw.removeprefix(codecs.BOM_UTF8)).isascii():
        from bs4.dammit import UnicodeDammit

        raw = (UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or "").encode()
    if b"\r" in raw:
        raw = re.sub(rb"\r\n?", b"\n", raw)
    if (at := raw.find(b"\0")) >= 0:
        line = raw.count(b"\n", 0, at) + 1
        raise InputError(
            f"line {line} holds a NUL byte, so this is binary, or text in an encoding that must be named "
            "(--encoding); the formats are delimited text, ARFF, KEEL, LIBSVM, xlsx, Parquet and npz"
        )
    return raw.removesuffix(b"\x1a")


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report a library's failure on a damaged file, for which it has no one exception type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot be read as {kind} ({str(error)[:200]}); save or fetch it again") from error
