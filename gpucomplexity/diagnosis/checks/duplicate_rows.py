"""Rows that repeat others: duplicates, oversampled classes, and coincidences in a coarse table."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import counted, listed
from ..finding import Finding
from ..groups import Groups, at_most
from ..splits import Folds, random_folds
from ..suspects import MIN_EXAMPLES
from ..tasks import Classification
from .base import POINT, Check, Evidence
from .words import is_or_are, percent

MAX_TESTED_ROWS = 2000


class DuplicateRows(Check):
    """Rows are duplicates of earlier ones."""

    topic = "copies"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        problem = evidence.problem
        n_rows = problem.features.n_rows
        count = int(evidence.diagnosis.rows["duplicate_of"].notna().sum())
        if not count or problem.duplicates.by_chance:
            return
        is_exact = count <= n_rows - len(problem.features.graph.first)
        kind = "a duplicate" if is_exact else "a duplicate or near duplicate"
        told = flattered_neighbours(evidence) if count > POINT * n_rows and evidence.diagnosis.split == "random" else ""
        yield self.finding(
            "warning" if count > POINT * n_rows else "note",
            f"{counted(count, 'row')} ({percent(count / n_rows)}) {is_or_are(count)} {kind} of an earlier row.",
            f"{told}Every figure here keeps duplicates in one fold.{_conflicts(evidence)}",
            "Remove the rows that have a duplicate_of before you split, and oversample only after.",
            rows=count,
        )


class ChanceRepeats(Check):
    """Rows repeat by chance, because the features are coarse."""

    topic = "repeats"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        share = evidence.diagnosis.rows["duplicate_of"].notna().sum() / evidence.problem.features.n_rows
        if evidence.problem.duplicates.by_chance and share > POINT:
            yield self.finding(
                "note",
                f"The features are coarse: {percent(share)} of rows repeat an earlier one.",
                f"Chance explains that, so repeats count as evidence.{_conflicts(evidence)}",
                "Keep them; only further features can tell such rows apart.",
                share=share,
            )


class FewOriginals(Check):
    """A class is near duplicates of a few rows, or lies in a few tight clusters."""

    topic = "few originals"
    tasks = ("classification",)

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        problem = evidence.problem
        labels = problem.task.y
        classes = evidence.diagnosis.confusion.index
        originals = np.bincount(labels[problem.duplicates.distinct(labels)[0]])
        unique = np.bincount(labels[problem.features.graph.first], minlength=len(classes))
        is_few = (originals < MIN_EXAMPLES) & (unique >= 2 * originals)
        if not is_few.any():
            return
        most = counted(int(originals[is_few].max()), "row")
        headline = f"Classes {listed(classes[is_few], 3)} are each near duplicates of at most {most}."
        if is_few.sum() == 1:
            headline = f"Class {listed(classes[is_few])} is near duplicates of {most}."
        share = is_few[labels].mean()
        yield self.finding(
            "alarm" if share > evidence.diagnosis.error / 2 > 0 else "warning",
            headline,
            "They are held out as duplicates, which is the safe reading. If they are separate observations that lie "
            "this close together, the error on them is lower than it is here.",
            "If they were oversampled, collect more originals.",
            share=share,
        )


def _conflicts(evidence: Evidence) -> str:
    task = evidence.problem.task
    if not isinstance(task, Classification):
        return ""
    sets = np.unique(evidence.problem.duplicates.family * task.n_outputs + task.y) // task.n_outputs
    count = int((np.bincount(sets) > 1).sum())
    return f" In {counted(count, 'set')} of them the labels disagree." if count else ""


def flattered_neighbours(evidence: Evidence) -> str:
    """A sentence on the nearest neighbour's error in plain random folds, if that is lower than in ours."""
    problem = evidence.problem
    graph = problem.features.graph
    task = problem.task
    rng = problem.rng("nearest neighbour")

    def error(folds: Folds) -> float:
        losses = []
        for train, test in (split for split in folds.splits if len(split.train)):
            known = rng.permutation(train)
            asked = at_most(test, MAX_TESTED_ROWS, rng)
            row_at = np.zeros(len(graph.first), np.int64)
            row_at[graph.unique_id[known]] = known
            predicted = task.targets(row_at[graph.nearest_in_training(known, asked)[:, 0]])
            losses.append(task.take(asked).losses(predicted))
        return float(np.concatenate(losses).mean()) if losses else np.nan

    ours = evidence.validation.folds
    each = np.arange(ours.n_rows)
    flattered = error(random_folds(Groups(each, each, task.strata), ours.get_n_splits(), rng))
    honest = error(ours)
    if not honest - flattered > POINT:
        return ""
    return (
        f"In plain random folds the nearest neighbour seems to err on {percent(flattered)}; "
        f"the truth is {percent(honest)}. "
    )
