"""What the command says of a table whose `whole_frame` is diagnosed."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from ..diagnosis.columns import ColumnRoles, roles_of
from ..io import Table
from ..options import Cleaning
from .console import say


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
