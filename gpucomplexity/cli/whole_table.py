"""A file's table with the columns that its reader set aside, since `diagnose` uses or examines those too."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from ..data.validation.names import positions
from ..diagnosis.columns import ColumnRoles, roles_of
from ..io import Table
from ..options import Cleaning
from .console import say


def whole_frame(table: Table) -> Any:
    """The features and the left-out columns in the file's order, less those that the file itself rules out."""
    columns = [column for column in table.left_out_columns() if column.kind not in ("declared", "extra")]
    aside = {column.name: column.values for column in columns if column.values is not None}
    if table.is_sparse or not aside:
        return table.X
    for column in columns:
        if column.kind != "text" and column.name in aside and aside[column.name].dtype.kind == "O":
            with suppress(ValueError, TypeError):
                numbers = pd.to_numeric(aside[column.name])
                aside[column.name] = numbers if numbers.nunique() == column.values.nunique() else column.values
    frame = pd.concat([table.X, pd.DataFrame(aside)], axis=1)
    return frame[[name for name in dict.fromkeys([*table.names, *frame]) if name in frame]]


def column_choices(table: Table, categorical: Any) -> dict[str, Any]:
    """The keywords under which `diagnose` reads the `whole_frame` as the command's flags ask."""
    if table.is_sparse:
        return {}
    features = set(table.feature_names)
    declared = [table.names[j] for j in positions(categorical, table.names, "categorical")]
    return {
        "keep": list(table.feature_names),
        "drop": [column.name for column in table.unused if column.kind == "asked" and column.name in table.aside],
        "categorical": [name for name in declared if name in features],
    }


def as_diagnosed(table: Table, test: Table | None, X: Any, choices: dict[str, Any]) -> Iterator[Table]:
    """The tables with the features that the diagnosis has, to be described. X is the first one's `whole_frame`."""
    roles = ColumnRoles() if table.is_sparse else roles_of(X, None, Cleaning(**choices))[0]
    for each, notes in (table, roles.notes()), (test, []):
        if each is not None:
            # A description reads only the shape of X, and which of its columns are categories.
            restored = pd.DataFrame(0.0, pd.RangeIndex(each.X.shape[0]), roles.used)
            features = each.X.drop(columns=roles.used, errors="ignore").join(restored) if roles.used else each.X
            unused = tuple(column for column in each.unused if column.name not in roles.used)
            yield replace(each, X=features, unused=unused, notes=(*each.notes, *notes))


@contextmanager
def left_out_said_once() -> Iterator[None]:
    """Take the left-out columns out of the library's warning, since the table's description has named them."""

    def show(message: Any, *_: Any, **__: Any) -> None:
        if rest := re.sub(r"^Left out .*; keep overrides this\. ?", "", str(message)):
            say(f"warning: {rest}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
