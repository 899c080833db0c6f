"""From a file to features and a target."""

from .read import read_table
from .table import Table

__all__ = ["Table", "read_table"]
