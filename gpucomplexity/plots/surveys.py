"""How each measure is distributed over a survey's subsets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..results import Survey
from . import style
from .style import BLUE, INK, PALE


def plot_survey(survey: Survey, figure: Any = None, *, measures: str | Iterable[str] | None = None) -> Any:
    """A histogram for each measure, with the baseline's and each class's mean where the survey has them.

    Parameters
    ----------
    survey : Survey
        What `survey` returned.
    figure : Figure or SubFigure, default=None
        Where to draw; by default on a new figure. For one measure, Axes will do.
    measures : str or list of str, default=None
        The measures to draw; by default all that the survey has.

    Returns
    -------
    Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_wine
    >>> s = gcx.survey(*load_wine(return_X_y=True), gcx.RandomSubspace(10), ["mst", "mfe"])
    >>> [ax.get_title("left") for ax in plot_survey(s, Figure()).axes]
    ['mst', 'mfe']
    """
    style.expect("survey", survey, Survey)
    names = style.chosen(measures, survey)
    figure, axes = style.panels(figure, len(names), 2.5 if len(names) <= 4 else 1.8)
    colours, classes = style.class_marks(survey.info)
    for ax, name in zip(axes, names):
        values = _defined(survey[name])
        _histograms(ax, values, values[:0] if survey.baseline is None else _defined(survey.baseline[name]))
        means = {label: _mean(found) for label, found in survey.per_class.get(name, {}).items()}
        if means:
            ax.scatter(list(means.values()), np.zeros(len(means)), 36, [colours[label] for label in means], **style.DOT)
        spread = f" ± {style.number((values - values[0]).std(ddof=1))}" if len(values) > 1 else ""
        style.title_panel(ax, name, style.number(_mean(values)) + spread, style.letters_for(len(names)))
        if len(values) < survey.n_subsets:
            ax.set_xlabel(f"undefined on {survey.n_subsets - len(values):,} of {survey.n_subsets:,}")
    entries: list[tuple[Any, Any]] = [(f"{survey.n_subsets:,} subsets ({style.direction(names)})", Patch(color=BLUE))]
    entries.append(("mean", style.mark(INK, "|", markersize=10, markeredgewidth=1.2)))
    if survey.baseline is not None:
        entries.append((style.SHUFFLED, Patch(color=PALE)))
    entries += classes if set(names) & set(survey.per_class) else []
    style.legend_for(figure, axes, entries)
    return figure


def _defined(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _mean(values: np.ndarray) -> float:
    values = _defined(values)
    return float(values.mean()) if len(values) else np.nan


def _histograms(ax: Axes, values: np.ndarray, shuffled: np.ndarray) -> None:
    style.tidy(ax, "y")
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    ax.ticklabel_format(useOffset=False)
    if not len(values):
        ax.set(xticks=[], yticks=[])
        ax.text(0.5, 0.5, "undefined", transform=ax.transAxes, ha="center", color=style.MUTED, size=9)
        return
    both = np.concatenate([values, shuffled])
    edges = _edges(both, int(np.clip(2 * len(values) ** 0.5, 12, 36) * (1.5 if len(shuffled) else 1)))
    if len(shuffled):
        ax.stairs(np.histogram(shuffled, edges)[0], edges, fill=True, color=PALE)
    ax.stairs(np.histogram(values, edges)[0], edges, fill=True, color=BLUE, alpha=0.85)
    ax.axvline(values.mean(), color=INK, linewidth=1.2)
    if len(edges) == 2:
        ax.set_xlim(-0.03 + min(0, edges[0]), 0.03 + max(1, edges[1]))


def _edges(values: np.ndarray, bins: int) -> np.ndarray:
    """A histogram's edges. Many measures are counts over n, and bins of unequally many steps show false peaks."""
    distinct = np.unique(values)
    span, gaps = distinct[-1] - distinct[0], np.diff(distinct)
    if span <= 1e-9 * np.abs(distinct).max():
        return distinct[0] + np.array([-0.02, 0.02]) * max(1, abs(distinct[0]))
    step = max(gaps.min(), span * 1e-6)
    width = step * np.ceil(span / bins / step) if step < span / 4 else span / bins
    start = distinct[0] - min(step, width) / 2
    return start + width * np.arange(int((distinct[-1] - start) / width) + 2)
