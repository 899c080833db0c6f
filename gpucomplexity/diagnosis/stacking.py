"""Stacking: one prediction from the out-of-fold scores of several base learners.

The prediction is a weighted sum of the scores, through a softmax for classes. No learner's weight is negative, and a
prior pulls the weights towards each other. One more term, of either sign, moves all rows towards the baseline. The
weights of all splits are found at once, by Newton's method in the array API.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpucomplexity_backends import Array, Backend, to_host

from .groups import at_most
from .link import identity_and_losses, softmax_and_losses
from .shortlists import Predictions, Shortlist, columns_of
from .tasks import Classification, Task

MAX_CELLS = 100_000
MIN_ROWS = 1000
"""There are only about ten weights, so they are fitted on so many rows times outputs, and at least so many rows."""
EVENNESS = 5.0
"""The precision of the prior on the weights about their mean. From 3 to 30, the Brier score of 37 tables was flat."""
SHRINKAGE = 0.1
"""The precision of the prior on their sum, which keeps them finite where the learners make no mistake."""
MAX_STEPS = 15
TOLERANCE = 1e-5


class _Prior(NamedTuple):
    """A Gaussian prior on the weights, and their lower bounds."""

    mean: np.ndarray
    precision: np.ndarray
    floor: np.ndarray


class Stacker(NamedTuple):
    """Fitted weights. Calling it turns (learners, rows, outputs) scores into (rows, outputs) predictions."""

    task: Task
    weights: np.ndarray
    """(learners,)."""
    baseline_weights: np.ndarray
    """Those of `_baseline_terms`."""

    def __call__(self, scores: np.ndarray, listed: np.ndarray | None = None) -> Predictions:
        """If the scores are in short form, `listed` has their classes."""
        total = np.tensordot(self.weights.astype(np.float32), scores, 1)
        for weight, term in zip(self.baseline_weights, _baseline_terms(self.task, listed)):
            total += np.float32(weight) * term
        predictions = self.task.predictions_of(total)
        if listed is None:
            return predictions
        assert isinstance(self.task, Classification)
        return Shortlist(listed, predictions, self.task.smoothed_shares)


def _baseline_terms(task: Task, listed: np.ndarray | None) -> list[np.ndarray]:
    """The scores of the baseline. In short form there is one more term, for how much the unlisted classes add up to."""
    if not isinstance(task, Classification):
        return [np.ones(1, np.float32)]
    if listed is None:
        return [np.log(task.smoothed_shares, dtype=np.float32)]
    relative = np.append(np.log(task.smoothed_shares / task.smoothed_shares.mean()), 0).astype(np.float32)
    columns = np.pad(listed, [(0, 0), (0, 1)], constant_values=-1)
    return [relative[columns], np.where(columns[0] < 0, np.log(task.n_outputs), 0).astype(np.float32)]


def fit_stackers(
    backend: Backend,
    task: Task,
    scores: np.ndarray,
    training_rows: Sequence[np.ndarray],
    rng: np.random.Generator,
    listed: np.ndarray | None = None,
) -> list[Stacker]:
    """A stacker for each set of training rows, among the task's rows and their (learners, rows, outputs) scores."""
    n_learners, n_rows, n_outputs = scores.shape
    sample = at_most(np.arange(n_rows), max(MAX_CELLS / n_outputs, MIN_ROWS), rng)
    masks = np.array([np.isin(sample, rows) for rows in training_rows], float)
    if listed is None:
        targets = task.targets(sample).astype(float)
    else:
        listed = listed[sample]
        targets = np.eye(n_outputs)[columns_of(listed, task.y[sample])]
    has_classes = isinstance(task, Classification)
    if not has_classes:
        masks *= _precisions(scores[:, sample, 0], targets[:, 0])
    baseline = [np.broadcast_to(term, targets.shape) for term in _baseline_terms(task, listed)]
    terms = np.concatenate([scores[:, sample], baseline], dtype=float)
    prior = _prior(n_learners, len(baseline), has_classes)
    on_device = (backend.asarray(np.ascontiguousarray(part)) for part in (terms.transpose(0, 2, 1), targets.T, masks))
    weights = to_host(_newton(backend, has_classes, prior, *on_device))
    return [Stacker(task, each[:n_learners], each[n_learners:]) for each in weights]


def _precisions(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(rows,): the weights for least squares, from (learners, rows) predictions of a standardised target.

    A residual is taken to grow with the prediction, or the few largest values of a skewed target would set the weights.
    The unit is that of the best learner's residuals, so that the prior yields to an accurate learner.
    """
    spread = 1 + scores.mean(axis=0) ** 2
    least_variance = np.mean((scores - y) ** 2 / spread, axis=1).min()
    return 1 / (spread * max(least_variance, 1e-6))


def _newton(backend: Backend, has_classes: bool, prior: _Prior, terms: Array, targets: Array, masks: Array) -> Array:
    """(splits, terms) weights, from (terms, outputs, rows) scores, (outputs, rows) targets and (splits, rows) masks.

    A weight that is at 0 and would fall is held there. A split whose loss rose takes a shorter step next time.
    """
    xp = backend.xp
    n_terms = terms.shape[0]
    n_splits = masks.shape[0]
    link = softmax_and_losses if has_classes else identity_and_losses
    flat = xp.reshape(terms, (n_terms, -1))
    start, precision, floor = map(backend.asarray, prior)
    identity = xp.eye(n_terms, dtype=xp.float64, device=backend.device)

    def evaluate(weights: Array) -> tuple[Array, Array]:
        predictions, losses = link(xp, xp.reshape(weights @ flat, (n_splits, *terms.shape[1:])), targets)
        return predictions, xp.vecdot(losses, masks) + xp.vecdot((weights - start) @ precision, weights - start) / 2

    def hessian(predictions: Array, mask: Array) -> Array:
        if not has_classes:
            return (flat * mask) @ flat.T
        weighted = terms * predictions
        means = xp.sum(weighted, axis=1)
        return xp.reshape(weighted * mask, flat.shape) @ flat.T - (means * mask) @ means.T

    weights = xp.stack([start] * n_splits)
    predictions, loss = evaluate(weights)
    step_size = xp.ones_like(loss)[:, None]
    for _ in range(MAX_STEPS):
        residuals = xp.reshape((predictions - targets) * masks[:, None, :], (n_splits, -1))
        gradient = residuals @ flat.T + (weights - start) @ precision
        is_free = xp.astype((weights > floor) | (gradient < 0), xp.float64)
        hessians = xp.stack([hessian(predictions[at, ...], masks[at, :]) for at in range(n_splits)]) + precision
        hessians = hessians * is_free[:, :, None] * is_free[:, None, :] + identity * (1 - is_free[:, :, None])
        direction = xp.linalg.solve(hessians, (gradient * is_free)[:, :, None])[:, :, 0]
        if bool(xp.all(xp.vecdot(direction, gradient) <= TOLERANCE * loss)):
            break
        proposed = xp.maximum(weights - step_size * direction, floor)
        new_predictions, new_loss = evaluate(proposed)
        is_better = new_loss <= loss
        weights = xp.where(is_better[:, None], proposed, weights)
        predictions = xp.where(is_better[:, None, None], new_predictions, predictions)
        loss = xp.where(is_better, new_loss, loss)
        step_size = xp.where(is_better[:, None], xp.ones_like(step_size), step_size / 4)
    return weights


def _prior(n_learners: int, n_baseline_terms: int, has_classes: bool) -> _Prior:
    """The baseline's weights come last."""
    is_learner = np.arange(n_learners + n_baseline_terms) < n_learners
    precision = np.eye(len(is_learner))
    # A nearly constant learner could be magnified without limit in regression, so there the sum is held near 1.
    on_sum = SHRINKAGE if has_classes else EVENNESS
    precision[:n_learners, :n_learners] = EVENNESS * (np.eye(n_learners) - 1 / n_learners) + on_sum
    return _Prior(is_learner / n_learners, precision, np.where(is_learner, 0, -np.inf))
