"""L-BFGS in the array API, for a batch of convex problems that take their steps together."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

from gpucomplexity_backends import Array, Backend

HISTORY = 6
TINY = 1e-30

Objective = Callable[[Array], tuple[Array, Array]]
"""From (problems, parameters) values to their (problems,) losses and their gradients."""


def minimise(
    backend: Backend,
    objective: Objective,
    start: Array,
    precondition: Callable[[Array], Array],
    max_steps: int,
    tolerance: float,
) -> Array:
    """The parameters after `max_steps`, or once no loss can fall by more than the share `tolerance` in a step.

    `precondition` multiplies gradients by a rough inverse of the Hessian. Each step evaluates the objective once: a
    problem whose loss rose stays where it was, and takes a shorter step next time.
    """
    xp = backend.xp
    parameters = start
    loss, gradient = objective(parameters)
    step_size = xp.ones_like(loss)[:, None]
    history: deque[tuple[Array, Array, Array]] = deque(maxlen=HISTORY)
    scale = xp.ones_like(step_size)
    for _ in range(max_steps):
        backend.workers.check()
        direction = _direction(xp, gradient, history, precondition, scale)
        if bool(xp.all(_dot(xp, direction, gradient)[:, 0] <= 2 * tolerance * loss)):
            break
        step = -step_size * direction
        new_loss, new_gradient = objective(parameters + step)
        change = new_gradient - gradient
        curvature = _dot(xp, step, change)
        is_curved = curvature > TINY
        safe_curvature = xp.where(is_curved, curvature, xp.ones_like(curvature))
        history.append((step, change, xp.astype(is_curved, loss.dtype) / safe_curvature))
        scale = xp.where(is_curved, safe_curvature / (_dot(xp, change, precondition(change)) + TINY), scale)
        is_better = (new_loss <= loss)[:, None]
        parameters = xp.where(is_better, parameters + step, parameters)
        gradient = xp.where(is_better, new_gradient, gradient)
        loss = xp.where(is_better[:, 0], new_loss, loss)
        step_size = xp.where(is_better, xp.ones_like(step_size), step_size / 2)
    return parameters


def _direction(xp: Any, gradient: Array, history: deque, precondition: Callable[[Array], Array], scale: Array) -> Array:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    direction = gradient
    factors = []
    for step, change, inverse_curvature in reversed(history):
        factors.append(inverse_curvature * _dot(xp, step, direction))
        direction = direction - factors[-1] * change
    direction = scale * precondition(direction)
    for (step, change, inverse_curvature), factor in zip(history, reversed(factors)):
        direction = direction + (factor - inverse_curvature * _dot(xp, change, direction)) * step
    return direction


def _dot(xp: Any, left: Array, right: Array) -> Array:
    return xp.vecdot(left, right)[:, None]
