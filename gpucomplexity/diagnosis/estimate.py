"""The error within reach, and how it falls with the number of rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gpucomplexity_backends.properties import cached_property
from gpucomplexity_backends.workers import Workers, usable_cores

from ..data.dataset import Dataset
from ..data.validation.names import counted
from ..engine import Runner
from ..errors import InputError
from ..options import Resources, Settings
from .copies import Copies
from .folds import Split, Units, at_most
from .panel import Panel, Scores
from .pooling import cross_pooled
from .space import Space, is_held_sparse

FEWEST_ROWS = 10
MOST_CELLS = 30_000_000
"""Rows times classes. Each member of the panel holds a score for every cell."""
CURVE_PARTS = (8, 4, 2)
CURVE_ROWS = 10_000
"""The most rows on which a point of the learning curve is tested."""
LEAST_RECALL = 0.05


def fold_count(rows: int) -> int:
    """A small table can spare fewer rows, and afford more fits."""
    return 10 if rows < 500 else 5


def runner_for(datasets: list[Dataset], resources: Resources, curve: bool) -> Runner:
    """Its progress counts the rows that panels are fitted on, in their two stages. Sparse searches need the CPU."""
    rows = len(datasets[0].rows)
    passes = fold_count(rows) - 1 + curve * sum(2 / parts for parts in CURVE_PARTS)
    resources = replace(resources, backend="numpy") if any(map(is_held_sparse, datasets)) else resources
    return Runner(resources, round(2 * len(datasets) * rows * passes))


def check_size(dataset: Dataset) -> None:
    n, classes = len(dataset.rows), len(dataset.classes)
    if n < FEWEST_ROWS:
        raise InputError(f"X has {counted(n, 'row')}; holding some out takes at least {FEWEST_ROWS}")
    if n * classes > MOST_CELLS:
        raise InputError(
            f"X has {n:,} rows of {classes:,} classes, and the limit on their product is {MOST_CELLS:,}; "
            "pass a sample of the rows, or merge rare classes"
        )


@dataclass(frozen=True)
class Trial:
    """A table that is ready for cross-validation. Rows are in the order of its `Space`."""

    space: Space
    labels: np.ndarray
    copies: Copies
    units: Units
    panel: Panel

    @classmethod
    def of(cls, dataset: Dataset, groups: np.ndarray | None, settings: Settings, runner: Runner) -> Self:
        """`groups` has a code for each row of the dataset."""
        space, seed = Space(dataset, settings, runner), settings.random_state
        labels = dataset.labels[space.order]
        copies = Copies.of(space, labels)
        unit = np.unique(copies.kept_together if groups is None else groups[space.order], return_inverse=True)[1]
        if not unit.any():
            raise InputError("all rows of X are copies of one, so none can be held out; check how X was made")
        panel = Panel(space, labels, seed, Workers(runner.resources.n_jobs or usable_cores()))
        return cls(space, labels, copies, Units(unit, copies.kept_together, labels), panel)

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.panel.seed, purpose])

    @cached_property
    def folds(self) -> list[Split]:
        return self.units.folds(fold_count(len(self.labels)), self.rng(2))

    def judged(self, logits: np.ndarray) -> Outcome:
        """The pool's held-out predictions from held-out (members, rows, classes) logits."""
        return Outcome(cross_pooled(logits, self.labels, self.folds, self.rng(3)), self.labels, self.units)

    def member_errors(self, scores: Scores) -> pd.DataFrame:
        """The error of each kind of member on its own, least first."""
        errors = {}
        for kind in dict.fromkeys(scores.members):
            start = scores.members.index(kind)
            total = scores.logits[start : start + scores.members.count(kind)].sum(axis=0)
            errors[kind] = np.mean(total.argmax(axis=1) != self.labels)
        return pd.Series(errors).sort_values(kind="stable").rename_axis("model").to_frame("error")

    def learning_curve(self, outcome: Outcome) -> pd.DataFrame:
        """The error and Brier score after training on an eighth, a quarter and half the units, and those of `outcome`.

        Each half is predicted from part of the other. If only some rows are tested, their losses are shifted by how
        much easier than all rows `outcome` found them.
        """
        rng, n, points = self.rng(4), len(self.labels), []
        place, tested = self.units.dealt(rng), np.zeros(n, bool)
        tested[at_most(np.arange(n), CURVE_ROWS, rng)] = True
        last = np.column_stack([outcome.wrong, brier_scores(outcome.probabilities, self.labels)])
        shift = last.mean(axis=0) - last[tested].mean(axis=0)
        for parts in CURVE_PARTS:
            splits = [self.units.split(place % parts == side, tested & (place % 2 != side)) for side in (0, 1)]
            rows = round(np.mean([len(train) for train, _ in splits]))
            if rows < max(FEWEST_ROWS, 2 * self.panel.n_classes) or not all(len(part) for s in splits for part in s):
                continue
            side, labels = place[tested] % 2, self.labels[tested]
            halves = [Split(np.flatnonzero(side != at), np.flatnonzero(side == at)) for at in (0, 1)]
            pooled = cross_pooled(self.panel.held_out(splits).logits, labels, halves, rng)
            losses = np.mean([pooled.argmax(axis=1) != labels, brier_scores(pooled, labels)], axis=1)
            points.append((rows, *np.clip(losses + shift, 0, 1)))
        rows = round(np.mean([len(train) for train, _ in self.folds]))
        points = [*(point for point in points if point[0] < rows), (rows, outcome.error, last[:, 1].mean())]
        return pd.DataFrame(points, columns=["rows", "error", "brier"])


def brier_scores(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(rows,): half the squared distance from each label's indicator, which runs from 0 to 1."""
    misses = probabilities - (labels[:, None] == np.arange(probabilities.shape[1]))
    return np.einsum("ij,ij->i", misses, misses, dtype=float) / 2


def gain_from_doubling(curve: pd.DataFrame, rows: int, loss: str = "error") -> float:
    """How much the error should fall from `rows` to twice as many, by a weighted fit of a + b / sqrt(rows).

    The fit is to the column `loss`, which may be smoother than the error. The error falls by the same share.
    """
    if len(curve) < 2 or curve["rows"].nunique() < 2:
        return np.nan
    slope = np.polyfit(curve["rows"] ** -0.5, curve[loss], 1, w=curve["rows"] ** 0.5)[0]
    share = slope * (rows**-0.5 - (2 * rows) ** -0.5) / (curve[loss].iloc[-1] or 1)
    return float(np.clip(share, 0, 0.5) * curve["error"].iloc[-1])


@dataclass(frozen=True)
class Outcome:
    """Held-out (rows, classes) probabilities, and how good they are."""

    probabilities: np.ndarray
    labels: np.ndarray
    units: Units

    @cached_property
    def shares(self) -> np.ndarray:
        return np.bincount(self.labels) / len(self.labels)

    @cached_property
    def is_learnable(self) -> bool:
        """Whether the probabilities go with the labels, or beat the largest class, by more than chance allows."""
        offsets = self.probabilities - self.probabilities.mean(axis=0, dtype=float)
        agreement = offsets[np.arange(len(self.labels)), self.labels] - offsets @ self.shares
        saved = (self.probabilities.argmax(axis=1) == self.labels) * 1.0 - (self.labels == self.shares.argmax())
        return self.units.is_positive(agreement - 1e-6, level=0.995) or self.units.is_positive(saved)

    @property
    def is_recognised(self) -> np.ndarray:
        """(classes,): whether some of its rows are predicted rightly."""
        return 1 - self.class_errors(self.predicted) >= LEAST_RECALL

    @cached_property
    def predicted(self) -> np.ndarray:
        """The most probable classes; but the largest class for all rows, if nothing is learned and that does better."""
        best, largest = self.probabilities.argmax(axis=1), np.full(len(self.labels), self.shares.argmax())
        is_better = np.count_nonzero(best == self.labels) > np.count_nonzero(largest == self.labels)
        return best if self.is_learnable or is_better else largest

    @cached_property
    def wrong(self) -> np.ndarray:
        return self.predicted != self.labels

    @property
    def error(self) -> float:
        return float(self.wrong.mean())

    def class_errors(self, predicted: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels, predicted != self.labels) / np.bincount(self.labels)

    def figures(self) -> dict[str, Any]:
        return {
            "error": self.error,
            "error_interval": self.units.interval(self.wrong),
            "balanced_error": float(self.class_errors(self.predicted).mean()),
            "baseline_error": float(np.mean(self.labels != self.shares.argmax())),
        }
