"""Target leakage: which columns give the target away, and the score without them.

`single` and `sets` name suspects, which are columns from which a small model in `rules` predicts the target almost
exactly. `search` keeps those that the other columns cannot match. docs/leaks.md states the rules.
"""

from .rest import Rest
from .search import Leakage, find_leakage

__all__ = ["Leakage", "Rest", "find_leakage"]
