"""A diagnosis: its learning curve, its confused classes, its features and its doubtful labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import NullLocator

from ..data.labels import label_names
from ..diagnosis import Diagnosis
from ..diagnosis.checks.confusion import mistakes_by_pair
from ..diagnosis.metrics import CLASSIFICATION, REGRESSION
from . import style
from .style import BLUE, INK, MUTED, PALE, RED

MAX_CLASSES = 12
"""Of more classes, the most confused pairs are drawn in place of the matrix."""
BARS = 12
MISTAKES = LinearSegmentedColormap.from_list("mistakes", ["#ffffff", RED])


def plot_diagnosis(diagnosis: Diagnosis, figure: Any = None) -> Any:
    """Four panels: the learning curve, the confused classes, the important features, and the doubtful labels.

    For a numeric target there are two: the curve and the features.

    Parameters
    ----------
    diagnosis : Diagnosis
        What `diagnose` returned.
    figure : Figure or SubFigure, default=None
        Where to draw; by default on a new figure.

    Returns
    -------
    Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from matplotlib.figure import Figure
    >>> d = gcx.diagnose(np.arange(20.0), np.arange(20) > 9)
    >>> len(plot_diagnosis(d, Figure()).axes)
    4
    """
    style.expect("diagnosis", diagnosis, Diagnosis)
    drawings = panels_of(diagnosis, draw_curve, draw_confusion, draw_features, draw_doubts)
    figure, axes = style.panels(figure, len(drawings), 3.3, columns=2)
    for draw, ax in zip(drawings, axes):
        draw(diagnosis, ax)
    return figure


def panels_of(d: Diagnosis, *drawings: Callable[..., None]) -> list[Callable[..., None]]:
    """Those of the drawings for which the diagnosis has a table."""
    tables = {draw_curve: d.learning_curve, draw_confusion: d.confusion, draw_doubts: d.confusion}
    return [draw for draw in drawings if not tables.get(draw, d.features).empty]


def _percent(share: float, _: Any) -> str:
    return f"{100 * share:.3g}%"


def _title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", size=11, weight="bold", color=INK, pad=10)


def draw_curve(d: Diagnosis, ax: Axes) -> None:
    """The measured scores. The error also has the verdict's interval, and an extrapolation to twice the rows."""
    rows = d.learning_curve["rows"].tolist()
    scores = d.learning_curve[d.scoring].tolist()
    ax.plot(rows, scores, "o-", color=BLUE, clip_on=False, zorder=3)
    entries = [("out of fold" + ", with a 95% interval" * (d.scoring == "error"), style.mark(BLUE, linestyle="-"))]
    top = max(scores)
    if d.scoring == "error":
        baseline, guess = (1.0, "the mean") if d.confusion.empty else (d.baseline_error, "the largest class")
        ax.vlines(rows[-1], *d.error_interval, BLUE, linewidth=7, alpha=0.25)
        ax.yaxis.set_major_formatter(_percent)
        top = max(top, d.error_interval[1])
        if d.gain_from_doubling > 0 and d.error_interval[1] < baseline:
            rows.append(2 * d.info.n_rows)
            ax.plot(rows[-2:], [d.error, d.error - d.gain_from_doubling], "o:", color=BLUE, markerfacecolor="white")
            entries.append(("extrapolated", style.mark(BLUE, linestyle=":", markerfacecolor="white")))
        if baseline < 2.5 * top:
            ax.axhline(baseline, color=MUTED, linestyle="--", linewidth=1)
            entries.append((guess, style.mark(MUTED, "", linestyle="--")))
            top = max(top, baseline)
    ax.set(xscale="log", ylim=(0, 1.12 * top), xlabel="training rows")
    ax.set_xticks(rows, [f"{count:,}" for count in rows])
    ax.xaxis.set_minor_locator(NullLocator())
    style.tidy(ax, "y")
    style.legend(ax, entries, 6)
    words = (CLASSIFICATION if d.scoring in CLASSIFICATION else REGRESSION)[d.scoring].words
    _title(ax, f"{words[0].upper()}{words[1:]}, by the number of rows")


def draw_confusion(d: Diagnosis, ax: Axes) -> None:
    """The confusion matrix, with mistakes shaded by their share of the class; or its largest pairs."""
    counts = d.confusion.to_numpy()
    names = style.told_apart(label_names(d.info.class_counts).values(), 16)
    if len(counts) > MAX_CLASSES:
        pairs = mistakes_by_pair(counts).tocoo()
        largest = np.argsort(-pairs.data, kind="stable")[:BARS]
        texts = [f"{names[a]} and {names[b]}" for a, b in zip(pairs.row[largest], pairs.col[largest])] or ["none"]
        sizes = pairs.data[largest] if pairs.nnz else np.zeros(1)
        _bars(ax, texts, sizes, RED, f"rows of one taken for the other, of {pairs.sum():,} errors")
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        _title(ax, "The most confused classes")
        return
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) * ~np.eye(len(counts), dtype=bool)
    ax.imshow(shares, cmap=MISTAKES, vmin=0, vmax=max(1.4 * shares.max(), 0.2), aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        if count:
            look: dict[str, Any] = {"color": MUTED if row == column else INK, "size": 9 if len(counts) < 8 else 7.5}
            ax.text(column, row, f"{count:,}", ha="center", va="center", **look)
    ax.set(xlabel="predicted", ylabel="label")
    style.tidy(ax, None)
    style.label_rows(ax, names)
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if len(names) * max(map(len, names)) > 44 else {}
    ax.set_xticks(range(len(names)), names, color=INK, **slant, **style.LITERAL)
    _title(ax, "Out-of-fold predictions")


def draw_features(d: Diagnosis, ax: Axes) -> None:
    leading = d.features.nlargest(BARS, "importance")
    colours = np.where(leading["leaks"], RED, BLUE).tolist()
    label = "share of a forest's importance" + "; red gives the target away" * bool(leading["leaks"].any())
    _bars(ax, style.told_apart(leading.index, 24), leading["importance"], colours, label)
    ax.xaxis.set_major_formatter(_percent)
    _title(
        ax, "Importance" if len(leading) == len(d.features) else f"The leading {BARS} of {len(d.features):,} features"
    )


def draw_doubts(d: Diagnosis, ax: Axes) -> None:
    p_wrong, suspect = d.rows["p_wrong"].to_numpy(), d.rows["suspect"].to_numpy()
    parts = [p_wrong[~suspect & np.isfinite(p_wrong)], p_wrong[suspect]]
    ax.hist(parts, np.linspace(0, 1, 21).tolist(), stacked=True, color=[PALE, RED], rwidth=0.9)
    ax.set_yscale("symlog", linthresh=1, linscale=0.3)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.set(xlabel="the chance that a row's label is wrong; suspects are red", ylabel="rows")
    style.tidy(ax, "y")
    _title(ax, "Doubtful labels")


def _bars(ax: Axes, names: list[str], lengths: Any, colour: Any, label: str) -> None:
    ax.barh(range(len(names)), lengths, 0.68, color=colour)
    ax.set(xlabel=label, xlim=(0, None))
    style.tidy(ax)
    style.label_rows(ax, names)
    ax.set_ylim(max(len(names), 6) - 0.5, -0.5)
