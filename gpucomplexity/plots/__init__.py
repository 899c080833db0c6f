"""Pictures of results. Each function draws on the Matplotlib axes or figure that it is given, or on a new one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..diagnosis import Diagnosis, MultilabelDiagnosis, RegressionDiagnosis
from ..errors import InputError
from ..results import Comparison, Profile, Survey
from ..study import ReductionStudy
from .comparisons import plot_comparison, plot_sizes
from .diagnoses import plot_diagnosis
from .features import feature_effects, plot_features
from .maps import plot_hardness
from .profiles import plot_profile
from .studies import plot_study
from .surveys import plot_survey
from .tasks import plot_label_errors, plot_predictions

__all__ = [
    "feature_effects",
    "plot",
    "plot_comparison",
    "plot_diagnosis",
    "plot_features",
    "plot_hardness",
    "plot_profile",
    "plot_sizes",
    "plot_study",
    "plot_survey",
]

_OWN_PLOTS: dict[type, Callable[..., Any]] = {
    RegressionDiagnosis: plot_predictions,
    Diagnosis: plot_diagnosis,
    MultilabelDiagnosis: plot_label_errors,
    Survey: plot_survey,
    Comparison: plot_comparison,
    ReductionStudy: plot_study,
    Profile: plot_profile,
    Mapping: plot_profile,
}
"""The first that fits a result draws it."""


def plot(result: Any, *args: Any, **options: Any) -> Any:
    """Draw a result's own picture. This is what its `.plot()` calls.

    Parameters
    ----------
    result : a result, dict of Profile, or the table from `hardness`
        What to draw.
    *args, **options : any
        Passed on to its own function, such as `plot_profile`.

    Returns
    -------
    Axes or Figure
        Axes for profiles, and otherwise a figure.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> plot(gcx.profile([[0], [1], [3], [7]], list("aabb")), ax) is ax
    True
    """
    for kind, draw in _OWN_PLOTS.items():
        if isinstance(result, kind):
            return draw(result, *args, **options)
    if hasattr(result, "attrs"):
        return plot_hardness(result, *args, **options)
    raise InputError(
        f"result is of type {type(result).__name__}; pass what diagnose, profile, survey, compare, hardness or "
        "reduction_study returned, or a dict of names and profiles"
    )
