"""Shortlists: with many rows and many classes, only each row's likeliest classes are kept.

A score for every row and class would not fit in memory: 200,000 rows of 5,000 classes take 4 GB for each learner. So
each learner keeps its own best classes, a block of rows at a time, and `merged` makes one list of those for each row.
No step reads the row's own label, so a label that no learner proposes counts as a mistake.

Scores and probabilities then have a column for each listed class, and a last one for the other classes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from gpucomplexity_backends import Array, to_host
from gpucomplexity_backends.workers import Workers

N_LISTED = 16
MIN_CLASSES = 3 * N_LISTED
MIN_CELLS = 200_000
"""Shortlists are used from so many classes, and so many rows times classes. On tables of 77 and 200 classes they gave
the same error as all scores, or up to 0.8 points less."""
BLOCK_CELLS = 1 << 19
TOP_SCORE = np.dtype([("class", np.int32), ("score", np.float32)])
"""An entry in one learner's own list. The last has the class -1, and the mean score of the unlisted classes."""

Predictions: TypeAlias = Any
"""A (rows, outputs) array, or a `Shortlist`."""


def needs_shortlists(n_rows: int, n_classes: int, scoring: str | None = None) -> bool:
    """Never if the `scoring` is ROC AUC, which also depends on the order of the unlikely classes."""
    return n_classes >= MIN_CLASSES and n_rows * n_classes >= MIN_CELLS and scoring != "roc_auc"


def row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Blocks of rows whose size does not depend on the memory limit, and so neither does their rounding."""
    step = max(BLOCK_CELLS // n_columns, 64)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def top_scores(xp: Any, odds: Array) -> np.ndarray:
    """(rows, listed + 1) `TOP_SCORE` on the host, from the exponentials of (rows, classes) scores on any device."""
    n_rows, n_classes = odds.shape
    classes = _greatest(xp, odds)
    listed = to_host(xp.take_along_axis(odds, classes, axis=1))
    others = to_host(xp.sum(odds, axis=1)) - listed.sum(axis=1)
    top = np.empty((n_rows, N_LISTED + 1), TOP_SCORE)
    top["class"] = np.column_stack([to_host(classes), np.full(n_rows, -1)])
    top["score"] = np.log(np.column_stack([listed, others / (n_classes - N_LISTED)]))
    return top


def _greatest(xp: Any, odds: Array) -> Array:
    """(rows, listed): the columns of each row's greatest values, which are not negative.

    The columns are dealt into groups. The greatest values lie in the groups whose own greatest are, so two short sorts
    find them. With thousands of classes that takes a tenth of the time of `argpartition`, which ties slow down.
    """
    n_rows, n_classes = odds.shape
    size = int((n_classes / N_LISTED) ** 0.5)
    n_groups = -(-n_classes // size)
    padded = xp.concat([odds, xp.full_like(odds[:, : size * n_groups - n_classes], -1)], axis=1)

    def best(values: Array) -> Array:
        return xp.argsort(values, axis=1, stable=False)[:, values.shape[1] - N_LISTED :]

    groups = best(xp.max(xp.reshape(padded, (n_rows, size, n_groups)), axis=1))
    if size == 1:
        return groups
    columns = xp.concat([groups + n_groups * at for at in range(size)], axis=1)
    return xp.take_along_axis(columns, best(xp.take_along_axis(padded, columns, axis=1)), axis=1)


def shortened(scores: np.ndarray) -> np.ndarray:
    """A learner's (rows, classes) scores as its `top_scores`, unless they are those already."""
    if scores.dtype == TOP_SCORE:
        return scores
    return np.concatenate([top_scores(np, np.exp(scores[block])) for block in row_blocks(*scores.shape)])


def merged(workers: Workers, tops: list[np.ndarray], n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """One list for each row, from the `top_scores` of several learners.

    Returns the (rows, listed) classes, by falling sum of probabilities, and the (learners, rows, listed + 1) scores.
    """
    n_rows = len(tops[0])
    listed = np.empty((n_rows, N_LISTED), np.int32)
    scores = np.empty((len(tops), n_rows, N_LISTED + 1), np.float32)

    def fill(block: slice) -> None:
        own = [(top["class"][block, :-1], top["score"][block]) for top in tops]
        line = np.arange(block.stop - block.start)[:, None]
        cells = np.zeros((len(line), n_classes), np.float32)
        for classes, values in own:
            cells[line, classes] += np.exp(values[:, :-1]) - np.exp(values[:, -1:])
        proposed = np.sort(np.hstack([classes for classes, _ in own]), axis=1)
        is_repeat = np.diff(proposed, axis=1, prepend=-1) == 0
        ranking = np.argsort(np.where(is_repeat, np.inf, -cells[line, proposed]), axis=1, kind="stable")
        listed[block] = chosen = proposed[line, ranking[:, :N_LISTED]]
        for at, (classes, values) in enumerate(own):
            cells[line, chosen] = values[:, -1:]
            cells[line, classes] = values[:, :-1]
            scores[at, block] = np.hstack([cells[line, chosen], values[:, -1:]])

    workers.map(fill, row_blocks(n_rows, n_classes))
    return listed, scores


def without_floor(scores: np.ndarray) -> np.ndarray:
    """One learner's (..., listed + 1) scores as probabilities, the last being the total of the unlisted classes.

    Scores have a floor, which over very many classes would add up to more than the listed ones have.
    """
    probabilities = np.exp(scores)
    probabilities -= probabilities[..., -1:]
    np.maximum(probabilities, 1e-6, out=probabilities)
    probabilities[..., -1] = np.maximum(1 - probabilities.sum(axis=-1), 1e-4)
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return probabilities


def columns_of(listed: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(rows,): where one class for each row stands in the row's list; or the last column, if it is not there."""
    is_there = listed == np.reshape(classes, (-1, 1))
    return np.where(is_there.any(axis=1), is_there.argmax(axis=1), listed.shape[1])


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Class probabilities in short form. It has the few methods of a (rows, classes) array that a diagnosis needs."""

    listed: np.ndarray
    """(rows, listed): each row's likeliest classes."""
    probabilities: np.ndarray
    """(rows, listed + 1): theirs, and the total of all other classes."""
    shares: np.ndarray
    """(classes,): the positive weights by which the other classes divide their total."""

    @classmethod
    def of_shares(cls, shares: np.ndarray, n_rows: int) -> Self:
        """The same probabilities for every row."""
        largest = shares.argmax()
        listed = np.broadcast_to(largest, (n_rows, 1))
        return cls(listed, np.broadcast_to([shares[largest], 1 - shares[largest]], (n_rows, 2)), shares + 1e-12)

    def __len__(self) -> int:
        return len(self.listed)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.listed), len(self.shares)

    def __getitem__(self, rows: Any) -> Shortlist:
        return Shortlist(self.listed[rows], self.probabilities[rows], self.shares)

    def argmax(self, axis: int = 1) -> np.ndarray:
        """(rows,): each row's likeliest class."""
        return self.listed[np.arange(len(self)), self.probabilities[:, :-1].argmax(axis)].astype(np.int64)

    @property
    def others_per_share(self) -> np.ndarray:
        """(rows,): an unlisted class's probability is this times its share."""
        return self.probabilities[:, -1] / (self.shares.sum() - self._listed_sums(self.shares))

    def _listed_sums(self, by_class: np.ndarray) -> np.ndarray:
        return by_class[self.listed].sum(axis=1)

    def sums_of_squares(self) -> np.ndarray:
        """(rows,): over all classes."""
        listed = self.probabilities[:, :-1]
        unlisted = self.shares @ self.shares - self._listed_sums(self.shares**2)
        return np.einsum("ij,ij->i", listed, listed, dtype=float) + self.others_per_share**2 * unlisted

    def tocsr(self) -> csr_array:
        """(rows, classes), with 0 for the unlisted classes."""
        n_rows, n_listed = self.listed.shape
        starts = np.arange(n_rows + 1) * n_listed
        return csr_array((self.probabilities[:, :-1].flatten(), self.listed.flatten(), starts), self.shape)

    def toarray(self) -> np.ndarray:
        """(rows, classes) float32."""
        cells = np.multiply.outer(self.others_per_share.astype(np.float32), self.shares.astype(np.float32))
        np.put_along_axis(cells, self.listed, self.probabilities[:, :-1], axis=1)
        return cells


def probability_of(predictions: Predictions, classes: np.ndarray | int) -> np.ndarray:
    """(rows,): the predicted probability of one class for each row, or of the same class for all."""
    every_row = np.arange(len(predictions))
    if not isinstance(predictions, Shortlist):
        return predictions[every_row, classes]
    column = columns_of(predictions.listed, np.asarray(classes))
    if_unlisted = predictions.others_per_share * predictions.shares[classes]
    return np.where(column < predictions.listed.shape[1], predictions.probabilities[every_row, column], if_unlisted)


def dense_blocks(predictions: Predictions) -> Iterator[np.ndarray]:
    """The probabilities of all classes, a block of rows at a time."""
    for block in row_blocks(*predictions.shape):
        yield predictions[block].toarray() if isinstance(predictions, Shortlist) else predictions[block]
