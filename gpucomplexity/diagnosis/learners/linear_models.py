"""Logistic and ridge regression in the array API, for all splits at once.

The splits share one matrix of inputs, and a mask says which rows each trains on. One product with the weights of all
splits therefore scores them all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gpucomplexity_backends import Array, Backend, to_host

from ..features import Features
from ..link import identity_and_losses, softmax_and_losses
from ..splits import Split
from ..tasks import Classification, Task
from .blocks import ComputedInputs, by_blocks, is_run, take_rows
from .lbfgs import Preconditioner, ridge_path

INTERCEPT = 3.0
"""The intercept is the weight of a constant input of this size. Inputs have a total variance of about 1."""
TOLERANCE = 2e-4
MIN_STEPS = 20
MAX_STEPS = 60
MAX_WORK = 4e9
"""Steps times outputs times the cells of all inputs. Between the two limits, the fits of a large table stop early,
which acts as a penalty."""
MAX_GRAM_WIDTH = 1024
MAX_CHEAP_WORK = 10_000
"""Inputs times classes, up to which logistic regression costs little beside the other learners."""
TILE_CELLS = 1 << 18
"""Scores are made for so many splits x outputs x rows at a time on the CPU, which then stay in its cache."""
LARGE_TILE_CELLS = 1 << 23
"""The same on a GPU, or for sparse inputs."""
TILES_AT_ONCE = 16
"""Each holds a gradient until they are added up."""

Tile = Callable[[], tuple[Any, Array, Array]]
"""Gives a block of the training rows: their inputs, their (outputs, rows) targets and their (splits, rows) masks."""


def is_logistic_dear(features: Features, task: Task) -> bool:
    """Whether logistic regression costs enough beside the other learners to be raced."""
    return features.width * task.n_outputs > MAX_CHEAP_WORK or features.embedding is not None


def solver_seconds(n_rows: int, width: float, n_outputs: int) -> float:
    """Roughly how long one core takes for one split and one penalty."""
    return 25 * n_rows * (width * (1e-10 + 4e-11 * n_outputs) + 4e-9 * n_outputs)


def linear_scores(
    backend: Backend,
    inputs: Any,
    task: Task,
    splits: Sequence[Split],
    penalties: Sequence[float],
    is_decorrelated: bool = False,
    least_squares: bool = False,
    finish: Callable[[Array], np.ndarray] = to_host,
) -> np.ndarray:
    """(penalties, rows, outputs): the scores of the splits' test rows. For classes they are logits.

    Each block of (rows, outputs) scores passes through `finish`, which brings it to the host.

    With `least_squares`, classes are fitted as numbers, and their scores lie near 0 and 1.

    Each fit minimises the sum of its losses plus `penalty` times half its squared weights, as scikit-learn's
    `LogisticRegression` and `Ridge` do. It starts from the previous penalty's weights.

    `inputs` is a float32 (rows, width) array on the backend's device, `ComputedInputs`, or a sparse matrix on the CPU.
    """
    xp = backend.xp
    is_logistic = isinstance(task, Classification) and not least_squares
    rows = np.unique(np.concatenate([split.train for split in splits]))
    if len(splits) > 1 and sum(len(split.train) for split in splits) == len(rows):  # they have nothing to share
        arguments = penalties, is_decorrelated, least_squares, finish
        return np.concatenate([linear_scores(backend, inputs, task, [each], *arguments) for each in splits], axis=1)
    n_models = len(splits) * task.n_outputs
    width = inputs.shape[1]
    tiles = _tiles(backend, inputs, task, splits, rows)
    link = softmax_and_losses if is_logistic else identity_and_losses
    training_share = np.mean([len(split.train) for split in splits]) / len(rows)
    curvature = float(training_share * (0.5 / task.n_outputs if is_logistic else 1.0))
    preconditioner = _preconditioner(backend, inputs, tiles, len(rows), curvature, is_decorrelated)
    work = task.n_outputs * (int(inputs.indptr[len(task.y)]) if issparse(inputs) else len(task.y) * width)
    max_steps = int(np.clip(MAX_WORK / work, MIN_STEPS, MAX_STEPS))

    def scores_of(weights: Array, points: Any) -> Array:
        return weights[:, :width] @ points.T + INTERCEPT * weights[:, width:]

    def objective(parameters: Array) -> tuple[Array, Array]:
        weights = xp.reshape(parameters, (n_models, width + 1))

        def on_tile(tile: Tile) -> tuple[Array, Array]:
            points, targets, masks = tile()
            scores = xp.reshape(scores_of(weights, points), (len(splits), task.n_outputs, -1))
            predictions, losses = link(xp, scores, targets)
            predictions -= targets
            predictions *= masks[:, None, :]
            residuals = xp.reshape(predictions, (n_models, -1))
            gradient = xp.concat([residuals @ points, INTERCEPT * xp.sum(residuals, axis=1, keepdims=True)], axis=1)
            return xp.vecdot(losses, masks), xp.reshape(gradient, parameters.shape)

        loss = xp.zeros_like(parameters[:, 0])
        gradient = xp.zeros_like(parameters)
        for first in range(0, len(tiles), TILES_AT_ONCE):
            for tile_loss, tile_gradient in backend.workers.map(on_tile, tiles[first : first + TILES_AT_ONCE]):
                loss += tile_loss
                gradient += tile_gradient
        return loss, gradient

    start = backend.full((len(splits), task.n_outputs * (width + 1)), 0.0, xp.float32)
    path = ridge_path(backend, objective, start, penalties, preconditioner, max_steps, TOLERANCE)
    found = [xp.reshape(parameters, (len(splits), task.n_outputs, width + 1)) for parameters in path]

    def of_split(at: int) -> np.ndarray:
        def score(points: Any) -> np.ndarray:
            return np.stack([finish(scores_of(weights[at, ...], points).T) for weights in found])

        return by_blocks(backend, inputs, splits[at].test, task.n_outputs, score)

    return np.concatenate([of_split(at) for at in range(len(splits))], axis=1)


def _tiles(backend: Backend, inputs: Any, task: Task, splits: Sequence[Split], rows: np.ndarray) -> list[Tile]:
    """The training rows in blocks. Each is kept after its first use, if all of them fit in half the memory limit."""
    cells = TILE_CELLS if backend.xp is np and not issparse(inputs) else LARGE_TILE_CELLS
    step = max(cells // (len(splits) * task.n_outputs), 512)
    is_copied = not issparse(inputs) and (isinstance(inputs, ComputedInputs) or not is_run(rows))
    if not issparse(inputs):
        step = min(step, max(8 * cells // inputs.shape[1], 512))
    masks = np.array([np.isin(rows, split.train, kind="table") for split in splits], np.float32)

    def tile(block: slice) -> tuple[Any, Array, Array]:
        targets = np.ascontiguousarray(task.targets(rows[block]).T)
        return take_rows(backend, inputs, rows[block]), backend.asarray(targets), backend.asarray(masks[:, block])

    tiles: list[Tile] = [partial(tile, slice(start, start + step)) for start in range(0, len(rows), step)]
    fits = 4 * len(rows) * (task.n_outputs + is_copied * inputs.shape[1]) <= backend.memory // 2
    return [cache(each) for each in tiles] if fits else tiles


def _preconditioner(
    backend: Backend, inputs: Any, tiles: list[Tile], n_rows: int, curvature: float, is_decorrelated: bool
) -> Callable[[float], Preconditioner]:
    """For a penalty, the inverse of the Hessian as it would be if all rows had one probability (Bohning's bound).

    It undoes the correlations among the inputs, which is most of what makes a fit slow. For sparse or very wide
    inputs, only their scales are undone.
    """
    xp = backend.xp
    blocks = (tile()[0] for tile in tiles)
    width = inputs.shape[1]
    intercept = curvature * n_rows * INTERCEPT**2
    is_diagonal = is_decorrelated or issparse(inputs) or width > min(MAX_GRAM_WIDTH, n_rows)
    if is_diagonal:
        squares = sum((block * block).sum(axis=0) if issparse(block) else xp.sum(block**2, axis=0) for block in blocks)
    else:
        squares = sum(xp.astype(block.T @ block, xp.float64) for block in blocks)

    def for_penalty(penalty: float) -> Preconditioner:
        if is_diagonal:
            inverse = 1 / (curvature * squares + penalty)
        else:
            ridge = penalty + 1e-6 * curvature * n_rows  # above the rounding of the float32 products
            hessian = curvature * squares + ridge * xp.eye(width, dtype=xp.float64, device=backend.device)
            inverse = xp.astype(xp.linalg.inv(hessian), xp.float32)

        def precondition(gradient: Array) -> Array:
            weights = xp.reshape(gradient, (-1, width + 1))
            slopes = weights[:, :width] * inverse if is_diagonal else weights[:, :width] @ inverse
            return xp.reshape(xp.concat([slopes, weights[:, width:] / (intercept + penalty)], axis=1), gradient.shape)

        return precondition

    return for_penalty
