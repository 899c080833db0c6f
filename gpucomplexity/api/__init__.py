"""The public calls and estimators."""

from .verbs import adh, clc, compare, mfe, mst, profile, survey

__all__ = ["adh", "clc", "compare", "mfe", "mst", "profile", "survey"]
