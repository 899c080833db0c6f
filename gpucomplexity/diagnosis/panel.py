"""The panel of classifiers, each trained on some rows and asked about others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, issparse
from threadpoolctl import ThreadpoolController

from gpucomplexity_backends.workers import Workers

from . import models
from .features import Features as Space
from .features import dense
from .groups import at_most
from .splits import Split

FLOOR = 0.02
"""Added to a probability before its logarithm, so that no one member can veto a class."""
WIDTHS = (1.5, 4, 12)
"""The vote of the neighbour of rank r weighs exp(-r / width)."""
FEWEST_NEIGHBOURS = 12
KERNEL_ROWS = 3000
SVM_ROWS, SVM_CLASSES = 2000, 30
BOOSTING_CLASSES = 8
BOOSTING_WORK = 4e6
SMALL_WORK = 4e6
LOGISTIC_WORK = 1e8
"""All three are stored values times classes."""
DISCRIMINANT_WIDTH = 2048
WEIGHTED_ROWS, WEIGHTED_WIDTH = 20_000, 32


class Scores(NamedTuple):
    """What the members say about some rows."""

    members: tuple[str, ...]
    """The kind of each member. Several may be of one kind."""
    logits: np.ndarray
    """(members, rows, classes) float32, on the scale of log-probabilities."""
    importance: np.ndarray
    """(width,): the forests' weight on each coordinate."""


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities + FLOOR, dtype=np.float32)


@dataclass
class Panel:
    """Neighbours, kernels, trees and a linear model. Which take part depends only on the table's shape."""

    space: Space
    labels: np.ndarray
    seed: int
    workers: Workers

    def __post_init__(self) -> None:
        inputs, self.n_classes = self.space.inputs[: self.space.n_rows], int(self.labels.max()) + 1
        n, width = inputs.shape[0], np.inf if issparse(inputs) else inputs.shape[1]
        work = inputs.size * self.n_classes
        self.has_kernels = n <= 5 * KERNEL_ROWS
        self.is_small = self.has_kernels and work <= SMALL_WORK and not issparse(inputs)
        self.has_svm = n <= SVM_ROWS and self.n_classes <= SVM_CLASSES
        self.has_boosting = self.n_classes <= BOOSTING_CLASSES and work <= 4 * BOOSTING_WORK and width <= 1000
        self.has_discriminant = width <= min(DISCRIMINANT_WIDTH, n / 4) and n >= 8 * self.n_classes
        self.has_logistic = work <= LOGISTIC_WORK or not self.has_discriminant
        votes = len(WIDTHS)
        self.members = (
            "forest",
            *("forest", "naive Bayes") * self.is_small,
            *("linear",) * (self.has_discriminant + self.has_logistic),
            *("boosting",) * self.has_boosting,
            *("kernel",) * (self.has_svm + 4 * self.has_kernels),
            *("neighbours",) * votes,
            *("weighted neighbours",) * votes,
        )
        self._threads = ThreadpoolController()

    def held_out(self, splits: Sequence[Split]) -> Scores:
        """The scores of each split's test rows, in ascending order of rows. No row is in two of them."""
        rows = np.sort(np.concatenate([split.test for split in splits]))
        logits = np.empty((len(self.members), len(rows), self.n_classes), np.float32)
        places = [np.searchsorted(rows, split.test) for split in splits]

        def on_host(at: int) -> np.ndarray:
            train, test = splits[at]
            return self._fit(train, self.space.inputs[test], logits, places[at])

        with models.quietly():
            importances = self.workers.map(on_host, range(len(splits)))
        for (train, test), importance, place in zip(splits, importances, places):
            self._vote(
                train,
                self.space.graph.nearest_in_training(train, test),
                self.space.inputs[test],
                importance,
                logits,
                place,
            )
        return Scores(self.members, logits, np.mean(importances, axis=0))

    def _fit(self, train: np.ndarray, queries: Any, logits: np.ndarray, place: np.ndarray) -> np.ndarray:
        """Fill `place` of the logits for the members that need no search. Returns the coordinates' importance."""
        rng, inputs = np.random.default_rng([self.seed, len(train)]), self.space.inputs
        slots = iter(logits)
        if len(np.unique(self.labels[train])) < 2:
            logits[:, place] = logits_of(np.bincount(self.labels[train], minlength=self.n_classes) > 0)
            return np.zeros(inputs.shape[1])

        def sample(most: float) -> tuple[Any, np.ndarray, np.ndarray]:
            """Up to about `most` training rows, which include each class: inputs, labels from 0, and the classes."""
            firsts = train[np.unique(self.labels[train], return_index=True)[1]]
            rows = np.union1d(at_most(train, most, rng), firsts)
            classes, labels = np.unique(self.labels[rows], return_inverse=True)
            return inputs[rows], labels, classes

        def put(scores: np.ndarray, are_probabilities: bool = True) -> None:
            wide = np.zeros((len(place), self.n_classes), np.float32)
            wide[:, classes] = scores
            # From 0 to 1, a regression's scores span about as much as a probability's logits do.
            next(slots)[place] = logits_of(wide) if are_probabilities else -np.log(FLOOR) * np.clip(wide, -1, 2)

        known, labels, classes = sample(np.inf)
        probabilities, importance = models.forest(known, labels, queries, rng)
        put(probabilities)
        if self.is_small:
            put(models.random_forest(known, labels, queries, rng))
            put(models.naive_bayes(known, labels, queries))
        cells = inputs.size / inputs.shape[0] * self.n_classes
        if self.has_discriminant:
            put(models.discriminant(known, labels, queries))
        if self.has_logistic:
            put(models.logistic(*sample(max(LOGISTIC_WORK / cells, KERNEL_ROWS))[:2], queries))
        if self.has_boosting:
            with self._threads.limit(limits=1, user_api="openmp"):
                put(models.boosting(*sample(BOOSTING_WORK / cells)[:2], queries, rng))
        if self.has_svm:
            put(models.support_vectors(known, labels, queries))
        if self.has_kernels:
            known, labels, _ = sample(KERNEL_ROWS)
            weights = diags_array(self._weights(importance))
            found = models.kernel_ridge(known, labels, queries, [models.SMOOTH, models.LOCAL])
            found += models.kernel_ridge(known @ weights, labels, queries @ weights, [models.MEDIUM, models.LAPLACE])
            for scores in found:
                put(scores, are_probabilities=False)
        return importance

    def _weights(self, importance: np.ndarray) -> np.ndarray:
        """(width,): factors that make each coordinate's variance its importance. Nearly constant ones gain less."""
        variance = self.space.variance
        return np.sqrt(importance / np.maximum(variance, 0.05 * variance.mean() + 1e-12)).astype(np.float32)

    def _vote(
        self,
        train: np.ndarray,
        nearest_unique: np.ndarray,
        queries: Any,
        importance: np.ndarray,
        logits: np.ndarray,
        place: np.ndarray,
    ) -> None:
        """Fill `place` of the last logits, with the votes of the plain and of the weighted neighbours."""
        space = self.space
        if not len(train):
            return
        counts = np.zeros((len(space.graph.first), self.n_classes), np.float32)
        np.add.at(counts, (space.graph.unique_id[train], self.labels[train]), 1)
        known = at_most(np.unique(space.graph.unique_id[train]), WEIGHTED_ROWS, np.random.default_rng(self.seed))
        chosen = np.sort(np.argsort(-importance, kind="stable")[:WEIGHTED_WIDTH])
        weights = self._weights(importance)[chosen]
        found = space.graph.search(
            *(dense(part[:, chosen]) * weights for part in (space.inputs[space.graph.first[known]], queries))
        )
        slots = iter(logits[-2 * len(WIDTHS) :])
        for ids in nearest_unique, known[found.index]:
            rows, ranks = np.nonzero(ids >= 0)
            for width in WIDTHS:
                links = np.exp(-ranks / width, dtype=np.float32), (rows, ids[rows, ranks])
                votes = csr_array(links, shape=(len(place), len(counts))) @ counts
                next(slots)[place] = logits_of(votes / votes.sum(axis=1, keepdims=True))
