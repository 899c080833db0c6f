"""The pair of classes that is confused most."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.special import bdtrc

from ...data.validation.names import shown
from ..finding import Finding
from .base import POINT, Check, Evidence
from .words import percent

MIN_MISTAKES = 10


class ConfusedClasses(Check):
    """Two classes are confused more than their sizes explain."""

    topic = "confusion"
    tasks = ("classification",)
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        confusion = evidence.diagnosis.confusion
        counts = confusion.to_numpy()
        mistakes = mistakes_by_pair(counts)
        total = mistakes.sum()
        a, b = divmod(int(mistakes.argmax()), len(counts))
        if len(counts) < 3 or mistakes[a, b] < max(MIN_MISTAKES, 2 * POINT * total):
            return
        # Blind mistakes fall on a pair in proportion to the product of its sizes, or to their sum if any class will do.
        sizes = counts.sum(axis=1).astype(float)
        by_product = 2 * sizes[a] * sizes[b] / (sizes.sum() ** 2 - sizes @ sizes)
        by_sum = (sizes[a] + sizes[b]) / (sizes.sum() * (len(sizes) - 1))
        expected_share = max(by_product, by_sum)
        n_pairs = len(counts) * (len(counts) - 1) / 2
        if n_pairs * bdtrc(mistakes[a, b] - 1, total, expected_share) < 0.01:
            yield self.finding(
                "note",
                f"Classes {shown(confusion.index[a])} and {shown(confusion.index[b])} are confused most.",
                f"They account for {mistakes[a, b]:,} of the {total:,} errors, and for "
                f"{percent((sizes[a] + sizes[b]) / sizes.sum())} of the rows.",
                "Look for a feature that separates them, or merge them if the difference does not matter.",
                mistakes=mistakes[a, b],
            )


def mistakes_by_pair(counts: np.ndarray) -> csr_array:
    """(classes, classes), above the diagonal: how often either of two classes is taken for the other."""
    cells = csr_array(counts)
    return csr_array(triu(cells + cells.T, 1))
