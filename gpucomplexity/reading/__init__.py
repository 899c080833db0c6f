"""From a file to features and a target."""

from gpucomplexity.reading.read import read_table
from gpucomplexity.reading.table import Table

__all__ = ["Table", "read_table"]
