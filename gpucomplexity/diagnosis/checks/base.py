"""What a check is, and what it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from ..crossval import CrossValidation
from ..finding import Finding, Severity
from ..holdout import Holdout
from ..leakage import Leakage
from ..problem import Problem
from ..result import Diagnosis
from ..structure.choice import SplitChoice

POINT = 0.01
"""One percentage point: the least difference in error that is worth a remark."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is known of a problem once it has been cross-validated."""

    problem: Problem
    validation: CrossValidation
    choice: SplitChoice
    """Every split that was run. `problem` and `validation` are those of the chosen one."""
    curve: pd.DataFrame
    """The learning curve, with its smooth loss."""
    holdout: Holdout | None
    """The test rows, if there are any."""
    leakage: Leakage
    diagnosis: Diagnosis
    """The figures and tables. Its `details` are the findings of the checks that come earlier in the list."""

    def found(self, topic: str) -> Finding | None:
        """An earlier check's finding."""
        return next((finding for finding in self.diagnosis.details if finding.topic == topic), None)


class Check(ABC):
    """One question about a table. The first line of a check's docstring describes its topic in the docs."""

    topic: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression")
    needs_signal: ClassVar[bool] = False
    """Whether it is skipped when no model does better than chance."""

    @abstractmethod
    def run(self, evidence: Evidence) -> Iterator[Finding]:
        """Its findings: none, unless the evidence shows more than chance would."""

    def finding(self, severity: Severity, headline: str, evidence: str, next_step: str, **numbers: float) -> Finding:
        figures = {name: float(value) for name, value in numbers.items()}
        return Finding(self.topic, headline, evidence, next_step, severity, figures)
