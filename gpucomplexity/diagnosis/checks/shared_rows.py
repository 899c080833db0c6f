"""Test rows that duplicate training rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import counted
from ..finding import Finding
from .base import POINT, Check, Evidence
from .words import percent


class SharedRows(Check):
    """Test rows duplicate training rows."""

    topic = "test leak"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        holdout = evidence.holdout
        if holdout is None or not (count := int(np.count_nonzero(holdout.duplicate_of >= 0))):
            return
        n_rows = len(holdout.duplicate_of)
        told = "A model can get those right from memory."
        if holdout.error is not None:
            told += f" On the others the error is {percent(holdout.error)}."
        yield self.finding(
            "alarm" if count > POINT * n_rows else "warning",
            f"The test set leaks: {count:,} of its {counted(n_rows, 'row')} have a duplicate in training.",
            told,
            "Score only the test rows that have no duplicate_of, or split again with duplicates on one side.",
            rows=count,
        )
