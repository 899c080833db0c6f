"""Held-out predictions of a numeric target, by several kinds of model and by their pool."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import issparse
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge, RidgeCV
from threadpoolctl import threadpool_limits

from gpucomplexity_backends.workers import Workers, usable_cores

from .folds import Split
from .models import quietly
from .space import Space

MEMBERS = ("linear", "boosting", "forest", "neighbours")
NEIGHBOURS, TREE_ROWS, BOOSTED_WIDTH = 10, 5000, 500
"""How many neighbours vote, how many rows a tree of the forest draws, and the widest table that is boosted."""
MOST_WEIGHT = 1.5
"""Of all members together. Over 1 it undoes their shrinkage; unlimited, it would magnify a nearly constant one."""


def _models(inputs: Any, rows: int, seed: int) -> dict[str, Any]:
    is_dense = not issparse(inputs)
    sample = {"bootstrap": True, "max_samples": TREE_ROWS} if rows > TREE_ROWS else {}
    share = 1.0 if inputs.shape[1] <= 50 else "sqrt"
    models = {
        "linear": RidgeCV(np.logspace(-6, 4, 11)) if is_dense and rows > 2 else Ridge(),
        "forest": ExtraTreesRegressor(50, min_samples_leaf=2, max_features=share, random_state=seed, **sample),
    }
    if is_dense and inputs.shape[1] <= BOOSTED_WIDTH:
        models["boosting"] = HistGradientBoostingRegressor(
            max_leaf_nodes=8, min_samples_leaf=5, early_stopping=False, random_state=seed
        )
    return models


def _fitted(space: Space, y: np.ndarray, train: np.ndarray, asked: Any) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The models' predictions of some inputs, and the forest's importance of each coordinate."""
    known, asked = space.inputs[train].astype(np.float64), asked.astype(np.float64)
    models = _models(known, len(train), space.settings.random_state % 2**32)
    with threadpool_limits(1, "openmp"):
        found = {name: model.fit(known, y[train]).predict(asked) for name, model in models.items()}
    space.runner.progress.advance(len(train))
    return found, models["forest"].feature_importances_


def _by_neighbours(space: Space, y: np.ndarray, train: np.ndarray, points: Any) -> np.ndarray:
    return y[train][space.search(space.points[train], points).index[:, :NEIGHBOURS]].mean(axis=1)


def held_out(space: Space, y: np.ndarray, splits: list[Split]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each member's (rows,) predictions of the splits' test rows, and the forest's importance of each feature.

    `y` is centred, so a split without training rows predicts 0.
    """
    splits = [split for split in splits if len(split.train) and len(split.test)]
    found = {name: np.zeros(len(y)) for name in MEMBERS if name in {*_models(space.inputs, 0, 0), "neighbours"}}
    with threadpool_limits(1, "blas"), quietly():
        workers = Workers(space.runner.resources.n_jobs or usable_cores())
        fits = workers.map(lambda split: _fitted(space, y, split.train, space.inputs[split.test]), splits)
    importance = np.zeros(len(space.feature))
    for (train, test), (guesses, own) in zip(splits, fits):
        for name, guess in (guesses | {"neighbours": _by_neighbours(space, y, train, space.points[test])}).items():
            found[name][test] = guess
        importance += own
    return found, np.bincount(space.feature, importance / max(1, len(splits)))


def _stacked(known: np.ndarray, y: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Breiman's stacked regression of (rows, members) predictions. No weight is negative."""
    mean = y.mean()
    weights = nnls(known - mean, y - mean, maxiter=1000)[0]
    return mean + (asked - mean) @ (weights / max(1.0, weights.sum() / MOST_WEIGHT))


def pooled(members: dict[str, np.ndarray], y: np.ndarray, splits: list[Split]) -> np.ndarray:
    """(rows,): the members' held-out predictions, stacked. A split's weights are fitted on the other rows."""
    columns, found = np.column_stack(list(members.values())), np.zeros(len(y))
    for train, test in (split for split in splits if len(split.train)):
        found[test] = _stacked(columns[train], y[train], columns[test])
    return found


def pool_at(space: Space, y: np.ndarray, members: dict[str, np.ndarray], points: Any) -> np.ndarray:
    """The pool's predictions of new points. Its models see all rows, and its weights the held-out `members`."""
    rows = np.arange(len(y))
    with threadpool_limits(1, "blas"):
        found = _fitted(space, y, rows, space.inputs_of(points))[0]
    found["neighbours"] = _by_neighbours(space, y, rows, points)
    return _stacked(np.column_stack(list(members.values())), y, np.column_stack([found[name] for name in members]))
