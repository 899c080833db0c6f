"""`check_dataset`, through which every public call passes its table and labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpucomplexity_backends import to_host
from gpucomplexity_backends.selector import namespace

from ...errors import InputError, warn
from ..dataset import Dataset
from ..memory import check_memory
from .arrays import DENSE_CELL_BYTES, take
from .cells import is_instance
from .cleaning import Schema, code_categories, read_booleans
from .columns import Columns
from .convert import to_columns
from .identifiers import copies_of_target
from .labels import TARGET_NAMES, check_classes, encode_labels, marks_in
from .left_out import LeftOut, accepted_columns, columns_to_leave_out, reasons_text
from .names import counted, listed, positions, shown
from .outcomes import encode_outcomes, outcome_columns, used_outcomes
from .values import check_magnitudes, column_medians, fill_gaps, is_clean, without_empty_rows


def check_dataset(
    X: Any,
    y: Any,
    *,
    categorical: Any = None,
    missing: str = "impute",
    keep: Any = (),
    drop: Any = (),
    need_target: bool = True,
    compact: bool = False,
    task: str | None = "classification",
    every_row: bool = False,
    converted: Columns | None = None,
) -> Dataset:
    """Check a table and its labels, and convert them to finite numbers and class codes.

    Parameters
    ----------
    X : array-like or data frame
        One row per example; a 1-D input is one feature. An array on a device stays there.
    y : array-like or None
        One label of any kind per row.
    categorical : names or positions, optional
        Columns to treat as categories, besides text and category columns. Booleans are the numbers 0 and 1.
    missing : {"impute", "drop", "raise"}
        Fill gaps with the column's median (a missing category is a category of its own), drop
        their rows, or refuse them. Rows without a label are dropped unless this is "raise".
    keep, drop : names or positions
        Columns to use although they look like identifiers, and columns to leave out.
    need_target : bool
        If False, `y` may be None or hold one class.
    compact : bool
        Leave float32, float16 and large sparse input as it is, and take any number of categories. Only a
        `DeviceTable` can read such a `Dataset`.
    task : {"classification", "regression", "multilabel"}
        Under the last two, `y` holds numbers or a matrix of 0 and 1, which become the `Dataset`'s `outcomes`.
        None is classification in a call that has no keyword `task`, so that no message advises one.
    every_row : bool
        Fill a row without any value instead of leaving it out. An estimator must answer for every row.
    converted : Columns, optional
        ``to_columns(X, categorical, compact)``, if the caller has it already. It is changed.

    Returns
    -------
    Dataset
        Its `notes` say what was left out or filled in, as does one `DataWarning`.

    Examples
    --------
    >>> data = check_dataset([[1.5, "red"], [2.5, "blue"], [4.0, "red"]], ["b", "a", "b"])
    >>> data.values.tolist(), data.levels.tolist(), data.classes
    ([[1.5, 1.0], [2.5, 0.0], [4.0, 1.0]], [0, 2], ('a', 'b'))
    """
    if not isinstance(missing, str) or missing not in ("impute", "drop", "raise"):
        raise InputError(f"missing must be 'impute', 'drop' or 'raise', not {shown(missing)}")
    if y is None and need_target:
        raise InputError("y is None; pass one class label per row")
    table = converted or to_columns(X, categorical, compact)
    n_rows, n_columns = table.values.shape
    labels, classes, outcomes = np.zeros(n_rows, dtype=np.int64), list[Any](), None
    if task and task != "classification":
        labels, outcomes = encode_outcomes(y, task)
    elif y is not None:
        labels, classes = encode_labels(y, suggest_task=bool(task))
    if len(labels) != n_rows:
        raise InputError(f"X has {counted(n_rows, 'row')} but y has {len(labels):,}; pass one label per row")
    check_order(table.index, y)

    notes: list[str] = []
    copies = outcome_columns(table, y, labels, outcomes) if outcomes else target_columns(table, y, labels)
    kept = positions(keep, table.names, "keep")
    dropped = positions(drop, table.names, "drop")
    left_out = columns_to_leave_out(table, kept, dropped, copies=copies, accepted=accepted_columns(X, table))
    columns = _features(n_columns, left_out, notes)
    names = table.names if len(columns) == n_columns else tuple(table.names[j] for j in columns)
    rows = _labelled_rows(labels, missing, notes, y, task or "classification")
    has_booleans = read_booleans(table)
    values = take(take(table.values, columns, axis=1), rows, axis=0)
    is_category = np.zeros(n_columns, dtype=bool)
    is_category[list(table.levels)] = True
    is_category = is_category[columns]
    has_missing = not is_clean(values)
    if has_missing:
        check_magnitudes(values, names)
        if missing == "impute" and not every_row:
            values, rows = without_empty_rows(values, rows, "X", notes)
        has_missing = missing == "impute" and not is_clean(values)
        values, rows = _handle_gaps(values, rows, names, is_category, missing, notes)
    coded = {at: table.levels[columns[at]] for at in np.flatnonzero(is_category).tolist()}
    values, categories = code_categories(values, coded)
    commas = frozenset(table.decimal_commas)
    schema = Schema(
        table.names, table.is_frame, columns, categories, commas, missing, has_booleans, (*left_out.values(),)
    )
    levels = schema.levels
    if categories and not compact:
        _check_indicators(len(rows), levels, names)

    labels = take(labels, rows, axis=0)
    if outcomes:
        labels, outcomes = used_outcomes(labels, outcomes, notes)
    elif y is not None:
        counts = np.bincount(labels)
        if len(rows) < n_rows:
            classes = [classes[code] for code in np.flatnonzero(counts)]
            labels, counts = (np.cumsum(counts > 0) - 1)[labels], counts[counts > 0]
        check_classes(counts, classes, "y" if len(rows) == n_rows else "y, in the rows left,", need_target, bool(task))
    if notes:
        warn(" ".join(notes))
    shape, index = (n_rows, n_columns), table.index
    return Dataset(
        values,
        labels,
        tuple(classes),
        names,
        levels,
        rows,
        columns,
        shape,
        index,
        (*notes,),
        schema=schema,
        outcomes=outcomes,
        has_missing=has_missing,
    )


def check_order(index: Any, y: Any) -> None:
    """Refuse a pandas X and y of which only one was sorted or shuffled."""
    if index is None or not is_instance(y, "pandas", "Series", "DataFrame") or index.equals(y.index):
        return
    if index.is_unique and y.index.is_unique and index.nlevels == y.index.nlevels and index.isin(y.index).all():
        raise InputError(
            "X and y have the same index in different orders; pass y.loc[X.index] to match rows by index, "
            "or y.to_numpy() to match them by position"
        )


def target_columns(table: Columns, y: Any, labels: np.ndarray) -> list[int]:
    """Where the target was left in a frame: a copy of it under its name or a target's, or as text."""
    names = {*TARGET_NAMES, str(getattr(y, "name", "y")).lower()}
    return [
        j
        for j in copies_of_target(table, labels)
        if table.names[j].lower() in names or (j not in table.asked and isinstance(table.levels.get(j, [0])[-1], str))
    ]


def _features(n_columns: int, left_out: dict[int, LeftOut], notes: list[str]) -> np.ndarray:
    """The positions of the columns to use."""
    if not left_out:
        return np.arange(n_columns)
    if len(left_out) == n_columns:
        others = reasons_text(left_out.values())
        raise InputError(f"X has no features besides {others}; name the columns to use in keep=", argument="keep")
    if unasked := [column for column in left_out.values() if column.kind != "asked"]:
        notes.append(f"Left out {counted(len(unasked), 'column')}: {reasons_text(unasked)}; keep overrides this.")
    return np.delete(np.arange(n_columns), list(left_out))


def _labelled_rows(labels: np.ndarray, missing: str, notes: list[str], y: Any, task: str) -> np.ndarray:
    """The positions of the rows that have a label."""
    rows = (labels >= 0).nonzero()[0]
    if not len(rows):
        raise InputError("every label in y is missing; pass one class label per row")
    if lost := len(labels) - len(rows):
        if missing == "raise":
            raise InputError(
                f"y has no label for {counted(lost, 'row')}, first row {labels.argmin()}; "
                "label them, or use missing='drop' to leave them out",
                argument=("y", "missing"),
            )
        marks = [] if task == "multilabel" else marks_in(y, labels < 0)
        lacking = "without a label" if task == "classification" else "with a missing value in y"
        seen = f", where y holds {listed(marks)}" if marks else ""
        notes.append(f"Dropped {counted(lost, 'row')} {lacking}{seen}.")
    return rows


def _handle_gaps(
    values: Any,
    rows: np.ndarray,
    names: tuple[str, ...],
    is_category: np.ndarray,
    missing: str,
    notes: list[str],
) -> tuple[Any, np.ndarray]:
    """The values and rows that `missing` leaves. Gaps among categories stay, and get a code later."""
    xp = namespace(values)
    gaps = xp.isnan(values)
    counts = to_host(xp.count_nonzero(gaps, axis=0))
    if missing == "impute":
        numbers, categories = counts * ~is_category, counts * is_category
        if numbers.any():
            notes.append(f"Filled {_tally(numbers, 'number')} with the column's median.")
            chosen = np.flatnonzero(numbers)
            values = fill_gaps(values, chosen, column_medians(take(values, chosen, axis=1)))
        if categories.any():
            notes.append(f"Counted {_tally(categories, 'value')} as a category of its own.")
        return values, rows
    complete = np.flatnonzero(~to_host(xp.any(gaps, axis=1)))
    if missing == "raise" or not len(complete):
        raise InputError(
            f"X has {_tally(counts, 'value')} ({listed(names[j] for j in np.flatnonzero(counts))})"
            f"{'' if len(complete) else ' and no complete row'}; use missing='impute' to fill them in",
            argument=("X", "missing"),
        )
    notes.append(f"Dropped {counted(len(rows) - len(complete), 'row')} with {_tally(counts, 'value')}.")
    return take(values, complete, axis=0), rows[complete]


def _tally(counts: np.ndarray, noun: str) -> str:
    return f"{counted(int(counts.sum()), f'missing {noun}')} in {counted(int((counts > 0).sum()), 'column')}"


def _check_indicators(n_rows: int, levels: np.ndarray, names: tuple[str, ...]) -> None:
    """Refuse categories whose indicator columns do not fit in memory."""
    worst = int(levels.argmax())
    check_memory(
        n_rows * int(levels.sum()) * DENSE_CELL_BYTES,
        f"the categories need {n_rows:,} x {levels.sum():,} indicator cells, which",
        f"drop column {shown(names[worst])}, which has {levels[worst]:,}, or merge its rare ones",
    )
