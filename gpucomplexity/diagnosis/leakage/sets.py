"""Whether a few columns together give the target away, as the parts of a sum do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from ..groups import at_most
from ..intervals import wilson
from .column import Column
from .rules import (
    EXACT,
    Rule,
    fit_linear,
    full_tree,
    linear,
    linear_problem,
    log_linear,
    quadratic,
    smooth,
    unexplained,
)
from .target import LeakCandidate, Target

MAX_SIZE = 4
"""The most columns that count as a few."""
MAX_ROWS = 4000
ANY_FORM: list[Rule] = [full_tree, linear, log_linear, quadratic, smooth]
PROMISING = 0.25
"""If a tree on some columns leaves more than this share of the baseline's loss, the other rules are not tried."""


def set_suspect(columns: Sequence[Column], target: Target) -> LeakCandidate | None:
    """Two to `MAX_SIZE` of the `columns`, which come most important first. None of them can be spared."""
    sample = sample_of(target)
    if len(columns) < 3 or not sample.has_enough_observations:
        return None
    limit = set_limit(sample)
    for chosen, rules in _proposals(columns, sample):
        if (share := unexplained(chosen, sample, rules, limit)) > limit:
            continue
        for column in chosen[::-1]:
            fewer = [each for each in chosen if each is not column]
            enough = EXACT if sample.is_numeric and share < EXACT else limit  # an exact formula keeps its small terms
            if fewer and (without := unexplained(fewer, sample, rules, enough)) <= enough:
                chosen = fewer
                share = without
        if 1 < len(chosen) <= MAX_SIZE:
            return LeakCandidate(tuple(chosen), "everywhere", sample, share, sample.is_numeric and share < EXACT)
    return None


def sample_of(target: Target) -> Target:
    """The rows in which sets are sought."""
    return target.within(at_most(target.rows, MAX_ROWS, target.problem.rng("leaking sets")))


def set_limit(target: Target) -> float:
    """The share that a set may leave. Sets are chosen among many, so they must do better than a single column.

    For classes, the upper end of an interval must be within the tolerance.
    """
    if target.is_numeric:
        return target.tolerance / 2
    shares = np.linspace(0, target.tolerance, 51)
    return max((share for share in shares if wilson(share, target.baseline_loss)[1] <= target.tolerance), default=0.0)


def _proposals(columns: Sequence[Column], target: Target) -> Iterator[tuple[list[Column], list[Rule]]]:
    """Sets worth trying, each with the rules to try on it."""
    yield _largest_terms(columns, target, in_logs=False), [linear]
    if any(not column.is_category and column.values.min() > 0 for column in columns):
        yield _largest_terms(columns, target, in_logs=True), [log_linear]
    leading = columns[:MAX_SIZE]
    for size in range(2, len(leading) + 1):
        sets = list(combinations(leading, size))
        shares = [unexplained(each, target, [full_tree], PROMISING) for each in sets]
        if min(shares) <= PROMISING:
            yield list(sets[int(np.argmin(shares))]), ANY_FORM


def _largest_terms(columns: Sequence[Column], target: Target, in_logs: bool) -> list[Column]:
    """The columns whose terms vary most in a linear model of all. Importance can miss a small term, or a difference."""
    blocks, y = linear_problem(columns, target, in_logs)
    if (model := fit_linear(np.hstack(blocks), y, target.is_numeric)) is None:
        return list(columns[:MAX_SIZE])
    ends = np.cumsum([block.shape[1] for block in blocks])
    weights = np.split(np.atleast_2d(model.coef_).T, ends[:-1])
    sizes = np.array([(block @ weight).var(axis=0).sum() for block, weight in zip(blocks, weights)])
    return [columns[at] for at in np.argsort(-sizes, kind="stable")[: MAX_SIZE + 2]]
