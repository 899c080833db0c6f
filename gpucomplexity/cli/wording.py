"""The library's errors in the words of the command line."""

from __future__ import annotations

from ..errors import InputError
from .flags import flag_for

_NOUNS = {"X": "the table", "y": "the target"}


def with_flags(error: InputError) -> str:
    """The error's message, with the flag in place of each keyword that its `argument` names."""
    words = str(error).split(" ")
    for argument in [error.argument] if isinstance(error.argument, str) else error.argument or ():
        name = _NOUNS.get(argument) or flag_for(argument)
        if words[0].rstrip(",:") == argument:
            words[0] = words[0].replace(argument, name)
        for k, word in enumerate(words):
            keyword, equals, value = word.partition("=")
            if equals and keyword == argument:
                value = value.replace("'", "").removeprefix("True")
                words[k] = f"{name} {value}" if value[:1].isalnum() else name + value
    text, found, parts = " ".join(words).partition("with DataSplit")  # ends the advice for too many rows
    if not found:
        return text
    return f"{text}with 'survey --method split{parts.replace('(', ' --parts ').rstrip(')')}'"
