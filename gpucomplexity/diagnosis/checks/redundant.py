"""Features that are constant, or that repeat another."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data.validation.names import counted, listed, shown
from ..features import Features
from ..finding import Finding
from ..shortlists import row_blocks
from .base import Check, Evidence
from .words import is_or_are


class RedundantFeatures(Check):
    """Features are constant, or repeat another in other units or with other names."""

    topic = "redundant"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        calendar_parts = [part for parts in evidence.problem.features.table.dates.values() for part in parts[1:]]
        features = evidence.diagnosis.features.drop(calendar_parts)  # which the caller's table does not have
        constant = features.index[features["constant"]]
        repeats = features["copy_of"].dropna()
        parts = [f"Constant: {listed(constant, 3)}."] if len(constant) else []
        if len(repeats):
            more = f", and {len(repeats) - 1:,} more repeat others" if len(repeats) > 1 else ""
            parts.append(f"{shown(repeats.index[0])} repeats {shown(repeats.iloc[0])}{more}.")
        if count := len(constant) + len(repeats):
            headline = f"{counted(count, 'feature')} {is_or_are(count)} redundant."
            step = f"Drop {'it' if count == 1 else 'them'}."
            yield self.finding("note", headline, " ".join(parts), step, features=count)


def repeated_features(features: Features, is_constant: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(features,): the first feature that each repeats, in another unit or with other names for its categories; or -1.

    Such columns have proportional sums under random centred weights, and lack their values in the same rows.
    """
    weights = rng.standard_normal((8, features.n_rows))
    weights -= weights.mean(axis=1, keepdims=True)
    blocks = [slice(None)] if features.is_sparse else row_blocks(features.n_rows, features.width)
    sums = sum(weights[:, block] @ features.points[block] for block in blocks)
    sums = np.transpose(sums)[np.searchsorted(features.feature_of, np.arange(len(is_constant)))]
    for feature in np.flatnonzero((features.levels > 0) | features.is_text).tolist():
        sums[feature] = weights @ pd.factorize(features.column(feature))[0]
    varying = np.flatnonzero(~is_constant & sums.any(axis=1))
    sums = sums[varying]
    shapes = sums / np.take_along_axis(sums, np.abs(sums).argmax(axis=1)[:, None], axis=1)
    if features.table.missing is not None:
        shapes = np.hstack([shapes, (weights @ features.table.missing[features.order][:, varying]).T])
    order = np.argsort(shapes.sum(axis=1), kind="stable")
    runs = np.cumsum(np.abs(np.diff(shapes[order], axis=0, prepend=np.inf)).max(axis=1) > 1e-6)
    original = np.full(len(is_constant), -1)
    original[varying[order]] = pd.Series(varying[order]).groupby(runs).transform("min")
    return np.where(original == np.arange(len(original)), -1, original)
