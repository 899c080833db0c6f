"""Orange's tables: delimited text under three header lines, which give the names, the types and the roles."""

from __future__ import annotations

import re
from dataclasses import replace

from . import delimited, layout
from .raw_table import RawTable, ReadOptions

_TYPES = {"c", "continuous", "n", "numeric", "d", "discrete", "categorical", "s", "string", "text", "t", "time"}
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|[^\s=]+=\S*)( +|$))*")


def recognises(text: bytes) -> bool:
    """Whether the second line holds types, or lists of values, and the third roles, which some column lacks."""
    _, types, roles = _header(text)
    return (
        len(types) > 1
        and any(kind in _TYPES for kind in types)
        and all(kind in _TYPES or " " in kind or not kind for kind in types)
        and all(map(_ROLES.fullmatch, roles))
        and ("" in roles or len(roles) < len(types))
    )


def read(text: bytes, options: ReadOptions) -> RawTable:
    delimiter, types, roles = _header(text)
    names, *rest = layout.LINE_END.split(text, maxsplit=3)
    found = delimited.read(b"\n\n\n".join([names, *rest[2:]]), replace(options, delimiter=delimiter, header=True))
    for j in range(len(found.columns.names)):
        kind, role = "".join(types[j : j + 1]), set("".join(roles[j : j + 1]).split())
        if kind in ("d", "discrete", "categorical") or " " in kind:
            found.columns.asked.append(j)
        if role & {"c", "class"}:
            found.targets.append(j)
        if role & {"class", "meta", "ignore", "weight", *"cmiw"} or kind in ("s", "string", "text"):
            found.unused[j] = "declared as no feature"
    return found


def _header(text: bytes) -> tuple[str, list[str], list[str]]:
    """The delimiter, and the cells of the second and third lines."""
    names, types, roles, *_ = [*layout.top(text).splitlines(), b"", b"", b""]
    delimiter = "\t" if b"\t" in names else ","
    second, third = ([cell.strip() for cell in line.decode().split(delimiter)] for line in (types, roles))
    return delimiter, second, third
