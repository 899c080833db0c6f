"""A split's columns as trees take them. All that reads the target is learned from the training rows alone.

A number is its rank, with NaN where it is missing. A category of few levels keeps its codes. One of many levels
becomes the count of each level and its cross-fitted mean target, and so do integers that turn out to be codes.
A text is its leading coordinates.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from ..features import dense
from ..groups import codes_of
from ..problem import Problem
from ..screening import chi_squares
from ..splits import Split
from ..tasks import Classification, Task

MAX_FEW_LEVELS = 24
MIN_FEATURES = 100
MAX_FEATURES = 400
"""Of a wide table, trees get the 100 features that say most alone, and up to 400 that say more than chance."""
MAX_ENCODED_CLASSES = 8
"""A level's mean target has a column for each of so many of the largest classes."""
PRIOR_ROWS = 10
"""A level's mean target is pulled towards the overall one as by so many rows."""
ENCODING_FOLDS = 5
TEXT_COORDINATES = 16
SMOOTH_BINS = 24
MIN_CODE_Z = 5
"""Integers count as codes if their values explain so many standard errors more of the target than their order does."""


class TreeInputs(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    """Both are float32, of shape (rows, columns)."""
    feature_of: np.ndarray
    """(columns,): the feature that each column comes from."""
    is_category: np.ndarray
    """(columns,): which hold the codes of a few levels."""


def tree_inputs(problem: Problem, split: Split, codes: Collection[int] | None = None) -> TreeInputs:
    """`codes` are the integer features to take as codes too. By default they are those that seem to be."""
    features = problem.features
    rows = np.concatenate(split)
    n_train = len(split.train)
    targets = encoded_targets(problem.task, split.train)
    inner_fold = problem.groups.take(split.train).shuffled_ranks(problem.rng("target encoding")) % ENCODING_FOLDS
    columns = []
    feature_of = []
    is_category = []
    chosen = screened_features(problem, split.train).tolist()
    if codes is None:
        codes = code_features(problem, split.train, chosen)
    for feature in chosen:
        levels = features.levels[feature]
        values = features.ranks(feature, rows)
        own = [] if levels > MAX_FEW_LEVELS else [values]
        if features.is_text[feature]:
            first = np.searchsorted(features.feature_of, feature)
            count = min(TEXT_COORDINATES, np.count_nonzero(features.feature_of == feature))
            own = list(dense(features.inputs[:, first : first + count])[rows].T)
        if levels > MAX_FEW_LEVELS or feature in codes:
            own += _count_and_mean_target(np.nan_to_num(values, nan=-1).astype(np.int64) + 1, targets, inner_fold)
        columns += own
        feature_of += [feature] * len(own)
        is_category += [2 < levels <= MAX_FEW_LEVELS] * len(own)
    table = np.array(columns, np.float32).T
    return TreeInputs(table[:n_train], table[n_train:], np.array(feature_of), np.array(is_category))


def encoded_targets(task: Task, rows: np.ndarray) -> np.ndarray:
    """(rows, a few): the target, or the indicators of the largest classes but the very largest."""
    if not isinstance(task, Classification):
        return task.targets(rows)
    classes = np.argsort(-task.shares, kind="stable")[1 : MAX_ENCODED_CLASSES + 1]
    return (task.y[rows, None] == classes).astype(np.float32)


def screened_features(problem: Problem, train: np.ndarray) -> np.ndarray:
    """The features that trees get, ascending: those whose value, or its size, goes most with the target."""
    features = problem.features
    if len(features.names) <= MIN_FEATURES:
        return np.arange(len(features.names))
    statistic = chi_squares(features, problem.task, train)
    degrees = max(problem.task.n_outputs, 2)
    by_chance = degrees + 4 * np.sqrt(2 * degrees) + 2 * np.log(len(statistic))
    most = MIN_FEATURES if problem.is_diffuse else MAX_FEATURES
    count = np.clip(np.count_nonzero(statistic > by_chance), MIN_FEATURES, most)
    return np.sort(np.argsort(-statistic, kind="stable")[:count])


def code_features(problem: Problem, train: np.ndarray, among: Iterable[int] | None = None) -> list[int]:
    """The integer features that seem to be codes, among some features or among those that trees get."""
    features = problem.features
    targets = encoded_targets(problem.task, train)
    found = []
    for feature in screened_features(problem, train).tolist() if among is None else among:
        is_integer = not features.levels[feature] and not features.is_text[feature] and features.is_whole(feature)
        if is_integer and code_evidence(features.ranks(feature, train), targets) > MIN_CODE_Z:
            found.append(feature)
    return found


def code_evidence(ranks: np.ndarray, targets: np.ndarray) -> float:
    """A z-score for whether rows with one value share their target more than rows with nearby values do.

    It is the sum, over pairs of rows with one value, of the products of their residuals from a step function.
    """
    is_known = ~np.isnan(ranks)
    value = codes_of(ranks[is_known])
    counts = np.bincount(value)
    if len(counts) <= 2 * SMOOTH_BINS or len(counts) > len(value) / 2:
        return 0.0
    step = value * SMOOTH_BINS // len(counts)
    total = variance = 0.0
    for target in targets[is_known].T:
        residuals = target - (np.bincount(step, target) / np.bincount(step))[step]
        squares = np.bincount(value, residuals**2)
        total += np.sum(np.bincount(value, residuals) ** 2 - squares)
        variance += 2 * np.sum(squares**2 - np.bincount(value, residuals**4))
    return total / np.sqrt(max(variance, 1e-12))


def _count_and_mean_target(codes: np.ndarray, targets: np.ndarray, inner_fold: np.ndarray) -> list[np.ndarray]:
    """Columns for the training rows and then the test rows. A training row's mean leaves out its own inner fold."""
    train, test = codes[: len(targets)], codes[len(targets) :]
    n_levels = codes.max() + 1
    cell = inner_fold * n_levels + train

    def by_fold_and_level(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(cell, weights, ENCODING_FOLDS * n_levels).reshape(ENCODING_FOLDS, n_levels)

    counts = by_fold_and_level(None)
    columns = [counts.sum(axis=0)[codes] + (np.arange(len(codes)) >= len(train))]  # each row counts itself
    for target in targets.T:
        sums = by_fold_and_level(target - target.mean())
        cross_fitted = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts + PRIOR_ROWS)
        fitted = sums.sum(axis=0) / (counts.sum(axis=0) + PRIOR_ROWS)
        columns.append(np.concatenate([cross_fitted.ravel()[cell], fitted[test]]))
    return columns
