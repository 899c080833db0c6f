"""The library's errors in the words of the command line."""

from __future__ import annotations

import re
from collections.abc import Collection

from ..errors import InputError
from .flags import flag_for

_NOUNS = {"X": "the table", "y": "the target"}
_MENTION = re.compile(
    r"""
    (?<!\w)('[^']*'|"[^"]*")                              # a quoted cell or name, which stays as it is
    | (?<![^\s(])(?P<keyword>\w+)=(?P<value>'[^']*'|\w+(\.\d+)?)?
    | (?P<first>^\w+(?=,?\ |:\ )|(?<=:\ )\w+(?=:\ ))      # the first word, also behind a file's name
    """,
    re.VERBOSE,
)


def with_flags(error: InputError) -> str:
    """The error's message, with the flag in place of each keyword that its `argument` names."""
    arguments = [error.argument] if isinstance(error.argument, str) else error.argument or ()
    text, found, parts = reworded(str(error), arguments).partition("with DataSplit")  # the advice for too many rows
    if not found:
        return text
    return f"{text}with 'survey --method split{parts.replace('(', ' --parts ').rstrip(')')}'"


def reworded(text: str, keywords: Collection[str]) -> str:
    """The text with a flag for each of these keywords that begins it, or that it spells as ``keyword=value``.

    Examples
    --------
    >>> reworded("a.csv: drop: no column is named 'drop=1'; say which (header=False)", ["drop", "header"])
    "a.csv: --drop: no column is named 'drop=1'; say which (--no-header)"
    """

    def reword(found: re.Match[str]) -> str:
        keyword = found["first"] or found["keyword"]
        if keyword not in keywords:
            return found[0]
        flag = _NOUNS.get(keyword) or flag_for(keyword)
        value = (found["value"] or "").strip("'")
        if value == "False":
            return flag.replace("--", "--no-")
        return flag if value in ("", "True") else f"{flag} {value}"

    return _MENTION.sub(reword, text)
