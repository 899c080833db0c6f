"""ARFF, dense and sparse, and its dialect KEEL."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import arff
import numpy as np
import pyarrow as pa

from ..data.validation.cells import to_number
from ..data.validation.columns import Columns
from ..data.validation.names import shown
from ..errors import InputError
from .delimited import Body
from .source import Sheet, new_columns

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(
    rf"({_QUOTED}|[^{{]+?)(?:\s*\{{(.*)\}}\s*(?:%.*)?|\s(numeric|real|integer|string|date)\b(?:\s*[\[(%'\"y].*)?)",
    re.IGNORECASE,
)
_ITEM = re.compile(rf"\s*({_QUOTED}|[^,]+)")


@dataclass
class _Header:
    names: list[str] = field(default_factory=list)
    numeric: list[bool] = field(default_factory=list)
    nominal: dict[int, list[str]] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    n_lines: int = 0


def is_arff(text: bytes) -> bool:
    """Whether the first line that is no comment declares a relation or an attribute."""
    first = next((line for line in map(bytes.strip, io.BytesIO(text)) if line[:1] not in b"%`"), b"")
    return first[:10].lower().startswith((b"@relation", b"@attribute"))


def read_arff(text: bytes) -> Sheet:
    """Read the attributes, and take `@outputs` or else the last one for the target."""
    lines = text.split(b"\n")
    header = _read_header(lines)
    rows = {
        number: line
        for number, line in enumerate(map(bytes.strip, lines[header.n_lines :]), header.n_lines + 1)
        if line and not line.startswith((b"%", b"```"))
    }
    numbers, data = list(rows), b"\n".join(rows.values())
    sheet = Sheet(new_columns(len(rows), header.names), lambda row: f"line {numbers[row]}")
    if data.startswith(b"{"):
        _fill_sparse(sheet, header, rows)
    else:
        for j, cells in enumerate(_dense_columns(header, rows, data)):
            _fill(sheet, header, j, cells)
    sheet.declared = tuple(header.outputs or sheet.columns.names[-1:])
    listed = {*header.inputs, *sheet.declared}
    if unknown := listed - set(sheet.columns.names):
        raise InputError(f"@inputs or @outputs names {shown(min(unknown))}, which no @attribute declares")
    for j, name in enumerate(header.names):
        if name in header.outputs and len(header.outputs) > 1:
            sheet.unused[j] = "another output"
        elif header.inputs and name not in listed:
            sheet.unused[j] = "not in @inputs"
    return sheet


def _read_header(lines: list[bytes]) -> _Header:
    """Read by hand, since liac-arff refuses KEEL's headers and dates, and truncates "integer" values."""
    header = _Header()
    for header.n_lines, line in enumerate(lines, 1):
        keyword, _, rest = " ".join(line.decode().split(maxsplit=1)).strip().partition(" ")
        keyword = keyword.lower()
        if keyword == "@data":
            if header.names and rest[:1] in "%":
                return header
        elif keyword == "@attribute" and (match := _ATTRIBUTE.fullmatch(re.sub(r"\s+", " ", rest))):
            if match[2] is not None:
                header.nominal[len(header.names)] = _items(rest[rest.index("{", len(match[1])) + 1 : rest.rindex("}")])
            header.names.append(_unquote(match[1]))
            header.numeric.append((match[3] or "").lower() in ("numeric", "real", "integer"))
            continue
        elif keyword in ("@input", "@inputs", "@output", "@outputs"):
            (header.inputs if keyword.startswith("@i") else header.outputs).extend(_items(rest))
            continue
        elif keyword == "@relation" or keyword[:1] in "%`":
            continue
        raise InputError(
            f"line {header.n_lines}: {shown(line.decode().strip())} is not understood; expected "
            "@attribute NAME numeric, string, date or {values}, and then @data on a line of its own"
        )
    raise InputError("it has no @data line; is it cut short?")


def _items(text: str) -> list[str]:
    return [_unquote(item) for item in _ITEM.findall(text)]


def _unquote(item: str) -> str:
    item = item.strip()
    if not re.fullmatch(_QUOTED, item):
        return item
    return (next(_decode(["string"], {0: item.encode()}, arff.DENSE_GEN))[0] if "\\" in item else item[1:-1]).strip()


def _decode(kinds: list[str], rows: dict[int, bytes], form: int) -> Iterator[Any]:
    """liac-arff's reading of each line."""
    line = 0

    def lines() -> Iterator[str]:
        nonlocal line
        yield from ("@relation r", *(f"@attribute a{j} {kind}" for j, kind in enumerate(kinds)), "@data")
        for line in rows:
            yield rows[line].decode()

    try:
        yield from arff.load(lines(), return_type=form)["data"]
    except Exception as error:
        cause = {
            arff.BadNumericalValue: "text where a number is declared",
            arff.BadDataFormat: f"not the {len(kinds):,} values that are declared",
        }.get(type(error), "a quote or brace out of place, or a value with spaces that needs quotes")
        raise InputError(f"{f'line {line}' if line else 'the header'} holds {cause}; mend it") from None


def _dense_columns(header: _Header, rows: dict[int, bytes], data: bytes) -> Iterator[np.ndarray]:
    width = len(header.names)
    if not any(mark in data for mark in (b"'", b'"', b"{")):
        for number, line in rows.items():
            if line.count(b",") + 1 != width:
                raise InputError(
                    f"line {number} has {line.count(b',') + 1:,} values where {width:,} are declared; "
                    "mend it, with commas between the values"
                )
        columns = Body(data + b"\n", 1, ",", width).parse(header.numeric)
        if len(columns[0]) == len(rows):
            return (column.to_numpy() for column in columns)
    if sparse := next((number for number, line in rows.items() if line.startswith(b"{")), None):
        raise InputError(f"line {sparse} is sparse among dense rows; write them all one way")
    return iter(np.array(list(_decode(["string"] * width, rows, arff.DENSE_GEN)), dtype=object).T)


def _fill_sparse(sheet: Sheet, header: _Header, rows: dict[int, bytes]) -> None:
    """An absent number is 0, and an absent nominal value is the first one declared."""
    values = sheet.columns.values
    texts = {
        j: np.array([next(iter(header.nominal.get(j, ())), None)] * len(rows), dtype=object)
        for j, numeric in enumerate(header.numeric)
        if not numeric
    }
    kinds = ["numeric" if numeric else "string" for numeric in header.numeric]
    for i, row in enumerate(_decode(kinds, rows, arff.LOD_GEN)):
        for j, value in row.items():
            if j in texts:
                texts[j][i] = value
            else:
                values[i, j] = value
    for j, cells in texts.items():
        _fill(sheet, header, j, cells)


def _fill(sheet: Sheet, header: _Header, j: int, cells: np.ndarray) -> None:
    table: Columns = sheet.columns
    if cells.dtype == np.float64:
        table.values[:, j] = cells
        return
    if header.numeric[j]:
        try:
            table.values[:, j] = pa.array(cells, pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
            return
        except pa.ArrowInvalid:
            pass
    table.put(j, cells, is_category=j in header.nominal)
    allowed = set(header.nominal.get(j, ()))
    for code, level in enumerate(table.levels.get(j, ())):
        if to_number(level) is None if header.numeric[j] else j in header.nominal and level not in allowed:
            raise InputError(
                f"{sheet.place(int(np.argmax(table.values[:, j] == code)))}: {shown(level)} is not "
                f"{'a number, as' if header.numeric[j] else 'among the values'} declared for "
                f"{shown(table.names[j])}; correct it, or write ? for a missing value"
            )
