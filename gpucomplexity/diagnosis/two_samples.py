"""Tests of whether test rows differ from training rows, where rows may come in groups."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit
from scipy.stats import hypergeom


@dataclass(frozen=True)
class TwoSamples:
    """The test rows are taken to come in groups like those of the training rows."""

    group: np.ndarray
    """(training rows,): each one's group."""
    level: float
    """Of each test."""

    def among(self, rows: np.ndarray) -> TwoSamples:
        return replace(self, group=self.group[rows])

    def design_effect(self, values: np.ndarray) -> float:
        """How many rows are worth one independent row, for the mean of these values of the training rows (Kish).

        A few groups give only a rough estimate, so it is raised as Student's t is over the normal quantile.
        """
        deviations = values - values.mean()
        n_groups = np.count_nonzero(np.bincount(self.group))
        if not deviations.any() or n_groups < 2:
            return 1.0
        totals = np.bincount(self.group, deviations)
        excess = max(totals @ totals / (deviations @ deviations) - 1, 0)
        return float(1 + excess * (stdtrit(n_groups - 1, self.level) / ndtri(self.level)) ** 2)

    def shares_differ(
        self, flags: np.ndarray, test_flags: np.ndarray, clustered_like: np.ndarray | None = None
    ) -> bool:
        """Fisher's exact test. Flags that training hardly has take their design effect from `clustered_like`."""
        effect = self.design_effect(flags if clustered_like is None else clustered_like)
        counts = flags.sum(), (~flags).sum(), test_flags.sum(), (~test_flags).sum()
        yes, no, test_yes, test_no = (round(count / effect) for count in counts)
        shape = yes + no + test_yes + test_no, yes + test_yes, test_yes + test_no
        return bool(2 * min(hypergeom.cdf(test_yes, *shape), hypergeom.sf(test_yes - 1, *shape)) < self.level)
