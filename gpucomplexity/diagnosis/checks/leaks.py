"""Columns that give the target away, and what makes a score nearly perfect."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import listed, shown
from ..finding import Finding
from ..leakage.search import error_share, names_of
from ..leakage.target import LeakCandidate
from ..tasks import Classification
from .base import Check, Evidence
from .words import percent

ROUNDING = 1e-9
MAX_NAMED = 8
MAX_DESCRIBED = 3
NEARLY_PERFECT = 0.01
"""A score that leaves at most this share of the baseline's error wants explaining."""
MIN_ROWS = 200
"""With fewer, a perfect score is no surprise."""


class Leaks(Check):
    """One column, or a few together, give the target away."""

    topic = "leak"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        leaks = evidence.leakage.leaks
        if not leaks:
            return
        names = names_of(leaks)
        noun = _noun(evidence)
        is_one = len(names) == 1
        them = "it" if is_one else "them"
        told = _descriptions(leaks)
        numbers = {}
        with_them = evidence.validation.error
        if rest := evidence.leakage.rest:
            without = numbers["error_without"] = rest.validation.error
            error = "the error is" if noun == "label" else "the unexplained variance is"
            told += f" Without {them} {error} {percent(without)}; with {them}, {percent(with_them)}."
        yield self.finding(
            "alarm",
            f"{_joined(names)} {'gives' if is_one else 'give'} the {noun} away, and may be a leak.",
            told,
            f"{'Is it' if is_one else 'Are they all'} known before the {noun} is? "
            f"If not, drop {'it' if is_one else 'those that are not'} and diagnose again.",
            **numbers,
        )


class LeftOutLeaks(Check):
    """A column that is no feature here would give the target away to a model that used it."""

    topic = "left-out leak"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        if suspects := evidence.leakage.left_out:
            names = names_of(suspects)
            them = "it" if len(names) == 1 else "them"
            yield self.finding(
                "warning",
                f"{_joined(names)} would give the {_noun(evidence)} away to a model that used {them}.",
                f"{_descriptions(suspects)} No figure here rests on {them}.",
                f"Leave {them} out of your own model too.",
                columns=len(names),
            )


class NearlyPerfect(Check):
    """The score is nearly perfect, and no leak that was found explains it."""

    topic = "nearly perfect"
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        rest = evidence.leakage.rest
        if evidence.leakage.leaks and rest is None:
            return
        validation = evidence.validation if rest is None else rest.validation
        if len(validation.rows) < MIN_ROWS or not error_share(validation) <= NEARLY_PERFECT:
            return
        noun = _noun(evidence)
        telling = [suspect for suspect in evidence.leakage.cleared if suspect.how == "everywhere"]
        column = "column" if rest is None else "other column"
        told = f"We found no {column}, nor a few together, that give the {noun} away."
        if telling:
            told = f"{_descriptions(telling[:1])} That does not stand out from the rest of the table."
        if texts := list(evidence.problem.features.texts):
            told += f" We did not search the words in {_joined(texts)}, which may state the {noun}."
        step = f"Was the {noun} computed from these columns? If so, a model can only learn that rule."
        headline = f"The score is nearly perfect{'' if rest is None else ' even without the possible leak'}."
        yield self.finding("note", headline, told, step, error=validation.error)


def _noun(evidence: Evidence) -> str:
    return "label" if isinstance(evidence.problem.task, Classification) else "target"


def _joined(names: list[str]) -> str:
    """Such as "'a', 'b' and 'c'"."""
    return f"{listed(names[:-1])} and {shown(names[-1])}" if 1 < len(names) <= MAX_NAMED else listed(names, MAX_NAMED)


def _descriptions(suspects: list[LeakCandidate]) -> str:
    return " ".join(map(_description, suspects[:MAX_DESCRIBED]))


def _description(suspect: LeakCandidate) -> str:
    """One sentence on how some columns give the target away."""
    target = suspect.target
    task = target.problem.task
    n_rows = len(target.rows)
    names = _joined(suspect.names)
    if suspect.how == "by presence":
        assert isinstance(task, Classification)
        counts = np.bincount(target.values)
        how_many = "all" if counts.max() == n_rows else f"{counts.max():,} of them"
        return f"{names} has a value in {n_rows:,} rows, {how_many} of class {shown(task.classes[counts.argmax()])}."
    is_one = len(suspect.names) == 1
    subject = f"{names} alone" if is_one else f"{names} together"
    ending = "s" * is_one
    if target.is_numeric:
        claim = f"determine{ending} the target {'' if suspect.share < ROUNDING else 'almost '}exactly"
    else:
        right = 1 - suspect.share * target.baseline_loss / n_rows
        claim = f"tell{ending} {'every label' if right == 1 else f'{percent(right)} of the labels'}"
    if suspect.how == "where known":
        claim += ", except where it has a missing value or one value that may stand for that"
    elif n_rows < target.problem.features.n_rows:
        claim += f" in a sample of {n_rows:,} rows"
    return f"{subject} {claim}."
