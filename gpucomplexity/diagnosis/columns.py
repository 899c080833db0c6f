"""Reading X for a diagnosis, which uses columns that the measures leave out: dates, text and repeating identifiers.

Dates and text are replaced by numbers, and the table then passes through `check_dataset` like any other.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..data.validation import check_dataset
from ..data.validation.arrays import as_array
from ..data.validation.cells import factorize
from ..data.validation.check import target_columns
from ..data.validation.columns import Columns
from ..data.validation.convert import to_columns
from ..data.validation.frames import as_frame, cells_of, unnested
from ..data.validation.identifiers import MIN_ROWS, identifiers
from ..data.validation.labels import encode_labels, few
from ..data.validation.left_out import accepted_columns
from ..data.validation.matching import match_names
from ..data.validation.names import counted, default_names, listed, positions, shown, unique_names
from ..data.validation.words import MIN_WORDS, usual_word_count
from ..errors import InputError, warn
from ..options import Cleaning
from .dates import Calendar, UnreadableDatesError
from .table import InputTable

MIN_WORDS_OF_NAMES = 3
"""Categories and names often have two words, so it takes more to make text of those."""


@dataclass(eq=False)
class ColumnRoles:
    """The columns that a diagnosis reads otherwise than the measures do, by name."""

    names: tuple[str, ...] = ()
    """Of all the input's columns."""
    is_frame: bool = False
    dates: dict[str, Calendar] = field(default_factory=dict)
    texts: dict[str, list[Any]] = field(default_factory=dict)
    """Each column's distinct values, sorted."""
    identifiers: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Dates that stay out, with the reason."""

    @classmethod
    def of(cls, table: Columns, kept: Collection[int], dropped: Collection[int]) -> Self:
        roles = cls(table.names, table.is_frame)
        kinds: dict[int, str] = {}
        for j, kind, _ in identifiers(table, {*kept, *dropped, *table.asked}) if table.is_frame else ():
            kinds.setdefault(j, kind)
        others = {*range(len(table.names))} - {*dropped}
        is_alone = len(others - {j for j, kind in kinds.items() if kind != "text"}) == 1
        for j in sorted(others.intersection({*kinds, *table.dates, *table.levels}) - {*table.asked}):
            name = table.names[j]
            if j in table.dates:
                roles._add_dates(name, table.levels.get(j, ()), j in kept)
            elif _is_text(table, j, kinds.get(j), is_alone):
                roles.texts[name] = table.levels[j]
            elif kinds.get(j) == "identifier" and _repeats(table.values[:, j]):
                roles.identifiers.append(name)
        return roles

    def _add_dates(self, name: str, values: Any, is_kept: bool) -> None:
        try:
            self.dates[name] = Calendar.of(values)
        except UnreadableDatesError as error:
            if not is_kept:
                self.unreadable[name] = str(error)

    @property
    def used(self) -> list[str]:
        return [*self.dates, *self.texts, *self.identifiers]

    @property
    def date_features(self) -> dict[str, tuple[str, ...]]:
        """For each column of dates, the names of its features: its own, and then its parts'."""
        wanted = [f"{name} ({part})" for name, calendar in self.dates.items() for part in calendar.parts]
        free = iter(unique_names([*self.names, *wanted])[len(self.names) :])
        return {name: (name, *(next(free) for _ in calendar.parts)) for name, calendar in self.dates.items()}

    def notes(self) -> list[str]:
        """Sentences on what is used, and as what."""
        uses: list[tuple[Collection[str], str]] = [
            (self.dates, "as dates: the time, and the parts of the calendar that vary"),
            (self.texts, "as free text"),
            (self.identifiers, "as codes and not as identifiers, since the values repeat"),
        ]
        return [f"Took {listed(names)} {use}." for names, use in uses if names]

    def as_numbers(self, frame: Any, missing: str) -> tuple[Any, dict[str, np.ndarray]]:
        """A narwhals frame's native one with numbers for its dates and text; and the text, with "" for none."""
        numbers: dict[str, np.ndarray] = {}
        texts = {}
        for name, features in self.date_features.items():
            codes, values = _factorized(frame, name)
            block = self.dates[name].numbers(values)
            numbers |= zip(features, np.vstack([block, np.full(len(features), np.nan)])[codes].T)
        for name, known in self.texts.items():
            codes, values = _factorized(frame, name)
            place = {text: at for at, text in enumerate(dict.fromkeys([*known, *values]))}
            numbers[name] = np.array([*map(place.get, values), -1 if missing == "impute" else np.nan], float)[codes]
            texts[name] = np.array([*map(str, values), ""], dtype=object)[codes]
        columns = [nw.new_series(name, column, backend=frame.implementation) for name, column in numbers.items()]
        return (frame.with_columns(columns) if columns else frame).to_native(), texts


def roles_of(X: Any, y: Any, cleaning: Cleaning, converted: Columns | None = None) -> tuple[ColumnRoles, Cleaning]:
    """The roles of the columns of X, and `cleaning` with positions for names.

    `y` holds classes, or is None. `converted` is as for `check_dataset`, but stays as it is.
    """
    columns = converted or to_columns(X, cleaning.categorical, compact=True)
    columns = replace(columns, levels=dict(columns.levels))
    kept = positions(cleaning.keep, columns.names, "keep")
    dropped = positions(cleaning.drop, columns.names, "drop")
    kept += [j for j in accepted_columns(X, columns) if j not in dropped]
    for j in columns.dates - {*columns.levels}:  # typed dates, which are numbers there
        columns.levels[j] = _factorized(_frame(X, columns.names), columns.names[j])[1]
    labels = None if y is None or not columns.levels else encode_labels(y)[0]
    copies = target_columns(columns, y, labels) if labels is not None and len(labels) == len(columns.values) else []
    roles = ColumnRoles.of(columns, kept, [*dropped, *copies])
    if not roles.is_frame:  # an array's columns are never taken for identifiers
        kept += [j for j, name in enumerate(roles.names) if j not in dropped and name not in roles.unreadable]
    return roles, replace(cleaning, categorical=columns.asked, keep=kept, drop=dropped)


def read_input(
    X: Any, y: Any, cleaning: Cleaning, task: str = "classification", every_row: bool = False, need_target: bool = True
) -> InputTable:
    """X as a checked table. The arguments are as for `check_dataset`."""
    how: dict[str, Any] = {"task": task, "every_row": every_row, "need_target": need_target}
    if _may_have_roles(X):
        converted = to_columns(X, cleaning.categorical, compact=True)
        roles, by_position = roles_of(X, y if task == "classification" else None, cleaning, converted)
        if roles.used or roles.unreadable:
            del converted  # which may hold a copy of X
            return _read_with_roles(X, y, roles, vars(by_position) | how)
        how["converted"] = converted
    return InputTable.of(X, check_dataset(X, y, compact=True, **vars(cleaning), **how))


def _read_with_roles(X: Any, y: Any, roles: ColumnRoles, options: Mapping[str, Any]) -> InputTable:
    numbers, texts = roles.as_numbers(_frame(X, roles.names), options["missing"])
    used = [*roles.used, *(name for names in roles.date_features.values() for name in names[1:])]
    reasons = {name: f"{why}; write them as in 2021-03-04" for name, why in roles.unreadable.items()}
    notes = [f"Left out {shown(name)}: {why}." for name, why in reasons.items()]
    if reasons and len({*options["drop"]}) + len(reasons) == len(roles.names):
        raise InputError(f"X has no other features. {notes[0]}")
    choices = {"keep": [*options["keep"], *used], "drop": [*options["drop"], *reasons]}
    dataset = check_dataset(numbers, y, compact=True, **{**options, **choices})
    if notes:
        warn(" ".join(notes))
    table = InputTable.of(numbers, replace(dataset, notes=(*dataset.notes, *notes, *roles.notes())))
    left_out = tuple(
        replace(column, kind="date", reason=reasons[column.name]) if column.name in reasons else column
        for column in table.left_out
    )
    return _with_roles(replace(table, left_out=left_out), roles, texts)


def read_test_input(X_test: Any, table: InputTable) -> InputTable:
    """The test rows in the form of the table."""
    schema = table.dataset.schema
    if (roles := table.roles) is None:
        return InputTable.of(X_test, schema.queries(X_test, table.dataset.values, "X_test"))
    frame = _frame(X_test)
    if roles.is_frame and (as_frame(X_test) is not None or as_array(X_test, "X_test").dtype.names):
        matches = match_names(roles.names, frame.columns)
        frame = frame.rename({frame.columns[j]: name for name, j in zip(roles.names, matches) if j >= 0})
    elif len((frame := unnested(frame)).columns) == len(roles.names):
        frame = frame.rename(dict(zip(frame.columns, roles.names)))
    else:
        count = counted(len(frame.columns), "column")
        raise InputError(f"X_test has {count}, but X has {len(roles.names):,}; give them the same columns")
    if lacking := [name for name in (*roles.dates, *roles.texts) if name not in frame.columns]:
        raise InputError(f"X_test lacks {listed(lacking)}; give it the columns of X")
    try:
        numbers, texts = roles.as_numbers(frame, schema.missing)
    except UnreadableDatesError as error:
        raise InputError(f"in X_test, {error}; write its dates as those of X are written") from None
    return _with_roles(InputTable.of(numbers, schema.queries(numbers, table.dataset.values, "X_test")), roles, texts)


def _with_roles(table: InputTable, roles: ColumnRoles, texts: Mapping[str, np.ndarray]) -> InputTable:
    return replace(
        table,
        dates=roles.date_features,
        texts={name: texts[name][table.dataset.rows] for name in roles.texts},
        identifiers=tuple(roles.identifiers),
        roles=roles,
    )


def _may_have_roles(X: Any) -> bool:
    """False for an array of numbers, which then need not be converted twice."""
    if issparse(X):
        return False
    return as_frame(X) is not None or getattr(as_array(X, "X").dtype, "kind", "f") in "MOSUV"


def _frame(X: Any, names: tuple[str, ...] = ()) -> Any:
    """X as a narwhals frame, with the names that `to_columns` finds. A column of lists stays one column."""
    if (frame := as_frame(X)) is not None:
        return frame
    array = as_array(X, "X")
    frame = pd.DataFrame(array, dtype=object if array.dtype == object else None)
    return as_frame(frame.set_axis(names or array.dtype.names or default_names(frame.shape[1]), axis=1))


def _factorized(frame: Any, name: str) -> tuple[np.ndarray, list[Any]]:
    return factorize(cells_of(frame.get_column(name)), f"column {shown(name)}")


def _repeats(column: np.ndarray) -> bool:
    present = column[~np.isnan(column)]
    return 2 * len(np.unique(present)) <= len(present)


def _is_text(table: Columns, j: int, kind: str | None, is_alone: bool) -> bool:
    """Whether a column holds many different values that are made of words. The only column may be single words."""
    values = table.levels.get(j, [])
    if len(values) < MIN_ROWS or not isinstance(values[-1], str) or j in table.stray or j in table.doubts:
        return False
    words = usual_word_count(values)
    if _repeats(table.values[:, j]):
        return len(values) > few(len(table.values)) and words >= MIN_WORDS_OF_NAMES
    if kind == "identifier":
        return words >= MIN_WORDS_OF_NAMES
    return words >= (1 if is_alone else MIN_WORDS)
