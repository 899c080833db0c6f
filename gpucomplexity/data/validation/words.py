"""Telling text that is made of words from codes and names."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

MIN_WORDS = 2
"""Free text usually has at least so many."""

_LETTER = re.compile(r"[^\W\d_]")
_CODE_MARK = re.compile(r"[\d_/\\@=]")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
"""Thai, Lao, Japanese and Chinese, which put no space between words. Two characters count as one."""


def usual_word_count(texts: Sequence[object]) -> float:
    """The median number of words in up to 500 of the texts. What has a digit, an underscore or a slash is no word."""

    def count(text: str) -> int:
        words = sum(1 for token in text.split() if _LETTER.search(token) and not _CODE_MARK.search(token))
        return max(words, len(_UNSPACED.findall(text)) // 2)

    return float(np.median([count(str(text)[:1000]) for text in texts[:: 1 + len(texts) // 500]]))
