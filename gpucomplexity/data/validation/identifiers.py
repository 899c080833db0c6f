"""Identifiers: columns that name the rows instead of describing them. No rule depends on the order of the rows."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from .columns import Columns
from .labels import few
from .words import MIN_WORDS, usual_word_count

MIN_ROWS = 12
"""With fewer rows a column's values prove nothing, and only its name counts."""

_ALWAYS = re.compile(r"id|uuid|guid|row.?(id|names?)", re.IGNORECASE)
_OFTEN = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid|identifier)|id[\W_].*|no\.|nr\.|#|unnamed: 0(\.\d+)*|"
    r"(row|record|serial|sample|case|patient|customer)[\W_]?(code[\W_]?)?(id|no\.?|nr|num|number)|)"
    r"|.*[a-z]I[dD]"
)
_SOMETIMES = re.compile(r"(?i:index|idx|row|name|nr)|No")
"""Names that a measurement may have too. "NO" and "no" are nitric oxide as often, and so are not among them."""
_CODE = re.compile(
    r"(?i:(.*[\W_])?(acc(oun)?t|code|invoice|key|nr|num|number|phone|ref(erence)?|serial|ssn|ticket)|.+[\W_]no\.?)"
    r"|.*[a-z](Code|Key|No|Num|Number)"
)
"""Names under which long, nearly unique whole numbers are codes."""
_NAMELESS = re.compile(r"x?0|Unnamed: 0|column_[01]|f0|")
"""What the first column is called when its table has no header."""
_RANK = re.compile(r"rank|place|position", re.IGNORECASE)
_QUANTITY = re.compile(
    r"amount|area|assets|balance|budget|bytes|\bcost|count(?!r|y)(?<!account)|distance|duration|gdp|income|"
    r"length|mass|mile|population|price|profit|revenue|salary|sales|size|total|value|views|volume|weight",
    re.IGNORECASE,
)


def copies_of_target(table: Columns, labels: np.ndarray) -> list[int]:
    """The columns of a frame that hold one value for each class, and another for every other class."""
    if not table.is_frame or labels.max() < 1 or np.count_nonzero(labels >= 0) < MIN_ROWS:
        return []
    rows = np.flatnonzero(labels >= 0)
    member = np.zeros(labels.max() + 1, dtype=np.int64)
    member[labels[rows]] = rows
    head = rows[:64]
    possible = (table.values[head] == table.values[member[labels[head]]]).all(axis=0)
    if not possible.any():
        return []
    typical = table.values[member]
    ordered = np.sort(typical, axis=0)
    possible &= (ordered[1:] > ordered[:-1]).all(axis=0)
    return [j for j in np.flatnonzero(possible).tolist() if (table.values[rows, j] == typical[labels[rows], j]).all()]


def identifiers(table: Columns, decided: set[int]) -> Iterator[tuple[int, str, str]]:
    """Each column that names the rows, other than the `decided` ones: its position, kind and reason."""
    values, n_rows = table.values, len(table.values)
    decided |= set(table.faults)
    if len(decided) == len(table.names):
        return
    for j in np.flatnonzero(np.isnan(values[:: n_rows // 64 + 1]).all(axis=0)).tolist():
        if j not in decided and np.isnan(values[:, j]).all():
            yield j, "empty", "empty"
    for j in range(len(table.names)):
        if j not in decided and _is_named(table, j):
            yield j, "identifier", "named as an identifier"
    yield from ((j, "date", "dates") for j in table.dates - decided)
    for j, levels in table.levels.items():
        if j not in decided and j not in table.stray and j not in table.doubts and len(levels) >= MIN_ROWS:
            present = np.count_nonzero(~np.isnan(values[:, j]))
            if len(levels) > present / 2 and isinstance(levels[-1], str):
                yield (
                    j,
                    "text",
                    "free text" if usual_word_count(levels) >= MIN_WORDS else "mostly distinct codes or names",
                )
    if n_rows < MIN_ROWS:
        return
    yield from ((j, "counter", "a row counter") for j in _counters(table) if j not in decided)
    for j, name in enumerate(table.names):
        may_be_code = (j == 0 and _NAMELESS.fullmatch(name)) or (len(name) < 200 and _CODE.fullmatch(name.strip()))
        if may_be_code and j not in decided and j not in table.levels and _are_long_codes(table, j):
            yield j, "identifier", "long, nearly unique whole numbers"


def _distinct_whole(column: np.ndarray) -> np.ndarray:
    """The sorted distinct values, or none unless all are whole numbers or codes."""
    present = column[~np.isnan(column)]
    whole = np.isfinite(present).all() and (present == np.floor(present)).all()
    return np.unique(present) if whole else present[:0]


def _is_named(table: Columns, j: int) -> bool:
    """Whether a column's name says that it is an identifier, and its values agree.

    'ID' with fractions is an inner diameter, and 'store_id' with five values is a category.
    """
    name = table.names[j].strip()
    is_sure = len(name) < 200 and _OFTEN.fullmatch(name)
    if not (is_sure or _ALWAYS.fullmatch(name) or _SOMETIMES.fullmatch(name)):
        return False
    column = table.values[:, j]
    distinct = _distinct_whole(column)
    if _ALWAYS.fullmatch(name):  # but not the count of the word "id", which is mostly zero
        return len(distinct) > 0 and bool(np.count_nonzero(column) >= len(column) / 2)
    if len(distinct) == len(column) > 2:
        return True
    if len(distinct) <= few(len(column)):
        return False
    # Frames that were joined repeat their index a few times, but it still counts up without a hole.
    counts_up = distinct[0] in (0, 1) and distinct[-1] - distinct[0] < len(distinct)
    return bool(is_sure or j in table.levels or (counts_up and 8 * len(distinct) >= len(column)))


def _counters(table: Columns) -> list[int]:
    """The columns that number the rows.

    One from 0 or 1 without a hole does so wherever it is, and so do two without a hole that run in step. Any other
    must come first, or run in step with such a column. Three or more in different orders are ranks, if their names
    say so or the table has hardly any other numbers.
    """
    values, n_rows = table.values, len(table.values)
    head = np.sort(values[:64], axis=0)
    # A measurement that fills its range so densely would have repeated about ten times or more.
    span = max(n_rows, n_rows * min(n_rows / 20, 2))
    is_possible = ((head == np.floor(head)) & (head >= 0) & (head <= head[0] + span)).all(axis=0)
    in_step: dict[bytes, list[int]] = {}
    sure, unbroken = set(), set()
    for j in np.flatnonzero(is_possible & (head[1:] != head[:-1]).all(axis=0)).tolist():
        distinct = _distinct_whole(values[:, j])
        if j not in table.levels and len(distinct) == n_rows and distinct[0] >= 0 and distinct[-1] - distinct[0] < span:
            order = np.argsort(values[:, j])
            in_step.setdefault((order if order[0] < order[-1] else order[::-1]).tobytes(), []).append(j)
            is_first = j == 0 and n_rows >= 20 and not _QUANTITY.search(table.names[0])
            if distinct[-1] - distinct[0] < n_rows:
                unbroken.add(j)
            if is_first or (distinct[0] <= 1 and j in unbroken):
                sure.add(j)
    groups = [group for group in in_step.values() if sure.intersection(group) or len(unbroken.intersection(group)) > 1]
    counters = sorted(j for group in groups for j in group)
    if len(groups) < 3:
        return counters
    return [] if _all_ranks(table) else [j for j in counters if not _RANK.search(table.names[j])]


def _all_ranks(table: Columns) -> bool:
    """Whether nearly all numeric columns have the sum of ranks from 0 or 1, which ties leave as it is."""
    n_rows = len(table.values)
    with np.errstate(invalid="ignore", over="ignore"):
        sums = np.delete(table.values.sum(axis=0), list(table.levels))
    return bool(np.isin(sums, (n_rows * (n_rows - 1) / 2, n_rows * (n_rows + 1) / 2)).mean() > 0.8)


def _are_long_codes(table: Columns, j: int) -> bool:
    """Whether column `j` holds long, nearly unique whole numbers, and most columns beside it do not."""
    n_rows, distinct = len(table.values), _distinct_whole(table.values[:, j])
    if len(distinct) < 0.8 * n_rows or distinct[0] < 0 or distinct[len(distinct) // 2] < 100_000:
        return False
    others = [k for k in range(min(9, len(table.names))) if k != j]
    alike = sum(np.count_nonzero(_distinct_whole(table.values[:, k]) >= 100_000) > 0.4 * n_rows for k in others)
    return bool(alike <= len(others) / 2)
