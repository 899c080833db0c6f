"""Rows that repeat others: duplicates, oversampled classes, and coincidences in a coarse table."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import counted, listed
from ..finding import Finding
from ..groups import Groups, at_most
from ..splits import Folds, random_folds
from ..suspects import MIN_EXAMPLES
from ..tasks import Classification, Task
from .base import POINT, Check, Evidence
from .words import is_or_are, percent

MAX_TESTED_ROWS = 2000
MANY_COINCIDENCES = 0.05
COMMON_ROW = 20


class DuplicateRows(Check):
    """Rows are duplicates of earlier ones."""

    topic = "copies"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        problem = evidence.problem
        duplicate_set = problem.duplicates.duplicate_set
        n_rows = len(duplicate_set)
        sizes = np.bincount(duplicate_set)
        count = n_rows - len(sizes)
        if not count:
            return
        is_many = count > max(POINT * n_rows, 1)
        is_exact = _sets_with_several(duplicate_set, problem.duplicates.identical) == 0
        kind = "a duplicate" if is_exact else "a duplicate or near duplicate"
        told = flattered_neighbours(evidence) if is_many and evidence.diagnosis.split == "random" else ""
        told += "Every figure here keeps duplicates in one fold."
        step = "Remove the rows that have a duplicate_of before you split, and oversample only after."
        if sizes.max() > max(count / 2, COMMON_ROW):
            row = problem.features.position[duplicate_set == sizes.argmax()].min()
            told += f" Row {row} alone occurs {sizes.max():,} times."
            step = f"If that row stands for an empty or default record, keep it. Otherwise r{step[1:]}"
        if conflicts := _conflicts(problem.task, duplicate_set):
            told += conflicts
            step += " Give the row that stays the label that most of its set have; check a tie by hand."
        yield self.finding(
            "warning" if is_many else "note",
            f"{counted(count, 'row')} ({percent(count / n_rows)}) {is_or_are(count)} {kind} of an earlier row.",
            told,
            step,
            rows=count,
        )

    def among_test_rows(self, is_repeated: np.ndarray) -> Iterator[Finding]:
        """The finding on the test rows that duplicate earlier test rows."""
        if count := int(is_repeated.sum()):
            share = is_repeated.mean()
            yield self.finding(
                "warning" if share > POINT else "note",
                f"{counted(count, 'test row')} ({percent(share)}) {is_or_are(count)} a duplicate of an earlier one.",
                "They count more than once in any score.",
                "Check whether a part of the rows was exported twice.",
                rows=count,
            )


class ChanceRepeats(Check):
    """Rows repeat by chance, because the features are coarse."""

    topic = "repeats"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        duplicates = evidence.problem.duplicates
        identical = duplicates.identical[np.unique(duplicates.duplicate_set, return_index=True)[1]]
        share = (len(identical) - len(np.unique(identical))) / len(duplicates.duplicate_set)
        if share > MANY_COINCIDENCES:
            yield self.finding(
                "note",
                f"The features are coarse: {percent(share)} of rows equal an earlier one by chance.",
                "Rows that are this much alike are common here, so they do not count as duplicates.",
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


def _sets_with_several(duplicate_set: np.ndarray, codes: np.ndarray) -> int:
    """How many sets of duplicates have rows with different `codes`."""
    sets = np.unique(duplicate_set * len(duplicate_set) + codes) // len(duplicate_set)
    return int((np.bincount(sets) > 1).sum())


def _conflicts(task: Task, duplicate_set: np.ndarray) -> str:
    count = _sets_with_several(duplicate_set, task.y) if isinstance(task, Classification) else 0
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
            nearest = row_at[graph.nearest_in_training(known, asked)[:, 0]]
            if isinstance(task, Classification):
                losses.append(task.y[nearest] != task.y[asked])
            else:
                losses.append(task.take(asked).losses(task.targets(nearest)))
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
