"""Results as HTML. All text is escaped here, and Matplotlib is not needed."""

from __future__ import annotations

import numbers
from html import escape
from typing import TYPE_CHECKING, Any

from ..measures import MEASURES
from ..results import Profile, Result
from ..results.base import format_number

if TYPE_CHECKING:
    import pandas as pd

NOTEBOOK_ROWS = 100


def element(tag: str, text: Any, attributes: str = "") -> str:
    """An element that holds `text` as text. `attributes` are trusted."""
    return f"<{tag}{attributes and ' '}{attributes}>{escape(str(text))}</{tag}>"


def folded(title: str, markup: str) -> str:
    return f"<details>{element('summary', title)}{markup}</details>"


def table_html(frame: pd.DataFrame, most: int, digits: int | None = None) -> str:
    """The first `most` rows of a table, with numbers to the right and text to the left."""
    import pandas as pd

    shown, left = frame.head(most), 'style="text-align:left"'
    unnumbered = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    sides = ["" if dtype.kind in "iuf" else left for dtype in frame.dtypes]
    head = [] if unnumbered else [element("th", "" if name is None else name, left) for name in frame.index.names]
    for name, side in zip(frame.columns, sides):
        head.append(element("th", " ".join(map(str, name)) if isinstance(name, tuple) else name, side))
    lines: list[str] = []
    before: tuple[Any, ...] = ()
    for key, *cells in shown.itertuples(name=None):
        key = () if unnumbered else key if frame.index.nlevels > 1 else (key,)
        repeated = [at < len(key) - 1 and key[: at + 1] == before[: at + 1] for at in range(len(key))]
        names = [element("th", "" if again else part, left) for part, again in zip(key, repeated)]
        texts = ["\N{EN DASH}" if pd.isna(cell) is True else _text(cell, digits) for cell in cells]
        lines.append(f"<tr>{''.join(names)}{''.join(map(element, ['td'] * len(texts), texts, sides))}</tr>")
        before = key
    body = "\n".join(lines)
    rest = element("p", f"The first {most:,} of {len(frame):,} rows.") if len(frame) > most else ""
    return f'<table class="dataframe"><thead><tr>{"".join(head)}</tr></thead><tbody>\n{body}\n</tbody></table>{rest}'


def _text(cell: Any, digits: int | None) -> str:
    if isinstance(cell, numbers.Integral) or not isinstance(cell, numbers.Real):
        return str(cell)
    return format_number(float(cell)) if digits is None else f"{float(cell):.{digits}f}"


def result_html(result: Result) -> str:
    """What Jupyter shows for a result.

    >>> import gpucomplexity as gcx
    >>> "<td>0.2500</td>" in result_html(gcx.profile([[0], [1], [3], [7]], list("aabb"), "mst"))
    True
    """
    table = result.table()
    if isinstance(result, Profile):
        table = table.assign(**{"what it is": [MEASURES[name].title if name in MEASURES else "" for name in result]})
    parts = [element("p", result.heading(), 'style="white-space:pre-line"'), table_html(table, NOTEBOOK_ROWS)]
    parts += [folded(title, table_html(part, NOTEBOOK_ROWS)) for title, part in getattr(result, "tables", {}).items()]
    # These classes keep MathJax from reading a pair of dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
