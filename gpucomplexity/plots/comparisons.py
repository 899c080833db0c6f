"""Several surveys together: by method and split of the classes, and by size of subspace."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..errors import InputError
from ..options import whole_number
from ..results import Comparison, Survey
from . import style
from .style import COLOURS, GRID, MARKERS, MUTED


def plot_comparison(
    comparison: Comparison, figure: Any = None, *, measures: str | Iterable[str] | None = None, top: int = 20
) -> Any:
    """For each measure, problem and method: the mean, on a line from the least value to the greatest.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returned.
    figure : Figure or SubFigure, default=None
        Where to draw; by default on a new figure. For one measure, Axes will do.
    measures : str or list of str, default=None
        The measures to draw; by default all that the comparison has.
    top : int, default=20
        Of more problems than this, the hardest by the first measure are drawn.

    Returns
    -------
    Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_wine
    >>> c = gcx.compare(*load_wine(return_X_y=True), {"bagging": gcx.Bootstrap(5)}, "mst", problems="pairs")
    >>> [label.get_text() for label in plot_comparison(c, Figure()).axes[0].get_yticklabels()]
    ['0 v 1', '0 v 2', '1 v 2']
    """
    style.expect("comparison", comparison, Comparison)
    first = next(iter(comparison.values()))
    names, methods = style.chosen(measures, first), comparison.methods
    problems = _hardest(comparison, names[0], whole_number("top", top))
    figure, axes = style.panels(figure, len(names), 1.0 + len(problems) * max(0.36, 0.1 + 0.11 * len(methods)))
    for at, (ax, name) in enumerate(zip(axes, names)):
        style.tidy(ax)
        for row in range(0, len(problems), 2):
            ax.axhspan(row - 0.5, row + 0.5, color=GRID, alpha=0.4, linewidth=0, zorder=0)
        for m, method in enumerate(methods):
            rows = np.arange(len(problems)) + (m - (len(methods) - 1) / 2) * 0.75 / len(methods)
            _ranges(ax, [comparison[method, problem] for problem in problems], name, rows, _look(m))
        style.label_rows(ax, _problem_names(problems, "\n"))
        ax.tick_params(labelleft=at % 4 == 0)
        ax.xaxis.set_major_locator(MaxNLocator(5 if len(names) > 2 else 8, steps=[1, 2, 2.5, 5, 10]))
        ax.ticklabel_format(axis="x", useOffset=False)
        style.title_panel(ax, name, letters=style.letters_for(len(names)) - 4)
    note = f"mean, least and greatest; {style.direction(names)}"
    if len(problems) < len(comparison.problems):
        note += f"; the {len(problems)} hardest of {len(comparison.problems):,} problems by {names[0]}"
    if len(axes) == 1:
        axes[0].set_xlabel(note)
    else:
        figure.suptitle(note, size=9, color=MUTED, **style.LITERAL)
    entries = [(method, style.mark(look["color"], look["marker"])) for method, look in _looks(methods).items()]
    if first.baseline is not None:
        entries.append((f"mean with {style.SHUFFLED}", style.mark(MUTED, "|", markeredgewidth=1.5)))
    style.legend_for(figure, axes, entries)
    return figure


def _look(at: int) -> dict[str, Any]:
    return {"color": COLOURS[at % len(COLOURS)], "marker": MARKERS[(at + at // len(COLOURS)) % len(MARKERS)]}


def _looks(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {name: _look(at) for at, name in enumerate(names)}


def _problem_names(problems: Iterable[str], gap: str) -> list[str]:
    """Short names for problems. Each side of a long "a v b" is shortened alone, with `gap` between them."""
    firsts, joints, seconds = zip(*(problem.partition(" v ") for problem in problems))
    sides = zip(style.told_apart(firsts, 28), joints, style.told_apart(seconds, 26))
    return [f"{a}{gap}v {b}" if joint and len(a + b) > 25 else a + joint + b for a, joint, b in sides]


def _spread(values: np.ndarray) -> tuple[float, float, float]:
    """The least, mean and greatest of the defined values."""
    values = values[np.isfinite(values)]
    return (values.min(), values.mean(), values.max()) if len(values) else (np.nan,) * 3


def _hardest(comparison: Comparison, name: str, top: int) -> list[str]:
    problems, methods = comparison.problems, comparison.methods
    if len(problems) <= top:
        return problems
    means = [_spread(np.concatenate([comparison[method, on][name] for method in methods]))[1] for on in problems]
    return [problems[at] for at in np.argsort(-np.array(means), kind="stable")[:top]]


def _ranges(ax: Axes, surveys: list[Survey], name: str, rows: np.ndarray, look: dict[str, Any]) -> None:
    least, mean, greatest = np.array([_spread(survey[name]) for survey in surveys]).T
    ax.hlines(rows, least, greatest, look["color"], linewidth=1.8, alpha=0.75)
    ax.plot(mean, rows, linestyle="none", markersize=5, markeredgecolor="white", markeredgewidth=0.5, **look)
    shuffled = [_spread(survey.baseline[name])[1] for survey in surveys if survey.baseline is not None]
    if shuffled:
        ax.plot(shuffled, rows, "|", color=look["color"], markeredgewidth=1.5, markersize=7)


def plot_sizes(
    surveys: Comparison | Iterable[Survey],
    figure: Any = None,
    *,
    measures: str | Iterable[str] | None = None,
    top: int = 10,
) -> Any:
    """Each measure's mean and standard deviation against the number of features in a subspace.

    Parameters
    ----------
    surveys : Comparison, or list of Survey
        Subspaces of several sizes. A comparison gets a line for each problem.
    figure : Figure or SubFigure, default=None
        Where to draw; by default on a new figure. For one measure, Axes will do.
    measures : str or list of str, default=None
        The measures to draw; by default all that the surveys have.
    top : int, default=10
        Of more problems than this, the hardest by the first measure are drawn.

    Returns
    -------
    Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_wine
    >>> sizes = {d: gcx.RandomSubspace(10, n_features=d) for d in (2, 4, 8)}
    >>> c = gcx.compare(*load_wine(return_X_y=True), sizes, "mst")
    >>> plot_sizes(c, Figure()).axes[0].lines[0].get_xdata().tolist()
    [2, 4, 8]
    """
    if isinstance(surveys, Comparison):
        names = style.chosen(measures, next(iter(surveys.values())))
        problems = _hardest(surveys, names[0], whole_number("top", top))
        groups = {problem: [surveys[method, problem] for method in surveys.methods] for problem in problems}
        note = f"the {top} hardest of {len(surveys.problems):,} problems" if top < len(surveys.problems) else ""
    else:
        groups, note = {"": _listed(surveys)}, ""
        names = style.chosen(measures, (name for survey in groups[""] for name in survey))
    tables = {problem: _by_size(group, names) for problem, group in groups.items()}
    columns = min(len(names), 4)
    bands = -(-len(names) // columns)
    figure = style.canvas(figure, style.WIDTH if columns > 1 else 7, 4.4 * bands + 0.7 + 0.08 * len(tables))
    grid, looks = figure.add_gridspec(2 * bands, columns, wspace=0.05), _looks(tables)
    for at, name in enumerate(names):
        for half, (statistic, label) in enumerate({"mean": "mean", "std": "standard deviation"}.items()):
            ax = figure.add_subplot(grid[2 * (at // columns) + half, at % columns])
            for problem, table in tables.items():
                ax.plot(table.index, table[name, statistic], markersize=4, linewidth=1.4, **looks[problem])
            style.tidy(ax, "y")
            sizes = next(iter(tables.values())).index
            ax.set_xticks(sizes) if len(sizes) <= 6 else ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            ax.set(ylabel=label if at % columns == 0 else "", xlabel="features in a subspace" if half else "")
            ax.ticklabel_format(axis="y", useOffset=False)
            if half:
                ax.set_ylim(bottom=0)
            else:
                style.title_panel(ax, name, letters=style.letters_for(len(names)))
    if note:
        figure.suptitle(note, size=9, color=MUTED)
    if len(tables) > 1:
        marks = [style.mark(look["color"], look["marker"]) for look in looks.values()]
        style.legend(figure, zip(_problem_names(looks, " "), marks), style.WIDTH if columns > 1 else 7)
    return figure


def _listed(surveys: Any) -> list[Survey]:
    if isinstance(surveys, Survey) or not isinstance(surveys, Iterable):
        surveys = [surveys]
    found = list(surveys.values() if isinstance(surveys, Mapping) else surveys)
    if not found or not all(isinstance(survey, Survey) for survey in found):
        raise InputError("surveys must be what `compare` returned, or a list of what `survey` returned")
    return found


def _by_size(surveys: list[Survey], names: list[str]) -> pd.DataFrame:
    frames = [pd.DataFrame(dict(survey), index=[len(subset) for subset in survey.features]) for survey in surveys]
    return pd.concat(frames)[names].groupby(level=0).agg(["mean", "std"])
