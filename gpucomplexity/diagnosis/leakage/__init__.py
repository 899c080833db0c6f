"""Target leakage: which columns give the target away."""

from .search import Leakage, find_leakage

__all__ = ["Leakage", "find_leakage"]
