"""Whether the test rows differ from the training rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from ..features import Features
from ..finding import Finding
from ..groups import Groups
from ..intervals import wilson
from ..problem import Problem
from ..row_tables import are_outliers
from ..splits import random_folds
from ..tasks import Classification
from .base import Check, Evidence
from .words import percent

ENOUGH_ROWS = 1000


class Shift(Check):
    """The test rows differ from the training rows."""

    topic = "shift"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        d = evidence.diagnosis
        if evidence.holdout is None:
            return
        signs = []
        if d.test_error is not None and _has_more_error(evidence, evidence.holdout.losses):
            signs.append(f"Its error is {percent(d.test_error)}, against {percent(d.error)} in cross-validation.")
        graph = evidence.problem.features.graph
        flags = are_outliers(graph.test_nearest.distance, graph.nearest.distance)
        usual = _usual_outliers(evidence.problem, flags)
        if _has_more_outliers(flags, usual):
            signs.append(f"{percent(flags.mean())} of its rows are outliers, against {percent(usual)} in training.")
        if signs:
            step = (
                "Train on rows like the test set's; if it holds new subjects or sites, diagnose with those as groups."
            )
            yield self.finding("alarm", "The test set differs from the training rows.", " ".join(signs), step)


class CleanTestRows(Check):
    """The test rows show no leak and no shift."""

    topic = "test"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        holdout = evidence.holdout
        if holdout is None or evidence.found("test leak") or evidence.found("shift"):
            return
        told = "None of its rows duplicates a training row"
        if holdout.coincides.any():
            told = "Its rows repeat training rows only by chance"
        told += "." if holdout.error is None else f", and its error is {percent(holdout.error)}."
        yield self.finding("note", "The test set shows no leak and no shift.", told, "Keep it for the final score.")


def _has_more_error(evidence: Evidence, losses: np.ndarray) -> bool:
    n = len(losses)
    if isinstance(evidence.problem.task, Classification):
        low = wilson(losses.mean(), n)[0]
    else:
        low = losses.mean() - stdtrit(n - 1, 0.975) * losses.std(ddof=1) / np.sqrt(n)
    return bool(low > evidence.diagnosis.error_interval[1])


def _has_more_outliers(flags: np.ndarray, usual: float) -> bool:
    """Whether clearly more rows are flagged than twice the `usual` share, and five points."""
    return bool(wilson(flags.mean(), len(flags))[0] > 2 * usual + 0.05)


def _usual_outliers(problem: Problem, flags: np.ndarray) -> float:
    """The share of outliers to expect among new rows, with which the test rows' `flags` are compared.

    A scaling suits the rows that it was fitted to, so in a skewed or sparse table all new rows lie farther out. If the
    flags are many, training rows are therefore held out from the scaling too.
    """
    features = problem.features
    distance = features.graph.nearest.distance
    own = float(are_outliers(distance, distance)[features.graph.unique_id].mean())
    if not _has_more_outliers(flags, own):
        return own
    sets = problem.duplicates.family
    found = [np.zeros(0, bool)]
    for split in random_folds(Groups.of(sets, sets, np.zeros_like(sets)), 5, np.random.default_rng(0)).splits:
        if len(split.train) and len(split.test) and sum(map(len, found)) < ENOUGH_ROWS:
            known, asked = (features.table.with_rows(np.sort(features.order[rows])) for rows in split)
            graph = Features(known, asked, features.settings, features.runner).graph
            found.append(are_outliers(graph.test_nearest.distance, graph.nearest.distance))
    return max(own, float(np.concatenate(found).sum() / max(1, sum(map(len, found)))))
