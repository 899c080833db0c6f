"""Everything that a cross-validation needs: the features, the task, and which rows belong together."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from scipy.sparse import issparse

from gpucomplexity_backends import Backend
from gpucomplexity_backends.blas import blas
from gpucomplexity_backends.workers import Workers

from ..errors import InputError
from ..geometry.responses import clipped_targets
from .base_scores import BaseScores
from .duplicates import Duplicates
from .features import Features
from .groups import Groups, codes_of
from .schedule import Schedule
from .screening import is_diffuse
from .shortlists import needs_shortlists
from .splits import Split, folds_of_rows
from .stacking import Stacker, fit_stackers
from .tasks import Classification, Regression, Task

Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class Problem:
    """A table and one target, ready for cross-validation. Rows are in the order of the `features`."""

    features: Features
    task: Task
    duplicates: Duplicates
    groups: Groups
    is_diffuse: bool = False
    """Whether the table is like an embedding, in which no single feature stands out."""
    originals: np.ndarray | None = None
    """The rows that are not interpolated, if the diagnosis rests on those alone."""

    @classmethod
    def of(cls, features: Features, task: Task, group: np.ndarray | None = None) -> Self:
        """`group` has a code for each row. Without it, each set of duplicates is a group."""
        duplicates = Duplicates.of(features, task)
        groups = Groups.of(duplicates.duplicate_set if group is None else group, duplicates.duplicate_set, task.strata)
        if groups.count == 1:
            raise InputError("all rows of X are duplicates of one, so none can be held out; check how X was made")
        return cls(features, task, duplicates, groups, is_diffuse(features, task))

    @property
    def workers(self) -> Workers:
        return self.features.workers

    @property
    def schedule(self) -> Schedule:
        return self.features.runner.progress

    @property
    def rows(self) -> np.ndarray:
        """The rows that count, ascending."""
        return np.arange(self.features.n_rows) if self.originals is None else self.originals

    def halves(self, rng: np.random.Generator) -> list[Split]:
        """Two random folds of the rows that count, which keep each group whole."""
        return folds_of_rows(self.groups, self.rows, 2, rng, "random").splits

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator for one purpose. What one step draws therefore never changes what another does."""
        return np.random.default_rng([self.features.settings.random_state, zlib.crc32(purpose.encode())])

    def attempt(self, work: Callable[[Backend], Found]) -> Found:
        """``work(backend)`` on the call's CPU or GPU.

        BLAS gets one thread, and `work` shares fixed tiles among ours. The number of threads then changes no figure.
        """
        with blas.at_most(1):
            return self.features.runner.attempt(self.features.dataset, lambda _, backend: work(backend))

    def on_backend(self, work: Callable[[Backend, Any], Found]) -> Found:
        """The same for ``work(backend, inputs)``, with the features' `inputs` there."""
        inputs = self.features.inputs
        return self.attempt(lambda backend: work(backend, inputs if issparse(inputs) else backend.asarray(inputs)))

    def fit_stackers(self, task: Task, base: BaseScores, training_rows: Sequence[np.ndarray]) -> list[Stacker]:
        """`stacking.fit_stackers` on the call's backend. `task` may be the problem's on some of its rows."""
        return self.attempt(
            lambda backend: fit_stackers(backend, task, base.values, training_rows, self.rng("stacking"), base.listed)
        )

    def without(self, is_dropped: np.ndarray) -> tuple[Problem, np.ndarray] | None:
        """The problem without the features of a mask; None if the others cannot tell any rows apart.

        Its rows are sorted anew, so it comes with the number that each has in this problem.
        """
        features = self.features
        if not features.varies[~is_dropped[features.feature_of]].any():
            return None
        table = features.table.with_features(np.flatnonzero(~is_dropped))
        rest = Features(table, None, features.settings, features.runner)
        rows = np.argsort(features.order)[rest.order]
        has_groups = not np.array_equal(self.groups.group, codes_of(self.groups.duplicate_set))
        return Problem.of(rest, self.task.take(rows), self.groups.group[rows] if has_groups else None), rows


def tasks_of(features: Features, scoring: str | None = None) -> list[Task]:
    """The table's task, or one for each of several labels."""
    dataset = features.dataset
    codes = dataset.labels[features.order]
    if dataset.outcomes is None:
        is_shortlisted = needs_shortlists(len(codes), len(dataset.classes), scoring)
        return [Classification(codes, codes, dataset.classes, is_shortlisted=is_shortlisted)]
    if dataset.is_multilabel:
        return [Classification(each.labels, each.labels, each.classes) for each in dataset.outcomes.targets(codes)]
    clipped = features.runner.on_table(dataset, lambda table: clipped_targets(table, features.settings.scale))
    strata = codes_of(dataset.outcomes.strata(codes, 5))
    return [Regression.of(dataset.outcomes.values[codes, 0], clipped[features.order], strata)]
