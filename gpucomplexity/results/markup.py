"""Numbers as text, and tables as HTML. All text is escaped here."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def format_number(value: float) -> str:
    return f"{value:.2e}" if 0 < abs(value) < 5e-4 else f"{value:.4f}"


def element(tag: str, text: Any, attributes: str = "") -> str:
    """An element that holds `text` as text. `attributes` are trusted."""
    return f"<{tag}{attributes and ' '}{attributes}>{escape(str(text))}</{tag}>"


def folded(title: str, markup: str) -> str:
    """Markup that a click on its title unfolds."""
    return f"<details>{element('summary', title)}{markup}</details>"


def table_html(frame: pd.DataFrame, max_rows: int, digits: int | None = None) -> str:
    """The first rows of a table, with numbers to the right and text to the left."""
    import pandas as pd

    shown = frame.head(max_rows)
    shown = shown.astype(object).where(shown.notna(), "\N{EN DASH}")
    if shown.index.nlevels == shown.columns.nlevels == 1:  # so that the index's name needs no heading row of its own
        shown = shown.rename_axis(index=None, columns=shown.index.name)
    texts = [at for at, dtype in enumerate(frame.dtypes.iloc[::-1], start=1) if dtype.kind not in "iuf"]
    rules = "".join(f".text-{at} tr>:nth-last-child({at}){{text-align:left;white-space:normal}}" for at in texts)
    table = shown.to_html(
        index=not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None,
        float_format=format_number if digits is None else f"{{:.{digits}f}}".format,
        classes=[f"text-{at}" for at in texts],
        border=0,
    )
    rest = element("p", f"The first {max_rows:,} of {len(frame):,} rows.") if len(frame) > max_rows else ""
    return f"<style>{rules}</style>{table}{rest}"
