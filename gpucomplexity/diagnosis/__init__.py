"""What error is within reach on a table, what stands in the way, and what to do next."""

from .result import Diagnosis, Finding
from .run import diagnose
from .task_results import MultilabelDiagnosis, RegressionDiagnosis
from .views import compare_views

__all__ = ["Diagnosis", "Finding", "MultilabelDiagnosis", "RegressionDiagnosis", "compare_views", "diagnose"]
