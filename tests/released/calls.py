"""The calls whose checkpoints each release's folder holds. Run this file in a new release's folder to add them."""

import numpy as np
from sklearn.datasets import load_wine

import gpucomplexity as gcx

X, Y = load_wine(return_X_y=True)
WILD = np.c_[X[:, :3], np.r_[99999, X[1:, 6]], np.where(Y == 0, 0.3, 0.1 + 0.2)]
"""Column 3 has a far outlier, and column 4 varies only by rounding error."""
PAIRS = gcx.Subsets(features=[[0, 1], [0, 3], [0, 4]])
METHODS = {"bagging": gcx.Bootstrap(2), "split": gcx.DataSplit(2)}

CALLS = {
    "survey": lambda **options: gcx.survey(X, Y, gcx.RandomSubspace(12, n_features=5), **options),
    "profile": lambda **options: gcx.profile(X, Y, "all", per_class=True, baseline=True, **options),
    "compare": lambda **options: gcx.compare(X, Y, METHODS, "mst", problems="all", baseline=True, **options),
    "wild": lambda **options: gcx.survey(WILD, Y, PAIRS, "mst clc mfe", **options),
    "booleans": lambda **options: gcx.profile(X[:, :6] > np.median(X[:, :6], axis=0), Y, **options),
    "nearest": lambda **options: gcx.nearest(X, k=3, **options).to_frame(),
    "hardness": lambda **options: gcx.hardness(X, Y, **options),
}

if __name__ == "__main__":
    for name, call in CALLS.items():
        call(checkpoint=f"{name}.checkpoint")
