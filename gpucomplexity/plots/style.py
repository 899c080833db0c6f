"""What all the pictures share: colours, canvases, and users' text kept as text. No global setting is changed."""

from __future__ import annotations

import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from ..data.labels import label_names
from ..errors import InputError
from ..measures import MEASURES, resolve
from ..results import Info

INK, MUTED, PALE, GRID = "#1f2933", "#66727f", "#b8c0c9", "#e8ebef"
COLOURS = ("#2b6cb0", "#e08a1e", "#1b9e77", "#c8453b", "#8460b8", "#56b4e9", "#8c613c", "#dd7fb4", "#9aa317", "#37474f")
BLUE, RED = COLOURS[0], COLOURS[3]
MARKERS = "osD^vP<X>h"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For any text that may hold a user's words, in which dollar signs would start a formula."""
DOT: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.6, "zorder": 4, "clip_on": False}
"""How a class's value is marked."""
SHUFFLED = "labels shuffled"
WIDTH = 10.0


def _layout() -> ConstrainedLayoutEngine:
    return ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.08)


class Sheet(Figure):
    """A figure that pyplot does not know of, and that takes the size which its picture asks for."""

    def __init__(self, size: tuple[float, float] | None = None) -> None:
        super().__init__(figsize=size, layout=_layout())

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def canvas(figure: Any, width: float, height: float) -> Any:
    """The figure to draw on. The caller's own keeps its size."""
    if figure is None:
        import matplotlib.pyplot as plt

        return plt.figure(figsize=(width, height), layout=_layout())
    if not isinstance(figure, FigureBase):
        raise InputError(f"figure is of type {type(figure).__name__}; this picture needs a Figure or a SubFigure")
    if isinstance(figure, Sheet):
        figure.set_size_inches(width, height)
    elif isinstance(figure, Figure) and figure.get_layout_engine() is None and not figure.axes:
        figure.set_layout_engine(_layout())
    return figure


def one_panel(ax: Any, width: float, height: float) -> Axes:
    """The caller's axes, or new ones on a figure of this size in inches."""
    if ax is None or isinstance(ax, FigureBase):
        return canvas(ax, width, height).add_subplot()
    if not isinstance(ax, Axes):
        raise InputError(f"ax is of type {type(ax).__name__}; pass Matplotlib axes, or nothing for new ones")
    return ax


def panels(figure: Any, count: int, height: float, columns: int = 4) -> tuple[Any, list[Axes]]:
    """A figure with `count` panels, in rows of `height` inches. One panel may also be the caller's axes."""
    if count == 1 and isinstance(figure, Axes):
        return figure.figure, [figure]
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = canvas(figure, WIDTH if columns > 1 else 7, rows * height + 0.8)
    grid = figure.add_gridspec(rows, columns, hspace=0.25 / rows, wspace=0.05)
    return figure, [figure.add_subplot(grid[at]) for at in range(count)]


def tidy(ax: Axes, grid: Any = "x") -> None:
    """Light axes, so that the data stands out."""
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(PALE)
    ax.tick_params(length=0, labelsize=9, labelcolor=MUTED, pad=4)
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=GRID)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=MUTED, size=9, **LITERAL)


def short(name: Any, max_length: int = 32) -> str:
    """A name on one line. A long one loses its middle, since names tend to differ at their ends."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return text if len(text) <= max_length else f"{text[: max_length // 2]}…{text[-((max_length - 1) // 2) :]}"


def told_apart(names: Iterable[Any], max_length: int) -> list[str]:
    """Short names. If two would read alike, all lose the start and end that they share, or else get numbers."""
    whole = [str(name) for name in names]
    texts = [short(name, max_length) for name in whole]
    if len(set(texts)) < len(set(whole)):
        start = _shared_start(whole)
        end = _shared_start([name[start:][::-1] for name in whole])
        texts = [
            short(f"{'…' * bool(start)}{name[start : len(name) - end]}{'…' * bool(end)}", max_length) for name in whole
        ]
    return [f"{text} ({at})" for at, text in enumerate(texts, 1)] if len(set(texts)) < len(set(whole)) else texts


def _shared_start(texts: list[str]) -> int:
    """The length of the start that all the texts share."""
    differing = (at for at, letters in enumerate(zip(*texts)) if len(set(letters)) > 1)
    return next(differing, min(map(len, texts)))


def number(value: float) -> str:
    if np.isnan(value):
        return "n/a"
    return f"{value:.0e}" if 0 < abs(value) < 5e-4 else f"{value:.3f}" if abs(value) < 10 else f"{value:,.1f}"


def name_rows(ax: Axes, names: Sequence[Any], max_length: int = 32) -> None:
    """Label the rows of a chart with users' names, shortened to `max_length` letters."""
    label_rows(ax, told_apart(names, max_length))


def label_rows(ax: Axes, texts: Sequence[str]) -> None:
    """Label the rows of a chart, with row 0 at the top."""
    ax.set_yticks(range(len(texts)), texts, color=INK, **LITERAL)
    ax.set_ylim(len(texts) - 0.5, -0.5)
    ax.tick_params(axis="y", pad=8)


def title_of(name: str) -> str:
    return MEASURES[name].title if name in MEASURES else name


def direction(names: Iterable[str]) -> str:
    """How to read these measures' values."""
    others = [name for name in names if name in MEASURES and not MEASURES[name].direction.startswith("higher")]
    return "higher is harder" + (f", except for {' and '.join(others)}" if others else "")


def title_panel(ax: Axes, name: str, figures: str = "", letters: int = 34) -> None:
    """The measure's name in bold, with what it is underneath."""
    words = textwrap.wrap(title_of(name), letters, max_lines=2, placeholder="…")
    n_lines = 1 if letters > 50 else 2
    ax.set_title(name, loc="left", size=11, weight="bold", color=INK, pad=9 + 10 * n_lines, **LITERAL)
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", **LITERAL}
    ax.annotate("\n".join(words), (0, 1), (0, 4 + 10 * n_lines), va="top", size=8.5, color=MUTED, **place)
    if figures:
        ax.annotate(figures, (1, 1), (0, 9 + 10 * n_lines), ha="right", size=9, color=INK, **place)


def letters_for(count: int, columns: int = 4) -> int:
    """How long a line of a panel's title may be."""
    return {1: 90, 2: 62, 3: 40}.get(min(count, columns), 29)


def mark(colour: Any, marker: str = "o", **look: Any) -> Line2D:
    """A sample for a legend."""
    look.setdefault("linestyle", "none")
    return Line2D([], [], color=colour, marker=marker, **look)


def legend(owner: Any, entries: Iterable[tuple[Any, Any]], width: float = WIDTH) -> None:
    """A legend below axes or a figure, from pairs of a name and a sample."""
    entries = list(entries)
    entries = list(zip(told_apart((name for name, _ in entries), 60), (sample for _, sample in entries)))
    if not entries:
        return
    inches = [0.6 + 0.07 * len(name) for name, _ in entries]
    columns = len(entries) if sum(inches) < width else max(1, int(width / max(inches)))
    look = {"frameon": False, "fontsize": 9, "ncols": columns, "handletextpad": 0.5, "columnspacing": 1.5}
    if isinstance(owner, Axes):
        place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4}
    else:
        place = {"loc": "outside lower center"}
    # Matplotlib may drop a name that starts with an underscore, so the names go in afterwards.
    box = owner.legend([sample for _, sample in entries], ["-"] * len(entries), **look, **place)
    for text, (name, _) in zip(box.get_texts(), entries):
        text.set(text=name, color=INK, **LITERAL)


def legend_for(figure: Any, axes: Sequence[Axes], entries: Iterable[tuple[Any, Any]]) -> None:
    """One legend for all panels. A lone panel keeps its own, since it may be part of the caller's figure."""
    legend(*((axes[0], entries, 6) if len(axes) == 1 else (figure, entries, WIDTH)))


def class_marks(info: Info) -> tuple[dict[Any, str], list[tuple[str, Line2D]]]:
    """Each class's colour, and the legend's entries. Classes too many to tell apart share one colour."""
    labels, (one, several) = list(info.class_counts), info.nouns
    if len(labels) >= len(COLOURS):
        return dict.fromkeys(labels, COLOURS[1]), [(f"each of {len(labels):,} {several}", mark(COLOURS[1]))]
    colours = dict(zip(labels, COLOURS[1:]))
    return colours, [(f"{one} {text}", mark(colours[label])) for label, text in label_names(labels).items()]


def chosen(measures: str | Iterable[str] | None, present: Iterable[str]) -> list[str]:
    """The measures to draw; by default all that the result has."""
    present = list(dict.fromkeys(present))
    names = present if measures is None else list(resolve(measures))
    if lacking := [name for name in names if name not in present]:
        raise InputError(f"measures has {', '.join(lacking)}, which the result lacks; it has {', '.join(present)}")
    return names


def expect(argument: str, value: Any, kind: type) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{argument} is of type {type(value).__name__}; this picture needs a {kind.__name__}")


def colour_scale(shaded: Any, ax: Axes, label: str = "higher is harder", **place: Any) -> None:
    bar = ax.figure.colorbar(shaded, ax=ax, pad=0.02, **place)
    bar.set_label(label, color=MUTED, size=9)
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(length=0, labelsize=9, labelcolor=MUTED)
