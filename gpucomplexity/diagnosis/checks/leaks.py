"""Which features give the target away: in every row, or wherever they have a value."""

from __future__ import annotations

from collections.abc import Iterator

from ...data.validation.names import listed
from ..crossval import cross_validate
from ..finding import Finding
from ..leakage.search import LEAK
from ..splits import random_folds
from .base import Check, Evidence
from .words import percent


class Leaks(Check):
    """Columns give the target away."""

    topic = "leak"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        d = evidence.diagnosis
        leaking = d.features[d.features["leaks"]]
        if leaking.empty:
            return
        one = len(leaking) == 1
        told = []
        if (alone := leaking["error_alone"].max()) >= 0:
            told.append(f"{'It' if one else 'Each'} alone errs on {percent(alone)} of held-out rows")
            if alone > 2 * LEAK * d.baseline_error:
                told[0] += ", nearly all where it has a missing value, or one value that may stand for that"
        numbers = {}
        if (rest := evidence.problem.without(d.features["leaks"].to_numpy())) is not None:
            folds = random_folds(rest.groups, evidence.validation.folds.get_n_splits(), rest.rng("folds"))
            learners = [learner for learner in evidence.validation.learners if learner.is_refittable]
            numbers["error_without"] = cross_validate(rest, learners, folds).error
            told.append(f"without {'it' if one else 'them'} the error is {percent(numbers['error_without'])}")
        noun = "label" if evidence.problem.task.name == "classification" else "target"
        yield self.finding(
            "alarm",
            f"{listed(leaking.index)} {'gives' if one else 'give'} the {noun} away, and may be a leak.",
            "; ".join(told) + "." * bool(told),
            f"Drop any column that is only known once the {noun} is, and diagnose again.",
            **numbers,
        )
