"""The library's messages in the words of the command line."""

from __future__ import annotations

import re

_SPELLINGS = (
    (r"\b(growth|measures|backend)=['\"](\w+)['\"]", r"--\1 \2"),
    (r"\bper_class=True", "--per-class"),
    (r"with DataSplit\((\d+)\)", r"with 'survey --method split --parts \1'"),
    (r"with DataSplit\b", "with 'survey --method split'"),
    (r"out of measures\b", "out of --measures"),
    (r"set missing to 'impute' or 'drop'", "give --missing impute or --missing drop"),
    (r"set missing to 'impute'", "give --missing impute"),
    (r"use 'one_vs_rest'", "use --problems one_vs_rest"),
    (r"^n_(subsets|parts|repeats) is\b", r"--\1 is"),
    (r"^categorical:", "--categorical:"),
    (r"^X has\b", "the table has"),
    (r"^y(,? (has|in|holds|looks))\b", r"the target\1"),
)


def with_flags(message: str) -> str:
    for keyword, flag in _SPELLINGS:
        message = re.sub(keyword, flag, message)
    return message
