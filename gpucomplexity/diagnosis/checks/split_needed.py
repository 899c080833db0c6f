"""Whether plain random folds would flatter the table."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..finding import Finding
from ..groups import Groups, at_most
from ..splits import Folds, random_folds
from .base import POINT, Check, Evidence
from .words import percent

MAX_TESTED_ROWS = 2000


class GroupsMatter(Check):
    """Rows of one group give each other away."""

    topic = "groups"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        if evidence.diagnosis.split == "groups" and (told := flattered_neighbours(evidence)):
            count = evidence.problem.groups.count
            yield self.finding(
                "warning",
                "Rows of one group give each other away.",
                f"{told}Every figure here holds out whole groups, of which there are {count:,}.",
                "Split by group in your own validation, as GroupKFold does.",
                groups=count,
            )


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
