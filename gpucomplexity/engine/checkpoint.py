"""A file that keeps a call's finished values. It is only ever added to; docs/large-runs.md has the format."""

from __future__ import annotations

import hashlib
import json
import os
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpucomplexity_backends import to_host

from .._version import __version__
from ..errors import InputError
from .job import Job
from .ledger import Ledger

CHECKPOINT_MARK = b"gpucomplexity checkpoint, format "
HEADER = CHECKPOINT_MARK + b"1"
SYNC_SECONDS = 2.0
"""A killed process loses nothing that was written. A power cut may lose what came this soon after a sync."""
REMEDY = "delete it, or give checkpoint another path"
DIFFERENCES = {
    "release": "another release of gpucomplexity",
    "data": "other data",
    "settings": "other settings",
    "measures": "other measures",
    "subsets": "other subsets",
    "total": "a call with other methods, problems or baseline",
}


class Checkpoint:
    """Opening it checks that it can be written. `warn` hears if that stops being so."""

    def __init__(self, path: Any, total: int, warn: Callable[[str], None]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"checkpoint is {path!r}; give the path of a file, such as 'run.checkpoint'")
        self._name, self._path = f"checkpoint {os.fspath(path)!r}", Path(path).expanduser().absolute()
        self._total, self._warn, self._lock, self._synced = total, warn, threading.Lock(), time.monotonic()
        self._next = 0
        self._jobs: dict[Any, dict[str, Any]] = {}
        self._entries: defaultdict[Any, list[dict[str, Any]]] = defaultdict(list)
        try:
            if self._path.exists() and not self._path.is_file():
                raise InputError(f"{self._name} is a folder or a device; give the path of a file")
            with self._path.open("a+b") as file:
                file.seek(0)
                first = file.readline(100)
                if HEADER.startswith(first):  # new, or cut off within its first line
                    file.write(HEADER[len(first) :])
                elif first.rstrip() == HEADER:
                    self._read(file)
                elif first.startswith(CHECKPOINT_MARK):
                    raise InputError(f"{self._name} has a format that needs a newer gpucomplexity; upgrade, {REMEDY}")
                else:
                    raise InputError(f"{self._name} exists and is not a checkpoint; give checkpoint another path")
        except OSError as error:
            raise InputError(f"{self._name} cannot be written ({error.strerror}); give another path") from error

    def _read(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            with suppress(ValueError, TypeError, LookupError, RecursionError):  # its values are found again
                checksum, text = line.rstrip().split(b" ", 1)
                if int(checksum, 16) == zlib.crc32(text):
                    record = json.loads(text)
                    if "job" in record:
                        self._jobs.setdefault(record["job"], record)
                    else:
                        self._entries[record["key"]].append(record)

    def resume(self, job: Job, ledger: Ledger) -> None:
        """Enter what the file has of the call's next job, and keep whatever the ledger gets from now on."""
        about = _identity(job) | {"total": self._total}
        key = _digest([json.dumps(about).encode()])[:16]
        if (known := self._jobs.get(self._next)) is None:
            self._append({"job": self._next, "key": key, **about})
        elif differences := [text for part, text in DIFFERENCES.items() if known.get(part) != about[part]]:
            raise InputError(
                f"{self._name} was written for {differences[0]}{_changes(known, about)}; "
                f"repeat that call to resume it, or {REMEDY}"
            )
        self._next += 1
        for entry in self._entries.get(key, ()):
            with suppress(ValueError, TypeError, LookupError, OverflowError):
                ids, name = np.fromiter(entry["subsets"], np.uint32), entry["measure"]
                lines = np.array(entry["values"], float).reshape(len(ids), job.width(name))
                ledger.enter(str(entry["backend"]), ids, name, lines)
        ledger.record = partial(self._record, key)

    def _record(self, key: str, backend: str, ids: np.ndarray, name: str, lines: np.ndarray) -> None:
        values = lines.ravel().tolist()
        self._append({"key": key, "backend": backend, "measure": name, "subsets": ids.tolist(), "values": values})

    def _append(self, record: dict[str, Any]) -> None:
        """A record begins with its line break, so one that was cut off cannot spoil the next.

        The file is closed each time, since a mounted drive may upload it only then.
        """
        text = json.dumps(record, separators=(",", ":")).encode()
        with self._lock:
            try:
                with open(os.open(self._path, os.O_WRONLY | os.O_APPEND), "ab") as file:
                    file.write(b"\n%08x %s" % (zlib.crc32(text), text))
                    if time.monotonic() > self._synced + SYNC_SECONDS:
                        file.flush()
                        os.fsync(file.fileno())
                        self._synced = time.monotonic()
            except OSError as error:
                self._warn(f"{self._name} cannot be written ({error.strerror}); the run goes on, so save its result")


def _identity(job: Job) -> dict[str, Any]:
    """Everything that the job's values depend on."""
    dataset, selection = job.dataset, job.selection
    n, width = dataset.values.shape
    step = max(1, (1 << 20) // width)
    strips = (to_host(dataset.values[at : min(at + step, n), :]) for at in range(0, n, step))
    table = _digest(np.ascontiguousarray(strip, "<f8") for strip in strips)
    return {
        "release": __version__,
        "data": _digest([table.encode(), *_lists([dataset.labels, dataset.levels], 2)]),
        "settings": vars(job.settings),
        "measures": sorted(job.measures),
        "subsets": [_digest(_lists(lines, selection.count)) for lines in (selection.features, selection.rows)],
    }


def _lists(lines: Any, count: int) -> Iterator[bytes]:
    """Lists of whole numbers, each after its length."""
    for at in range(0 if lines is None else count):
        line = lines[at]
        yield len(line).to_bytes(8, "little") + line.astype("<i8").tobytes()


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _changes(known: dict[str, Any], about: dict[str, Any]) -> str:
    """The release, settings and measures of the file, where they are not the call's."""
    then, now = (
        {"release": side.get("release"), "measures": side.get("measures")}
        | (side["settings"] if isinstance(side.get("settings"), dict) else {})
        for side in (known, about)
    )
    changed = [f"{name}={value!r}" for name, value in then.items() if value != now.get(name)]
    return f" (it has {', '.join(changed)})" if changed else ""
