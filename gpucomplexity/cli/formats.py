"""A command's answer as a table for the terminal, JSON, CSV or a page."""

from __future__ import annotations

import json
import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..results import Result
from ..results.markup import format_number
from ..results.storage import FORMAT_VERSION, plain
from .console import printable

if TYPE_CHECKING:
    import pandas as pd

FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=\s*[=+\-@])")
"""Where a spreadsheet would see a formula start: in a cell, or after what some locales take for a cell's end."""


@dataclass(frozen=True)
class Answer:
    """A command's result in every output format, each made only when it is asked for."""

    subject: Any
    """What the page is about."""
    text: Callable[[], str]
    document: Callable[[], str]
    frame: Callable[[], pd.DataFrame]
    page: Mapping[str, Any] = field(default_factory=dict)
    """Further keywords of `report.render`."""

    @classmethod
    def of_result(cls, result: Result, about: str, frame: Callable[[], pd.DataFrame] | None = None) -> Answer:
        return cls(result, result.__repr__, result.to_json, frame or result.to_frame, {"about": about})

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, kind: str, text: str | None = None) -> Answer:
        return cls(frame, lambda: text or as_text(frame), lambda: as_json(kind, rows=records(frame)), lambda: frame)

    def encoded(self, format: str, for_terminal: bool = False) -> bytes:
        """The answer as "table", "json", "csv" or "html": in UTF-8, or a table in the terminal's encoding."""
        if format == "html":
            from ..report import render

            content = render(self.subject, **self.page)
        elif format == "csv":
            content = as_csv(self.frame())
        else:
            content = self.document() if format == "json" else printable(self.text()) + "\n"
        encoding = getattr(sys.stdout, "encoding", None) if for_terminal and format == "table" else None
        return content.encode(encoding or "utf-8", "backslashreplace")


def as_text(frame: pd.DataFrame) -> str:
    return frame.to_string(float_format=format_number)


def as_json(kind: str, **content: Any) -> str:
    """A JSON document with the format's version and its kind."""
    return json.dumps(plain({"format_version": FORMAT_VERSION, "kind": kind, **content})) + "\n"


def as_csv(frame: pd.DataFrame) -> str:
    """The frame as CSV, with every digit, and an apostrophe before text that a spreadsheet would run as a formula."""

    def inert(cell: Any) -> Any:
        return FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    frame = _flat(frame).rename(columns=inert)
    each = np.frompyfunc(inert, 1, 1)  # pandas' own map would turn whole numbers beside a gap into floats
    texts = {name: each(column.to_numpy(object)) for name, column in frame.items() if column.dtype.kind == "O"}
    return frame.assign(**texts).to_csv(index=False, lineterminator="\n")


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The frame as a dict for each row."""
    return _flat(frame).to_dict("records")


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with a named index as columns. A nameless one only counts the rows, and is dropped."""
    return frame.reset_index(drop=not any(frame.index.names))


def listing(facts: dict[str, Any]) -> str:
    """Names and their values, one under the other."""
    wrapper = textwrap.TextWrapper(100, subsequent_indent=" " * 11, break_on_hyphens=False)
    return "\n".join(wrapper.fill(f"{name:<11}{value or 'none'}") for name, value in facts.items())
