"""The softmax in the array API, for scores whose classes lie along the second axis from the end.

With the rows last, a sum over a few classes adds long contiguous rows, which is far quicker than many short sums.
"""

from __future__ import annotations

from typing import Any

from gpucomplexity_backends import Array

MIN_LOGIT = -30.0
"""Relative to a row's greatest. Lower ones would give subnormal probabilities in float32, which are slow."""


def softmax_and_losses(xp: Any, scores: Array, targets: Array) -> tuple[Array, Array]:
    """The probabilities of (..., classes, rows) scores; and their (..., rows) log losses on (classes, rows) targets."""
    scores = scores - xp.max(scores, axis=-2, keepdims=True)
    own = xp.sum(scores * targets, axis=-2)
    odds = xp.exp(xp.clip(scores, min=MIN_LOGIT))
    totals = xp.sum(odds, axis=-2, keepdims=True)
    odds /= totals
    return odds, xp.log(totals[..., 0, :]) - own


def identity_and_losses(xp: Any, scores: Array, targets: Array) -> tuple[Array, Array]:
    """The same for regression: the scores themselves, and half their squared errors."""
    return scores, xp.sum((scores - targets) ** 2, axis=-2) / 2
