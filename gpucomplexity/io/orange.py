"""Orange's tables: delimited text under three header lines, which give the names, the types and the roles."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import islice, zip_longest

from ..data.validation.spelling import is_number
from . import delimited, layout
from .layout import Record
from .raw_table import RawTable, ReadOptions

_DISCRETE, _STRING = {"d", "discrete"}, {"s", "string", "text"}
_TYPES = {"c", "continuous", "t", "time", *_DISCRETE, *_STRING}
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|[^\s=]+=\S*)( +|$))*")


def recognises(text: bytes) -> bool:
    return _declarations(text) is not None


def read(text: bytes, options: ReadOptions) -> RawTable:
    declarations = _declarations(text)
    assert declarations is not None
    types, roles = declarations
    lines = layout.LINE_END.split(text, maxsplit=roles.end)
    lines[types.line - 1 : roles.end] = [b""] * (roles.end - types.line + 1)  # blank, to keep the lines' numbers
    found = delimited.read(b"\n".join(lines), replace(options, header=True))
    for j, (kind, flags) in enumerate(
        islice(zip_longest(types.cells, roles.cells, fillvalue=""), len(found.columns.names))
    ):
        role = {flag[0] for flag in flags.split() if "=" not in flag}
        if kind in _DISCRETE or " " in kind:
            found.columns.asked.append(j)
        if "c" in role:
            found.targets.append(j)
        if role or kind in _STRING:
            found.unused[j] = "declared as no feature"
    return found


def _declarations(text: bytes) -> tuple[Record, Record] | None:
    """The row of types (or of lists of values) and the row of roles, which is empty for a feature and may be blank."""
    head = b"\n".join(layout.top(text).splitlines()[:20])
    if not re.search(rb"(?m)(^|[\t,;])\W?(%s)\W?($|[\t,;])" % "|".join(_TYPES).encode(), head[:100_000]):
        return None
    rows = list(layout.records(head, layout.find_delimiter(head, spaces=False)))
    for names, types, roles in zip(rows, rows[1:], rows[2:]):
        is_types = all(kind in _TYPES or " " in kind or not kind for kind in types.cells)
        if is_types and len(names.cells) == len(types.cells) > 1 and _TYPES.intersection(types.cells):
            if all(map(_ROLES.fullmatch, roles.cells)) and ("" in roles.cells or len(roles.cells) < len(types.cells)):
                return types, roles
            if names is rows[0] and roles.line == types.end + 2 and any(map(is_number, roles.cells)):
                return types, Record(types.line, types.end, [])
    return None
