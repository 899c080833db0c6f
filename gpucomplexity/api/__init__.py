"""The public calls and estimators."""

from .hardness import hardness
from .verbs import adh, clc, compare, mfe, mst, profile, survey

__all__ = ["adh", "clc", "compare", "hardness", "mfe", "mst", "profile", "survey"]
