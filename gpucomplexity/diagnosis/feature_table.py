"""The public table with a line for each feature: what it adds, and whether it is redundant or leaks."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .checks.redundant import repeated_features
from .crossval import CrossValidation
from .importance import feature_importance
from .leakage import Leakage, find_leakage
from .problem import Problem


def feature_table(problem: Problem, validation: CrossValidation) -> tuple[pd.DataFrame, Leakage]:
    """`Diagnosis.features`, in the order of the input, and what the search for leaks found."""
    features = problem.features
    names = np.array(features.names, dtype=object)
    is_constant = np.bincount(features.feature_of, features.varies) == 0
    original = repeated_features(features, is_constant, problem.rng("repeated features"))
    importance, adds, examined = feature_importance(problem, is_constant)
    leakage = find_leakage(problem, validation, examined, original < 0)
    columns = {
        "importance": importance,
        "adds": adds,
        "constant": is_constant,
        "copy_of": pd.array([None if at < 0 else names[at] for at in original], dtype="string"),
    }
    table = pd.DataFrame(columns | leakage.columns, pd.Index(names.tolist(), name="feature"))
    if "error_alone" in table:  # a tree on one column cannot read a text
        table["error_alone"] = table["error_alone"].mask(features.is_text & ~table["leaks"])
    return table, leakage
