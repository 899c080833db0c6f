"""Pictures of results. Each function draws on the Matplotlib axes or figure that it is given, or on a new one."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..results import Comparison, Profile, Survey

if TYPE_CHECKING:
    from .comparisons import plot_comparison, plot_sizes
    from .features import feature_effects, plot_features
    from .maps import plot_hardness
    from .profiles import plot_profile
    from .studies import plot_study
    from .surveys import plot_survey

# These need Matplotlib, which showing a result as a table must not load.
_LAZY = {
    "feature_effects": "features",
    "plot_comparison": "comparisons",
    "plot_features": "features",
    "plot_hardness": "maps",
    "plot_profile": "profiles",
    "plot_sizes": "comparisons",
    "plot_study": "studies",
    "plot_survey": "surveys",
}

__all__ = [
    "feature_effects",
    "plot",
    "plot_comparison",
    "plot_features",
    "plot_hardness",
    "plot_profile",
    "plot_sizes",
    "plot_study",
    "plot_survey",
]


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def plot(result: Any, *args: Any, **options: Any) -> Any:
    """Draw a result's own picture. This is what its `.plot()` calls.

    Parameters
    ----------
    result : Profile, dict of Profile, Survey, Comparison, ReductionStudy or the table from `hardness`
    *args, **options
        Passed on to `plot_profile`, `plot_survey`, `plot_comparison`, `plot_study` or `plot_hardness`.

    Returns
    -------
    Axes for profiles, otherwise a Figure.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> plot(gcx.profile([[0], [1], [3], [7]], list("aabb")), ax) is ax
    True
    """
    if isinstance(result, Survey):
        name = "plot_survey"
    elif isinstance(result, Comparison):
        name = "plot_comparison"
    elif isinstance(result, Profile | Mapping):
        name = "plot_profile"
    elif hasattr(result, "attrs"):
        name = "plot_hardness"
    elif getattr(type(result), "kind", None) == "reduction_study":
        name = "plot_study"
    else:
        raise InputError(
            f"result is of type {type(result).__name__}; pass what profile, survey, compare, hardness or "
            "reduction_study returned, or a dict of names and profiles"
        )
    return __getattr__(name)(result, *args, **options)
