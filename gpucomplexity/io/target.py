"""Which column holds the classes. A wrong guess is worse than a question."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..data.validation.columns import Columns
from ..data.validation.labels import TARGET_NAMES, few
from ..data.validation.names import listed
from ..errors import InputError
from .source import Sheet


def stated_targets(sheet: Sheet, dropped: list[int]) -> list[int]:
    """The columns that the format declares as targets or, failing that, that are named as one."""
    names = sheet.columns.names
    if sheet.declared:
        return [j for j in map(names.index, sheet.declared) if j not in dropped]
    for wanted in TARGET_NAMES:
        if found := [j for j, name in enumerate(names) if name.strip().lower() == wanted and j not in dropped]:
            return found
    return []


def likely_targets(sheet: Sheet, left_out: dict[int, str]) -> list[int]:
    """The columns that could hold classes; just the last if the file follows that convention."""
    table = sheet.columns
    used = [j for j in range(len(table.names)) if j not in left_out]
    head = table.values[:50]
    whole = ((head == np.floor(head)) | np.isnan(head)).all(axis=0)
    found = [j for j in used if whole[j] and _could_hold_classes(table, j)]
    last = len(table.names) - 1
    if not sheet.has_header and last in found and not any(j in table.levels for j in used[:-1]):
        return [last]
    return found


def _could_hold_classes(table: Columns, j: int) -> bool:
    distinct = pd.unique(table.values[:, j])
    distinct = distinct[~np.isnan(distinct)]
    return 2 <= len(distinct) <= few(len(table.values)) and bool((distinct == np.floor(distinct)).all())


def ask_for_target(sheet: Sheet, candidates: list[int]) -> InputError:
    """The question to ask when no one column is evident."""
    names = sheet.columns.names
    if candidates:
        seen = f"it could be {listed((names[j] for j in candidates), 20)}"
    else:
        seen = f"none of {listed(names)} looks like classes"
    return InputError(f"which column is the target? {seen}; give its name or position (--target)")
