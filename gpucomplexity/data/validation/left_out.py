"""Which columns of a table are no features, and why. Files and frames both get their answer here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError
from .cells import index_of, stray_text
from .columns import Columns
from .identifiers import identifiers
from .names import listed, shown

_ACCEPTED = "gpucomplexity_features"


@dataclass(frozen=True, eq=False)
class LeftOut:
    """A column that is neither a feature nor the target."""

    position: int
    """Among all the input's columns."""
    name: str
    kind: str
    """The reason, for a program.

    - "asked": `drop` names it.
    - "date": dates and times, typed or spelled out.
    - "text": free text, or codes that mostly differ.
    - "identifier": named as one, or long and nearly unique whole numbers.
    - "counter": it numbers the rows.
    - "empty": it has no value.
    - "copy of target": it repeats the target.
    - "declared": the file says that it is no feature, as of a stored index or another output.
    - "extra": a second file has it, and the first has no such feature.
    """
    reason: str
    """The reason, for a sentence."""
    values: Any = None
    """A pandas Series of its cells in all the input's rows, as they were given. None unless they were asked for."""


def columns_to_leave_out(
    table: Columns,
    keep: Collection[int],
    drop: Collection[int],
    *,
    targets: Collection[int] = (),
    copies: Collection[int] = (),
    declared: Mapping[int, str] | None = None,
    accepted: Collection[int] = (),
    place: Callable[[int], str] = "row {}".format,
) -> dict[int, LeftOut]:
    """The columns to leave out, by position and in order. A column that stays but would be misread is refused.

    Parameters
    ----------
    table : Columns
    keep, drop : positions
        The caller's choices, which outrank every rule.
    targets : positions
        The target's columns. They are checked, and never left out.
    copies : positions
        The columns that repeat the target.
    declared : mapping
        The columns that the file's format rules out, with the reason.
    accepted : positions
        The `accepted_columns`, which only `drop` removes.
    place : callable
        Says where a row is, for a message.
    """
    if both := set(keep) & set(drop):
        raise InputError(
            f"keep= and drop= both name {listed(table.names[j] for j in both)}; choose one", argument=("keep", "drop")
        )
    staying = {*keep, *targets, *accepted}
    reasons = dict.fromkeys(drop, ("asked", "as asked"))
    for j, reason in (declared or {}).items():
        if j not in staying:
            reasons.setdefault(j, ("declared", reason))
    if table.is_frame:
        for j, kind, reason in identifiers(table, {*staying, *reasons, *table.asked}):
            reasons.setdefault(j, (kind, reason))
    for j in set(copies) - staying:
        reasons.setdefault(j, ("copy of target", "the target itself"))
    refuse_misread(table, reasons, {*keep, *table.asked}, place)
    return {j: LeftOut(j, table.names[j], *reasons[j]) for j in sorted(reasons)}


def refuse_misread(
    table: Columns,
    left_out: Collection[int],
    as_categories: Collection[int],
    place: Callable[[int], str],
    may_keep: bool = True,
) -> None:
    """Refuse a column in use that cannot be read, or whose numbers have text among them.

    Unless `may_keep`, the message does not offer to take it as categories: a second file cannot choose its types.
    """
    remedy = "leave the column out (drop=), or take it as categories (keep=)" if may_keep else "or leave it out (drop=)"
    for j, fault in table.faults.items():
        if j not in left_out:
            raise InputError(f"{fault}, or leave the column out (drop=)", argument=("drop", "task"))
    for j in sorted({*table.stray, *table.doubts} - {*left_out, *as_categories}):
        if not (cause := table.doubts.get(j)):
            row = table.stray[j]
            cell = table.levels[j][int(table.values[row, j])]
            cause = f"{stray_text(table.names[j], cell, f'in {place(row)}')}; correct it"
        raise InputError(f"{cause}, {remedy}", argument=("drop", "keep"))


def mark_as_accepted(X: Any) -> None:
    """Record on a reader's pandas frame that its columns were chosen here already.

    The frame is all that passes from `read_table` to a later call, which would otherwise undo `keep`.
    """
    X.attrs[_ACCEPTED] = "\0".join(X.columns)  # one string, since pandas copies attrs deeply in each operation


def accepted_columns(X: Any, table: Columns) -> list[int]:
    """The positions of the columns that `mark_as_accepted` recorded."""
    if index_of(X) is None or _ACCEPTED not in X.attrs:
        return []
    names = set(X.attrs[_ACCEPTED].split("\0"))
    return [j for j, name in enumerate(table.names) if name in names]


def reasons_text(columns: Iterable[LeftOut], limit: int = 8) -> str:
    """Columns with their reasons, for a sentence."""
    parts = [f"{shown(column.name)} ({column.reason})" for column in columns]
    return ", ".join(parts[:limit]) + (f" and {len(parts) - limit:,} more" if len(parts) > limit else "")
