"""How hard is a classification data set, and how does that vary over an ensemble's subsets?

>>> import gpucomplexity as gcx
>>> gcx.profile([[0], [1], [3], [7]], ["a", "a", "b", "b"])["mst"]
0.25
"""

from typing import TYPE_CHECKING

from gpucomplexity_backends import BackendError, backend_info

from ._lazy import lazy_getattr
from ._version import __version__
from .api import adh, clc, compare, hardness, knn_shapley, mfe, mst, nearest, profile, survey
from .data.subsets import Bootstrap, DataSplit, RandomSubspace, Subsets
from .errors import DataWarning, InputError
from .results import Comparison, Nearest, Profile, Survey, load

if TYPE_CHECKING:
    from .api.ensemble import ComplexitySubspaceClassifier
    from .api.selector import ComplexityFeatureSelector
    from .diagnosis import (
        BatchCheck,
        Diagnosis,
        MultilabelDiagnosis,
        RegressionDiagnosis,
        check,
        compare_views,
        diagnose,
    )
    from .io import Table, read_table
    from .many import profile_many
    from .study import ReductionStudy, rand_index, reduction_study, silhouette

# These need pandas or scikit-learn, which take long to import.
_LAZY = {
    "BatchCheck": "diagnosis",
    "ComplexityFeatureSelector": "api.selector",
    "ComplexitySubspaceClassifier": "api.ensemble",
    "Diagnosis": "diagnosis",
    "MultilabelDiagnosis": "diagnosis",
    "ReductionStudy": "study",
    "RegressionDiagnosis": "diagnosis",
    "Table": "io",
    "check": "diagnosis",
    "compare_views": "diagnosis",
    "diagnose": "diagnosis",
    "profile_many": "many",
    "rand_index": "study",
    "read_table": "io",
    "reduction_study": "study",
    "silhouette": "study",
}
__getattr__ = lazy_getattr(__name__, _LAZY | {name: name for name in ("datasets", "plots", "study")})

__all__ = [
    "BackendError",
    "BatchCheck",
    "Bootstrap",
    "Comparison",
    "ComplexityFeatureSelector",
    "ComplexitySubspaceClassifier",
    "DataSplit",
    "DataWarning",
    "Diagnosis",
    "InputError",
    "MultilabelDiagnosis",
    "Nearest",
    "Profile",
    "RandomSubspace",
    "ReductionStudy",
    "RegressionDiagnosis",
    "Subsets",
    "Survey",
    "Table",
    "__version__",
    "adh",
    "backend_info",
    "check",
    "clc",
    "compare",
    "compare_views",
    "diagnose",
    "hardness",
    "knn_shapley",
    "load",
    "mfe",
    "mst",
    "nearest",
    "profile",
    "profile_many",
    "rand_index",
    "read_table",
    "reduction_study",
    "silhouette",
    "survey",
]


def __dir__() -> list[str]:
    return __all__
