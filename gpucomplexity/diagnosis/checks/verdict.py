"""The verdict: the score to expect, or that there is nothing to learn."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import shown
from .. import intervals
from ..crossval import CrossValidation
from ..finding import Finding
from ..tasks import Classification
from .base import Check, Evidence
from .words import amount, figure, percent

FEW_OBSERVATIONS = 200


class Verdict(Check):
    """The score to expect on new rows, or that no model beats chance."""

    topic = "verdict"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        validation = evidence.validation
        metric = evidence.diagnosis.scoring
        task = validation.task
        score = validation.score(metric)
        low, high = _interval(validation, metric)
        baseline = task.score(metric, task.baseline())
        numbers = {metric: score, "low": low, "high": high, "baseline": baseline}
        told = (
            f"Cross-validated and stacked, the models tried reach {_named(validation, metric, figure(metric, score))} "
            f"(95% interval {figure(metric, low)} to {figure(metric, high)}); {_guess(validation, metric)} gives "
            f"{figure(metric, baseline)}."
        )
        if not validation.is_learned:
            step = f"Check that the {'labels' if isinstance(task, Classification) else 'targets'} line up with the rows"
            step += ", then look for other features"
            count = validation.groups.count
            step += f", or for more than these {count:,} independent examples." if count < FEW_OBSERVATIONS else "."
            headline = "There is nothing to learn from these features, as far as we can see."
            yield self.finding("alarm", headline, told, step, **numbers)
            return
        if isinstance(task, Classification) and evidence.diagnosis.rows["suspect"].any():
            told += " That is against the labels as given."
        size = f"about {percent(score) if metric == 'error' else figure(metric, score)}"
        if metric == "error" and score < 0.001:
            size = f"under {percent(max(high, 0.001))}"
        rows = "new groups" if validation.folds.name == "groups" else "new rows"
        headline = f"Expect {_named(validation, metric, size)} on {rows}."
        yield self.finding("note", headline, told, _next_step(evidence, high, baseline), **numbers)


def _interval(validation: CrossValidation, metric: str) -> tuple[float, float]:
    if metric == "error":
        return validation.error_interval
    score = validation.score(metric)
    task = validation.task
    margin = intervals.jackknife_margin(
        lambda rows: task.take(rows).score(metric, validation.predictions[rows]), validation.groups
    )
    return max(score - margin, 0), min(score + margin, 1 if task.metrics[metric].greater_is_better else np.inf)


def _named(validation: CrossValidation, metric: str, size: str) -> str:
    """Such as "an error of 12%"."""
    task = validation.task
    if metric == "error" and not isinstance(task, Classification):
        return f"{size} of the target's variance left unexplained"
    words = task.metrics[metric].words
    phrase = f"{'an' if words[0] in 'aeR' else 'a'} {words} of {size}"
    if metric == "average_precision" and isinstance(task, Classification) and task.n_outputs == 2:
        return f"{phrase} for class {shown(task.classes[int(task.shares[1] <= task.shares[0])])}"
    return phrase


def _guess(validation: CrossValidation, metric: str) -> str:
    if not isinstance(validation.task, Classification):
        return "always predicting the mean"
    return "always naming the largest class" if metric in ("error", "balanced_error") else "guessing"


def _next_step(evidence: Evidence, high: float, baseline: float) -> str:
    d = evidence.diagnosis
    if evidence.found("leak"):
        return "Do not rely on that until the possible leak is explained."
    if not isinstance(evidence.validation.task, Classification):
        return f"Aim for an R^2 of {1 - d.error:.3f}, or a root mean squared error of {amount(d.rmse)}."
    if d.scoring != "error":
        auc = d.scores.loc[d.split, "roc_auc"]
        return f"Judge your own model by that, or by its ROC AUC ({auc:.2f} here), and not by its accuracy."
    if high < baseline or d.error < baseline / 2:
        return f"Aim for {1 - d.error:.1%} accuracy with your own model."
    return "The features do carry a signal, so judge models by their ranking or balanced error, not by accuracy."
