"""Small classes that the most probable class seldom names."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import shown
from ..finding import Finding
from ..shortlists import dense_blocks
from ..tasks import Classification
from .base import POINT, Check, Evidence
from .words import percent

MIN_CLASS_ROWS = 10
"""A share of fewer rows says too little."""


class Imbalance(Check):
    """A small class is often missed, which the error hides."""

    topic = "imbalance"
    tasks = ("classification",)
    needs_signal = True

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        d = evidence.diagnosis
        task = evidence.validation.task
        assert isinstance(task, Classification)
        sizes = d.confusion.sum(axis=1).to_numpy()
        missed = 1 - np.diag(d.confusion) / np.maximum(sizes, 1)
        is_small = (sizes >= MIN_CLASS_ROWS) & (sizes < sizes.max() / 3)
        often_missed = np.flatnonzero(is_small & (missed > max(2 * d.error, 0.1)))
        if not len(often_missed) or d.balanced_error < d.error + 2 * POINT:
            return
        worst = often_missed[np.argmax(missed[often_missed] * np.sqrt(sizes[often_missed]))]
        is_worst = task.y == worst
        blocks = dense_blocks(evidence.validation.predictions)
        weighted = np.concatenate([(block / np.maximum(task.shares, 1e-12)).argmax(axis=1) for block in blocks])
        missed_if_weighted = np.mean(weighted[is_worst] != worst)
        told = f"It has {percent(task.shares[worst])} of the rows, so the error of {percent(d.error)} hides that."
        step = "Collect more rows of it, or a feature that marks it."
        if missed_if_weighted < missed[worst] - 10 * POINT:
            told += (
                f" With all classes weighted equally, {percent(missed_if_weighted)} of it would be missed, and the "
                f"error would be {percent(np.mean(weighted != task.y))}."
            )
            step = "If missing it costs more than a false alarm, weight the classes or lower the threshold."
        headline = f"The small class {shown(task.classes[worst])} is missed in {percent(missed[worst])} of its rows."
        yield self.finding("note", headline, told, step, share=task.shares[worst], missed=missed[worst])
