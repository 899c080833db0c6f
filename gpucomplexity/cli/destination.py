"""Where an answer goes. What cannot be written is refused before any work."""

from __future__ import annotations

import errno
import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import click

from ..errors import InputError
from ..results.storage import write_whole
from .console import say, show
from .formats import Answer

SUFFIXES = {".txt": "table", ".json": "json", ".csv": "csv", ".html": "html", ".htm": "html"}
STDOUT = ("-", "/dev/stdout")


@dataclass(frozen=True)
class Destination:
    """A file or stdout, and the format to write there."""

    path: str | None
    """None is stdout."""
    format: str

    @classmethod
    def checked(cls, output: str | None, format: str | None, in_use: Iterable[str] = ()) -> Destination:
        """The destination that --output and --format name, unless it is one of the files `in_use`."""
        if output is None or output in STDOUT:
            return cls(None, format or "table")
        check_writable("--output", output, in_use)
        suffix = Path(output).suffix.lower()
        if suffix and suffix not in SUFFIXES and not format:
            raise click.UsageError(f"--output cannot write {suffix}; use .json, .csv, .txt or .html, or give --format")
        if format and SUFFIXES.get(suffix, format) != format:
            raise click.UsageError(f"--format {format} does not go with --output {output}; leave --format out")
        return cls(output, format or SUFFIXES.get(suffix, "table"))

    def deliver(self, answer: Answer) -> None:
        """Print the answer, or replace the file with it in one step."""
        if self.path is None:
            show(answer.encoded(self.format, for_terminal=True))
        else:
            write_whole(self.path, answer.encoded(self.format))
            say(f"Wrote {self.path}")


def check_writable(flag: str, given: str, in_use: Iterable[str] = ()) -> None:
    """Refuse a path that is a folder, is protected, or is one of the files `in_use`."""
    path = Path(given).expanduser()
    try:
        for other in in_use:
            if _same(path, Path(other).expanduser()):
                raise InputError(f"{flag} {given} would overwrite {other}, which this command uses; name another file")
        if path.is_dir() or given.endswith(("/", os.sep)):
            raise InputError(f"{flag} {given!r} is a folder; name a file")
        if path.exists() and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if path.is_file() or not path.exists():  # it will be replaced by a new file beside it
            # Not tempfile, which on Windows answers a refusal by trying another name, two billion times.
            trial = Path(os.path.realpath(path)).with_name(f".{uuid.uuid4().hex}.tmp")
            trial.touch(exist_ok=False)
            trial.unlink()
    except OSError as error:
        raise InputError(f"{flag} {given} cannot be written: {error.strerror}") from None


def _same(a: Path, b: Path) -> bool:
    return a.samefile(b) if os.path.exists(a) and os.path.exists(b) else os.path.realpath(a) == os.path.realpath(b)
