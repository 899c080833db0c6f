"""What the order of the rows says: whether neighbours in the file are alike, for a reason other than sorting."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import f as f_distribution

from ..features import Features
from ..groups import codes_of
from ..problem import Problem
from .names import is_time

MIN_ROWS = 100
MIN_RUN = 20
"""A shorter run of a sorted file is too short to have an order of its own."""
MIN_Z = 4.0
MAX_P = 1e-4
MAX_COARSE_LEVELS = 12
"""Sorting by a column of few values leaves runs, which need not ascend: they may be categories in any order."""
MIN_STRETCH = 2
"""A column that is constant but for single rows has few stretches too, and the file is not sorted by it."""
NEIGHBOURS = 5


class FileOrder(NamedTuple):
    """An order that holds more than sorting explains."""

    place: np.ndarray
    """(rows,): how far down each row is, from 0 to 1. In a sorted file that counts within its run of equal keys."""
    is_sorted: bool


def file_order(problem: Problem) -> FileOrder | None:
    """None for a file that is shuffled, merely sorted, or an enumeration."""
    features = problem.features
    n_rows = features.n_rows
    in_file = np.argsort(features.position)
    if n_rows < MIN_ROWS or not _has_structure(problem, np.argsort(in_file) / n_rows) or _is_enumeration(features):
        return None
    run = _runs_of_sort_keys(problem, in_file)
    sizes = np.bincount(run)
    if np.median(sizes[run]) < MIN_RUN:
        return None
    # A run's rows are spread evenly, and from a random start, so that short runs favour no place.
    start = problem.rng("file order").random(len(sizes)) if len(sizes) > 1 else np.zeros(1)
    place = np.empty(n_rows)
    place[in_file] = (np.arange(n_rows) - np.searchsorted(run, run) + start[run]) / sizes[run]
    is_sorted = len(sizes) > 1
    return None if is_sorted and not _has_structure(problem, place) else FileOrder(place, is_sorted)


def blocks_of(place: np.ndarray) -> np.ndarray:
    """(rows,): the numbers of 20 to 100 stretches of equal length, from places between 0 and 1."""
    return codes_of((place * np.clip(len(place) // 200, 20, 100)).astype(np.int64))


def _has_structure(problem: Problem, place: np.ndarray) -> bool:
    """Whether the places are anything but random. It costs next to nothing, and spares shuffled files the screen.

    Either the target drifts, or similar rows lie close together, or similar rows agree more when they do.
    """
    block = blocks_of(place)
    if _differs_between(block, problem.task.y):
        return True
    graph = problem.features.graph
    rows = graph.first
    nearest = rows[graph.nearest.index[:, :NEIGHBOURS]]
    if not nearest.size:
        return False
    chance = np.mean(np.bincount(block)[block]) / len(block)
    shared = np.mean(block[nearest[:, 0]] == block[rows])
    if shared - chance > MIN_Z * np.sqrt(2 * chance / len(rows)):  # twice the variance, since many pairs are mutual
        return True
    strata = problem.task.strata
    disagrees = (strata[nearest] != strata[rows, None]).ravel()
    gaps = np.abs(place[nearest] - place[rows, None]).ravel()
    covariance = np.mean((gaps - gaps.mean()) * disagrees)
    return bool(covariance > MIN_Z * gaps.std() * disagrees.std() * np.sqrt(2 / len(gaps)))


def _differs_between(block: np.ndarray, y: np.ndarray) -> bool:
    """An analysis of variance."""
    sizes = np.bincount(block)
    totals = np.bincount(block, y - y.mean())
    between = totals @ (totals / sizes)
    within = max(len(y) * y.var() - between, 1e-300)
    degrees = len(sizes) - 1, len(y) - len(sizes)
    return bool(between / degrees[0] > f_distribution.isf(MAX_P, *degrees) * within / degrees[1])


def _is_enumeration(features: Features) -> bool:
    """Whether the table lists combinations of a few values, each once. Observations of them would repeat."""
    if len(features.graph.first) < features.n_rows or features.dataset.is_sparse:
        return False
    return all(len(np.unique(features.column(at))) <= MAX_COARSE_LEVELS for at in range(len(features.names)))


def _runs_of_sort_keys(problem: Problem, in_file: np.ndarray) -> np.ndarray:
    """(rows,) in the file's order: ascending numbers of the runs in which all columns that it is sorted by are equal.

    Each key splits the runs of those before it, as in a sort by several columns.
    """
    run = np.zeros(len(in_file), np.int64)
    while np.median(np.bincount(run)[run]) >= MIN_RUN:
        for values, is_category in _possible_keys(problem, in_file):
            if _is_sorted_within(run, values, is_category):
                has_changed = (values[1:] != values[:-1]) & ~(np.isnan(values[1:]) & np.isnan(values[:-1]))
                run = np.r_[0, np.cumsum(has_changed | (np.diff(run) > 0))]
                break
        else:
            break
    return run


def _possible_keys(problem: Problem, in_file: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """The targets and features in the file's order, and whether each is a category. A time explains nothing away."""
    features = problem.features
    dataset = features.dataset
    labels = dataset.labels[features.order][in_file]
    if dataset.outcomes is None:
        yield labels.astype(float), True
    else:
        yield from ((column[labels].astype(float), False) for column in dataset.outcomes.values.T)
    for at, name in enumerate(() if problem.is_diffuse else features.names):
        if not is_time(name):
            values = np.where(features.is_missing(at), np.nan, features.column(at))
            yield values[in_file], bool(features.levels[at])


def _is_sorted_within(run: np.ndarray, values: np.ndarray, is_category: bool) -> bool:
    """Whether the values change within the runs, and only ever rise, only ever fall, or never come back."""
    is_known = ~np.isnan(values)
    run = run[is_known]
    values = values[is_known]
    is_inside = np.diff(run) == 0
    rises = np.count_nonzero(is_inside & (values[1:] > values[:-1]))
    falls = np.count_nonzero(is_inside & (values[1:] < values[:-1]))
    if not rises or not falls:
        return bool(rises or falls)
    if rises + falls > len(values) / 2:
        return False
    codes = codes_of(values)
    if not is_category and codes.max() >= MAX_COARSE_LEVELS:
        return False
    if rises + falls > np.count_nonzero(codes != np.bincount(codes).argmax()) / MIN_STRETCH:
        return False
    # Two sorted files that were joined, such as a training and a test set, have each value in two stretches.
    stretches = 1 + np.count_nonzero(~is_inside) + rises + falls
    return bool(stretches <= 2 * len(np.unique(run * len(values) + codes)))
