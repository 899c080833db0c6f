"""The one entry point for files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..data.validation.names import shown
from ..errors import InputError
from .arff import is_arff, read_arff
from .assemble import assemble
from .binary import read_npz, read_parquet, read_xlsx, zip_format
from .delimited import read_delimited
from .libsvm import is_libsvm, read_libsvm
from .source import load, to_utf8
from .table import Table


def read_table(
    path: str | os.PathLike[str],
    *,
    target: str | int | None = None,
    keep: Any = (),
    drop: Any = (),
    need_target: bool = True,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Table:
    """Read features and a target from delimited text, ARFF, KEEL, LIBSVM, xlsx, Parquet or npz.

    The format is told from the content, and text may be gzipped. An ambiguous file raises an
    `InputError` that names the option to give; ``--target`` there is ``target=`` here.

    Parameters
    ----------
    path : str or path
        A local file.
    target : name or position, optional
        The column of classes. Positions count the file's columns from 0, or back from -1, and may
        be given as text. Without a header the columns are named x0, x1, ...
    keep, drop : names or positions
        Columns to use although they look like identifiers, and columns to leave out.
    need_target : bool
        If False, `y` is None when no target is evident.
    delimiter : str, optional
        One character, "tab", or "space" for runs of spaces.
    decimal : {".", ","}, optional
        The decimal mark.
    header : bool, optional
        Whether the table starts with column names.
    encoding : str, optional
        For text other than UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
    sheet : name or position, optional
        The worksheet of an xlsx file.

    Returns
    -------
    Table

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
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"path must be the name of a file, not {shown(path)}")
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', not {shown(decimal)}")
    if header not in (None, True, False):
        raise InputError(f"header must be True, False or None, not {shown(header)}")
    file = Path(os.path.expanduser(path))
    try:
        if "://" in str(path):
            raise InputError("it is an address; download the file first")
        raw = load(file)
        if raw.startswith(b"PAR1") and b"\0" in raw:
            found = read_parquet(raw)
        elif raw.startswith(b"PK\x03\x04"):
            is_xlsx = zip_format(raw) == "xlsx"
            found = read_xlsx(raw, sheet, decimal, header) if is_xlsx else read_npz(raw, target)
        elif raw.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError("it is an old or password-protected Excel file; save it as plain xlsx or CSV")
        elif is_arff(raw := to_utf8(raw, encoding)):
            found = read_arff(raw)
        elif delimiter is None and is_libsvm(raw):
            found = read_libsvm(raw)
        else:
            found = read_delimited(raw, delimiter, decimal, header)
        return assemble(found, file.name, target, keep, drop, need_target)
    except InputError as error:
        text = f"{os.fspath(path)}: {error}"
        raise InputError("".join(c if c.isprintable() else " " for c in text)) from error.__cause__
