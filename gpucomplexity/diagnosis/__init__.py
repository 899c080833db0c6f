"""What error is within reach on a table, what stands in the way, and what to do next."""

from .result import Diagnosis, Finding
from .run import diagnose
from .views import compare_views

__all__ = ["Diagnosis", "Finding", "compare_views", "diagnose"]
