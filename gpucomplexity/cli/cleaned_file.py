"""The flag `--cleaned`: the user's own file, less the rows and columns that `Diagnosis.clean` drops."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click
import numpy as np

from ..errors import InputError
from ..results.storage import plain, write_whole
from .console import say
from .destination import check_writable
from .flags import Flag
from .run import Run

if TYPE_CHECKING:
    from ..diagnosis import Diagnosis
    from ..io import Table
    from ..io.raw_table import Cells

STEPS = ("duplicates", "synthetic", "leaks", "checked")
SUFFIXES = (".csv", ".tsv", ".parquet")
FLAGS = [
    Flag(
        "--cleaned",
        metavar="PATH",
        help="Write the file again as .csv, .tsv or .parquet: without duplicates, interpolated rows and leaking "
        "columns, and with the checked labels.",
    ),
    Flag(
        "--skip", type=click.Choice(STEPS), multiple=True, help="A step that --cleaned leaves out. Repeat it for more."
    ),
    Flag(
        "--suspects",
        type=click.Choice(["keep", "drop", "relabel"]),
        help="What --cleaned does with suspect labels.  [default: keep]",
    ),
]


@dataclass
class CleanedFile:
    """Where the cleaned table goes, and how it is cleaned."""

    path: str
    steps: dict[str, Any]
    """The keywords of `Diagnosis.clean`."""
    cells: Cells = field(init=False)
    target: str = field(init=False)
    has_header: bool = field(init=False)

    @classmethod
    def take(cls, flags: dict[str, Any], file: str, in_use: Iterable[str]) -> Self | None:
        """Remove the `FLAGS` from `flags`, and refuse what cannot be done. `in_use` must not be overwritten."""
        path, skipped, suspects = (flags.pop(name) for name in ("cleaned", "skip", "suspects"))
        if path is None:
            if skipped or suspects:
                raise click.UsageError("--skip and --suspects say how to clean; add --cleaned PATH")
            return None
        check_writable("--cleaned", path, in_use)
        source = Path(file).expanduser()
        if Path(path).suffix.lower() not in SUFFIXES:
            raise click.UsageError(f"--cleaned {path} must end in .csv, .tsv or .parquet")
        if file == "-" or (os.path.exists(source) and not source.is_file() and not source.is_dir()):
            raise InputError("--cleaned reads the table twice; name a file, and no pipe")
        if Path(path).expanduser().resolve().is_relative_to(source.resolve()):
            raise InputError(f"--cleaned {path} would become a part of {file}; name a file outside that folder")
        if flags["task"] == "multilabel" or (flags["task"] == "regression" and suspects == "relabel"):
            flag = "--cleaned" if flags["task"] == "multilabel" else "--suspects relabel"
            raise InputError(f"{flag} does not go with --task {flags['task']}; leave it out")
        return cls(path, {step: step not in (skipped or ()) for step in STEPS} | {"suspects": suspects or "keep"})

    def read(self, run: Run, file: str, table: Table) -> None:
        """Take the file's cells now, so that what cannot be written is refused before the diagnosis."""
        from ..io.read import read_cells

        if table.is_sparse:
            raise InputError("--cleaned cannot write a sparse table; call d.clean(X, y) in Python")
        cells = read_cells(file, run.read_options())
        if cells.is_text and self.path.lower().endswith(".parquet"):
            raise InputError(f"--cleaned keeps the cells of {file} as text; end {self.path} in .csv or .tsv")
        if "labels" in run.reading:
            name = f"{table.target} (labels)" if table.target in cells.frame else str(table.target)
            cells = cells._replace(frame=cells.frame.assign(**{name: table.y}), header=[*cells.header, name])
        self.cells = cells
        self.target = cells.frame.columns[-1] if "labels" in run.reading else str(table.target)
        self.has_header = table.has_header

    def write(self, d: Diagnosis) -> None:
        """Write the file, and say what was changed."""
        from ..diagnosis.cleaning import columns_named, planned_changes

        frame = self.cells.frame
        changes = planned_changes(d, **self.steps)
        leaking = set(columns_named(changes.leaks, frame.columns).values()) - {frame.columns.get_loc(self.target)}
        kept = [at for at in range(frame.shape[1]) if at not in leaking]
        table = frame.iloc[changes.kept].assign(**{self.target: frame[self.target].array[changes.label_from]})
        write_whole(self.path, self._encoded(table.iloc[:, kept], [self.cells.header[at] for at in kept]))
        for sentence in changes.sentences(frame.columns[sorted(leaking)].tolist()):
            say(sentence.replace("leaks=False", "--skip leaks").replace("duplicates=False", "--skip duplicates"))
        say(f"Wrote {len(table):,} of the {len(frame):,} rows to {self.path}")

    def _encoded(self, table: Any, header: list[str]) -> bytes:
        """Cells stay as they are: unlike in a result's CSV, one that starts with a sign gets no apostrophe."""
        suffix = Path(self.path).suffix.lower()
        if suffix == ".parquet":
            return _as_parquet(table)
        delimiter = "\t" if suffix == ".tsv" else ";" if self.cells.delimiter == ";" else ","
        as_text = np.frompyfunc(
            _list_as_text, 1, 1
        )  # pandas' own map would turn whole numbers beside a gap into floats
        lists = {name: as_text(column.to_numpy(object)) for name, column in table.items() if column.dtype.kind == "O"}
        text = table.assign(**lists).to_csv(
            sep=delimiter, header=self.has_header and header, index=False, lineterminator="\n"
        )
        return text.encode()


def _as_parquet(table: Any) -> bytes:
    """Without pandas' metadata, whose names for Arrow's types pandas cannot read back."""
    import pyarrow as pa
    import pyarrow.parquet

    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata(), file)
    return file.getvalue()


def _list_as_text(cell: Any) -> Any:
    """A list in full. NumPy would print only its ends."""
    return json.dumps(plain(cell)) if isinstance(cell, list | dict | np.ndarray) else cell
