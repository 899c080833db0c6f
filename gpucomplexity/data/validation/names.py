"""Naming columns, finding them by name or position, and speaking of them in messages."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...errors import InputError


@lru_cache(maxsize=8)
def default_names(count: int) -> tuple[str, ...]:
    """x0, x1, ...: the names of columns that have none."""
    return tuple(f"x{j}" for j in range(count))


def names_of(X: Any, count: int) -> tuple[str, ...]:
    """The names of an array's `count` columns: those that `read_table` gave a sparse matrix, or the default ones."""
    given = getattr(X, "feature_names", ())
    return tuple(given) if len(given) == count else default_names(count)


def unique_names(labels: Iterable[Any]) -> tuple[str, ...]:
    """Column labels as text. A repeated one becomes name.1, name.2, ..."""
    names = [str(label) for label in labels]
    taken, repeats = set(names), dict.fromkeys(names, -1)
    for j, name in enumerate(names):
        repeats[name] += 1
        if repeats[name]:
            while f"{name}.{repeats[name]}" in taken:
                repeats[name] += 1
            names[j] = f"{name}.{repeats[name]}"
    return tuple(names)


def shown(value: Any) -> str:
    """A value as a message quotes it: short and on one line."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return " ".join(text.splitlines()) if len(text) <= 48 else " ".join(text[:44].splitlines()) + "..."


def listed(items: Iterable[Any], limit: int = 8) -> str:
    """The first few items, and how many more there are."""
    items = list(items)
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(shown, items[:limit])) + rest


def counted(count: int, noun: str) -> str:
    """'1 row', '2 rows', '3 classes'."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def positions(wanted: Any, names: Sequence[str], argument: str) -> list[int]:
    """The positions that one or several names or positions, or a boolean mask, stand for.

    The name of a column of lists stands for all of name[0], name[1], ...
    """
    if wanted is None:
        return []
    items = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else list(wanted)
    if not items:
        return []
    if len(items) == len(names) and all(isinstance(item, bool | np.bool_) for item in items):
        return [j for j, item in enumerate(items) if item]
    lookup = {name: j for j, name in enumerate(names)}
    found: set[int] = set()
    for item in items:
        if isinstance(item, str) and item not in lookup and f"{item}[0]" in lookup:
            found.update(j for name, j in lookup.items() if name.startswith(f"{item}["))
        else:
            found.add(_position(item, lookup, argument))
    return sorted(found)


def _position(item: Any, lookup: dict[str, int], argument: str) -> int:
    """The position of one column. A name may differ in case or spaces, and text may spell a position."""
    if isinstance(item, str):
        if item in lookup:
            return lookup[item]
        if not re.fullmatch(r"-?[0-9]{1,18}", item):
            alike = [name for name in lookup if name.strip().casefold() == item.strip().casefold()]
            if len(alike) == 1:
                return lookup[alike[0]]
            near = difflib.get_close_matches(item, lookup, n=1)
            hint = f"did you mean {shown(near[0])}?" if near else f"the columns are {listed(lookup)}"
            raise InputError(f"{argument}: no column is named {shown(item)}; {hint}", argument=argument)
        item = int(item)
    if isinstance(item, bool) or not isinstance(item, int | np.integer):
        raise InputError(f"{argument} takes column names or positions, not {shown(item)}")
    if not -len(lookup) <= item < len(lookup):
        raise InputError(
            f"{argument}: there is no column {item}; positions run from 0 to {len(lookup) - 1}, or back from -1"
        )
    return int(item) % len(lookup)
