"""The public calls and estimators."""

from .hardness import hardness
from .nearest import nearest
from .verbs import adh, clc, compare, mfe, mst, profile, survey

__all__ = ["adh", "clc", "compare", "hardness", "mfe", "mst", "nearest", "profile", "survey"]
