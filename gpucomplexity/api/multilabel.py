"""Multilabel targets. Each label becomes a two-class target of one job, so that the labels share their searches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.target import Target
from ..engine.job import Job, Values
from ..engine.ledger import Ledger

MADE_FROM = {"hardest_label": ["kdn", "n2"], "rank": ["kdn", "n2", "rank"]}
"""The scores under each label from which these columns of `hardness` are made. Any other is a mean of its own."""


def with_labels_of(job: Job, label_sets: Sequence[Target]) -> Job:
    """The job that measures each label separately, for each of the targets. Their codes stand for sets of labels."""
    outcomes = job.dataset.outcomes
    assert outcomes is not None
    labels = tuple(label for target in label_sets for label in outcomes.targets(target.labels))
    return replace(job, other_targets=labels, settings=replace(job.settings, per_class=False))


def mean_over_labels(job: Job, target: Target, ledgers: Sequence[Ledger]) -> Values:
    """Each measure's mean over the labels that vary in a subset. With `per_class`, each label's value follows it."""
    outcomes = job.dataset.outcomes
    assert outcomes is not None
    rows = job.selection.rows
    subsets = [target.labels] if rows is None else (target.labels[rows[at]] for at in range(job.selection.count))
    varies = np.stack([outcomes.counts(codes) % len(codes) > 0 for codes in subsets])
    count = varies.sum(axis=1, keepdims=True)
    found = {}
    for name in job.measures:
        values = np.column_stack([ledger.values[name] for ledger in ledgers])
        mean = np.where(varies, values, 0).sum(axis=1, keepdims=True) / np.where(count > 0, count, np.nan)
        found[name] = np.column_stack([mean, np.where(varies, values, np.nan)]) if job.settings.per_class else mean
    return found


def scores_over_labels(scores: dict[str, np.ndarray], columns: Sequence[str]) -> dict[str, np.ndarray]:
    """Combine (labels, rows) scores into each row's number of labels and its `columns`.

    ``scores["label"]`` has the labels themselves, as 0 and 1.
    """
    found = {name: values.mean(axis=0) for name, values in scores.items()} | {"n_labels": scores["label"].sum(axis=0)}
    if "hardest_label" in columns:
        has_top_kdn = scores["kdn"] == scores["kdn"].max(axis=0)
        found["hardest_label"] = np.where(has_top_kdn, scores["n2"], -1).argmax(axis=0)
    if "rank" in columns:  # equal sums of fractions can differ by rounding
        found["rank"] = np.lexsort([scores["rank"][0], -found["n2"], -found["kdn"].round(12)]).argsort() + 1
    return {name: found[name] for name in ("n_labels", *columns)}
