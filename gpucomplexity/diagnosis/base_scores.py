"""What the base learners say about some rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .shortlists import Predictions
from .tasks import Task


class BaseScores(NamedTuple):
    """The scores of several learners. One learner may give several *variants*, such as votes of several widths."""

    names: tuple[str, ...]
    """The learner behind each variant."""
    values: np.ndarray
    """(variants, rows, outputs) float32."""
    n_variants: tuple[int, ...]
    """How many variants each learner gave."""
    listed: np.ndarray | None = None
    """(rows, listed): the classes that the scores are for, if they are in short form."""

    def take(self, rows: Any) -> BaseScores:
        """The scores of some rows."""
        return self._replace(values=self.values[:, rows], listed=None if self.listed is None else self.listed[rows])

    def of_learners(self, learners: Sequence[int]) -> BaseScores:
        """The scores of the learners at some ascending positions."""
        is_kept = np.repeat(np.isin(np.arange(len(self.n_variants)), learners), self.n_variants)
        names = tuple(name for name, kept in zip(self.names, is_kept) if kept)
        return BaseScores(names, self.values[is_kept], tuple(self.n_variants[at] for at in learners), self.listed)

    def predictions(self, task: Task, variant: int) -> Predictions:
        """Those of one variant on its own."""
        return task.predictions_of(self.values[variant], self.listed)

    def best_of(self, task: Task, variants: Sequence[int]) -> int:
        """The one of some variants that has the least squared loss."""
        if len(variants) == 1:
            return variants[0]
        return min(variants, key=lambda variant: task.smooth_losses(self.predictions(task, variant)).mean())
