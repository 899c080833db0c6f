"""Which reduction of a table keeps its structure, and does it make the classes easier to tell apart?"""

import importlib
from typing import TYPE_CHECKING, Any

from .plan import STAGES, VIEWS
from .result import ReductionStudy
from .run import reduction_study
from .scores import rand_index, silhouette

if TYPE_CHECKING:
    from .estimators import ICA, PCA, GaussianMixture, KMeans, RandomProjection, TreeSelection

__all__ = [
    "ICA",
    "PCA",
    "STAGES",
    "VIEWS",
    "GaussianMixture",
    "KMeans",
    "RandomProjection",
    "ReductionStudy",
    "TreeSelection",
    "rand_index",
    "reduction_study",
    "silhouette",
]


def __getattr__(name: str) -> Any:
    if name in __all__:  # the estimators import scikit-learn, which takes long
        return getattr(importlib.import_module(".estimators", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
