"""Reading a file into features and a target.

`source` gives the file's bytes, one module for each format turns them into a `RawTable`, and `assemble` makes the
`Table`. To add a format, write such a module with `recognises` and `read`, and list it in `read.py`.
"""

from .read import read_table
from .table import Table

__all__ = ["Table", "read_table"]
