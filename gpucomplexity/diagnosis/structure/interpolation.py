"""Rows that were made by interpolating between others of their class, as SMOTE and its relatives do."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import issparse

from gpucomplexity_backends import to_host

from ..features import Features, dense
from ..groups import at_most
from ..problem import Problem
from ..tasks import Classification

MAX_ANGLE = 1e-3
"""In radians. Three rows that bend by less are on a line, to within the rounding of a file."""
MIN_MOVED_COLUMNS = 3
"""Rows that differ in fewer columns line up by chance."""
DIMENSIONS = 12
"""Wider tables are projected at random, which keeps every line a line."""
MAX_DENOMINATOR = 12
"""On a grid, a row lies halfway or a third of the way between others. Interpolation picks any point."""
MIN_ROWS = 8
SAMPLE = 500
MAX_PAIRS = 1e8
"""Of neighbours, in the last and widest search of a class."""
MIN_SHARE = 0.05
MAX_COLUMNS = 200


def interpolated_rows(problem: Problem) -> np.ndarray:
    """(rows,): which rows are synthetic."""
    task = problem.task
    is_single_label = problem.features.dataset.outcomes is None
    classes = task.y if is_single_label else np.zeros(len(task.y), np.int64)
    found = _on_lines(problem.features, classes, problem.rng("interpolation"))
    if is_single_label and isinstance(task, Classification):
        found |= _off_the_grid(problem.features, classes)
    return found


class _Lines:
    """The test of whether a row lies between two others.

    It reads the columns that hold fractions, since oversamplers round the others back or vote on them.
    """

    def __init__(self, features: Features, sample: np.ndarray, rng: np.random.Generator) -> None:
        dataset = features.dataset
        self._values = dataset.values if dataset.is_sparse else to_host(dataset.values)
        self._order = features.order
        cells = self._values[self._order[sample]]
        has_fractions = (
            dense(abs(cells - (cells.rint() if issparse(cells) else np.rint(cells))).max(axis=0)).ravel() > 0
        )
        span = dense(cells.max(axis=0)).ravel().astype(float) / 2 - dense(cells.min(axis=0)).ravel() / 2
        self.columns = np.flatnonzero(has_fractions & (span > 1e-100))
        width = len(self.columns)
        self._axes = np.zeros((len(span), min(width, DIMENSIONS)))
        self._axes[self.columns] = np.eye(width) if width <= DIMENSIONS else rng.normal(size=(width, DIMENSIONS))
        self._axes[self.columns] /= span[self.columns, None]

    def _cells(self, rows: np.ndarray) -> Any:
        return self._values[self._order[rows]]

    def points(self, rows: np.ndarray) -> np.ndarray:
        """(rows, dimensions)."""
        parts = [self._cells(part) @ self._axes for part in np.array_split(rows, 1 + len(rows) // 2000)]
        return np.clip(np.nan_to_num(np.concatenate(parts)), -1e100, 1e100)

    def bends(self, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """(rows,): the least angle by which a path through each row and two of its (rows, k) neighbours bends."""
        needed, place = np.unique(np.column_stack([rows, neighbours]), return_inverse=True)
        points = self.points(needed)
        place = place.reshape(len(rows), -1)
        k = neighbours.shape[1]
        bends = np.full(len(rows), np.pi)
        for part in np.array_split(np.arange(len(rows)), min(len(rows), 1 + len(rows) * k * k // 500_000)):
            directions, lengths = _unit(points[place[part, 1:]] - points[place[part, :1]])
            cosines = (directions @ directions.transpose(0, 2, 1)).reshape(len(part), -1)
            each = np.arange(len(part))
            pair = cosines.argmin(axis=1)
            first, second = np.divmod(pair, k)
            bend = np.arccos(np.clip(-cosines[each, pair], -1, 1))
            way = lengths[each, first] / np.maximum(lengths[each, first] + lengths[each, second], 1e-300)
            steps = way[:, None] * np.arange(2, MAX_DENOMINATOR + 1)
            is_on_grid = (np.abs(steps - np.rint(steps)) < 1e-4).any(axis=1)
            has_moved = (self._cells(rows[part]) != self._cells(neighbours[part, first]))[:, self.columns]
            is_evidence = ~is_on_grid & (dense(has_moved.sum(axis=1)).ravel() >= MIN_MOVED_COLUMNS)
            bends[part] = np.where(is_evidence, bend, np.pi)
        return bends


def _unit(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vectors along the last axis, as directions and lengths."""
    lengths = np.linalg.norm(offsets, axis=-1)
    return offsets / np.maximum(lengths, 1e-300)[..., None], lengths


def _on_lines(features: Features, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows between two others. A class is searched if a sample of it has far more of them than near misses."""
    graph = features.graph
    found = np.zeros(len(graph.first), bool)
    sampled = at_most(np.arange(len(graph.first)), SAMPLE, rng)
    sample = graph.first[sampled]
    lines = _Lines(features, sample, rng)
    if len(lines.columns) >= MIN_MOVED_COLUMNS and len(sample) >= 2 * MIN_ROWS:
        bends = lines.bends(sample, graph.first[graph.nearest.index[sampled]])
        is_hit = bends < MAX_ANGLE
        is_near_miss = ~is_hit & (bends < 5 * MAX_ANGLE)
        if is_hit.sum() >= MIN_ROWS:
            hits = np.bincount(classes[sample], is_hit)
            near_misses = np.bincount(classes[sample], is_near_miss)
            for label in np.flatnonzero(hits > 2 * near_misses):
                members = np.flatnonzero(classes[graph.first] == label)
                found[members] = _search_class(features, lines, graph.first[members])
    return found[graph.unique_id]


def _search_class(features: Features, lines: _Lines, rows: np.ndarray) -> np.ndarray:
    """Which of a class's distinct rows lie between two others.

    Those that are found are set aside, which brings the ends of longer lines among the neighbours of the rest.
    """
    points = lines.points(rows)
    left = np.arange(len(rows))
    for is_wide in (False, False, False, True):
        if len(left) < 3:
            break
        k = max(32, int((MAX_PAIRS / len(left)) ** 0.5)) if is_wide else 32
        neighbours = features.graph.search(points[left], k=k).index
        left = left[lines.bends(rows[left], rows[left][neighbours]) >= MAX_ANGLE]
    is_between = ~np.isin(np.arange(len(rows)), left)
    return is_between & (is_between.mean() >= MIN_SHARE and not _is_a_curve(features, points[left]))


def _is_a_curve(features: Features, points: np.ndarray) -> bool:
    """Whether the supposed originals follow a line themselves, as when all columns are functions of one."""
    if len(points) < 3:
        return True
    directions = _unit(points[features.graph.search(points, k=2).index] - points[:, None])[0]
    return bool(np.median(np.abs(np.einsum("ij,ij->i", directions[:, 0], directions[:, 1]))) > 0.99)


def _off_the_grid(features: Features, classes: np.ndarray) -> np.ndarray:
    """The rows with long fractions where the others have round numbers, such as 2.371 meals a day.

    This finds oversamplers that draw each column on its own, as Weka's does. It takes several such columns, one of
    them a count or a code, and classes that the rows in question fill up to about the size of an untouched one.
    """
    nothing = np.zeros(features.n_rows, bool)
    numeric = np.flatnonzero(features.levels == 0).tolist()
    if features.dataset.is_sparse or len(numeric) > MAX_COLUMNS:
        return nothing
    is_synthetic = nothing.copy()
    mixed = []
    for feature in numeric:
        values = features.column(feature).astype(float).clip(-1e100, 1e100)
        is_long = (np.abs(values - values.round(3)) > 1e-7 * np.abs(values)) & ~features.is_missing(feature)
        count = is_long.sum()
        if MIN_ROWS <= count <= (1 - MIN_SHARE) * len(values) and len(np.unique(values[is_long])) > count / 2:
            mixed.append(values)
            is_synthetic |= is_long
    if len(mixed) < MIN_MOVED_COLUMNS or (~is_synthetic).sum() < 2 * MIN_ROWS:
        return nothing
    sizes = np.bincount(classes)
    originals = np.bincount(classes, ~is_synthetic)
    largest = originals.argmax()
    was_balanced = originals[largest] >= (1 - MIN_SHARE) * sizes[largest] and sizes.max() <= 1.5 * sizes[largest]
    has_count = any(_is_between_counts(values[is_synthetic], values[~is_synthetic]) for values in mixed)
    return is_synthetic & (was_balanced and has_count and originals[sizes > 0].min() >= 2)


def _is_between_counts(synthetic: np.ndarray, original: np.ndarray) -> bool:
    """Whether the originals have a few whole values, and the synthetic rows never leave their range."""
    levels = np.unique(original)
    is_count = len(levels) <= len(original) / 10 and (levels == np.rint(levels)).all()
    return bool(is_count and levels[0] <= synthetic.min() and synthetic.max() <= levels[-1])
