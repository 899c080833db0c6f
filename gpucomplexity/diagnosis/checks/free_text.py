"""Free text was read by its words alone."""

from __future__ import annotations

from collections.abc import Iterator

from ...data.validation.names import listed
from ..finding import Finding
from .base import POINT, Check, Evidence


class FreeText(Check):
    """Free text was read as TF-IDF, and an embedding may do better."""

    topic = "text"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        names = list(evidence.problem.features.texts)
        d = evidence.diagnosis
        if not names or (d.scoring == "error" and d.error < POINT):
            return
        yield self.finding(
            "note",
            f"An embedding of {listed(names, 3)} may do better.",
            "The text was read as TF-IDF of words and characters, which knows no meanings and little of word order.",
            "Embed it with a pretrained model, and diagnose that table too.",
        )
