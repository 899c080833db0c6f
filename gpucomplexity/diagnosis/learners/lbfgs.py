"""L-BFGS in the array API, for a batch of convex problems that take their steps together."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gpucomplexity_backends import Array, Backend

HISTORY = 6
WARM_SHARE = 2 / 3
"""A fit that goes on from another comes about as near to its optimum in this share of the steps."""
TINY = 1e-30

Objective = Callable[[Array], tuple[Array, Array]]
"""From (problems, parameters) values to their (problems,) losses and their gradients."""
Preconditioner = Callable[[Array], Array]
"""Multiplies gradients by a rough inverse of the Hessian."""


def ridge_path(
    backend: Backend,
    objective: Objective,
    start: Array,
    penalties: Sequence[float],
    preconditioner: Callable[[float], Preconditioner],
    max_steps: int,
    tolerance: float,
) -> Iterator[Array]:
    """For each penalty, the parameters that minimise the objective plus that penalty times half their squares.

    A fit ends after `max_steps`, or once no loss can fall by more than the share `tolerance` in a step. The next one
    goes on from its parameters, and with what it has learned of the curvature.

    Each step evaluates the objective once: a problem whose loss rose stays where it was, and takes a shorter step next.
    """
    xp = backend.xp
    parameters = start
    loss, gradient = objective(parameters)
    step_size = xp.ones_like(loss)[:, None]
    history: deque[tuple[Array, Array, Array]] = deque(maxlen=HISTORY)
    previous = 0.0
    for penalty in penalties:
        precondition = preconditioner(penalty)
        added = penalty - previous
        previous = penalty
        loss, gradient = _penalised(xp, loss, gradient, parameters, added)
        history = deque((_pair(xp, step, change + added * step) for step, change, _ in history), HISTORY)
        for _ in range(round(WARM_SHARE * max_steps) if history else max_steps):
            backend.workers.check()
            direction = _direction(xp, gradient, history, precondition)
            if bool(xp.all(_dot(xp, direction, gradient)[:, 0] <= 2 * tolerance * loss)):
                break
            step = -step_size * direction
            proposed = parameters + step
            new_loss, new_gradient = _penalised(xp, *objective(proposed), proposed, penalty)
            history.append(_pair(xp, step, new_gradient - gradient))
            is_better = (new_loss <= loss)[:, None]
            parameters = xp.where(is_better, proposed, parameters)
            gradient = xp.where(is_better, new_gradient, gradient)
            loss = xp.where(is_better[:, 0], new_loss, loss)
            step_size = xp.where(is_better, xp.ones_like(step_size), step_size / 2)
        yield parameters


def _penalised(xp: Any, loss: Array, gradient: Array, parameters: Array, penalty: float) -> tuple[Array, Array]:
    return loss + penalty / 2 * xp.vecdot(parameters, parameters), gradient + penalty * parameters


def _pair(xp: Any, step: Array, change: Array) -> tuple[Array, Array, Array]:
    """A step, its change of the gradient, and their inverse product, which is 0 where the step met no curvature."""
    curvature = _dot(xp, step, change)
    return step, change, xp.astype(curvature > TINY, step.dtype) / xp.clip(curvature, min=TINY)


def _direction(xp: Any, gradient: Array, history: deque, precondition: Preconditioner) -> Array:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    direction = gradient
    factors = []
    for step, change, inverse_curvature in reversed(history):
        factors.append(inverse_curvature * _dot(xp, step, direction))
        direction = direction - factors[-1] * change
    direction = precondition(direction)
    if history:
        _, change, inverse_curvature = history[-1]
        stiffness = inverse_curvature * _dot(xp, change, precondition(change))
        direction = direction / xp.where(stiffness > 0, stiffness, xp.ones_like(stiffness))
    for (step, change, inverse_curvature), factor in zip(history, reversed(factors)):
        direction = direction + (factor - inverse_curvature * _dot(xp, change, direction)) * step
    return direction


def _dot(xp: Any, left: Array, right: Array) -> Array:
    return xp.vecdot(left, right)[:, None]
