"""The checks. To add one, write its file and list it here; see docs/development.md."""

from __future__ import annotations

from dataclasses import replace

from ..finding import Finding
from . import (
    confusion,
    dominant_feature,
    duplicate_rows,
    far_values,
    free_text,
    imbalance,
    integer_codes,
    leaks,
    linear_model,
    more_rows,
    new_classes,
    own_probabilities,
    redundant,
    shared_rows,
    shift,
    split_needed,
    verdict,
    weak_segments,
    wrong_labels,
    wrong_targets,
)
from .base import Check, Evidence

CHECKS: list[Check] = [
    leaks.Leaks(),
    own_probabilities.OwnProbabilities(),
    shared_rows.SharedRows(),
    shift.Shift(),
    verdict.Verdict(),
    split_needed.SyntheticRows(),
    split_needed.GroupsMatter(),
    split_needed.OrderMatters(),
    split_needed.TimeMatters(),
    leaks.LeftOutLeaks(),
    leaks.NearlyPerfect(),
    dominant_feature.DominantFeature(),
    duplicate_rows.DuplicateRows(),
    duplicate_rows.FewOriginals(),
    new_classes.NewClasses(),
    imbalance.Imbalance(),
    wrong_labels.WrongLabels(),
    wrong_targets.WrongTargets(),
    weak_segments.WeakSegments(),
    more_rows.MoreRows(),
    integer_codes.IntegerCodes(),
    linear_model.LinearModel(),
    free_text.FreeText(),
    confusion.ConfusedClasses(),
    shift.CleanTestRows(),
    far_values.FarValues(),
    redundant.RedundantFeatures(),
    duplicate_rows.ChanceRepeats(),
]
"""In the order in which they run, which is also that of findings of one severity."""


def run_checks(evidence: Evidence) -> tuple[Finding, ...]:
    """All findings: the alarms, the verdict, the warnings, and then the notes. A verdict that is an alarm leads."""
    findings: list[Finding] = []
    for check in CHECKS:
        if evidence.problem.task.name in check.tasks and (evidence.validation.is_learned or not check.needs_signal):
            so_far = replace(evidence.diagnosis, details=tuple(findings))
            findings += check.run(replace(evidence, diagnosis=so_far))
    return tuple(sorted(findings, key=_rank))


def _rank(finding: Finding) -> int:
    if finding.topic == "verdict":
        return 0 if finding.severity == "alarm" else 2
    return {"alarm": 1, "warning": 3, "note": 4}[finding.severity]
