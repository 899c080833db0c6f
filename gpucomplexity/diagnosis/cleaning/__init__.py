"""A table without the faults that its diagnosis found.

`changes` decides what to change from the diagnosis alone, and `tables` does that to the caller's X and y.
"""

from .changes import Changes, planned_changes
from .tables import Cleaned, cleaned, columns_named

__all__ = ["Changes", "Cleaned", "cleaned", "columns_named", "planned_changes"]
