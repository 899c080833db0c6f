"""Figures 2 to 7 of Kuncheva, Roli, Marcialis and Shipp (2001), drawn from a reproduction."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from ..paper.published import CASES
from ..results import Comparison
from . import style
from .comparisons import plot_comparison, plot_sizes
from .style import COLOURS, INK, Sheet

if TYPE_CHECKING:
    from ..paper import Reproduction


def figures(reproduction: Reproduction) -> dict[str, Figure]:
    """The figures, by file stem: "figure2" to "figure7". They are not pyplot's, and need no display."""
    drawn = {"figure2": _gaussians(*reproduction.figure2)}
    comparison = _spelled_out(reproduction.comparison)
    for number, name in enumerate(next(iter(comparison.values())), start=3):
        drawn[f"figure{number}"] = plot_comparison(comparison, Sheet(), measures=name)
    drawn["figure7"] = plot_sizes(_spelled_out(reproduction.by_size), Sheet())
    for stem, figure in drawn.items():
        data = "five Gaussians" if stem == "figure2" else "Wine"
        figure.suptitle(f'Figure {stem[-1]}: {data}, unscaled (scale="none")', size=9, color=style.MUTED)
    return drawn


def _spelled_out(comparison: Comparison) -> Comparison:
    surveys = {(method, f"{case}: {CASES[case]}"): survey for (method, case), survey in comparison.items()}
    return Comparison(surveys, comparison.info)


def _gaussians(X: np.ndarray, y: np.ndarray) -> Figure:
    figure = Sheet((5.2, 5.8))
    ax = figure.add_subplot(aspect="equal")
    entries = []
    for label, colour in zip(np.unique(y), COLOURS):
        ax.scatter(X[y == label, 0], X[y == label, 1], 20, colour, edgecolors="white", linewidths=0.4)
        entries.append((f"class {label}", style.mark(colour)))
    ax.add_patch(Circle((1, 2), 2, fill=False, color=INK, linewidth=1.2))
    style.tidy(ax, "both")
    style.legend(figure, [*entries, ("true boundary", style.mark(INK, "", linestyle="-"))], 5)
    return figure
