"""Pictures of results. Each function draws on the Matplotlib axes or figure that it is given, or on a new one."""

from __future__ import annotations

from collections.abc import Mapping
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
    if isinstance(result, RegressionDiagnosis):
        return plot_predictions(result, *args, **options)
    if isinstance(result, Diagnosis):
        return plot_diagnosis(result, *args, **options)
    if isinstance(result, MultilabelDiagnosis):
        return plot_label_errors(result, *args, **options)
    if isinstance(result, Survey):
        return plot_survey(result, *args, **options)
    if isinstance(result, Comparison):
        return plot_comparison(result, *args, **options)
    if isinstance(result, Profile | Mapping):
        return plot_profile(result, *args, **options)
    if isinstance(result, ReductionStudy):
        return plot_study(result, *args, **options)
    if hasattr(result, "attrs"):
        return plot_hardness(result, *args, **options)
    raise InputError(
        f"result is of type {type(result).__name__}; pass what diagnose, profile, survey, compare, hardness or "
        "reduction_study returned, or a dict of names and profiles"
    )
