"""The base learners. To add one, write its file and list it here; see docs/development.md."""

from __future__ import annotations

from . import boosting, discriminant, forest, kernel, linear, log_target, text, votes
from .base import Learner

LEARNERS: list[Learner] = [
    discriminant.Discriminant(),
    linear.Linear(),
    log_target.OnLogTarget(linear.Linear()),
    text.Text(),
    votes.Votes(),
    kernel.Kernel(kernel.rational_quadratic, landmarks=1000, penalties=(0.03,), least_squares=True),
    # With about as many landmarks as an embedding has dimensions, it could only be linear there.
    kernel.Kernel(kernel.gaussian, landmarks=400, penalties=(0.02, 0.0005), suits_embeddings=False),
    forest.Forest(),
    boosting.Boosting(),
    log_target.OnLogTarget(boosting.Boosting()),
]
"""The cheapest first. Of two that say the same, the race drops the later one."""
