"""Which features make subspaces easy or hard."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from ..errors import InputError
from ..measures import MEASURES
from ..options import whole_number
from ..results import Survey
from ..results.effects import effects_on
from . import style
from .style import BLUE, INK, MUTED, PALE, RED


def feature_effects(survey: Survey, measure: str | None = None) -> pd.DataFrame:
    """For each feature, a measure's mean over the subspaces that have it, less its mean over the others.

    Parameters
    ----------
    survey : Survey
        A survey of subsets that differ in their features.
    measure : str, default=None
        The measure whose effects are wanted; by default the survey's first.

    Returns
    -------
    pandas.DataFrame
        `effect` (below 0, the feature lowers the measure, which for most is easier), its standard `error`, and how
        many `subsets` have the feature; lowest first. Features that are in every subset or in none are left out.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> feature_effects(gcx.survey(X, y, gcx.RandomSubspace(100, n_features=3), "mst")).index[0]
    'flavanoids'
    """
    style.expect("survey", survey, Survey)
    return effects_on(survey, style.chosen(measure, survey)[0])


def plot_features(survey: Survey, ax: Any = None, *, measure: str | None = None, top: int = 25) -> Axes:
    """A bar for each of `feature_effects`, with two standard errors either side.

    Parameters
    ----------
    survey : Survey
        A survey of subsets that differ in their features.
    ax : Axes, default=None
        Where to draw; by default on a new figure.
    measure : str, default=None
        The measure whose effects are wanted; by default the survey's first.
    top : int, default=25
        Of more features than this, those whose effect is largest beside its error are drawn.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_wine
    >>> s = gcx.survey(*load_wine(return_X_y=True), gcx.RandomSubspace(20), "mst")
    >>> len(plot_features(s, Figure().add_subplot(), top=5).patches)
    5
    """
    effects, name = feature_effects(survey, measure), style.chosen(measure, survey)[0]
    if effects.empty:
        raise InputError(f"the subsets that have a value of {name} all have the same features; survey RandomSubspace")
    clarity = (effects["effect"].abs() / effects["error"]).fillna(0).to_numpy()
    kept = np.sort(np.argsort(-clarity, kind="stable")[: whole_number("top", top)])
    shown = effects.iloc[kept]
    ax = style.one_panel(ax, style.WIDTH, 1.6 + 0.24 * len(shown))
    colours = np.where(clarity[kept] < 2, PALE, np.where(shown["effect"] < 0, BLUE, RED)).tolist()
    ax.barh(range(len(shown)), shown["effect"], 0.68, color=colours)
    reach = 2 * shown["error"]
    ax.hlines(range(len(shown)), shown["effect"] - reach, shown["effect"] + reach, INK, linewidth=0.9)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    style.tidy(ax)
    style.name_rows(ax, list(shown.index), 40)
    which = f"the clearest {len(shown)} of {len(effects):,} features" if len(shown) < len(effects) else ""
    style.title_panel(ax, name, which, style.letters_for(1))
    ax.set_xlabel(f"mean {name} of the subspaces with the feature, less that of the others")
    lower, higher = ("easier", "harder")[:: MEASURES[name].sign if name in MEASURES else 1]
    keys = {f"makes them {lower}": BLUE, f"makes them {higher}": RED, "within two standard errors of 0": PALE}
    style.legend(ax, [(text, Patch(color=colour)) for text, colour in keys.items()], 7)
    return ax
