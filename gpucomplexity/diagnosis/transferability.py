"""The measures `h_score` and `logme` of a view's points, which may be sparse."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..measures.transferability import ClassSums, log_evidence, points_with_products, shrinkage_h_score
from .features import dense
from .groups import at_most, class_sums, codes_of
from .problem import Problem

MAX_SIDE = 4096
"""A table with more rows and more columns than this is scored on a sample of so many rows."""


def transferability(problem: Problem) -> dict[str, float]:
    """Both scores of a view's points."""
    n_rows, width = problem.features.points.shape
    rows = np.arange(n_rows)
    if width > MAX_SIDE:
        rows = at_most(rows, MAX_SIDE, problem.rng("transferability"))
    points = problem.features.points_of(rows)
    if (embedding := problem.features.embedding) is not None:  # LogME depends on the origin
        points = embedding.origin + embedding.unit * points.astype(float)
    points = _narrowed(points)
    labels = codes_of(problem.task.y[rows])
    return {"h_score": h_score(points, labels, width), "logme": logme(points, labels)}


def _narrowed(points: Any) -> np.ndarray:
    """The points in a basis of their own span, if they have more columns than rows. Their products stay the same."""
    if points.shape[1] <= points.shape[0]:
        return dense(points)
    return points_with_products(np, dense(points @ points.T))


def _as_batch(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ClassSums, np.ndarray]:
    sizes = np.bincount(labels).astype(np.float64)
    return points[None].astype(np.float64, copy=False), lambda values: class_sums(values[0], labels)[None], sizes[None]


def h_score(points: np.ndarray, labels: np.ndarray, width: int) -> float:
    """The measure `h_score`, in `width` dimensions, of which the points may use fewer."""
    return float(shrinkage_h_score(np, *_as_batch(points, labels), width)[0])


def logme(points: np.ndarray, labels: np.ndarray) -> float:
    return float(log_evidence(np, *_as_batch(points, labels))[0])
