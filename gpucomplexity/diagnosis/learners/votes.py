"""The votes of each row's nearest training rows, in the array API."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from gpucomplexity_backends import Array, Backend, to_host

from ..features import Features
from ..problem import Problem
from ..shortlists import row_blocks
from ..splits import Split
from ..tasks import Classification, Task
from .base import COARSE_FLOOR, Learner, kept_logits

WIDTHS = (1.5, 8)
"""The vote of the neighbour of rank r weighs exp(-r / width). There is a variant for each width."""


class Votes(Learner):
    """The neighbours come from the table's one exact search. Identical training rows vote together."""

    name = "neighbours"
    description = "nearest neighbours"
    suits_many_classes = True

    def seconds(self, features: Features, task: Task, n_rows: int) -> float:
        return n_rows * (1e-6 + 1.5e-9 * task.n_outputs)

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        return np.concatenate(
            [_scores(problem, split) for split in problem.workers.in_turn(splits, [1] * len(splits))], axis=1
        )


def _scores(problem: Problem, split: Split) -> np.ndarray:
    """(widths, test rows, outputs), from the weighted mean of the neighbours' targets."""
    graph = problem.features.graph
    task = problem.task
    neighbours = graph.nearest_in_training(split.train, split.test)
    weights = np.exp(-np.arange(neighbours.shape[1]) / np.array(WIDTHS)[:, None]).astype(np.float32)
    # For each unique point, the sum of its training rows' targets and their number. The last is for -1, no point.
    n_points = len(graph.first) + 1
    point = graph.unique_id[split.train]
    counts = np.bincount(point, minlength=n_points).astype(np.float32)
    if isinstance(task, Classification):
        cells = np.ones(len(point), np.float32), (point, task.y[split.train])
    else:
        cells = task.y[split.train].astype(np.float32), (point, np.zeros_like(point))
    sums = csr_array(cells, (n_points, task.n_outputs))

    def vote(backend: Backend) -> np.ndarray:
        xp = backend.xp
        table = None if task.is_shortlisted else backend.asarray(sums.toarray())

        def totals(ids: np.ndarray) -> list[Array]:
            """For each width, the (rows, outputs) weighted sums over the points with these (rows, k) `ids`."""
            if table is None:  # a row's neighbours have few of very many classes
                layout = ids.ravel(), np.arange(0, ids.size + 1, ids.shape[1])
                links = (csr_array((np.tile(each, len(ids)), *layout), (len(ids), n_points)) for each in weights)
                return [backend.asarray((each @ sums).toarray()) for each in links]
            targets = xp.reshape(xp.take(table, backend.asarray(ids.T.ravel()), axis=0), (ids.shape[1], -1))
            return list(xp.unstack(xp.reshape(backend.asarray(weights) @ targets, (len(WIDTHS), len(ids), -1))))

        def of_block(block: slice) -> np.ndarray:
            ids = neighbours[block] % n_points
            voters = weights @ counts[ids].T
            means = [total / backend.asarray(each[:, None]) for total, each in zip(totals(ids), voters)]
            if isinstance(task, Classification):
                return np.stack([kept_logits(xp, each, task, COARSE_FLOOR) for each in means])
            return np.stack([to_host(each) for each in means])

        blocks = row_blocks(len(neighbours), task.n_outputs * (1 if table is None else neighbours.shape[1]))
        return np.concatenate(backend.workers.map(of_block, blocks), axis=1)

    return problem.attempt(vote)
