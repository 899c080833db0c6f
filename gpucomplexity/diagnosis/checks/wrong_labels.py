"""Labels that the rest of the table contradicts."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from ...data.validation.names import counted, shown
from ..finding import Finding
from .base import Check, Evidence
from .words import is_or_are

OFFER = "To learn how many are wrong, check a sample: see to_check() or --to-check."


class WrongLabels(Check):
    """Some labels differ from their predictions, or checked rows tell how many are wrong."""

    topic = "labels"
    tasks = ("classification",)
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        d = evidence.diagnosis
        disputed = int(d.rows["disputed"].sum())
        suspects = len(d.suspects)
        if not disputed and not suspects:
            return
        strong = f"{suspects:,} {is_or_are(suspects)}" if suspects else "none is"
        differ = "differs from its prediction" if disputed == 1 else "differ from their predictions"
        headline = f"{counted(disputed, 'label')} {differ}, and {strong} suspect."
        told = f"{commonest_mistake(d.suspects)}A hard row looks the same as a wrong label."
        yield self.finding("note", headline, told, OFFER, disputed=disputed, suspects=suspects)


def commonest_mistake(suspects: pd.DataFrame) -> str:
    """A sentence on the pair of a label and a suggestion that stands out, with a space after it; or nothing."""
    pairs = suspects.reset_index(drop=True).groupby(["label", "suggested_label"], sort=False).size()
    if pairs.empty or pairs.max() <= 2 + len(suspects) / 10:
        return ""
    given, meant = pairs.idxmax()
    return f"Of the suspects, {pairs.max():,} are labelled {shown(given)} but look like {shown(meant)}. "
