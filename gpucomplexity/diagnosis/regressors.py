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


def held_out(space: Space, y: np.ndarray, splits: list[Split]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each member's (rows,) predictions of the splits' test rows, and the forest's importance of each feature.

    `y` is centred, so a split without training rows predicts 0.
    """
    inputs, seed = space.inputs, space.settings.random_state % 2**32
    splits = [split for split in splits if len(split.train) and len(split.test)]
    found = {name: np.zeros(len(y)) for name in MEMBERS if name in {*_models(inputs, 0, seed), "neighbours"}}

    def fit(split: Split) -> np.ndarray:
        known, asked = (inputs[rows].astype(np.float64) for rows in split)
        models = _models(inputs, len(split.train), seed)
        with threadpool_limits(1, "openmp"):
            for name, model in models.items():
                found[name][split.test] = model.fit(known, y[split.train]).predict(asked)
        space.runner.progress.advance(len(split.train))
        return models["forest"].feature_importances_

    with threadpool_limits(1, "blas"):
        importances = Workers(space.runner.resources.n_jobs or usable_cores()).map(fit, splits)
    for train, test in splits:
        nearest = space.search(space.points[train], space.points[test]).index[:, :NEIGHBOURS]
        found["neighbours"][test] = y[train][nearest].mean(axis=1)
    importance = sum(importances, np.zeros(len(space.feature))) / max(1, len(splits))
    return found, np.bincount(space.feature, importance)


def pooled(members: dict[str, np.ndarray], y: np.ndarray, splits: list[Split]) -> np.ndarray:
    """(rows,): Breiman's stacked regression. A split's weights, none negative, are fitted on the other rows."""
    columns, found = np.column_stack(list(members.values())), np.zeros(len(y))
    for train, test in (split for split in splits if len(split.train)):
        mean = y[train].mean()
        weights = nnls(columns[train] - mean, y[train] - mean, maxiter=1000)[0]
        found[test] = mean + (columns[test] - mean) @ (weights / max(1.0, weights.sum() / MOST_WEIGHT))
    return found
