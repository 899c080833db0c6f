"""Held-out predictions of a numeric target, by several kinds of model and by their pool."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge, RidgeCV
from threadpoolctl import threadpool_limits

from gpucomplexity_backends.workers import Workers, usable_cores

from .features import Features as Space
from .models import quietly
from .splits import Split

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
    return found, models["forest"].feature_importances_


def _by_neighbours(space: Space, y: np.ndarray, train: np.ndarray, points: Any) -> np.ndarray:
    return y[train][space.graph.search(space.points[train], points).index[:, :NEIGHBOURS]].mean(axis=1)


def held_out(space: Space, y: np.ndarray, splits: list[Split]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each member's (rows,) predictions of the splits' test rows, and the forest's importance of each feature.

    `y` is centred, so a split without training rows predicts 0.
    """
    splits = [split for split in splits if len(split.train) and len(split.test)]
    found = {
        name: np.zeros(space.inputs.shape[0])
        for name in MEMBERS
        if name in {*_models(space.inputs, 0, 0), "neighbours"}
    }
    with threadpool_limits(1, "blas"), quietly():
        workers = Workers(space.runner.resources.n_jobs or usable_cores())
        fits = workers.map(lambda split: _fitted(space, y, split.train, space.inputs[split.test]), splits)
    importance = np.zeros(len(space.feature_of))
    for (train, test), (guesses, own) in zip(splits, fits):
        for name, guess in (
            guesses
            | {
                "neighbours": _by_neighbours(
                    space, y, train, space.points[test] if test[0] < len(y) else space.test_points
                )
            }
        ).items():
            found[name][test] = guess
        importance += own
    return found, np.bincount(space.feature_of, importance / max(1, len(splits)))
