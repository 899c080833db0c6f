"""Which features make a survey's subspaces easy or hard."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..data.validation.names import shown

if TYPE_CHECKING:
    import pandas as pd

    from .survey import Survey

NAMED = 5


def effects_on(survey: Survey, measure: str) -> pd.DataFrame:
    """The table of `gpucomplexity.plots.feature_effects`."""
    import pandas as pd

    values = survey[measure]
    defined = np.flatnonzero(np.isfinite(values))
    features = survey.features
    n = len(defined)
    subsets = [features[at] for at in defined]
    if all(len(subset) == len(survey.info.feature_names) for subset in subsets):
        subsets = [subset[:0] for subset in subsets]  # nothing to count, and counting it would take memory
    centred = values[defined] - values[defined].sum() / max(n, 1)
    drawn = np.concatenate([np.empty(0, np.int64), *subsets])
    counts = np.bincount(drawn)
    totals = np.bincount(drawn, np.repeat(centred, [len(subset) for subset in subsets]))
    varied = np.flatnonzero((counts > 0) & (counts < n))
    weights = counts[varied] * (n - counts[varied]) / max(n, 1)
    effects = totals[varied] / weights
    pooled = np.maximum(centred @ centred - weights * effects**2, 0) / (n - 2 if n > 2 else np.nan)
    names = pd.Index([survey.info.feature_names[column] for column in varied.tolist()], name="feature")
    frame = pd.DataFrame({"effect": effects, "error": np.sqrt(pooled / weights), "subsets": counts[varied]}, names)
    return frame.sort_values("effect", kind="stable")


def effects_text(survey: Survey) -> str:
    """Lines that name the features with a clear effect on the first measure, or "" if subsets have the same features.

    Clear is past sqrt(2 ln m) standard errors, which the greatest of m chance effects seldom is, and past 2.
    """
    measure = next(iter(survey))
    if (effects := effects_on(survey, measure)).empty:
        return ""
    clear = effects["effect"][effects["effect"].abs() > max(2, np.sqrt(2 * np.log(len(effects)))) * effects["error"]]
    lines = [
        f"{measure} is {side} with " + ", ".join(f"{shown(name)} ({effect:+.3f})" for name, effect in part.items())
        for side, part in (("lower", clear[clear < 0].head(NAMED)), ("higher", clear[clear > 0][::-1].head(NAMED)))
        if len(part)
    ]
    return "\n".join(lines) or f"No feature clearly changes {measure}; more subsets would show smaller effects."
