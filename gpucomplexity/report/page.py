"""The pieces of a page. Each takes plain text and returns HTML."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files
from typing import Any

import matplotlib
import pandas as pd

from gpucomplexity_backends.quiet import ignoring

from .._version import __version__
from ..results.markup import element, table_html

MAX_ROWS = 1000
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def paragraph(text: str) -> str:
    return element("p", text) if text else ""


def section(title: str, *parts: str) -> str:
    return "\n".join(["<section>", element("h2", title), *filter(None, parts), "</section>"]) if any(parts) else ""


def table(frame: pd.DataFrame, digits: int | None = None) -> str:
    return f'<div class="scroll">{table_html(frame, MAX_ROWS, digits)}</div>'


def pairs(values: Mapping[str, str]) -> str:
    """Names and their values, as a definition list."""
    items = (f"<div>{element('dt', name)}{element('dd', value)}</div>" for name, value in values.items())
    return f"<dl>{''.join(items)}</dl>" if values else ""


def picture(drawn: Any, description: str) -> str:
    """A figure, or the figure of some axes, as SVG. The browser sets its text, so that every script has its glyphs."""
    buffer = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "svg.image_inline": True}),
        ignoring(UserWarning, message="Glyph .* missing|Matplotlib currently does not support"),
    ):
        drawn.figure.savefig(buffer, format="svg", dpi=160, metadata=dict.fromkeys(["Date", "Creator"]))
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{encoded}">'


def page(title: str, heading: str, sections: Iterable[str]) -> str:
    body = "\n".join(filter(None, sections))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
{element("title", title)}
<style>
{files(__package__).joinpath("page.css").read_text("utf-8")}</style>
</head>
<body>
<main>
<header>{element("h1", title)}{paragraph(heading)}</header>
{body}
<footer>Made with gpucomplexity {__version__}</footer>
</main>
</body>
</html>
"""
