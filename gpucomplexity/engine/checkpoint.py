"""A file that keeps a call's finished values. It is only ever appended to.

After a header, each line is a CRC-32 and a JSON record, which describes either a job or some of its values.
"""

from __future__ import annotations

import base64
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

from gpucomplexity_backends import Backend, to_host

from .._version import __version__
from ..data.sparsity import MAX_CELLS, is_sparse
from ..errors import InputError
from .job import Job
from .ledger import Ledger
from .releases import in_todays_terms, may_be_cleaned_otherwise, outdated, release_of

CHECKPOINT_MARK = b"gpucomplexity checkpoint, format "
HEADER = CHECKPOINT_MARK + b"1"
SYNC_SECONDS = 2.0
"""The shortest time between syncs to disk. A power cut may lose the records since the last; a killed process none."""
REMEDY = "delete it, or give checkpoint another path"
DIFFERENCES = {
    "release": "a later release of gpucomplexity",
    "data": "other data",
    "settings": "other settings",
    "measures": "other measures",
    "subsets": "other subsets or queries",
    "total": "a call with other methods, problems or baseline",
}
"""The fields in which two calls can differ, and how an error message names each."""
JOB_FIELDS = {
    "key": str,
    "release": str,
    "data": str,
    "settings": dict,
    "measures": list,
    "subsets": list,
    "total": int,
}
"""The type of each field in the record of a job."""


class Log:
    """A checkpoint's file. Opening it checks that it can be written, and reads the `records` that it has.

    `warn` is called with a message if a later write fails.
    """

    def __init__(self, path: Any, warn: Callable[[str], None]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"checkpoint is {path!r}; give the path of a file, such as 'run.checkpoint'")
        self.name = f"checkpoint {os.fspath(path)!r}"
        self.warn = warn
        self.records: list[Any] = []
        self._path = Path(path).expanduser().absolute()
        self._lock = threading.Lock()
        self._synced = time.monotonic()
        try:
            if self._path.exists() and not self._path.is_file():
                raise InputError(f"{self.name} is a folder or a device; give the path of a file")
            with self._path.open("a+b") as file:
                file.seek(0)
                first = file.readline(100)
                if HEADER.startswith(first):  # new, or cut off within its first line
                    file.write(HEADER[len(first) :])
                elif first.rstrip() == HEADER:
                    self._read(file)
                elif first.startswith(CHECKPOINT_MARK):
                    raise InputError(f"{self.name} has a format that needs a newer gpucomplexity; upgrade, {REMEDY}")
                else:
                    raise InputError(f"{self.name} exists and is not a checkpoint; give checkpoint another path")
        except OSError as error:
            raise InputError(f"{self.name} cannot be written ({error.strerror}); give another path") from error

    def _read(self, lines: Iterable[bytes]) -> None:
        """Read every intact record. The values of a damaged one are computed again."""
        for line in lines:
            with suppress(ValueError, RecursionError):
                checksum, text = line.rstrip().split(b" ", 1)
                if int(checksum, 16) == zlib.crc32(text):
                    self.records.append(json.loads(text))

    def append(self, record: dict[str, Any]) -> None:
        """Add a record. It begins with its line break, so one that was cut off cannot spoil the next.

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
                self.warn(f"{self.name} cannot be written ({error.strerror}); the run goes on, so save its result")


class Checkpoint:
    """A log of a call's finished values, from which the same call resumes."""

    def __init__(self, path: Any, total: int, warn: Callable[[str], None]) -> None:
        self._log = Log(path, warn)
        self._total = total
        self._next_job = 0
        self._jobs: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
        """The records of jobs by their place in the call: one from each release that has worked on it."""
        self._jobs_by_data: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        """The same records, by the digest of their data."""
        self._entries: defaultdict[Any, list[dict[str, Any]]] = defaultdict(list)
        """The records of values, by the key of their job."""
        for record in self._log.records:
            with suppress(TypeError, LookupError):
                if "job" not in record:
                    self._entries[record["key"]].append(record)
                elif all(isinstance(record[part], kind) for part, kind in JOB_FIELDS.items()):
                    self._jobs[record["job"]].append(record)
                    self._jobs_by_data[record["data"]].append(record)

    def resume(self, job: Job, ledger: Ledger, backend: Backend) -> None:
        """Fill the ledger with the file's values for the call's next job, and save whatever it gets from now on."""
        current: dict[str, Any] = _identity(job) | {"total": self._total}
        key = _digest([json.dumps(current).encode()])[:16]
        matching = {
            saved["key"]: saved for saved in self._jobs_by_data[current["data"]] if not _differences(saved, current)
        }
        if not matching:
            self._refuse_another_call(job, current)
        if key not in matching:
            self._log.append({"job": self._next_job, "key": key, **current})
        self._next_job += 1
        for saved_key, saved in ({key: current} | matching).items():
            stale = outdated(release_of(saved["release"]), job, backend)
            for entry in self._entries.get(saved_key, ()):
                with suppress(ValueError, TypeError, LookupError, OverflowError):
                    ids = np.fromiter(entry["subsets"], np.uint32)
                    name = entry["measure"]
                    values = np.array(_numbers(entry), float).reshape(len(ids), job.width(name))
                    is_valid = ~stale[name][ids]
                    ledger.enter(str(entry["backend"]), ids[is_valid], name, values[is_valid])
        ledger.record = partial(self._record, key, job.per_row)

    def _refuse_another_call(self, job: Job, current: dict[str, Any]) -> None:
        """Refuse a job that the file lacks, if the file has another one in its place.

        An earlier release may have run the later jobs in another order, or made another table of the same input.
        """
        for saved in self._jobs[self._next_job]:
            release = release_of(saved["release"])
            differences = _differences(saved, current)
            if release < release_of(__version__) and self._next_job:
                continue
            is_same_call = "data" in differences and not {"settings", "measures"} & set(differences)
            if is_same_call and may_be_cleaned_otherwise(release, job.dataset):
                self._log.warn(
                    f"{self._log.name} has values for other data, or for this input as release {saved['release']} "
                    "cleaned it; they stay in the file, and this call's are computed anew"
                )
                continue
            raise InputError(
                f"{self._log.name} was written for {DIFFERENCES[differences[0]]}{_changes(saved, current)}; "
                f"repeat that call to resume it, or {REMEDY}"
            )

    def _record(self, key: str, packed: bool, backend: str, ids: np.ndarray, name: str, found: np.ndarray) -> None:
        values = base64.b64encode(found.astype("<f8").tobytes()).decode() if packed else found.ravel().tolist()
        self._log.append({"key": key, "backend": backend, "measure": name, "subsets": ids.tolist(), "values": values})


def _numbers(entry: dict[str, Any]) -> Any:
    """The values of a record, which are a list or Base64 text."""
    values = entry["values"]
    return np.frombuffer(base64.b64decode(values), "<f8") if isinstance(values, str) else values


def _identity(job: Job) -> dict[str, Any]:
    """Everything that the job's values depend on."""
    dataset = job.dataset
    selection = job.selection
    table = _digest(_cells(dataset.values))
    vectors = list(dataset.vectors.values()) if job.settings.scale == "auto" else []  # their parts share a unit
    coded = [dataset.labels, dataset.levels, *map(np.array, vectors)]
    return {
        "release": __version__,
        "data": _digest([table.encode(), *_lists(coded, len(coded))]),
        "settings": vars(job.settings),
        "measures": sorted(job.measures),
        "subsets": [_digest(_lists(lists, selection.count)) for lists in (selection.features, selection.rows)]
        + [_digest(_cells(further)) for further in job.other_inputs()],
    }


def _cells(values: Any) -> Iterator[Any]:
    """A table's values as float64, row after row. A sparse table that is too large for that gives its CSR arrays."""
    n, width = values.shape
    if is_sparse(values) and n * width > MAX_CELLS:
        yield from _lists([np.array(values.shape), values.indptr, values.indices], 3)
        yield values.data.astype("<f8")
        return
    step = max(1, (1 << 20) // width)
    for strip in (values[at : min(at + step, n), :] for at in range(0, n, step)):
        yield np.ascontiguousarray(strip.toarray() if is_sparse(strip) else to_host(strip), "<f8")


def _lists(lists: Any, count: int) -> Iterator[bytes]:
    """The bytes of some lists of whole numbers, each preceded by its length."""
    for at in range(0 if lists is None else count):
        numbers = lists[at]
        yield len(numbers).to_bytes(8, "little") + numbers.astype("<i8").tobytes()


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _comparable(saved: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    """The file's record of a job as this release would have written it. A later release's record stays as it is."""
    then = release_of(saved["release"])
    now = release_of(current["release"])
    if then > now:
        return saved
    return (in_todays_terms(saved, current) if then < now else saved) | {"release": current["release"]}


def _differences(saved: dict[str, Any], current: dict[str, Any]) -> list[str]:
    """The parts in which the file's record of a job differs from the call's."""
    saved = _comparable(saved, current)
    return [part for part in DIFFERENCES if saved[part] != current[part]]


def _changes(saved: dict[str, Any], current: dict[str, Any]) -> str:
    """The end of a message: the file's release, settings and measures, where they differ from the call's."""

    def flat(record: dict[str, Any]) -> dict[str, Any]:
        return {"release": record["release"], "measures": record["measures"]} | record["settings"]

    then = flat(_comparable(saved, current))
    now = flat(current)
    changed = [f"{name}={value!r}" for name, value in then.items() if value != now.get(name)]
    return f" (it has {', '.join(changed)})" if changed else ""
