"""Opening, unpacking and decoding a file."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import zipfile
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from ..data.validation.names import listed, shown
from ..errors import InputError
from .raw_table import parsing

MAX_BYTES = 2**31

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


def check_bytes(size: int) -> None:
    """Refuse a file past the limit."""
    if size > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES:,} bytes; save a sample of its rows")


class _BoundedBuffer(io.BytesIO):
    """A buffer that refuses to grow past the limit, for streams whose size is not known beforehand."""

    def write(self, block: Any) -> int:
        check_bytes(self.tell() + len(block))
        return super().write(block)


def _drain(stream: Any) -> bytes:
    shutil.copyfileobj(stream, buffer := _BoundedBuffer(), 2**20)
    return buffer.getvalue()


def load(path: Path | None) -> bytes:
    """The bytes of a file, a pipe or, for None, standard input."""
    if path is None and sys.stdin is None:
        raise InputError("it is closed; name a file")
    try:
        check_bytes(path.stat().st_size if path else 0)
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
            return file.read() if path and path.is_file() else _drain(file)
    except OSError as error:
        raise InputError(f"cannot be opened: {error.strerror}") from None


def zip_members(raw: bytes) -> list[str]:
    """The files in a zip archive, without those that macOS adds; none if this is no archive."""
    if not raw.startswith(b"PK\x03\x04"):
        return []
    with parsing("a zip archive, xlsx or npz"), zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        return [name for name in archive.namelist() if not re.search(r"/$|__MACOSX/|\.DS_Store$", name)]


def unpack(raw: bytes) -> bytes:
    """What a compressed stream or a zip archive of one file holds. Anything else is returned as it is."""
    for name, (signature, opener) in _COMPRESSIONS.items():
        if re.match(signature, raw):
            with parsing(name):
                return _drain(opener(io.BytesIO(raw)))
    if len(members := zip_members(raw)) == 1:
        with parsing("a zip archive"):
            return _drain(zipfile.ZipFile(io.BytesIO(raw)).open(members[0]))
    return raw


def refuse_other_formats(raw: bytes, path: str) -> None:
    """Name a well-known binary format that has no reader."""
    for kind, (signature, loading) in _ARRAYS_NOT_READ.items():
        if re.match(signature, raw):
            line = f"numpy.save('X.npy', {loading.format(path=path)})"
            raise InputError(f"it is {kind}, a format that is not read; save its matrix as npy with {line}")
    if members := zip_members(raw):
        raise InputError(f"it is a zip archive of {listed(members, 3)}; unpack it, or save the table as xlsx or CSV")
    for kind, signature in _NOT_READ.items():
        if re.match(signature, raw):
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
