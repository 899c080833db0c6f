"""Classes that only the test rows have."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import counted, listed
from ..finding import Finding
from .base import Check, Evidence


class NewClasses(Check):
    """The test rows have classes that training lacks."""

    topic = "new classes"
    tasks = ("classification",)

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        if evidence.holdout is None:
            return
        target = evidence.holdout.target
        n_known = evidence.problem.task.n_outputs
        if count := int(np.count_nonzero(target.y >= n_known)):
            new = target.classes[n_known:]
            classes, their = ("a class", "its") if len(new) == 1 else ("classes", "their")
            yield self.finding(
                "warning",
                f"The test set has {classes} that training lacks: {listed(new, 3)}.",
                f"No model can get {their} {counted(count, 'row')} right.",
                f"Check {their} spelling, or add examples.",
                rows=count,
            )
