"""Pictures of the diagnosis of a numeric target, and of several labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from ..diagnosis import Diagnosis, MultilabelDiagnosis
from . import style
from .style import BLUE, INK, MUTED, RED

MOST_LABELS = 40


def plot_predictions(diagnosis: Diagnosis, ax: Any = None) -> Axes:
    """Each row's target against its held-out prediction, with the suspects in red."""
    ax, rows = style.one_panel(ax, style.WIDTH, 4.0), diagnosis.rows.dropna(subset="predicted")
    colours = np.where(rows["suspect"], RED, BLUE).tolist()
    ax.scatter(rows["predicted"], rows["target"], 10, colours, alpha=0.6, linewidths=0, rasterized=True)
    ends = [rows["predicted"].min(), rows["predicted"].max()]
    ax.plot(ends, ends, color=MUTED, linewidth=0.8)
    style.tidy(ax, "both")
    ax.set(xlabel=f"held-out prediction; {diagnosis.error:.1%} of the variance is unexplained", ylabel="target")
    style.legend(ax, [("row", Patch(color=BLUE)), ("suspect", Patch(color=RED))], 6)
    return ax


def plot_label_errors(diagnosis: MultilabelDiagnosis, ax: Any = None) -> Axes:
    """The errors within reach on the hardest labels, beside those of always giving the commoner answer."""
    figures = diagnosis.summary().nlargest(MOST_LABELS, "error")
    ax, places = style.one_panel(ax, style.WIDTH, 1.4 + 0.27 * len(figures)), np.arange(len(figures))
    ax.barh(places, figures["error"], 0.62, color=BLUE)
    ax.vlines(figures["baseline_error"], places - 0.4, places + 0.4, INK, linewidth=2)
    style.tidy(ax)
    style.name_rows(ax, [str(label) for label in figures.index], 40)
    ax.set_xlabel("error within reach")
    style.legend(ax, [("always the commoner answer", style.mark(INK, "|", markersize=10, markeredgewidth=2))], 6)
    return ax
