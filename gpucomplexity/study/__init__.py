"""The reduction and clustering study.

Which reduction of a table keeps its structure, and does it make the classes easier to tell apart?
"""

from typing import TYPE_CHECKING

from .._lazy import lazy_getattr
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

# The estimators import scikit-learn, which takes long.
__getattr__ = lazy_getattr(__name__, dict.fromkeys(__all__, "estimators"))


def __dir__() -> list[str]:
    return __all__
