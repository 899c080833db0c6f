"""Columns that may say which rows belong to one patient, speaker or the like."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...data.validation.names import shown
from ..groups import codes_of
from ..problem import Problem
from .names import is_identifier, is_subject, unquoted

MIN_GROUPS = 5
MIN_UNNAMED_GROUPS = 12
MAX_SHARE = 0.8
"""Groups are at most this share of the rows, or too few rows would have a fellow."""
MAX_PROPOSALS = 3
MAX_UNNAMED_COLUMNS = 200
_LAST_PART = re.compile(r"[_\-./\\:# ]+[^_\-./\\:# ]*(\.[A-Za-z]\w{1,3})?$")
_SERIAL = re.compile(r"([^\W\d_]+[_\- ]?)\d+")


class HiddenGroups(NamedTuple):
    """One guess at the groups."""

    column: str
    group: np.ndarray
    """(rows,): numbers from 0."""
    feature: int | None
    """The feature that holds the groups, if any does."""
    is_subject: bool
    """Whether the name speaks of people or the like. Otherwise the column may be an ordinary category."""
    is_named: bool
    """Whether it is named as any identifier, or only its values look like one."""
    example: str | None = None
    """One of the groups, if they are only the first part of the column's values."""

    @property
    def noun(self) -> str:
        """What can follow "a new"."""
        name = unquoted(self.column)
        return name if self.example is None else f"{name} prefix (such as {shown(self.example)})"


def hidden_groups(problem: Problem) -> list[HiddenGroups]:
    """The likeliest few, each a different partition of the rows."""
    proposals = sorted([*_in_left_out_columns(problem), *_in_features(problem)], key=lambda each: not each.is_subject)
    distinct: dict[bytes, HiddenGroups] = {}
    for proposal in proposals:
        distinct.setdefault(pd.factorize(proposal.group)[0].tobytes(), proposal)
    return list(distinct.values())[:MAX_PROPOSALS]


def _in_left_out_columns(problem: Problem) -> Iterator[HiddenGroups]:
    for column in problem.features.table.left_out:
        is_named = is_subject(column.name) or is_identifier(column.name)
        if is_named or column.kind in ("identifier", "text"):
            cells = column.values.iloc[problem.features.order].astype("string").str.strip()
            yield from _in_cells(column.name, cells)


def _in_cells(name: str, cells: pd.Series) -> Iterator[HiddenGroups]:
    """The values if they repeat, or else what is left of them without their last parts: "S01_3" is a row of "S01"."""
    for n_cuts in range(3):
        codes = pd.factorize(cells.str.lower(), sort=True)[0]
        group = _with_own_groups(codes, codes < 0)
        if _repeats(group) and (not n_cuts or 2 * group.max() < len(group)):
            example = cells.dropna().min() if n_cuts else None
            yield HiddenGroups(name, group, None, is_subject(name), True, example)
            return
        # In a sentence or a person's name, the first words stand for no group.
        if group.max() < MIN_GROUPS or cells.head(100).str.contains(r"\D \D").mean() > 0.5:
            return
        cells = cells.str.replace(_LAST_PART, "", regex=True)


def _in_features(problem: Problem) -> Iterator[HiddenGroups]:
    features = problem.features
    table = features.table
    dates = {name for names in table.dates.values() for name in names}
    is_narrow = len(features.names) <= MAX_UNNAMED_COLUMNS
    for at, name in enumerate(features.names if not features.dataset.is_sparse else ()):
        is_named = name in table.identifiers or is_subject(name) or is_identifier(name)
        if name in dates or not (is_named or is_narrow) or (name in table.texts and not is_named):
            continue
        values = features.column(at)
        is_missing = features.is_missing(at)
        if ((values != np.floor(values)) & ~is_missing).any():
            continue
        group = _with_own_groups(values, is_missing)
        if _repeats(group) and (is_named or _looks_like_groups(problem, at, group)):
            yield HiddenGroups(name, group, at, is_subject(name), is_named)


def _looks_like_groups(problem: Problem, feature: int, group: np.ndarray) -> bool:
    """Whether a column holds serial numbers such as "P07", or many values that each keep to one target."""
    if group.max() + 1 < max(MIN_UNNAMED_GROUPS, 3 * problem.task.n_outputs):
        return False
    levels = [level for level in problem.features.dataset.schema.categories.get(feature, ()) if level is not None]
    serials = [_SERIAL.fullmatch(str(level)) for level in levels]
    if serials and all(serials) and len({serial[1].lower() for serial in serials if serial}) == 1:
        return True
    return has_one_target_each(problem, group)


def has_one_target_each(problem: Problem, group: np.ndarray) -> bool:
    """Whether the target is a property of the group, as a diagnosis is of a patient, and not of the row."""
    y = problem.task.y
    first = np.unique(group, return_index=True)[1]
    has_fellows = np.bincount(group)[group] > 1
    return bool((y == y[first][group]).all() and np.ptp(y[has_fellows]) > 0)


def _with_own_groups(values: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    """(rows,): numbers for the values. A row without one is a group of its own."""
    return codes_of(np.where(is_missing, -1 - np.arange(len(values)), codes_of(values)))


def _repeats(group: np.ndarray) -> bool:
    """Whether there are several groups, of several rows, and none holds most of the table."""
    sizes = np.bincount(group)
    return bool(MIN_GROUPS <= len(sizes) <= MAX_SHARE * len(group) and sizes.max() <= len(group) / 2)
