"""Reading a file into features and a target.

`source` opens the file, one module for each format turns it into a `RawTable`, and `assemble` makes the `Table`. To
add a format, write such a module with `recognises` and `read`, and list it in `read.py`. Those of a binary format take
the `Source`, and those of a text format its bytes.
"""

from .read import read_table
from .table import Table

__all__ = ["Table", "read_table"]
