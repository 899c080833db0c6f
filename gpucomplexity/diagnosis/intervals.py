"""Confidence intervals and tests for out-of-fold figures. Each group of rows counts as one observation."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from .groups import Groups

SHARED_TRAINING = 1.5
"""Folds train on each other's rows, so their errors vary more than independent ones (Bates, Hastie and Tibshirani).

The variance is multiplied by this. The factor is 1 for a model that ignores its training rows, and 2 for one that
predicts pairs of rows from each other.
"""
JACKKNIFE_BLOCKS = 20


def _variance_of_mean(values: np.ndarray, groups: Groups) -> float:
    """The cluster-robust variance of the mean of (rows,) values."""
    totals = np.bincount(groups.group, values - values.mean())
    return float(totals @ totals) * groups.count / max(groups.count - 1, 1) / len(values) ** 2


def _critical_value(n_observations: int, level: float) -> float:
    """How many standard errors lie below this quantile."""
    return float(stdtrit(max(n_observations - 1, 1), level) * np.sqrt(SHARED_TRAINING))


def margin(values: np.ndarray, groups: Groups, level: float = 0.975) -> float:
    """Half the width of a 95 % interval, by default, for the mean of (rows,) out-of-fold values."""
    return float(_critical_value(groups.count, level) * np.sqrt(_variance_of_mean(values, groups)))


def jackknife_margin(statistic: Callable[[np.ndarray], float], groups: Groups, level: float = 0.975) -> float:
    """The same for a statistic that is no mean, such as the average precision. It is given a mask of rows.

    The groups are dealt into blocks, and each block is left out in turn (Kott's delete-a-group jackknife).
    """
    n_blocks = min(JACKKNIFE_BLOCKS, groups.count)
    block = groups.shuffled_ranks(np.random.default_rng(0)) % n_blocks
    values = [statistic(block != left_out) for left_out in range(n_blocks)]
    return float(_critical_value(n_blocks, level) * np.sqrt((n_blocks - 1) * np.var(values)))


def is_positive(values: np.ndarray, groups: Groups, level: float = 0.975) -> bool:
    """Whether the mean of (rows,) out-of-fold values is above zero by more than chance allows.

    A few groups say little of chance. If each has several strata and a positive sum, rows are counted instead.
    """
    first_stratum = groups.strata[np.unique(groups.group, return_index=True)[1]]
    is_mixed = np.bincount(groups.group, groups.strata != first_stratum[groups.group]) > 0
    if is_mixed.all() and (np.bincount(groups.group, values) > 0).all():
        groups = Groups.of(groups.duplicate_set, groups.duplicate_set, groups.strata)
    return groups.count > 1 and bool(values.mean() > margin(values, groups, level))


def share_interval(flags: np.ndarray, groups: Groups) -> tuple[float, float]:
    """A 95 % interval for the share of (rows,) flags: Wilson's, with Korn and Graubard's effective sample size.

    If all flags are alike, that size comes from how much the groups share their strata.
    """
    varying = flags if flags.any() != flags.all() else groups.strata == np.bincount(groups.strata).argmax()
    size = min(len(flags), varying.var() / max(_variance_of_mean(varying, groups), 1e-300))
    return wilson(flags.mean(), max(size, 1), _critical_value(groups.count, 0.975))


def wilson(share: float, size: float, z: float = 1.96) -> tuple[float, float]:
    """Wilson's interval for a share of `size` independent observations."""
    middle = (share + z * z / (2 * size)) / (1 + z * z / size)
    reach = z * np.sqrt(share * (1 - share) / size + z * z / (4 * size * size)) / (1 + z * z / size)
    return float(np.clip(middle - reach, 0, share)), float(np.clip(middle + reach, share, 1))
