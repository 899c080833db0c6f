"""Labels that the rest of the table contradicts, and what checked rows say of them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data.validation.names import counted, shown
from ..checking.sample import MIN_SAMPLE, sample_of
from ..finding import Finding, Severity
from ..result import Diagnosis
from .base import POINT, Check, Evidence
from .words import is_or_are, percent


class WrongLabels(Check):
    """Some labels differ from their predictions, or checked rows tell how many are wrong."""

    topic = "labels"
    tasks = ("classification",)

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        d = evidence.diagnosis
        if "checked_label" in d.rows and d.rows["checked_label"].notna().any():
            yield self._without_sample(d) if np.isnan(d.noise_rate) else self._with_sample(d)
        elif evidence.validation.is_learned and (d.rows["disputed"] | d.rows["suspect"]).any():
            yield self._unchecked(d)

    def _unchecked(self, d: Diagnosis) -> Finding:
        disputed = int(d.rows["disputed"].sum())
        suspects = len(d.suspects)
        differ = "differs from its prediction" if disputed == 1 else "differ from their predictions"
        return self.finding(
            "note",
            f"{counted(disputed, 'label')} {differ}, and {_so_many_are(suspects)} suspect.",
            f"A hard row looks the same as a wrong label.{_commonest_mistake(d.suspects)}",
            "To learn how many are wrong, check the rows of to_check() or --to-check.",
            disputed=disputed,
            suspects=suspects,
        )

    def _without_sample(self, d: Diagnosis) -> Finding:
        checked, wrong = _counts(d)
        return self.finding(
            "warning" if wrong else "note",
            f"Of {counted(checked, 'checked label')}, {_so_many_are(wrong)} wrong.",
            f"They give no rate for the table, which takes at least the first {MIN_SAMPLE} rows of to_check() or "
            f"--to-check, drawn with the same options. {_remaining(d)}",
            "Check those from the top, and fill in the labels that are right too.",
            checked=checked,
            wrong=wrong,
        )

    def _with_sample(self, d: Diagnosis) -> Finding:
        checked, wrong = _counts(d)
        sample = sample_of(d)[2]
        low, high = d.noise_interval
        headline = f"About {percent(d.noise_rate)} of the labels are wrong ({_interval(d.noise_interval)})."
        if low == high:
            headline = f"Of {counted(checked, 'label')}, all checked, {_so_many_are(wrong)} wrong."
        elif not wrong:
            headline = f"No checked label is wrong, and at most {percent(high)} of all are likely to be."
        told = f"That rests on {counted(len(sample.checked), 'sampled row')}"
        if blanks := len(sample.rows) - len(sample.checked):
            told += f"; {blanks:,} more had no answer, which widens the interval"
        told += f". Against the true labels, the models' error is {percent(d.true_error)}"
        told += "." if low == high else f" ({_interval(d.true_error_interval)}). {_remaining(d)}"
        step = "Put the checked labels in place." if wrong else ""
        if wrong and not _unchecked_suspects(d).empty:
            step = "Put the checked labels in place, and go on with the rows of a new to_check() or --to-check."
        severity: Severity = "warning" if wrong and d.noise_rate >= POINT else "note"
        if d.true_error_interval[0] > d.error_interval[1]:
            severity = "alarm"
        numbers = {"noise_rate": d.noise_rate, "low": low, "high": high, "true_error": d.true_error}
        return self.finding(severity, headline, told, step, **numbers, checked=checked, wrong=wrong)


def _so_many_are(count: int) -> str:
    return f"{count:,} {is_or_are(count)}" if count else "none is"


def _interval(ends: tuple[float, float]) -> str:
    return f"95% interval {percent(ends[0])} to {percent(ends[1])}"


def _counts(d: Diagnosis) -> tuple[int, int]:
    """How many labels were checked, and how many of those are wrong."""
    checked = d.rows.dropna(subset="checked_label")
    return len(checked), int((checked["checked_label"] != checked["label"]).sum())


def _unchecked_suspects(d: Diagnosis) -> pd.DataFrame:
    return d.suspects[d.suspects["checked_label"].isna().to_numpy()]


def _remaining(d: Diagnosis) -> str:
    suspects = _unchecked_suspects(d)
    return f"Of the unchecked labels, {_so_many_are(len(suspects))} suspect.{_commonest_mistake(suspects)}"


def _commonest_mistake(suspects: pd.DataFrame) -> str:
    """A space and a sentence on the pair of a label and a suggestion that stands out; or nothing."""
    changed = suspects[(suspects["label"] != suspects["suggested_label"]).to_numpy(bool)]
    pairs = changed.reset_index(drop=True).groupby(["label", "suggested_label"], sort=False).size()
    if pairs.empty or pairs.max() <= 2 + len(suspects) / 10:
        return ""
    given, meant = pairs.idxmax()
    return f" {pairs.max():,} suspects are labelled {shown(given)} but look like {shown(meant)}."
