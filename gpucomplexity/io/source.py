"""Opening, unpacking and decoding a file."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from ..data.memory import check_memory, size_text
from ..data.validation.names import listed, shown
from ..errors import InputError
from .raw_table import SAMPLE, parsing

MIN_MAPPED_BYTES = 2**22
"""A smaller file is read at once, so that its table is free of it."""
HEAD_BYTES = 4096
LOADING_FACTOR = 4
"""Reading text takes about twice its size, and again as much for the cells of a typical table."""
MAX_RATIO = 100
ANY_RATIO_BYTES = 2**31
"""A compressed file may unpack to this size, and beyond it to `MAX_RATIO` times its own."""

_COMPRESSIONS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
    "Zstandard": (rb"\x28\xb5\x2f\xfd", lambda file: pa.input_stream(file, "zstd")),
}
"""The signature that each kind of stream starts with, and what opens it."""

_NOT_READ = {
    "an old or password-protected Excel file": rb"\xd0\xcf\x11\xe0",
    "a Python pickle, which could run code": rb"\x80[\x02-\x05]",
    "an SQLite database": rb"SQLite format 3\0",
    "an R data file": rb"(RD[XA]\d\n)?X\n\0",
    "an SPSS file": rb"\$FL[23]@",
    "a tar, 7z or RAR archive": rb"(?s).{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a",
    "a PDF file or an image": rb"%PDF-|\x89PNG|\xff\xd8\xff",
}
_ARRAYS_NOT_READ = {
    "a PyTorch file": (
        rb"(?s)PK\x03\x04.{26}[^\0]{0,255}/data\.pkl|\x80\x02\x8a\x0al\xfc\x9cF",
        "torch.load({path!r}, map_location='cpu', weights_only=True).detach().float().numpy()",
    ),
    "a safetensors file": (rb'(?s).{4}\0{4}\{"', "safetensors.numpy.load_file({path!r})['NAME']"),
    "an HDF5 file": (rb"\x89HDF", "h5py.File({path!r})['NAME'][:]"),
}
"""The signature of each kind of file, and the expression that loads one of its arrays."""

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_USUAL_ENCODINGS = ("utf-8", "cp1252", "latin-1")


@dataclass(frozen=True)
class Source:
    """A file's content, which can be read more than once and from any place."""

    content: Path | bytes
    """The path of a large file; or the bytes of a small one, of a pipe, or of what was unpacked."""

    @classmethod
    def of(cls, path: Path | None) -> Source:
        """A file, a pipe or, for None, standard input."""
        if path is None and sys.stdin is None:
            raise InputError("it is closed; name a file")
        try:
            with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
                is_large = path and path.is_file() and path.stat().st_size >= MIN_MAPPED_BYTES
                return cls(path if path and is_large else _drain(file, _check_piped))
        except OSError as error:
            raise InputError(f"cannot be opened: {error.strerror}") from None

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @cached_property
    def head(self) -> bytes:
        """The first bytes, which tell a binary format."""
        with self.open() as file:
            return file.read(HEAD_BYTES)

    @cached_property
    def zip_members(self) -> list[str]:
        """The files in a zip archive, without those that macOS adds; none if this is no archive."""
        if not self.head.startswith(b"PK\x03\x04"):
            return []
        with parsing("a zip archive, xlsx or npz"), self.open() as file, zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_memory(size, "once unpacked, it", SAMPLE)
            _check_ratio(size, self.size)
            return [name for name in archive.namelist() if not re.search(r"/$|__MACOSX/|\.DS_Store$", name)]

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def arrow(self, mapped: bool = False) -> pa.NativeFile:
        """The content as a file of Arrow's own, which closes when nothing uses it."""
        if isinstance(self.content, bytes):
            return pa.BufferReader(self.content)
        return (pa.memory_map if mapped else pa.OSFile)(os.fsencode(self.content))

    def check_loadable(self) -> None:
        """Refuse a file that a reader could not hold whole, beside what it makes of it."""
        check_memory(LOADING_FACTOR * self.size, f"reading its {size_text(self.size)}", f"{SAMPLE}, or use Parquet")

    def read(self) -> bytes:
        """All of the content."""
        self.check_loadable()
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    def unpacked(self) -> Source:
        """What a compressed stream or a zip archive of one file holds. Anything else is returned as it is."""
        with self.open() as file:

            def check(size: int) -> None:
                _check_ratio(size, file.tell())
                check_memory(LOADING_FACTOR * size, f"unpacking its first {size_text(size)}", "unpack it into a file")

            for name, (signature, opener) in _COMPRESSIONS.items():
                if re.match(signature, self.head):
                    with parsing(name):
                        return Source(_drain(opener(file), check))
            if len(self.zip_members) == 1:
                with parsing("a zip archive"):
                    return Source(_drain(zipfile.ZipFile(file).open(self.zip_members[0]), check))
        return self


def _drain(stream: Any, check: Callable[[int], None]) -> bytes:
    """All of a stream whose size is not known beforehand. `check` sees the size as it grows."""
    buffer = io.BytesIO()
    while block := stream.read(2**20):
        check(buffer.tell() + len(block))
        buffer.write(block)
    return buffer.getvalue()


def _check_piped(size: int) -> None:
    check_memory(LOADING_FACTOR * size, f"reading its first {size_text(size)}", f"name a file, or {SAMPLE}")


def _check_ratio(size: int, packed_size: int) -> None:
    """Refuse what seems to unpack without end, long before the memory is full."""
    if size > max(ANY_RATIO_BYTES, MAX_RATIO * packed_size):
        raise InputError(
            f"it unpacks to more than {size_text(ANY_RATIO_BYTES)} and {MAX_RATIO} times its size; "
            "if that is meant, unpack it into a file"
        )


def refuse_other_formats(source: Source, path: str) -> None:
    """Name a well-known binary format that has no reader."""
    for kind, (signature, loading) in _ARRAYS_NOT_READ.items():
        if re.match(signature, source.head):
            line = f"numpy.save('X.npy', {loading.format(path=path)})"
            raise InputError(f"it is {kind}, a format that is not read; save its matrix as npy with {line}")
    if members := source.zip_members:
        raise InputError(f"it is a zip archive of {listed(members, 3)}; unpack it, or save the table as xlsx or CSV")
    for kind, signature in _NOT_READ.items():
        if re.match(signature, source.head):
            raise InputError(f"it is {kind}, a format that is not read; save the table as CSV, xlsx or Parquet")


def to_utf8(raw: bytes, encoding: str | None) -> bytes:
    """Text as UTF-8. A byte-order mark outranks `encoding`."""
    if not raw.strip(b"\xef\xbb\xbf\xfe\xff"):
        raise InputError("it is empty")
    text = raw if raw.isascii() and not encoding else _decoded(raw, encoding).encode(errors="replace")
    text = text.removesuffix(b"\x1a")
    if re.match(rb"\0?([\t-\r -\xff]\0){4}", text):
        raise InputError("it seems to be UTF-16 without a byte-order mark; give encoding='utf-16-le' or 'utf-16-be'")
    if (at := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, at) + 1
        raise InputError(
            f"it is a binary format that is not read, or damaged text, since line {line} holds a NUL byte; "
            "save the table as CSV, xlsx or Parquet"
        )
    return text


def _decoded(raw: bytes, encoding: str | None) -> str:
    marked = [name for mark, name in _BYTE_ORDER_MARKS.items() if raw.startswith(mark)][:1]
    for name in marked + ([encoding] if encoding else [*_USUAL_ENCODINGS]):
        with suppress(ValueError, LookupError):
            return raw.removeprefix(codecs.BOM_UTF8).decode(name)
    raise InputError(f"cannot be read with encoding {shown(encoding)}; name another (encoding=)")
