"""The votes of each row's nearest training rows, in the array API."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpucomplexity_backends import Backend, tiles, to_host

from ..problem import Problem
from ..splits import Split
from ..tasks import Classification
from .base import COARSE_FLOOR, Learner, logits_of

WIDTHS = (1.5, 8)
"""The vote of the neighbour of rank r weighs exp(-r / width). There is a variant for each width."""


class Votes(Learner):
    """The neighbours come from the table's one exact search. Identical training rows vote together."""

    name = "neighbours"
    description = "nearest neighbours"

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        means = np.concatenate([_mean_targets(problem, split) for split in splits], axis=1)
        return logits_of(means, COARSE_FLOOR) if isinstance(problem.task, Classification) else means


def _mean_targets(problem: Problem, split: Split) -> np.ndarray:
    """(widths, test rows, outputs): the weighted mean of the neighbours' targets."""
    graph = problem.features.graph
    neighbours = graph.nearest_in_training(split.train, split.test)
    # For each unique point, the sum of its training rows' targets and their number. The last row is for -1, no point.
    sums = np.zeros((len(graph.first) + 1, problem.task.n_outputs + 1), np.float32)
    counted_targets = np.column_stack([problem.task.targets(split.train), np.ones(len(split.train), np.float32)])
    np.add.at(sums, graph.unique_id[split.train], counted_targets)
    n_rows, k = neighbours.shape
    weights = np.exp(-np.arange(k) / np.array(WIDTHS)[:, None]).astype(np.float32)

    def vote(backend: Backend, _: Any) -> np.ndarray:
        xp = backend.xp
        table = backend.asarray(sums)
        by_rank = backend.asarray(weights)
        parts = []
        for block in tiles(backend, n_rows, k * sums[0].nbytes):
            ids = backend.asarray(neighbours[block].T.ravel() % len(sums))
            totals = by_rank @ xp.reshape(xp.take(table, ids, axis=0), (k, -1))
            totals = xp.reshape(totals, (len(WIDTHS), -1, sums.shape[1]))
            parts.append(to_host(totals[..., :-1] / totals[..., -1:]))
        return np.concatenate(parts, axis=1)

    return problem.on_backend(vote)
