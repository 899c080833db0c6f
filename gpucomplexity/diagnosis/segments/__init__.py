"""Where the model fails, as rules on one or two columns.

`conditions` lists what a rule may say, `search` finds the best rule on half of the groups, and `table` tests it on the
other half and reports it.
"""

from .table import find_segments

__all__ = ["find_segments"]
