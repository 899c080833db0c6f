"""Further experiments, whose figures only the findings quote."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..api.request import Request
from ..data.parts import with_features, with_rows
from ..data.target import Target
from .estimate import Outcome, Trial
from .folds import Split, Units, at_most

MEASURES = ("mst", "kdn", "n2", "f1")
MEASURED_ROWS = 2000


@dataclass(frozen=True)
class Evidence:
    """What a diagnosis was made from."""

    trial: Trial
    outcome: Outcome
    has_groups: bool
    test_wrong: np.ndarray | None
    """Which were predicted wrongly, of the labelled test rows that copy no training row."""
    error_without_leaks: float | None


def complexity(trial: Trial) -> pd.DataFrame:
    """The `MEASURES` and their baselines, on a sample without copies."""
    space = trial.space
    distinct = trial.copies.distinct(trial.labels)[0]
    rows = np.union1d(at_most(distinct, MEASURED_ROWS, trial.rng(7)), np.unique(trial.labels, return_index=True)[1])
    resources = replace(space.runner.resources, progress=False)
    request = Request(with_rows(space.dataset, space.order[rows]), MEASURES, space.settings, resources)
    shuffled = Target(trial.rng(7).permutation(request.dataset.labels), request.dataset.classes)
    job = replace(request.job(None), other_targets=(shuffled,))
    with request.runner(1, baseline=True) as runner:
        runner.start(job)
        ledgers = dict(zip(("value", "shuffled"), runner.run(job)))
    table = {title: [ledger.values[name][0, 0] for name in MEASURES] for title, ledger in ledgers.items()}
    return pd.DataFrame(table, pd.Index(MEASURES, name="measure"))


def error_without(trial: Trial, features: np.ndarray, groups: np.ndarray | None) -> float | None:
    """The held-out error without the features of a mask; None if the others cannot tell any rows apart."""
    space = trial.space
    rest = with_features(space.dataset, np.flatnonzero(~features))
    if not space.varies[~features[space.feature]].any():
        return None
    other = Trial.of(rest, groups, space.settings, space.runner)
    return other.judged(other.panel.held_out(other.folds).logits).error


def nearest_neighbour_errors(trial: Trial) -> tuple[float, float]:
    """The nearest neighbour's error in plain random folds, and in those that keep groups and copies together."""
    space, labels, rng = trial.space, trial.labels, trial.rng(8)

    def error(folds: list[Split]) -> float:
        wrong = []
        for train, test in (fold for fold in folds if len(fold.train)):
            known, asked = rng.permutation(train), at_most(test, MEASURED_ROWS, rng)
            label_at = np.zeros(len(space.first), np.int64)
            label_at[space.unique_id[known]] = labels[known]
            wrong.append(label_at[trial.panel.known_neighbours(known, asked)[:, 0]] != labels[asked])
        return float(np.concatenate(wrong).mean()) if wrong else np.nan

    each = np.arange(len(labels))
    return error(Units(each, each, labels).folds(len(trial.folds), rng)), error(trial.folds)
