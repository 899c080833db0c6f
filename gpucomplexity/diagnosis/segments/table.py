"""Finding rules on half of the groups, and testing and reporting them on the other half."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import intervals
from ..crossval import CrossValidation
from ..features import dense
from ..groups import at_most, class_sums
from ..problem import Problem
from ..tasks import Regression
from .conditions import Condition, conditions_on, promising_features, rule_text, values_of
from .search import MIN_RATIO, MIN_ROWS, MIN_UNEXPLAINED_GAP, Search, Totals, stands_out, unexplained_gap

MAX_SEGMENTS = 3
MAX_SEARCHED_ROWS = 8_000
MIN_GROUPS = 5
MIN_EXCESS = 0.03
"""By how much a segment's error exceeds the other rows'. For regression it is a share of the target's variance."""
MIN_SHARE_OF_ERROR = 0.05
"""The share of the whole error that would go if the model did as well in a segment as elsewhere."""
LEVEL = 0.995
MAX_SWAPPED_COSINE = -0.5
"""Below this, the features point to opposite classes on the two sides of a band. The bands along the borders of a
noisy XOR gave -0.8 or less, and bands of random labels across a straight border gave 0.8 or more."""
MAX_SWAPS = 3
"""The search goes on after so many such bands."""

Rule = tuple[Condition, ...]


class Segments(NamedTuple):
    table: pd.DataFrame
    """`Diagnosis.segments`."""
    of_row: np.ndarray
    """(rows,): the first segment that each row is in, or -1."""


def find_segments(problem: Problem, validation: CrossValidation) -> Segments:
    """The segments in which the out-of-fold predictions fail, in the order in which they were found."""
    features = problem.features
    is_held_out = validation.groups.shuffled_ranks(problem.rng("segments")) % 2 == 1
    of_row = np.full(features.n_rows, -1)
    lines = []
    for number, rule in enumerate(_rules(problem, validation, is_held_out)):
        inside = np.all(_masks(problem, rule), axis=1)
        of_row[inside & (of_row < 0)] = number
        tested = inside[validation.rows]
        scores = [_score(validation, is_held_out & part) for part in (tested, ~tested)]
        lines.append([rule_text(features, rule), inside.sum(), (is_held_out & tested).sum(), *scores])
    score = "rmse" if isinstance(problem.task, Regression) else "error"
    types = {"rule": "string", "rows": "int64", "held_out": "int64", score: float, f"{score}_elsewhere": float}
    return Segments(pd.DataFrame(lines, columns=list(types)).astype(types), of_row)


def _rules(problem: Problem, validation: CrossValidation, is_held_out: np.ndarray) -> Iterator[Rule]:
    """Each rule is sought among the rows that the earlier ones leave, and must hold up both there and among all."""
    searched = at_most(np.flatnonzero(~is_held_out), MAX_SEARCHED_ROWS, problem.rng("rows for segments"))
    held_out = all_held_out = np.flatnonzero(is_held_out)
    if problem.is_diffuse or not validation.is_learned or min(len(searched), len(held_out)) < 2 * MIN_ROWS:
        return
    losses = validation.task.smooth_losses(validation.predictions)
    labels = validation.task.y
    if isinstance(validation.task, Regression):  # a few far residuals must not steer the search
        losses = np.minimum(np.sqrt(losses), np.sqrt(np.quantile(losses, 0.99)))
        labels = np.zeros(len(losses), int)
    conditions, masks = _candidates(problem, validation.rows[searched], losses[searched])
    if not conditions:
        return
    for _ in range(MAX_SEGMENTS):
        rule = _best_rule(problem, validation.rows[searched], conditions, masks, losses[searched], labels[searched])
        if not rule:
            return
        holds = _masks(problem, rule)[validation.rows]
        inside = holds.all(axis=1)
        if not all(_fails(validation, rows, inside[rows], losses[rows]) for rows in (held_out, all_held_out)):
            return
        if labels.any() and _is_only_boundary(validation, held_out, rule, holds[held_out], losses[held_out]):
            return
        yield rule
        masks = masks[~inside[searched]]
        searched = searched[~inside[searched]]
        held_out = held_out[~inside[held_out]]


def _best_rule(
    problem: Problem,
    rows: np.ndarray,
    conditions: list[Condition],
    masks: np.ndarray,
    losses: np.ndarray,
    labels: np.ndarray,
) -> Rule:
    """The search's best rule for some `rows`, if any. A feature along which the classes swap is set aside."""
    for _ in range(MAX_SWAPS + 1):
        rule = tuple(conditions[at] for at in Search(conditions, masks, losses, labels).best())
        if not (labels.any() and _classes_swap_across(problem, rows, rule, labels)):
            return rule
        masks = masks * np.array([each.feature != rule[0].feature for each in conditions])
    return ()


def _classes_swap_across(problem: Problem, rows: np.ndarray, rule: Rule, labels: np.ndarray) -> bool:
    """Whether a rule is a band of one feature, on whose two sides the other features point to opposite classes.

    The band then holds a class boundary, as in XOR, although each side has all classes.
    """
    if len(rule) < 2 or rule[0].feature != rule[1].feature or any(each.is_category for each in rule):
        return False

    def covariances(is_beyond: np.ndarray) -> np.ndarray:
        """Between each class and each input, among the rows on one side."""
        sums = dense(class_sums(problem.features.inputs[rows[is_beyond]], labels[is_beyond], labels.max() + 1))
        shares = np.bincount(labels[is_beyond], minlength=len(sums)) / is_beyond.sum()
        return (sums - np.outer(shares, sums.sum(axis=0))).ravel()

    sides = ~_masks(problem, rule)[rows].T
    if sides.sum(axis=1).min() < MIN_ROWS:
        return False
    one, other = map(covariances, sides)
    return bool(one @ other < MAX_SWAPPED_COSINE * np.linalg.norm(one) * np.linalg.norm(other))


def _candidates(problem: Problem, rows: np.ndarray, losses: np.ndarray) -> tuple[list[Condition], np.ndarray]:
    """The conditions to try, and (rows, conditions) float32 masks of where they hold."""
    conditions = []
    masks = []
    for feature in promising_features(problem.features, rows, losses):
        values = values_of(problem.features, feature)[rows]
        for condition in conditions_on(problem.features, feature, values):
            conditions.append(condition)
            masks.append(condition.holds(values))
    return conditions, np.array(masks).T.astype(np.float32, order="C")


def _masks(problem: Problem, rule: Rule) -> np.ndarray:
    """(rows, conditions): where each holds."""
    return np.column_stack([each.holds(values_of(problem.features, each.feature)) for each in rule])


def _fails(validation: CrossValidation, rows: np.ndarray, inside: np.ndarray, losses: np.ndarray) -> bool:
    """Whether those `rows` that are `inside` do much worse, and not by chance. `losses` are as in `Search`."""
    if min(len(np.unique(validation.groups.group[rows[part]])) for part in (inside, ~inside)) < MIN_GROUPS:
        return False
    errors = validation.losses[rows]
    gap = errors[inside].mean() - errors[~inside].mean()
    if gap < MIN_EXCESS or gap * inside.sum() < MIN_SHARE_OF_ERROR * errors.sum():
        return False
    if _score(validation, rows[inside]) < MIN_RATIO * _score(validation, rows[~inside]):
        return False
    tested = losses if isinstance(validation.task, Regression) else errors
    high = tested[inside].mean()
    low = tested[~inside].mean()
    influence = np.where(inside, (tested - high) / inside.mean(), (low - tested) / (1 - inside.mean()))
    return bool(high - low > intervals.margin(influence, validation.groups.take(rows), LEVEL))


def _is_only_boundary(
    validation: CrossValidation, rows: np.ndarray, rule: Rule, holds: np.ndarray, losses: np.ndarray
) -> bool:
    """Whether a rule may do no more than fence in a class boundary. `holds` are its masks in these `rows`."""
    labels = validation.task.y[rows]
    n_failed = (~holds).sum(axis=1)

    def totals(*masks: np.ndarray) -> list[Totals]:
        found = Totals.of(np.column_stack(masks).astype(float), losses, labels, validation.task.n_outputs)
        return [found.only(at) for at in range(len(masks))]

    def gap(is_used: np.ndarray) -> float:
        just_outside = [is_used & ~mask & (n_failed == 1) for mask in holds.T]
        inside, *others = totals(is_used & (n_failed == 0), *just_outside)
        return float(unexplained_gap(inside, others)[0])

    if any(each.is_category and stands_out(*totals(mask, ~mask))[0] for each, mask in zip(rule, holds.T)):
        return False
    found = gap(np.ones(len(rows), bool))
    return found < MIN_UNEXPLAINED_GAP or found < intervals.jackknife_margin(gap, validation.groups.take(rows))


def _score(validation: CrossValidation, rows: np.ndarray) -> float:
    """The error of some tested rows, or their root mean squared error in the target's units."""
    metric = "rmse" if isinstance(validation.task, Regression) else "error"
    return validation.task.take(rows).score(metric, validation.decisions[rows])
