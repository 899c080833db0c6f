"""One feature that carries much of the score, and so must be known at prediction time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import shown
from ..crossval import CrossValidation
from ..finding import Finding
from ..groups import at_most
from ..leakage import Rest
from ..leakage.column import features_from, source_name
from ..learners.boosting import boosted_scores
from ..learners.tree_inputs import TreeInputs, tree_inputs
from ..splits import Split
from ..tasks import Classification
from .base import Check, Evidence
from .words import figure

MIN_COLUMNS = 8
"""Among fewer, one is bound to carry much."""
MIN_ROWS = 200
"""With fewer, chance decides which feature leads."""
LEAD = 2
"""A column is only tried if it has so many times the importance of any other."""
MUCH = 1 / 3
"""The share of the stack's skill that must be lost without it."""
MIN_RISE = 1.25
"""Without it, the squared loss must grow by this factor. Much of a weak score is still little."""
SCREENED_ROWS = 3000


class DominantFeature(Check):
    """One feature carries much of the score."""

    topic = "dominant feature"
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        validation = evidence.validation
        features = evidence.problem.features
        sources = [source_name(features, feature) for feature in range(len(features.names))]
        importance = evidence.diagnosis.features["importance"].groupby(np.array(sources)).sum().nlargest(MIN_COLUMNS)
        if evidence.leakage.leaks or len(validation.rows) < MIN_ROWS or np.count_nonzero(importance) < MIN_COLUMNS:
            return
        if evidence.problem.is_diffuse:
            return
        name = importance.index[0]
        skill = _skill(validation)
        most_left = min((1 - MUCH) * skill, 1 - MIN_RISE * (1 - skill))
        if importance.iloc[0] < LEAD * importance.iloc[1] or most_left <= 0:
            return
        if not _may_carry_much(evidence, name):
            return
        rest = Rest.of(evidence.problem, validation.folds, [name])
        if rest is None or _skill(rest.validation) > most_left:
            return
        task = validation.task
        metric = "roc_auc" if isinstance(task, Classification) and task.n_outputs == 2 else "error"
        words = task.metrics[metric].words
        score = validation.score(metric)
        without = rest.validation.score(metric)
        yield self.finding(
            "note",
            f"{shown(name)} carries much of the score.",
            f"Without it, the {words} goes from {figure(metric, score)} to {figure(metric, without)}.",
            "Is it known at the time of prediction? If not, drop it and diagnose again.",
            **{metric: score, f"{metric}_without": without, "error_without": rest.validation.error},
        )


def _may_carry_much(evidence: Evidence, name: str) -> bool:
    """Whether boosting on a sample loses much without a column. Only then is a cross-validation worth it."""
    problem = evidence.problem
    rng = problem.rng("dominant feature")
    split = Split(*(at_most(rows, SCREENED_ROWS, rng) for rows in evidence.validation.folds.splits[-1]))
    if len(split.train) < SCREENED_ROWS or problem.task.is_shortlisted:
        return True
    task = problem.task.take(split.test)
    inputs = tree_inputs(problem, split)
    is_other = ~features_from(problem.features, [name])[inputs.feature_of]
    others = TreeInputs(*(part[..., is_other] for part in inputs))
    loss, loss_without = (
        task.smooth_losses(task.predictions_of(boosted_scores(problem, split, each))).mean()
        for each in (inputs, others)
    )
    return bool(loss_without - loss > MUCH * (task.smooth_losses(task.baseline()).mean() - loss))


def _skill(validation: CrossValidation) -> float:
    """The share of the baseline's squared loss that the stack removes: R^2, or the Brier skill score."""
    task = validation.task
    return 1 - task.smooth_losses(validation.predictions).mean() / (task.smooth_losses(task.baseline()).mean() or 1.0)
