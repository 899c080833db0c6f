"""Test rows that duplicate training rows, or belong to their groups."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import counted
from ..finding import Finding
from ..table import KnownGroups
from .base import POINT, Check, Evidence
from .words import percent


class SharedRows(Check):
    """Test rows duplicate training rows, or belong to their groups."""

    topic = "test leak"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        test = evidence.problem.features.test
        if evidence.holdout is not None and test is not None:
            yield from self.duplicates(evidence.holdout.duplicate_of, evidence.holdout.error)
            yield from self.groups(test.known_groups, evidence.holdout.error_in_new_groups)

    def duplicates(self, duplicate_of: np.ndarray, error: float | None = None) -> Iterator[Finding]:
        """`error` is that of the test rows without a duplicate."""
        if not (count := int(np.count_nonzero(duplicate_of >= 0))):
            return
        n_rows = len(duplicate_of)
        told = "A model can get those right from memory."
        if error is not None:
            told += f" On the others the error is {percent(error)}."
        yield self.finding(
            "alarm" if count > POINT * n_rows else "warning",
            f"The test set leaks: {count:,} of its {counted(n_rows, 'row')} {_have(count)} a duplicate in training.",
            told,
            "Score only the test rows that have no duplicate_of, or split again with duplicates on one side.",
            rows=count,
        )

    def groups(self, known: KnownGroups | None, error: float | None = None) -> Iterator[Finding]:
        """`error` is that of the test rows of other groups."""
        if known is None or known.group is None or not (is_known := known.group >= 0).any():
            return
        count = int(is_known.sum())
        n_groups = len(np.unique(known.group[is_known]))
        told = "A model can recognise a group, so their score says little about new groups."
        if error is not None:
            told += f" On the others the error is {percent(error)}."
        yield self.finding(
            "alarm" if count > POINT * len(is_known) else "warning",
            f"The test set leaks: {count:,} of its {counted(len(is_known), 'row')} {_have(count)} a group that is in "
            f"training too ({counted(n_groups, 'group')}).",
            told,
            "Split again with each group on one side, as GroupShuffleSplit does.",
            rows=count,
            groups=n_groups,
        )


def _have(count: int) -> str:
    return "has" if count == 1 else "have"
