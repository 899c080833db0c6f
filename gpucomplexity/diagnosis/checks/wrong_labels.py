"""Labels that the rest of the table contradicts."""

from __future__ import annotations

from collections.abc import Iterator

from ...data.validation.names import counted, shown
from ..finding import Finding
from ..suspects import recognised_classes
from .base import Check, Evidence
from .words import is_or_are, percent

MAX_OVERLAP = 0.15
"""With more error than this beside the wrong labels, they cannot be told well from hard rows."""


class WrongLabels(Check):
    """Some labels look wrong, or none does."""

    topic = "labels"
    tasks = ("classification",)
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        d = evidence.diagnosis
        suspects = d.suspects
        if suspects.empty:
            told = "No row's label is clearly contradicted by the rest of the table."
            if d.error > MAX_OVERLAP or not recognised_classes(evidence.validation).all():
                told += " Where classes overlap this much, wrong labels can hide among the hard rows."
            step = "To audit some all the same, start from the highest p_wrong."
            yield self.finding("note", "No label stands out as wrong.", told, step)
            return
        pairs = suspects.reset_index(drop=True).groupby(["label", "suggested_label"], sort=False).size()
        given, meant = pairs.idxmax()
        told = f"{counted(len(suspects), 'row')} {is_or_are(len(suspects))} suspect"
        if pairs.max() > 2 + len(suspects) / 10:
            told += f"; {pairs.max():,} are labelled {shown(given)} but look like {shown(meant)}"
        told += "."
        headline = f"About {percent(d.noise_rate)} of the labels look wrong."
        if d.error - d.noise_rate > MAX_OVERLAP:
            headline = f"Some labels may be wrong, perhaps {percent(d.noise_rate)}."
            told += " That is a rough figure: where classes overlap, a hard row looks like a wrong one."
        step = "Check the suspects at their source, from the highest p_wrong down."
        yield self.finding("note", headline, told, step, suspects=len(suspects))
