"""Why plain random folds would flatter the table, and how to split it instead."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import listed
from ..crossval import CrossValidation
from ..finding import Finding
from ..structure.choice import EvaluatedSplit
from ..tasks import Classification
from .base import Check, Evidence
from .words import SHARES, figure, percent

MIN_GAP = 0.05
"""As a share of the lesser loss."""


class GroupsMatter(Check):
    """Rows of one group give each other away, or the declared groups hold nothing together."""

    topic = "groups"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        choice = evidence.choice
        if not (trial := choice.trials.get("groups")):
            return
        groups = trial.proposal.problem.groups
        if groups.count == len(groups.group):
            yield self.finding(
                "warning",
                "Every row is a group of its own.",
                "Holding out such groups is a plain random split, and guards against nothing.",
                "Pass the column that several rows share, such as the patient and not the visit.",
                groups=groups.count,
            )
        elif _is_flattered(evidence, trial):
            told, numbers = _both_figures(evidence, trial, "with whole groups held out")
            step = "Hold out whole groups when you validate your own model, with GroupKFold or cv=d.cv."
            if trial is not choice.chosen:
                step = "If your model is to meet new ones, hold whole groups out, as groups= does."
            elif choice.is_found:
                step += " If it will only meet these same groups again, the random figure holds: pass cv=5."
            yield self.finding(
                "warning" if trial is choice.chosen else "note",
                f"Rows that share their {trial.proposal.cause} give each other away.",
                f"The {len(groups.group):,} rows fall into {groups.count:,} groups. {told}",
                step,
                groups=groups.count,
                **numbers,
            )


class OrderMatters(Check):
    """Rows that are close together in the file give each other away."""

    topic = "order"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        trial = evidence.choice.trials.get("blocks")
        if trial and _is_flattered(evidence, trial):
            count = trial.proposal.problem.groups.count
            told, numbers = _both_figures(evidence, trial, f"when the file is cut into {count} blocks that stay whole")
            step = "Declare the cause with time= or groups="
            is_chosen = trial is evidence.choice.chosen
            step += ", or validate your own model on these blocks, with cv=d.cv." if is_chosen else "."
            yield self.finding(
                "warning" if is_chosen else "note",
                "Rows that are close together in the file give each other away.",
                f"{told} Rows in order of time do that, and so do several rows of one subject.",
                step,
                blocks=count,
                **numbers,
            )


class TimeMatters(Check):
    """Later rows are harder to predict from earlier ones than random folds suggest."""

    topic = "time"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        trial = evidence.choice.trials.get("forward")
        # With groups too, the split holds them out as well, so it cannot show what is due to the time.
        if not trial or not _is_flattered(evidence, trial) or evidence.choice.declared.groups:
            return
        source = trial.proposal.cause
        order = f"by {source}" if source else "in time" if evidence.choice.declared.time else "in the file"
        told, numbers = _both_figures(evidence, trial, "when the later half is predicted from what came before")
        splitter = "TimeSeriesSplit or cv=d.cv" if trial is evidence.choice.chosen else "TimeSeriesSplit"
        step = f"Validate your own model forward in time, with {splitter}, and retrain it as rows come."
        if trial is not evidence.choice.chosen and not evidence.choice.declared.time:
            step = "If that is the order of time and your model is to predict the future, declare it with time=."
        headline = f"Rows that come later {order} are harder to predict from earlier ones."
        yield self.finding("warning", headline, told + _last_period(evidence, trial), step, **numbers)


class SyntheticRows(Check):
    """Rows were interpolated between others, as by SMOTE."""

    topic = "synthetic"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        choice = evidence.choice
        task = evidence.problem.task
        if not (count := int(choice.synthetic.sum())):
            return
        told = ""
        if isinstance(task, Classification) and len(classes := np.unique(task.y[choice.synthetic])) < task.n_outputs:
            names = listed([task.classes[each] for each in classes], 3)
            told = f"They are in {'class' if len(classes) == 1 else 'classes'} {names}. "
        if choice.chosen.name == "originals":
            told += f"The figures here come from the other {len(task.y) - count:,} rows alone."
        else:
            told += "They give away the rows that they were made from, and the figures here include them."
        yield self.finding(
            "warning",
            f"{count:,} rows ({percent(count / len(task.y))}) look interpolated between others, as SMOTE's are.",
            told,
            "Remove the rows that are marked synthetic, and oversample only inside each training fold.",
            rows=count,
        )


def is_worse(validation: CrossValidation, metric: str, score: float, other: float) -> bool:
    """Whether a score is worse than another by enough for a sentence to give both."""
    if figure(metric, score) == figure(metric, other) or (metric in SHARES and percent(score) == percent(other)):
        return False
    if validation.task.metrics[metric].greater_is_better:
        return 1 - score > (1 - other) * (1 + MIN_GAP)
    return score > other * (1 + MIN_GAP)


def _is_flattered(evidence: Evidence, trial: EvaluatedSplit) -> bool:
    """Whether the split is harder than random folds, and that shows in the metric that the findings go by."""
    metric = evidence.diagnosis.scoring
    random = evidence.choice.random
    return trial.is_harder and is_worse(random, metric, trial.validation.score(metric), random.score(metric))


def _both_figures(evidence: Evidence, trial: EvaluatedSplit, how: str) -> tuple[str, dict[str, float]]:
    metric = evidence.diagnosis.scoring
    own = trial.validation.score(metric)
    random = evidence.choice.random.score(metric)
    words = trial.validation.task.metrics[metric].words
    told = f"The {words} is {figure(metric, random)} in random folds, and {figure(metric, own)} {how}."
    return told, {"random": random, "held_out": own}


def _last_period(evidence: Evidence, trial: EvaluatedSplit) -> str:
    """A sentence on the latest split alone, which is the nearest to the future."""
    validation = trial.validation
    metric = evidence.diagnosis.scoring
    last = np.searchsorted(validation.rows, validation.folds.splits[-1].test)
    score = validation.task.take(last).score(metric, validation.predictions[last])
    if len(validation.folds.splits) < 2 or np.isnan(score):
        return ""
    return f" On the last {len(last):,} rows it is {figure(metric, score)}."
