"""Weka's ARFF, dense and sparse, and its dialects KEEL and MEKA."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ..data.validation.cells import MISSING, factorize, to_number
from ..data.validation.names import listed, shown
from ..errors import InputError
from .delimited import Body
from .raw_table import RawTable, ReadOptions, new_columns

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(
    rf"({_QUOTED}|[^{{]*?[^\s{{])"
    r"(?:\s*+\{(.*?)\}\s*+(?:%.*)?|\s++(numeric|real|integer|string|date)\b(?:\s*+[\[(%'\"y].*)?)",
    re.IGNORECASE,
)
_TOKEN = re.compile(rf"""{_QUOTED}|[^\s,{{}}%'"]+|[{{}}]|[%'"].*""")
"""Weka's tokens: a quoted value, a word, a brace, or the rest of the line after % or an open quote."""
_ITEM = re.compile(rf"(?:{_QUOTED})(?=\s*(?:,|$))|[^\s,][^,]*")
"""A value between commas, which may have spaces in it, as KEEL's do."""
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass
class _Header:
    """What the lines up to @data declare."""

    names: list[str] = field(default_factory=list)
    numeric: list[bool] = field(default_factory=list)
    nominal: dict[int, list[str]] = field(default_factory=dict)
    """The values of each nominal attribute."""
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    n_labels: int = 0
    """MEKA's -C: so many attributes at the start, or if negative at the end, are labels."""
    n_lines: int = 0


def recognises(text: bytes) -> bool:
    """Whether the first line that is no comment declares a relation or an attribute."""
    return bool(re.match(rb"(?i)(?:\s|[%`][^\r\n]*)*+@(relation|attribute)", text))


def read(text: bytes, _: ReadOptions) -> RawTable:
    lines = text.splitlines()
    header = _read_header(lines)
    rows = {
        number: line
        for number, line in enumerate(map(bytes.strip, lines[header.n_lines :]), header.n_lines + 1)
        if line.strip(b",") and not line.startswith((b"%", b"```"))
    }
    numbers = list(rows)
    found = RawTable(new_columns(len(rows), header.names), lambda row: f"line {numbers[row]}", is_typed=True)
    for j, positions, cells in _plain_columns(header, list(rows.values())) or _token_columns(header, rows):
        _fill(found, header, j, positions, cells)
    _declare_roles(found, header)
    return found


def _read_header(lines: list[bytes]) -> _Header:
    header = _Header()
    for header.n_lines, line in enumerate(lines, 1):
        keyword, _, rest = " ".join(line.decode().split(maxsplit=1)).strip().partition(" ")
        keyword = keyword.lower()
        if keyword == "@data":
            if header.names and rest[:1] in "%":
                return header
        elif keyword == "@attribute" and (match := _ATTRIBUTE.fullmatch(rest)):
            if match[2] is not None:
                header.nominal[len(header.names)] = _items(match[2])
            header.names.append(_unquote(" ".join(match[1].split())))
            header.numeric.append((match[3] or "").lower() in ("numeric", "real", "integer"))
            continue
        elif keyword in ("@input", "@inputs", "@output", "@outputs"):
            (header.inputs if keyword.startswith("@i") else header.outputs).extend(map(_unquote, _ITEM.findall(rest)))
            continue
        elif keyword == "@relation" or keyword[:1] in "%`":
            if keyword == "@relation" and (match := re.match(r"[^:]*:\s*-C\s+(-?[0-9]{1,6})\b", rest)):
                header.n_labels = int(match[1])
            continue
        raise InputError(
            f"line {header.n_lines}: {shown(line.decode().strip())} is not understood; expected "
            "@attribute NAME numeric, string, date or {values}, and then @data on a line of its own"
        )
    raise InputError("it has no @data line; is it cut short?")


def _items(text: str) -> list[str]:
    """A nominal attribute's values, which commas separate or, failing those, spaces."""
    items = _ITEM.findall(text)
    return list(map(_unquote, items if len(items) > 1 else _TOKEN.findall(text) + items))


def _unquote(item: str) -> str:
    item = item.strip()
    if item[:1] not in "'\"" or not re.fullmatch(_QUOTED, item):
        return item
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), item[1:-1]).strip()


Cells = tuple[int, Any, Any]
"""An attribute's position, the rows that give it a value, and those values as float64 or as text with None for ?."""


def _plain_columns(header: _Header, rows: list[bytes]) -> list[Cells] | None:
    """The columns as Arrow parses them, which is much faster; None unless the rows are plain comma-separated text."""
    width, data = len(header.names), b"\n".join([*rows, b""])
    if any(mark in data for mark in b"'\"{%") or any(line.count(b",") + 1 != width for line in rows):
        return None
    if any(MISSING.intersection(values) for values in header.nominal.values()):
        return None
    columns = Body(data, 1, ",", width).parse(header.numeric)
    if len(columns[0]) < len(rows):
        return None
    return [(j, slice(None), column.to_numpy()) for j, column in enumerate(columns)]


def _token_columns(header: _Header, rows: dict[int, bytes]) -> Iterable[Cells]:
    """The columns as Weka's tokenizer reads them. Dense and sparse rows may be mixed."""
    width = len(header.names)
    positions: list[list[int]] = [[] for _ in range(width)]
    cells: list[list[str | None]] = [[] for _ in range(width)]
    for i, (number, line) in enumerate(rows.items()):
        for j, token in zip(*_split_row(number, line.decode(), width)):
            positions[j].append(i)
            cells[j].append(None if token == "?" else _unquote(token))
    return zip(range(width), positions, cells)


def _split_row(number: int, line: str, width: int) -> tuple[Sequence[int], list[str]]:
    """The attributes that a row gives, and their tokens."""
    tokens = _TOKEN.findall(line)
    if tokens and tokens[-1].startswith("%"):
        tokens.pop()
    if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
        if to_number(tokens[-2]) != 1:
            raise InputError(f"line {number} has a row weight, which no measure takes; remove the weights")
        del tokens[-3:]
    if tokens[:1] == ["{"]:
        given, values = [int(k) if re.fullmatch("[0-9]{1,9}", k) else width for k in tokens[1:-1:2]], tokens[2:-1:2]
        if tokens[-1] != "}" or len(set(given)) != len(values) or len(tokens) % 2 or max(given, default=0) >= width:
            raise InputError(f"line {number} is no sparse row of the {width:,} attributes; write {{index value, ...}}")
        return given, values
    is_open = tokens and tokens[-1][0] in "'\"" and not re.fullmatch(_QUOTED, tokens[-1])
    if len(tokens) != width or is_open:
        tokens = [item.strip() for item in _ITEM.findall(line)]
    if len(tokens) != width:
        raise InputError(
            f"line {number} has {len(tokens):,} values where {width:,} are declared; mend it, "
            "with commas between the values, quotes in pairs, and ? for a missing value"
        )
    return range(width), tokens


def _fill(found: RawTable, header: _Header, j: int, positions: Any, cells: Any) -> None:
    """Fill a column, checked against its declaration. What a sparse row omits is 0, or the first nominal value."""
    table = found.columns

    def refuse(cell: str, what: str) -> InputError:
        row = np.arange(len(table.values))[positions][list(cells).index(cell)]
        return InputError(
            f"{found.place(int(row))}: {shown(cell)} is not {what} declared for {shown(table.names[j])}; "
            "correct it, or write ? for a missing value"
        )

    if header.numeric[j]:
        try:
            table.values[positions, j] = pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            numbers = [np.nan if cell is None or cell in MISSING else to_number(cell) for cell in cells]
            if None in numbers:
                raise refuse(cells[numbers.index(None)], "a number, as") from None
            table.values[positions, j] = numbers
        return
    declared = header.nominal.get(j, [])
    column = np.full(len(table.values), next(iter(declared), None), dtype=object)
    column[positions] = cells
    if j not in header.nominal:
        table.put(j, column)
        return
    texts = column.tolist()
    if others := set(texts) - {*declared, *MISSING, None}:
        raise refuse(next(cell for cell in cells if cell in others), "among the values")
    # A declared NA is a value. Its name gets quotes, so that no later step takes it for a gap.
    names = {value: f'"{value}"' if value in MISSING else value for value in declared}
    codes, levels = factorize(np.array([names.get(text) for text in texts], dtype=object), "")
    table.put_coded(j, codes, levels, is_category=True)
    if len(levels) < 0.9 * len(texts):  # a value of its own for nearly every row is a name, whatever is declared
        table.asked.append(j)


def _declare_roles(found: RawTable, header: _Header) -> None:
    """Take the targets from KEEL's @outputs or MEKA's -C. Plain ARFF declares none, and the last is only usual."""
    every = range(len(header.names))
    inputs, outputs = ({name.casefold() for name in names} for names in (header.inputs, header.outputs))
    known = [name.casefold() for name in header.names]
    labels = every[header.n_labels :] if header.n_labels < 0 else every[: header.n_labels]
    found.targets = [j for j in every if known[j] in outputs] or list(labels)
    if stale := (inputs | outputs).difference(known):
        found.notes.append(f"No @attribute declares {listed(sorted(stale))}, so @inputs was not used.")
    elif inputs:
        found.unused = {j: "not in @inputs" for j in every if known[j] not in inputs}
    found.unused |= dict.fromkeys(found.targets, "another output")
    # The labels of a multilabel table come last, and all have the same two values.
    values, first = set(header.nominal.get(every[-1], ())), every[-1]
    while len(values) == 2 and set(header.nominal.get(first - 1, ())) == values:
        first -= 1
    if not (header.numeric[-1] and header.nominal):  # else a nominal attribute is as likely to hold the classes
        found.usual_targets = list(every[first:])
