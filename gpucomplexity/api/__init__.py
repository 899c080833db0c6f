"""The public calls and estimators."""

from .hardness import hardness
from .nearest import nearest
from .shapley import knn_shapley
from .verbs import adh, clc, compare, mfe, mst, profile, survey

__all__ = ["adh", "clc", "compare", "hardness", "knn_shapley", "mfe", "mst", "nearest", "profile", "survey"]
