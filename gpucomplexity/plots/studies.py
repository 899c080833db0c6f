"""The picture of a study: a panel for each of its curves and comparisons."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..study.plan import VIEWS
from ..study.result import CURVES, ReductionStudy
from ..study.views import METHODS
from .style import COLOURS, INK, LITERAL, MARKERS, MUTED, PALE, expect, legend_for, mark, name_rows, panels, tidy

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

COLOUR = dict(zip(VIEWS, (INK, *COLOURS)))
MARKER = dict(zip(VIEWS, MARKERS))
MAX_BARS = 14
MAX_MARKERS = 30


def plot_study(result: ReductionStudy, figure: Any = None) -> Figure:
    """Draw whatever stages of a study ran. Each view has one colour, and a ring marks each choice.

    Parameters
    ----------
    result : ReductionStudy
        What `reduction_study` returned.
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
    >>> study = gcx.reduction_study([[0, 1], [1, 3], [2, 2], [5, 0]], stages="reduction")
    >>> len(plot_study(study, Figure()).axes)
    4
    """
    expect("result", result, ReductionStudy)
    tables, sizes = result.tables, result.dimensions
    drawn: dict[str, Callable[[Axes], None]] = {}
    if "PCA" in tables:
        drawn["PCA: variance explained"] = partial(_curve, tables["PCA"]["cumulative"], "pca", sizes)
        drawn["ICA: mean |kurtosis|"] = partial(_curve, tables["ICA"]["mean kurtosis"], "ica", sizes)
        drawn["Projection: error by trial"] = partial(_trials, tables["Random projection"], sizes)
        if "Tree selection" in tables:
            drawn["Tree: Gini importance"] = partial(_importances, tables["Tree selection"], sizes["tree"])
        drawn["Reconstruction error"] = partial(_errors, tables, sizes)
    if "Clusters" in tables:
        for method in METHODS:
            drawn[f"Silhouette of {method}"] = partial(_silhouettes, tables, method)
        for other in ("labels", "original"):
            if f"adjusted v {other}" in tables["Clusters"]:
                indices = tables["Clusters"][f"adjusted v {other}"].unstack(sort=False)
                drawn[f"Adjusted Rand v {other}"] = partial(_pairs, indices.loc[list(sizes), list(METHODS)])
    if "Network" in tables:
        for score, title in (("loss", "cross-entropy"), ("accuracy", "accuracy")):
            drawn[f"Classifier: {title}"] = partial(_pairs, tables["Network"][[f"test {score}", f"train {score}"]])
    if "Complexity" in tables:
        values = tables["Complexity"].drop(columns=["inputs", "test loss"], errors="ignore")
        drawn["Complexity"] = partial(_complexity, values)
    height = max(2.7, 0.17 * len(tables.get("Complexity", {}).keys()))
    figure, axes = panels(figure, len(drawn), height, columns=2 if len(drawn) == 4 else 3)
    for ax, (title, draw) in zip(axes, drawn.items()):
        ax.set_title(title, loc="left", size=9.5, weight="bold", color=INK)
        draw(ax)
    entries = [(f"{view} ({size})", mark(COLOUR[view], MARKER[view])) for view, size in sizes.items()]
    legend_for(figure, axes, [*entries, ("chosen", mark(INK, markersize=10, markerfacecolor="none"))])
    return figure


def _curve(values: pd.Series, view: str, chosen: dict[str, int], ax: Axes, across: str = "dimensions") -> None:
    marker = MARKER[view] if len(values) <= MAX_MARKERS else None
    ax.plot(values.index, values, color=COLOUR[view], marker=marker, markersize=3.5, linewidth=1.4)
    ax.plot(chosen[view], values[chosen[view]], "o", color=COLOUR[view], markersize=10, markerfacecolor="none")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.set_xlabel(across)
    tidy(ax, "y")


def _trials(table: pd.DataFrame, sizes: dict[str, int], ax: Axes) -> None:
    ax.plot(table.index, table.drop(columns="mean error"), color=PALE, linewidth=0.7)
    _curve(table["mean error"], "projection", sizes, ax)


def _errors(tables: dict[str, pd.DataFrame], sizes: dict[str, int], ax: Axes) -> None:
    for view, title in CURVES.items():
        if title in tables:
            _curve(tables[title]["trial 1" if view == "projection" else "error"], view, sizes, ax)


def _importances(table: pd.DataFrame, size: int, ax: Axes) -> None:
    top = table.head(MAX_BARS)
    ax.barh(range(len(top)), top["importance"], color=[COLOUR["tree"] if k <= size else PALE for k in top.index])
    if len(table) > len(top):
        ax.set_xlabel(f"the top {len(top)} of {len(table):,}")
    tidy(ax)
    name_rows(ax, list(top["feature"]), max_length=20)


def _silhouettes(tables: dict[str, pd.DataFrame], method: str, ax: Axes) -> None:
    best = tables["Clusters"].xs(method, level="method")["k"].to_dict()
    for view, scores in tables["Silhouettes"].xs(method, level="method").iterrows():
        _curve(scores.rename(lambda name: int(name.removeprefix("k="))), view, best, ax, across="clusters")


def _pairs(table: pd.DataFrame, ax: Axes) -> None:
    """Two figures for each row: the first as a full dot, the second as a stroke."""
    colours, places = [COLOUR.get(name, MUTED) for name in table.index], np.arange(len(table))
    first, second = table.to_numpy().T
    ax.hlines(places, first, second, color=PALE, linewidth=1)
    ax.scatter(first, places, c=colours, zorder=3)
    ax.scatter(second, places, c=colours, marker="|", s=120, zorder=3)
    ax.set_xlabel(f"\N{BLACK CIRCLE} {table.columns[0]}     | {table.columns[1]}", **LITERAL)
    tidy(ax)
    name_rows(ax, list(table.index))


def _complexity(table: pd.DataFrame, ax: Axes) -> None:
    for shift, (view, values) in zip(np.linspace(-0.2, 0.2, len(table)), table.iterrows()):
        ax.plot(values, np.arange(len(values)) + shift, MARKER[view], color=COLOUR[view], markersize=4.5)
    tidy(ax)
    name_rows(ax, list(table.columns))
