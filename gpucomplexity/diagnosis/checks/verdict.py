"""The verdict: the score to expect, or that there is nothing to learn."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import shown
from .. import intervals
from ..crossval import CrossValidation
from ..finding import Finding, Severity
from ..leakage import Rest
from ..structure.choice import EvaluatedSplit, SplitChoice
from ..tasks import Classification
from .base import Check, Evidence
from .split_needed import is_worse
from .words import SHARES, amount, figure, percent

FEW_OBSERVATIONS = 200


class Verdict(Check):
    """The score to expect on new rows, or that no model beats chance."""

    topic = "verdict"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        rest = evidence.leakage.rest
        validation = rest.validation if rest else evidence.validation
        metric = evidence.diagnosis.scoring
        task = validation.task
        score = validation.score(metric)
        low, high = _interval(validation, metric)
        baseline = task.score(metric, task.baseline())
        numbers = {metric: score, "low": low, "high": high, "baseline": baseline}
        interval = "" if np.isnan(low) else f" (95% interval {figure(metric, low)} to {figure(metric, high)})"
        told = (
            f"Cross-validated, a stack of models has {_named(validation, metric, figure(metric, score))}{interval}; "
            f"{_guess(validation, metric)} gives {figure(metric, baseline)}."
        )
        if rest:
            yield self._without_leaks(evidence, rest, told, numbers)
            return
        if isinstance(task, Classification) and evidence.diagnosis.rows["suspect"].any():
            told += " That is against the labels as given."
        choice = evidence.choice
        promise = ""
        if choice.chosen.name != "random":
            numbers["random"] = choice.random.score(metric)
            if choice.chosen.is_harder and is_worse(validation, metric, score, numbers["random"]):
                promise = f"; a random split would promise {_size(metric, numbers['random'])}"
            else:
                told += f" A random split gives {figure(metric, numbers['random'])}."
        size = _size(metric, score) if promise else f"about {_size(metric, score)}"
        if metric == "error" and score < 0.001:
            size = f"under {percent(max(high, 0.001))}"
        expect = f"Expect {_named(validation, metric, size)} {_whom(choice)}{promise}."
        if not validation.is_learned:
            headline = "There is nothing to learn from these features, as far as we can see."
            if promise:
                headline = (
                    f"{expect} That is no clear gain on guessing: there may be nothing to learn that carries over."
                )
            yield self.finding("alarm", headline, told, _step_without_signal(validation, bool(promise)), **numbers)
            return
        if (second := choice.second) and is_worse(validation, metric, other := second.validation.score(metric), score):
            expect += f" {_condition(second)}, expect {_size(metric, other)}."
            numbers[second.name] = other
        severity: Severity = "alarm" if choice.is_found and promise else "note"
        yield self.finding(severity, expect, told, _next_step(evidence, high, baseline), **numbers)

    def _without_leaks(self, evidence: Evidence, rest: Rest, told: str, numbers: dict[str, float]) -> Finding:
        """The score on the same split, and then on any harder one that the leak had hidden."""
        metric = evidence.diagnosis.scoring
        validation = rest.validation
        score = numbers[metric]
        choice = evidence.choice
        size = _named(validation, metric, f"about {_size(metric, score)}")
        expect = f"Expect {size} {_whom(choice)} without the possible leak."
        if not validation.is_learned:
            expect += " Chance could do as well."
        if choice.declared.cv is None and rest.other_splits:
            trial = max(rest.other_splits, key=lambda each: each.validation.error)
            if is_worse(validation, metric, other := trial.validation.score(metric), score):
                expect += f" {_condition(trial)}, expect {_size(metric, other)}."
                numbers[trial.name] = other
        step = "Every other figure still includes the leak, so settle that first."
        return self.finding("note", expect, told, step, **numbers)


def _whom(choice: SplitChoice) -> str:
    """The rows for which the score holds."""
    cause = choice.chosen.proposal.cause
    later = f"on rows that come later by {cause}" if cause else "on later rows"
    return {
        "random": "on new rows",
        "groups": f"for a new {cause}",
        "blocks": "on a new stretch of the file",
        "forward": f"for a new {choice.declared.groups}, {later}" if choice.declared.groups else later,
        "originals": "on rows that are not interpolated",
        "custom": "on your splits",
    }[choice.chosen.name]


def _condition(guess: EvaluatedSplit) -> str:
    cause = guess.proposal.cause
    if guess.name == "groups":
        return f"For a new {cause}"
    if guess.name != "forward":
        return "On a new stretch of the file" if guess.name == "blocks" else "On rows that are not interpolated"
    return f"On rows that come later by {cause}" if cause else "On later rows, if the file is in order of time"


def _size(metric: str, score: float) -> str:
    return percent(score) if metric in SHARES else figure(metric, score)


def _step_without_signal(validation: CrossValidation, is_flattered: bool) -> str:
    """If random folds learn the target, it does line up with the rows."""
    what = "labels" if isinstance(validation.task, Classification) else "targets"
    look = "Look" if is_flattered else f"Check that the {what} line up with the rows, then look"
    count = validation.groups.count
    is_few = count < FEW_OBSERVATIONS and validation.folds.name not in ("blocks", "forward")
    return f"{look} for other features" + (
        f", or for more than these {count:,} independent examples." if is_few else "."
    )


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
        return f"{phrase} for class {shown(task.classes[task.rare_class])}"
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
        if d.scoring != "error":
            score = evidence.validation.score(d.scoring)
            return f"Aim for {_named(evidence.validation, d.scoring, amount(score))} with your own model."
        return f"Aim for an R^2 of {1 - d.error:.3f}, or a root mean squared error of {amount(d.rmse)}."
    if d.scoring != "error":
        auc = d.scores.loc[d.split, "roc_auc"]
        if d.scoring == "roc_auc" or np.isnan(auc):
            return "Judge your own model by that, and not by its accuracy."
        return f"Judge your own model by that, or by its ROC AUC ({auc:.2f} here), and not by its accuracy."
    if high < baseline or d.error < baseline / 2:
        return f"Aim for {1 - d.error:.1%} accuracy with your own model."
    return "The features do carry a signal, so judge models by their ranking or balanced error, not by accuracy."
