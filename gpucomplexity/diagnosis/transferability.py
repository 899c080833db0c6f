"""Two published scores of how well a linear head suits an embedding. Higher is easier, and neither is held out."""

from __future__ import annotations

from typing import Any

import numpy as np

from .estimate import Trial
from .folds import at_most
from .models import class_sums
from .space import dense

SIDE = 4096
"""A table with more rows and more columns than this is scored on a sample of so many rows."""


def transferability(trial: Trial) -> dict[str, float]:
    """Both scores of a view's points."""
    points, rows = trial.space.points, np.arange(len(trial.labels))
    rows = at_most(rows, SIDE, trial.rng(9)) if points.shape[1] > SIDE else rows
    points, labels = _narrowed(points[rows]), np.unique(trial.labels[rows], return_inverse=True)[1]
    width = trial.space.points.shape[1]
    return {"h_score": h_score(points, labels, width), "logme": logme(points, labels)}


def _narrowed(points: Any) -> np.ndarray:
    """The points in a basis of their own span, if they have more columns than rows. Their products stay the same."""
    if points.shape[1] <= points.shape[0]:
        return dense(points)
    values, vectors = np.linalg.eigh(dense(points @ points.T))
    return vectors * np.sqrt(np.maximum(values, 0))


def h_score(points: np.ndarray, labels: np.ndarray, width: int) -> float:
    """The shrinkage H-score (Bao et al.; Ibrahim et al.): (1 - a) trace(inverse(S) B).

    S is the Ledoit-Wolf covariance in `width` dimensions, of which the points may use fewer, and a its shrinkage.
    """
    centred, n = points - points.mean(axis=0), len(points)
    covariance = centred.T @ centred / n
    mean_variance, squares = np.trace(covariance) / width, np.sum(covariance**2)
    if not mean_variance:
        return 0.0
    spread = squares - width * mean_variance**2
    noise = (np.mean(np.sum(centred**2, axis=1) ** 2) - squares) / n
    shrinkage = np.clip(noise / spread, 0, 1) if spread > 0 else 0.0
    covariance = (1 - shrinkage) * covariance + shrinkage * mean_variance * np.eye(len(covariance))
    means = class_sums(centred, labels) / np.sqrt(np.bincount(labels))[:, None]
    between = np.sum(means @ np.linalg.pinv(covariance, hermitian=True) * means) / (n - 1)
    return float((1 - shrinkage) * between)


def logme(points: np.ndarray, labels: np.ndarray) -> float:
    """LogME (You et al.): the log evidence, for each row, of Bayesian ridge regression on each class's indicator."""
    n, sizes = len(points), np.bincount(labels)
    values, vectors = np.linalg.eigh(points.T @ points)
    kept = values > 1e-12 * values[-1]
    if not kept.any():
        return np.nan
    s = values[kept]
    explained = (class_sums(points, labels) @ vectors[:, kept]) ** 2 / s
    rest = np.maximum(sizes - explained.sum(axis=1), 0)
    alpha, beta = np.ones((2, len(sizes)))
    for _ in range(11):
        ratio = (alpha / beta)[:, None]
        freedom = np.sum(s / (s + ratio), axis=1)
        length = np.sum(explained * s / (s + ratio) ** 2, axis=1)
        residual = np.sum(explained * (ratio / (s + ratio)) ** 2, axis=1) + rest
        alpha, beta = freedom / (length + 1e-12), (n - freedom) / (residual + 1e-12)
    evidence = n * np.log(beta / (2 * np.pi)) - np.log1p((beta / alpha)[:, None] * s).sum(axis=1)
    return float(np.mean(evidence - beta * residual - alpha * length) / (2 * n))
