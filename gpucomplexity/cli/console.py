"""Writing to the terminal: results whole, and messages as one plain line each."""

from __future__ import annotations

import contextlib
import os
import re
import sys

import click

from gpucomplexity_backends import BackendError

from ..errors import InputError
from .wording import with_flags


def printable(text: str) -> str:
    """The text with escapes for control characters, which could steer a terminal, and for undecodable bytes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    """Write a line to stderr. A failure is ignored, so that it does not cost the result."""
    with contextlib.suppress(OSError):
        click.echo(printable(" ".join(message.splitlines())), err=True)


def show(content: bytes) -> None:
    """Write a result to stdout, and raise OSError if not all of it is taken."""
    if sys.stdout is None:
        raise OSError("stdout is closed; use --output")
    try:
        click.echo(content, nl=False)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        raise OSError(f"stdout did not take the whole result: {error.strerror}") from error


def complain(error: Exception, about: str = "") -> None:
    """Report a failure, naming what it is about unless it does so itself."""
    cause = cause_of(error)
    say(f"error: {cause}" if cause.startswith(about) else f"error: {about}{cause}")


def cause_of(error: Exception) -> str:
    """An exception as one line. In Python's development mode it is raised again, to show its traceback."""
    if isinstance(error, click.ClickException):
        return " ".join(error.format_message().split())
    if sys.flags.dev_mode:
        raise error
    if isinstance(error, MemoryError):
        return f"out of memory: {str(error) or 'use fewer rows, or a lower --memory-limit'}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, InputError):
        return with_flags(error)
    if isinstance(error, ValueError | OSError | BackendError | ImportError):
        return str(error)
    return f"unexpected {type(error).__name__}: {error} (python -X dev -m gpucomplexity shows where)"
