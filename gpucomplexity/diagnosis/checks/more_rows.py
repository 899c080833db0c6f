"""Whether more rows would help, by the learning curve."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..finding import Finding
from ..learning_curve import share_saved_by_doubling
from .base import POINT, Check, Evidence
from .words import figure

MIN_ROWS = 400
"""With fewer independent observations, the curve is too noisy to extrapolate."""
MAX_INTERVAL = 6 * POINT
"""With a wider interval for the error, a curve can be flat by chance."""


class MoreRows(Check):
    """Twice the rows would, or would not, gain a point."""

    topic = "rows"
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        """It speaks only where the last points of the curve and the fitted trend agree."""
        metric = evidence.diagnosis.scoring
        validation = evidence.validation
        curve = evidence.curve.tail(3)
        if len(curve) < 3 or validation.groups.count < MIN_ROWS or evidence.found("leak"):
            return
        about = validation.task.metrics[metric]
        scores = curve[metric].to_numpy()
        losses = 1 - scores if about.greater_is_better else scores
        gain = share_saved_by_doubling(evidence.curve, evidence.problem.features.n_rows) * losses[-1]
        gain /= 2 if metric in ("rmse", "mae") else 1  # the trend is that of a squared loss
        point = POINT * losses[-1] * 2 if metric in ("rmse", "mae", "log_loss") else POINT
        measured = losses[0] - losses[-1]
        rows = curve["rows"].tolist()
        told = (
            f"From {rows[0]:,} to {rows[-1]:,} training rows, the {about.words} went from "
            f"{figure(metric, scores[0])} to {figure(metric, scores[-1])}."
        )
        if gain > point and measured > 2 * point and losses[1] > losses[2]:
            ahead = scores[-1] + (gain if about.greater_is_better else -gain)
            told += f" By that trend, twice the rows would give about {figure(metric, ahead)}."
            yield self.finding("note", "More rows would help.", told, "Collect more of the same kind.", gain=gain)
        elif gain < point < losses[-1] and measured < 1.5 * point and _is_precise(evidence):
            step = "Spend the effort on features and labels."
            yield self.finding("note", "More rows would help little.", told, step, gain=gain)


def _is_precise(evidence: Evidence) -> bool:
    """Whether a flat curve means much. A metric that counts each class alike is as noisy as its smallest class."""
    if evidence.diagnosis.scoring not in ("balanced_error", "roc_auc", "average_precision"):
        low, high = evidence.validation.error_interval
        return high - low <= MAX_INTERVAL
    return bool(np.bincount(evidence.validation.task.y).min() >= MIN_ROWS)
