"""Integers that are codes, such as a department's number, and so are better taken as categories."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import listed
from .. import intervals
from ..finding import Finding
from ..groups import at_most
from ..learners.boosting import Boosting, boosted_scores
from ..learners.tree_inputs import code_features, tree_inputs
from ..splits import Split
from .base import Check, Evidence
from .words import figure

MAX_ROWS = 20_000
MIN_GAIN = 0.01
"""Of the squared loss."""


class IntegerCodes(Check):
    """Columns of integers predict better as categories than as numbers."""

    topic = "codes"
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        """Boosting is fitted to one split twice, with those columns as codes and without, for a paired test."""
        problem = evidence.problem
        rng = problem.rng("integer codes")
        split = Split(*(at_most(rows, MAX_ROWS, rng) for rows in evidence.validation.folds.splits[-1]))
        if not len(split.train) or problem.is_diffuse or not Boosting().applies(problem.features, problem.task):
            return
        if not (codes := code_features(problem, split.train)):
            return
        task = problem.task.take(split.test)
        as_codes, as_numbers = problem.workers.map(
            lambda chosen: task.predictions_of(boosted_scores(problem, split, tree_inputs(problem, split, chosen))),
            [codes, []],
        )
        losses = task.smooth_losses(as_numbers)
        gains = losses - task.smooth_losses(as_codes)
        metric = evidence.diagnosis.scoring
        better, worse = (task.score(metric, predictions) for predictions in (as_codes, as_numbers))
        is_better = (better > worse) == task.metrics[metric].greater_is_better
        is_clear = gains.mean() > MIN_GAIN * np.mean(losses) and intervals.is_positive(
            gains, problem.groups.take(split.test)
        )
        if is_better and is_clear and figure(metric, better) != figure(metric, worse):
            names = listed([problem.features.names[at] for at in codes], 4)
            is_one = len(codes) == 1
            yield self.finding(
                "note",
                f"{names} {'holds' if is_one else 'hold'} codes, or values that mean more than their size.",
                f"On one fold, boosting's {task.metrics[metric].words} is {figure(metric, better)} with "
                f"{'it' if is_one else 'them'} as categories too, and {figure(metric, worse)} as numbers alone.",
                f"Treat {'it' if is_one else 'them'} as categories in your own model.",
                as_codes=better,
                as_numbers=worse,
            )
