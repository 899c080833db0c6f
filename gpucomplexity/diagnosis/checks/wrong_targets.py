"""Numeric targets that lie far from their predictions."""

from __future__ import annotations

from collections.abc import Iterator

from ...data.validation.names import counted
from ..finding import Finding
from ..suspects import SUSPECT_RESIDUAL
from .base import Check, Evidence


class WrongTargets(Check):
    """Some numeric targets lie far from their predictions."""

    topic = "targets"
    tasks = ("regression",)

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        if count := len(evidence.diagnosis.suspects):
            yield self.finding(
                "warning",
                f"The target is far from its prediction in {counted(count, 'row')}.",
                f"Each misses by over {SUSPECT_RESIDUAL} times the usual residual.",
                "Check the suspects for wrong units and slips; a long tail of true values looks the same.",
                rows=count,
            )
