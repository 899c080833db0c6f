"""The segment in which the model fails most."""

from __future__ import annotations

from collections.abc import Iterator

from ...data.validation.names import counted
from ..finding import Finding
from .base import Check, Evidence
from .words import amount, percent


class WeakSegments(Check):
    """The model does much worse on the rows that a short rule describes."""

    topic = "segments"
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        segments = evidence.diagnosis.segments
        if segments.empty:
            return
        rule, n_rows, _, inside, elsewhere = segments.iloc[0]
        metric, written = ("root mean squared error", amount) if "rmse" in segments else ("error", percent)
        more = f" `segments` has {counted(len(segments) - 1, 'more rule')}." if len(segments) > 1 else ""
        yield self.finding(
            "note",
            f"The model does worse on the {n_rows:,} rows where {rule}.",
            f"On rows that had no part in finding this rule, its {metric} is {written(inside)} there and "
            f"{written(elsewhere)} elsewhere.{more}",
            "Check how those rows were recorded, or look for a feature that tells them apart.",
            rows=n_rows,
            inside=inside,
            elsewhere=elsewhere,
        )
