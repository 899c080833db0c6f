"""Which columns name the rows instead of describing them. No rule depends on the order of the rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

import numpy as np

from ...errors import InputError
from .columns import Columns
from .labels import few
from .names import listed, shown

SETTLED = "gpucomplexity_features"
"""The key in a pandas frame's `attrs` that lists, joined by NUL, the columns a reader has accepted."""

MIN_ROWS = 12
"""With fewer rows a column's values prove nothing, and only its name counts."""

_ALWAYS = re.compile(r"id|uuid|guid|row.?(id|names?)", re.IGNORECASE)
_OFTEN = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|identifier)|id[\W_].*|index|idx|name|no\.?|nr\.?|#|unnamed: 0(\.1)?|"
    r"(row|record|serial|sample|case|patient|customer)[\W_]?(code[\W_]?)?(id|no\.?|nr|num|number)|row|)"
    r"|.*[a-z]I[dD]"
)
_QUANTITY = re.compile(
    r"amount|area|assets|balance|budget|bytes|\bcost|count(?!r|y)(?<!account)|distance|duration|gdp|income|"
    r"length|mass|mile|population|price|profit|revenue|salary|sales|size|total|value|views|volume|weight",
    re.IGNORECASE,
)


def leave_out(
    table: Columns, keep: Collection[int], drop: Collection[int], spared: Collection[int] = ()
) -> dict[int, str]:
    """The columns that are no features, each with the reason. Only `drop` removes a `spared` one."""
    if both := set(keep) & set(drop):
        raise InputError(f"keep and drop both name {listed(table.names[j] for j in both)}; choose one")
    reasons = dict.fromkeys(drop, "as asked")
    if table.is_frame:
        for j, reason in _identifiers(table, {*keep, *drop, *spared, *table.asked}):
            reasons.setdefault(j, reason)
    return dict(sorted(reasons.items()))


def copies_of_target(table: Columns, labels: np.ndarray) -> list[int]:
    """The columns of a frame that hold one value for each class, and another for every other class."""
    if not table.is_frame or labels.max() < 1 or np.count_nonzero(labels >= 0) < MIN_ROWS:
        return []
    rows = np.flatnonzero(labels >= 0)
    member = np.zeros(labels.max() + 1, dtype=np.int64)
    member[labels[rows]] = rows
    typical, head = table.values[member], rows[:64]
    ordered = np.sort(typical, axis=0)
    possible = (ordered[1:] > ordered[:-1]).all(axis=0) & (table.values[head] == typical[labels[head]]).all(axis=0)
    return [j for j in np.flatnonzero(possible).tolist() if (table.values[rows, j] == typical[labels[rows], j]).all()]


def reasons_text(reasons: dict[str, str], limit: int = 8) -> str:
    """Columns with their reasons, for a sentence."""
    parts = [f"{shown(name)} ({reason})" for name, reason in list(reasons.items())[:limit]]
    return ", ".join(parts) + (f" and {len(reasons) - limit:,} more" if len(reasons) > limit else "")


def _identifiers(table: Columns, decided: set[int]) -> Iterator[tuple[int, str]]:
    values, n_rows = table.values, len(table.values)
    decided |= set(table.faults)
    if len(decided) == len(table.names):
        return
    for j in np.flatnonzero(np.isnan(values[0])).tolist():
        if j not in decided and np.isnan(values[:, j]).all():
            yield j, "empty"
    for j, name in enumerate(table.names):
        if j not in decided and _is_named(name.strip(), values[:, j]):
            yield j, "named as an identifier"
    yield from ((j, "dates") for j in table.dates - decided)
    for j, levels in table.levels.items():
        if j not in decided and j not in table.stray and j not in table.doubts and len(levels) >= MIN_ROWS:
            present = np.count_nonzero(~np.isnan(values[:, j]))
            if len(levels) > present / 2 and isinstance(levels[-1], str):
                yield j, "free text"
    if n_rows < MIN_ROWS:
        return
    counters = [j for j in _counters(values) if j not in table.levels]
    if len(counters) > 2:  # a table of ranks
        return
    yield from ((j, "a row counter") for j in counters if j not in decided)
    if 0 not in decided and 0 not in table.levels and (reason := _first_column(table)):
        yield 0, reason


def _distinct_whole(column: np.ndarray) -> np.ndarray:
    """The sorted distinct values, or none unless all are whole numbers or codes."""
    present = column[~np.isnan(column)]
    whole = np.isfinite(present).all() and (present == np.floor(present)).all()
    return np.unique(present) if whole else present[:0]


def _is_named(name: str, column: np.ndarray) -> bool:
    """'ID' with fractions is an inner diameter, and 'store_id' with five values is a category."""
    if _ALWAYS.fullmatch(name):  # but not the count of the word "id", which is mostly zero
        return len(_distinct_whole(column)) > 0 and bool(np.count_nonzero(column) >= len(column) / 2)
    if len(name) < 200 and _OFTEN.fullmatch(name):
        distinct = len(_distinct_whole(column))
        return distinct > few(len(column)) or distinct == len(column) > 2
    return False


def _counters(values: np.ndarray) -> list[int]:
    """The columns that hold each whole number from 0 or 1 on exactly once."""
    n_rows, head = len(values), np.sort(values[:64], axis=0)
    possible = ((head == np.floor(head)) & (head >= 0) & (head <= n_rows)).all(axis=0)
    chosen = np.flatnonzero(possible & (head[1:] != head[:-1]).all(axis=0))
    ordered = np.sort(values[:, chosen], axis=0)
    counts = (ordered[0] >= 0) & (ordered[0] <= 1) & (ordered[0] == np.floor(ordered[0]))
    return chosen[counts & (ordered[1:] == ordered[:-1] + 1).all(axis=0)].tolist()


def _first_column(table: Columns) -> str | None:
    n_rows = len(table.values)
    distinct = _distinct_whole(table.values[:, 0])
    if len(distinct) < 0.8 * n_rows or distinct[0] < 0 or _QUANTITY.search(table.names[0]):
        return None
    # A measurement that fills its range so densely would have repeated about ten times or more.
    if len(distinct) == n_rows and distinct[-1] - distinct[0] < n_rows * min(n_rows / 20, 2):
        return "a row counter"
    if distinct[len(distinct) // 2] < 100_000:
        return None
    others = table.values[:, 1:9].T
    alike = sum(np.count_nonzero(_distinct_whole(other) >= 100_000) > 0.4 * n_rows for other in others)
    return "long, nearly unique whole numbers" if alike <= len(others) / 2 else None
