"""The rule under which the losses are highest, by a beam search.

Rows near a class boundary are hard in every table, and a rule can fence them in. Just outside such a rule each side
has mostly one class, and the features add as little there as inside. A rule for classes therefore counts only if the
model leaves much more of the classes' mix unexplained inside it than just outside. The exception is a
rule with a category that stands out by itself, such as a kind of contract, since no search drew its limits.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .conditions import Condition

MIN_ROWS = 15
MIN_SHARE = 0.01
MAX_SHARE = 0.6
"""A segment's least and greatest share of the rows. Past that, it is the other rows that stand out."""
MIN_RATIO = 1.5
"""A segment's error, or its root mean squared error, is at least this many times that of the other rows."""
MIN_UNEXPLAINED_GAP = 0.25
"""By how much the unexplained share of the classes' mix is higher in a segment than just outside."""
MIN_CATEGORY_RATIO = 2
MIN_CATEGORY_GAP = 0.07
"""A category stands out if its loss is so many times the other rows', and higher by about ten points of error."""
BEAM = 8


class Totals(NamedTuple):
    """Sums over each class in each of some sets of rows. Both have the shape (classes, sets)."""

    losses: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, masks: np.ndarray, losses: np.ndarray, labels: np.ndarray, n_classes: int) -> Totals:
        """`masks` is (rows, sets)."""
        places = labels, np.arange(len(labels))
        weights = losses.astype(masks.dtype), np.ones(len(labels), masks.dtype)
        return cls(*((csr_array((each, places), (n_classes, len(labels))) @ masks).astype(float) for each in weights))

    def without(self, part: Totals) -> Totals:
        return Totals(self.losses - part.losses, self.counts - part.counts)

    def only(self, at: int) -> Totals:
        """Those of one set."""
        return Totals(self.losses[:, [at]], self.counts[:, [at]])

    @property
    def size(self) -> np.ndarray:
        return self.counts.sum(axis=0)

    @property
    def mean(self) -> np.ndarray:
        return self.losses.sum(axis=0) / np.maximum(self.size, 1)


def stands_out(inside: Totals, outside: Totals) -> np.ndarray:
    """(sets,): whether a category would be worth naming for its loss alone."""
    return inside.mean >= np.maximum(MIN_CATEGORY_RATIO * outside.mean, outside.mean + MIN_CATEGORY_GAP)


def unexplained_gap(inside: Totals, just_outside: Sequence[Totals]) -> np.ndarray:
    """(sets,): how much more is unexplained inside than just outside, among the classes confused inside."""
    second_worst = np.sort(inside.losses, axis=0)[-2]
    weights = np.minimum((inside.losses + 1e-9) / (second_worst + 1e-9), 1)
    return _unexplained([inside], weights) - _unexplained(just_outside, weights)


def _unexplained(parts: Sequence[Totals], weights: np.ndarray) -> np.ndarray:
    """The loss, as a share of that of a model which knows only each part's shares of the classes (Gini's impurity).

    `weights` are those of each class's rows. One is added to both losses, so that parts of one class give about 1.
    """
    loss = np.ones(weights.shape[1])
    impurity = np.ones(weights.shape[1])
    for part in parts:
        counts = weights * part.counts
        total = counts.sum(axis=0)
        loss += (weights * part.losses).sum(axis=0)
        impurity += (total**2 - (counts**2).sum(axis=0)) / np.maximum(total - 1, 1) / 2
    return loss / impurity


class Search:
    """`masks` is (rows, conditions) float32, and says where each of the `conditions` holds.

    `losses` are half the Brier scores of `labels`, or for regression the absolute residuals, with every label 0.
    """

    def __init__(
        self, conditions: Sequence[Condition], masks: np.ndarray, losses: np.ndarray, labels: np.ndarray
    ) -> None:
        self._masks = masks
        self._kinds = [f"{each.feature} {each.relation}" for each in conditions]
        self._losses = losses
        self._labels = labels
        self._n_classes = int(labels.max()) + 1
        self._singles = Totals.of(masks, losses, labels, self._n_classes)
        self._all = Totals.of(np.ones((len(losses), 1)), losses, labels, self._n_classes)
        self._stands_out = stands_out(self._singles, self._all.without(self._singles))
        self._stands_out &= [each.is_category for each in conditions]

    def best(self) -> tuple[int, ...]:
        """The conditions of the best rule; none if no rule qualifies."""
        alone = self._gains(self._singles, [self._all.without(self._singles)], self._stands_out)
        rules: list[tuple[float, tuple[int, ...]]] = [(alone.max(), (int(alone.argmax()),))]
        rules += [self._best_partner(first) for first in self._beam()]
        gain, rule = max(rules)
        if gain > 0:  # the first condition was chosen before the second was known
            gain, rule = max((gain, rule), self._best_partner(rule[-1]))
        return rule if gain > 0 else ()

    def _beam(self) -> list[int]:
        """The conditions with the highest losses, no two of which differ only in their value."""
        order = np.argsort(-self._spread(self._singles), kind="stable")
        first_of_kind = np.sort(np.unique(np.take(self._kinds, order), return_index=True)[1])
        return order[first_of_kind[:BEAM]].tolist()

    def _best_partner(self, first: int) -> tuple[float, tuple[int, ...]]:
        """The best rule of two conditions that has this one, and its gain less what so many tries give by chance."""
        rows = np.flatnonzero(self._masks[:, first])
        if len(rows) < MIN_ROWS:
            return 0.0, ()
        both = Totals.of(self._masks[rows], self._losses[rows], self._labels[rows], self._n_classes)
        only_first = self._singles.only(first).without(both)
        gains = self._gains(both, [only_first, self._singles.without(both)], self._stands_out | self._stands_out[first])
        by_chance = 2 * np.log(len(gains)) * max(self._losses[rows].var(), self._losses.var())
        return gains.max() - by_chance, (first, int(gains.argmax()))

    def _spread(self, inside: Totals) -> np.ndarray:
        """The sum of squares of the losses that each set accounts for, where they are higher inside it."""
        outside = self._all.without(inside)
        return np.maximum(inside.mean - outside.mean, 0) ** 2 * inside.size * outside.size / len(self._losses)

    def _gains(self, inside: Totals, just_outside: Sequence[Totals], has_category: np.ndarray) -> np.ndarray:
        """`_spread`, or 0 for a set that is no segment."""
        share = inside.size / len(self._losses)
        qualifies = (inside.size >= MIN_ROWS) & (share >= MIN_SHARE) & (share <= MAX_SHARE)
        qualifies &= inside.mean >= MIN_RATIO * self._all.without(inside).mean
        if self._n_classes > 1:
            qualifies &= has_category | (unexplained_gap(inside, just_outside) >= MIN_UNEXPLAINED_GAP)
        return np.where(qualifies, self._spread(inside), 0)
