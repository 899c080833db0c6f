"""How often `Diagnosis.segments` names a segment in a clean table, and how often it finds one that was planted.

python benchmarks/segments.py [--seeds 5] [--rows 1000]
"""

import argparse

import numpy as np
import pandas as pd
from sklearn import datasets

import gpucomplexity as gcx


def logistic(weights, offset=0.0, by_site=0.0):
    def make(n, rng):
        X = rng.normal(size=(n, 6))
        site = rng.integers(4, size=n)
        logit = X[:, : len(weights)] @ weights + offset + by_site * (site - 1.5)
        return X, site, (logit + rng.logistic(size=n) > 0).astype(int)

    return make


def from_sklearn(function, **keywords):
    def make(n, rng):
        X, y = function(n, **keywords, random_state=int(rng.integers(2**31)))
        return np.column_stack([X, rng.normal(size=(n, 2))]), rng.integers(4, size=n), y

    return make


CLASSIFICATION = {
    "one feature": logistic([4.0]),
    "two features": logistic([3.0, 3.0]),
    "a sharp boundary": logistic([30.0, 30.0]),
    "four features and a category": logistic([2.0] * 4, by_site=1.0),
    "a rare class": logistic([2.0, 1.5], offset=-4.0),
    "moons": from_sklearn(datasets.make_moons, noise=0.3),
    "five blobs": from_sklearn(datasets.make_blobs, centers=5, cluster_std=2.0),
    "make_classification": from_sklearn(datasets.make_classification, n_informative=5),
}
REGRESSION = {
    "linear": from_sklearn(datasets.make_regression, n_features=8, noise=50.0),
    "Friedman 1": from_sklearn(datasets.make_friedman1, noise=1.0),
}


def table(make, n, seed, is_planted):
    """In the planted segment, an eighth of the rows, the targets are shuffled."""
    rng = np.random.default_rng(seed)
    X, site, y = make(n, rng)
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.array(list("abcd"))[site])
    planted = (site == 1) & (X[:, -1] > 0) & is_planted
    y[planted] = rng.permutation(y[planted])
    return frame, y, planted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=1000)
    args = parser.parse_args()
    print("| table | clean, with a segment | planted, and found |\n|---|--:|--:|")
    for name, make in (CLASSIFICATION | REGRESSION).items():
        task = "regression" if name in REGRESSION else "classification"
        named = found = 0
        for seed in range(args.seeds):
            X, y, _ = table(make, args.rows, seed, False)
            named += not gcx.diagnose(X, y, task=task).segments.empty
            X, y, planted = table(make, args.rows, seed, True)
            first = gcx.diagnose(X, y, task=task).rows["segment"].eq(0).fillna(False).to_numpy(bool)
            found += (first & planted).sum() > (first | planted).sum() / 2
        print(f"| {name} | {named} of {args.seeds} | {found} of {args.seeds} |", flush=True)


if __name__ == "__main__":
    main()
