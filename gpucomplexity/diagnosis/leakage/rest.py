"""A table without some of its columns, cross-validated on the same folds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpucomplexity_backends.properties import cached_property

from ..crossval import CrossValidation, cross_validate
from ..problem import Problem
from ..race import chosen_learners
from ..splits import Folds, split_by_masks
from ..structure.choice import EvaluatedSplit, found_splits
from ..structure.interpolation import interpolated_rows
from ..structure.times import Time, likeliest_time
from ..timing import five_folds_seconds
from .column import features_from


@dataclass(frozen=True, eq=False)
class Rest:
    """Only the built-in learners take part, since the caller's would see every column."""

    problem: Problem
    validation: CrossValidation
    origin: np.ndarray
    """(rows,): the number that each row has in the whole table."""
    time: Time | None
    """When each row was recorded, which dropped columns may help to tell."""

    @classmethod
    def of(cls, problem: Problem, folds: Folds, names: list[str]) -> Self | None:
        """Without the user's columns of these names; None if nothing else varies."""
        if (reduced := problem.without(features_from(problem.features, names))) is None:
            return None
        rest, origin = reduced
        # Rows that differed only in the dropped columns are now duplicates, and must not train each other.
        masks = ((np.isin(origin, train), np.isin(origin, test)) for train, test in folds.splits)
        splits = [split_by_masks(rest.groups, *pair) for pair in masks]
        learners = chosen_learners(rest)
        rest.schedule.plan_more(five_folds_seconds(rest.features, rest.task, learners))
        validation = cross_validate(rest, learners, Folds(splits, len(origin), folds.name))
        time = likeliest_time(problem.features, names)
        return cls(rest, validation, origin, time and time._replace(values=time.values[origin]))

    @cached_property
    def other_splits(self) -> list[EvaluatedSplit]:
        """Those that these columns suggest in place of random folds. Beside a leak, every split looks easy."""
        validation = self.validation
        if validation.folds.name != "random" or not validation.is_learned:
            return []
        proposals = found_splits(self.problem, interpolated_rows(self.problem), len(validation.folds.splits), self.time)
        return [
            EvaluatedSplit(each, cross_validate(each.problem, validation.learners, each.folds)) for each in proposals
        ]
