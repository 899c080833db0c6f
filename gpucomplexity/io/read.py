"""`read_table`, the one entry point for files, and the list of formats."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.validation.names import positions, shown
from ..errors import InputError
from ..options import TASKS
from . import arff, delimited, feather, jsonl, libsvm, matlab, npz, orange, parquet, sas, stata, xlsx
from .as_written import cells_as_written
from .assemble import Roles, assemble, labels_from
from .outcomes import mulan_labels
from .raw_table import Cells, RawTable, ReadOptions
from .second_file import assemble_like
from .source import Source, refuse_other_formats, to_utf8
from .table import Table

FilePath = str | os.PathLike[str]

_BINARY_FORMATS = (parquet, feather, xlsx, npz, matlab, stata, sas)
_TEXT_FORMATS = (arff, jsonl, libsvm, orange)
"""Text that none of these recognises is delimited."""
KEYWORDS = (
    "target",
    "task",
    "labels",
    "keep",
    "drop",
    "categorical",
    "delimiter",
    "decimal",
    "header",
    "encoding",
    "sheet",
)
"""Those that an error or a note may name, as ``keyword=``."""


def read_table(
    path: str | os.PathLike[str],
    *,
    target: Any = None,
    task: str = "classification",
    labels: str | os.PathLike[str] | None = None,
    keep: Any = (),
    drop: Any = (),
    categorical: Any = (),
    need_target: bool = True,
    aside: bool = False,
    sparse: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Table:
    """Read features and a target from a file.

    The formats are delimited text, ARFF, KEEL, LIBSVM, JSON Lines, xlsx, Parquet, Feather, npy, npz, and those of
    MATLAB, Stata and SAS. They are told from the content, which may be compressed. An ambiguous file raises an
    `InputError` that names the keyword to give.

    A matrix or a column of lists keeps the type float32 or float16. A large npy file is memory-mapped, so `X` is
    read-only, and the file must not change while `X` is in use.

    Parameters
    ----------
    path : str or path
        A local file, a folder of Parquet parts, or "-" for standard input.
    target : name or position, default=None
        The column of classes. Positions count the file's columns from 0, or back from -1, and may
        be given as text. Without a header the columns are named x0, x1, ... Several labels are a list, or
        text with commas.
    task : {"classification", "regression", "multilabel"}, default="classification"
        Whether the target holds classes, numbers, or a column of 0 and 1 for each label.
    labels : str or path, default=None
        A second file, with a label for each row. `target` then names a column of that file. For several
        labels it may be MULAN's XML file, which is found unasked if only its ending differs from `path`.
    keep : names or positions, default=()
        Columns to use although they look like identifiers.
    drop : names or positions, default=()
        Columns to leave out.
    categorical : names or positions, default=()
        Columns of codes, which are told apart as the file writes them: 3.1 is not 3.10.
    need_target : bool, default=True
        If False, `y` is None when no target is evident.
    aside : bool, default=False
        Also keep the columns that are left out, such as identifiers, in `Table.aside`. A file of only text or dates
        is then not refused, and its `X` has no columns.
    sparse : bool, default=None
        If True, `X` of a large LIBSVM file of mostly zeros is a SciPy CSR array. By default it is only where a
        frame would be past the limit.
    delimiter : str, default=None
        One character, "tab", or "space" for runs of spaces.
    decimal : {".", ","}, default=None
        The decimal mark.
    header : bool, default=None
        Whether the table starts with column names.
    encoding : str, default=None
        For text other than UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
    sheet : name or position, default=None
        The worksheet of an xlsx file.

    Returns
    -------
    Table
        The features as `X` and the target as `y`. Printing it says what was read and what was left out.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "fruit.csv")
    ...     _ = path.write_text("id;grams;class\\n1;152,5;apple\\n2;171,0;pear\\n3;140,2;apple\\n")
    ...     table = read_table(path)
    >>> print(table.describe())
    fruit.csv: 3 rows, 1 feature; target 'class' with 2 classes ('apple': 2, 'pear': 1).
    Left out 'id' (named as an identifier).
    >>> table.X["grams"].tolist()
    [152.5, 171.0, 140.2]
    """
    for argument, given in ("path", path), ("labels", "-" if labels is None else labels):
        if not isinstance(given, str | os.PathLike) or "\0" in str(given):
            raise InputError(f"{argument} must be the name of a file, not {shown(given)}")
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', not {shown(decimal)}")
    for argument, flag in ("header", header), ("sparse", sparse):
        if flag not in (None, True, False):
            raise InputError(f"{argument} must be True, False or None, not {shown(flag)}")
    if task not in TASKS:
        raise InputError(f"task is {shown(task)}; use one of {', '.join(TASKS)}")
    options = ReadOptions(delimiter, decimal, header, encoding, sheet, sparse=sparse)
    with about_file(path):
        found = read_file(path, options)
    y = None
    if task == "multilabel" and target is None and (listing := _mulan_file(path, labels, found)):
        with about_file(listing):
            target = positions(mulan_labels(listing), found.columns.names, "a <label>")
    elif labels is not None:
        with about_file(labels):
            y = labels_from(
                read_file(labels, ReadOptions(encoding=encoding, one_column=task != "multilabel")), target, found, task
            )
    with about_file(path):
        return assemble(
            found, Path(_name(path)).name, Roles(target, keep, drop, categorical, need_target, aside, task=task), y
        )


def _mulan_file(path: FilePath, labels: FilePath | None, found: RawTable) -> FilePath | None:
    """The XML file that names the labels: the one that was given, or else one beside a file that declares none."""
    if labels is not None:
        return labels if Path(labels).suffix.lower() == ".xml" else None
    beside = os.path.expanduser(os.path.splitext(path)[0] + ".xml")
    return beside if not found.targets and os.path.isfile(beside) else None


def read_like(path: FilePath, table: Table, options: ReadOptions) -> Table:
    """Further rows, such as a test set, with the features, the target and the spellings of `table`.

    The file may lack the target. Its other columns are set aside.
    """
    with about_file(path):
        found = read_file(path, replace(options, sparse=table.is_sparse, like=table.names))
        return assemble_like(found, table, Path(_name(path)).name)


def read_cells(path: FilePath, options: ReadOptions) -> Cells:
    """The rows that `read_table` reads, with every column and with nothing interpreted."""
    with about_file(path):
        return cells_as_written(read_file(path, options))


def read_file(path: FilePath, options: ReadOptions) -> RawTable:
    """Every column of a file, by the first reader that recognises its content."""
    if "://" in str(path):
        raise InputError("it is an address; download the file first")
    file = None if path == "-" else Path(os.path.expanduser(path))
    if file and os.path.isdir(file):
        return parquet.read_folder(file, options)
    source = Source.of(file).unpacked()
    for reader in _BINARY_FORMATS:
        if reader.recognises(source):
            return reader.read(source, options)
    refuse_other_formats(source, os.fspath(path))
    raw = to_utf8(source.read(), options.encoding)
    for reader in _TEXT_FORMATS:
        if (options.delimiter is None or reader in (arff, orange)) and reader.recognises(raw):
            return reader.read(raw, options)
    return delimited.read(raw, options)


def _name(path: FilePath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


@contextmanager
def about_file(path: FilePath) -> Iterator[None]:
    """Put the file's name before an error's message, keep that on one line, and say which keywords it may name."""
    try:
        yield
    except InputError as error:
        text = "".join(c if c.isprintable() else " " for c in f"{_name(path)}: {error}")
        raise InputError(text, argument=KEYWORDS) from error.__cause__
