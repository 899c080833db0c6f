"""What error is within reach on a table, what stands in the way, and what to do next.

`api.diagnose` checks its input and builds the `Features`. For each `Task`, `driver.run_diagnosis` then cross-validates
the base learners of `learners/` on some `Folds`, stacks them, and hands the result to the `checks/`.
"""

from .api import diagnose
from .batch import BatchCheck, check
from .finding import Finding
from .result import Diagnosis, MultilabelDiagnosis, RegressionDiagnosis
from .splits import Folds
from .views import compare_views

__all__ = [
    "BatchCheck",
    "Diagnosis",
    "Finding",
    "Folds",
    "MultilabelDiagnosis",
    "RegressionDiagnosis",
    "check",
    "compare_views",
    "diagnose",
]
