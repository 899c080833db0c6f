"""Free text was read by its words alone."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import listed
from ..finding import Finding
from .base import POINT, Check, Evidence

MIN_WORDS = 5
"""Shorter texts, such as people's names, have little meaning for an embedding to find."""


class FreeText(Check):
    """Free text that matters was read as TF-IDF, and an embedding may do better."""

    topic = "text"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        d = evidence.diagnosis
        texts = d.features.loc[list(evidence.problem.features.texts)]
        cells = evidence.problem.features.table.texts
        is_prose = np.array(
            [np.median([len(text.split()) for text in cells[name]]) >= MIN_WORDS for name in texts.index], bool
        )
        names = texts.index[(is_prose & (texts["adds"] > 2 * POINT)) | (texts["importance"] > 0.5)].tolist()
        if not names or (d.scoring == "error" and d.error < POINT):
            return
        yield self.finding(
            "note",
            f"An embedding of {listed(names, 3)} may do better.",
            "The text was read as TF-IDF of words and characters, which knows no meanings and little of word order.",
            "Embed it with a pretrained model, and diagnose that table too.",
        )
