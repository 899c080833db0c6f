"""Numeric targets that lie far from their predictions."""

from __future__ import annotations

from collections.abc import Iterator

from ...data.validation.names import counted
from ..finding import Finding
from .base import Check, Evidence
from .words import amount


class WrongTargets(Check):
    """Some numeric targets lie much farther from their predictions than all others."""

    topic = "targets"
    tasks = ("regression",)

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        suspects = evidence.diagnosis.suspects
        if suspects.empty:
            return
        worst = suspects.iloc[0]
        least = int(suspects["standardised_residual"].abs().min())
        yield self.finding(
            "warning",
            f"The target is far from its prediction in {counted(len(suspects), 'row')}.",
            f"Such a miss is at least {amount(least)} times what is usual for similar rows, and stands apart from all "
            f"others. The worst is {amount(worst['target'])} where {amount(worst['predicted'])} was predicted.",
            "Check the suspects for wrong units and slips; a rare kind of row looks the same.",
            rows=len(suspects),
        )
