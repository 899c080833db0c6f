"""Complexity vectors, alone or side by side."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from ..errors import InputError
from ..results import Profile
from . import style
from .style import COLOURS, GRID, INK, LITERAL

MAX_BARS = 80
MAX_SIDE_BY_SIDE = 6


def plot_profile(
    profiles: Profile | Mapping[Any, Profile], ax: Any = None, *, measures: str | Iterable[str] | None = None
) -> Axes:
    """A bar for each measure, with the baseline and each class's value where the profile has them.

    The axis runs from 0 to 1. A value beyond that ends in an arrowhead, and every value is printed.

    Parameters
    ----------
    profiles : Profile, or dict of names and profiles
        Several are drawn side by side; too many for bars become a shaded table of the values.
    ax : Axes, default=None
        Where to draw; by default on a new figure.
    measures : str or list of str, default=None
        The measures to draw; by default all that the profiles have.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from matplotlib.figure import Figure
    >>> both = {y: gcx.profile([[0], [1], [3], [7]], list(y), "mst") for y in ("aabb", "abab")}
    >>> [float(bar.get_width()) for bar in plot_profile(both, Figure().add_subplot()).patches]
    [0.25, 0.75]
    """
    named = {"": profiles} if isinstance(profiles, Profile) else profiles
    if not isinstance(named, Mapping) or not named or not all(isinstance(p, Profile) for p in named.values()):
        raise InputError("profiles must be what `profile` returned, or a dict of names and such profiles")
    names = style.chosen(measures, (name for profile in named.values() for name in profile))
    if len(named) > MAX_SIDE_BY_SIDE or (len(named) > 1 and len(named) * len(names) > MAX_BARS):
        return _shaded_table(named, names, ax)
    row_height = (0.27 if len(names) > 8 else 0.42) if len(named) == 1 else 0.12 + 0.18 * len(named)
    ax = style.one_panel(ax, style.WIDTH, 1.1 + row_height * len(names))
    thickness = (0.62 if len(named) == 1 else 0.8) / len(named)
    entries: list[tuple[Any, Any]] = []
    for at, (title, profile) in enumerate(named.items()):
        rows = np.arange(len(names)) + (at - (len(named) - 1) / 2) * thickness
        _bars(ax, profile, names, rows, 0.9 * thickness, COLOURS[at])
        if not isinstance(profiles, Profile):
            entries.append((title, Patch(color=COLOURS[at])))
        if len(named) == 1 and profile.per_class:
            entries += _classes(ax, profile, names)
    if any(profile.baseline is not None for profile in named.values()):
        entries.append((style.SHUFFLED, style.mark(INK, "|", markersize=10, markeredgewidth=2)))
    style.tidy(ax)
    style.name_rows(ax, [f"{style.title_of(name)} ({name})" for name in names], 64)
    ax.set(xlim=(0, 1), xlabel=style.direction(names))
    style.legend(ax, entries, 6)
    return ax


def _values(profile: Mapping[str, float], names: list[str]) -> np.ndarray:
    return np.array([profile.get(name, np.nan) for name in names])


def _bars(ax: Axes, profile: Profile, names: list[str], rows: np.ndarray, thickness: float, colour: str) -> None:
    values = _values(profile, names)
    ax.hlines(rows, 0, 1, GRID, linewidth=0.8, zorder=0)
    ax.barh(rows, np.clip(np.nan_to_num(values), 0, 1), thickness, color=colour)
    beside: dict[str, Any] = {"xycoords": ax.get_yaxis_transform(), "textcoords": "offset points", "va": "center"}
    for row, value in zip(rows, values):
        ax.annotate(style.number(value), (1, row), (46, 0), ha="right", size=9, color=INK, **beside)
        if value > 1 or value < 0:
            ax.plot(1.01 if value > 1 else 0.01, row, ">" if value > 1 else "<", color=colour, clip_on=False)
    if profile.baseline is not None:
        shuffled = _values(profile.baseline, names)
        shown, reach = (shuffled >= 0) & (shuffled <= 1), 0.65 * thickness
        ax.vlines(shuffled[shown], rows[shown] - reach, rows[shown] + reach, INK, linewidth=2, clip_on=False, zorder=3)


def _classes(ax: Axes, profile: Profile, names: list[str]) -> list[tuple[str, Any]]:
    """A dot for each class's value, at its own height so that equal ones all show. Returns the legend's entries."""
    colours, entries = style.class_marks(profile.info)
    offsets = np.linspace(-0.2, 0.2, len(colours))
    for row, name in enumerate(names):
        if name in profile.per_class:
            values = np.clip([profile.per_class[name][label] for label in colours], 0, 1)
            ax.scatter(values, row + offsets, 30 if len(colours) < 10 else 14, list(colours.values()), **style.DOT)
    return entries


def _shaded_table(named: Mapping[Any, Profile], names: list[str], ax: Any) -> Axes:
    """A heat map of profiles by measures. The longer of the two lists runs down the page."""
    values = np.array([_values(profile, names) for profile in named.values()])
    shuffled = np.array([_values(profile.baseline or {}, names) for profile in named.values()])
    down, across = list(named), names
    if len(names) > len(named):
        values, shuffled, down, across = values.T, shuffled.T, names, list(named)
    ax = style.one_panel(ax, min(style.WIDTH, 4 + 1.2 * len(across)), min(40, 1.6 + 0.27 * len(down)))
    image = ax.imshow(values, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    if len(across) <= 14 and len(down) <= 150:
        both = len(across) <= 7 and np.isfinite(shuffled).any()
        for (row, column), value in np.ndenumerate(values):
            text = style.number(value) + (f" ({style.number(shuffled.item(row, column))})" if both else "")
            ax.text(column, row, text, ha="center", va="center", size=8, color="white" if value > 0.6 else INK)
        ax.set_xlabel(f"in brackets: with {style.SHUFFLED}" if both else "")
    style.tidy(ax, None)
    style.name_rows(ax, down)
    labels = style.told_apart(across, 24)
    slant: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
    ax.xaxis.tick_top()
    ax.set_xticks(range(len(across)), labels, color=INK, **LITERAL, **slant if len("".join(labels)) > 40 else {})
    ax.tick_params(length=0)
    ax.spines["bottom"].set_visible(False)
    style.colour_scale(image, ax, style.direction(names), shrink=min(1, 12 / len(down)), anchor=(0, 1))
    return ax
