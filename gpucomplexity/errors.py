"""The library's exception and warning."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class InputError(ValueError):
    """A `ValueError` for data, a file or an argument that cannot be used.

    Parameters
    ----------
    message : str, default=""
        It names the cause and the remedy.
    argument : str or tuple of str, default=None
        The keywords that the message is about. The command line shows its own flag where the message starts with such
        a keyword, or spells it as ``keyword=value``.
    """

    def __init__(self, message: str = "", *, argument: str | tuple[str, ...] | None = None) -> None:
        super().__init__(message)
        self.argument = argument


class DataWarning(UserWarning):
    """The data were usable only after something was filled in, left out or found undefined."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the first caller outside the library."""
    if category is DataWarning and (messages := _collected.get()) is not None:
        messages.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("gpucomplexity.", "gpucomplexity_backends.")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """A block in which this thread's `DataWarning`s go to a list. Unlike `catch_warnings`, it is safe under threads."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
