"""How often `Diagnosis.segments` names a segment in a clean table, and how often it finds one that was planted.

A clean table may have a region in which the model does worse. Each one that is named is therefore tried on new rows.

python benchmarks/segments.py [--seeds 5] [--rows 1000]
"""

import argparse

import numpy as np
import pandas as pd
from sklearn import datasets

import gpucomplexity as gcx

N_NEW_ROWS = 5000


def logistic(weights, offset=0.0, by_site=0.0):
    def make(n, rng):
        X = rng.normal(size=(n, 6))
        site = rng.integers(4, size=n)
        logit = X[:, : len(weights)] @ weights + offset + by_site * (site - 1.5)
        return X, site, (logit + rng.logistic(size=n) > 0).astype(int)

    return make


def curved(logit):
    def make(n, rng):
        X = rng.normal(size=(n, 6))
        return X, rng.integers(4, size=n), (logit(X[:, 0], X[:, 1]) + rng.logistic(size=n) > 0).astype(int)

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
    "XOR": curved(lambda u, v: 6 * u * v),
    "a ring": curved(lambda u, v: 4 * (u**2 + v**2 - 1.4)),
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


def ratios_on_new_rows(make, n, seed, task):
    """For each segment of a clean table: how many times the error elsewhere its new rows have."""
    X, y, _ = table(make, n + N_NEW_ROWS, seed, False)
    d = gcx.diagnose(X[:n], y[:n], X_test=X[n:], y_test=y[n:], task=task, n_jobs=1)
    predicted = d.test_rows["predicted"].to_numpy(float)
    losses, power = ((predicted - y[n:]) ** 2, 0.5) if task == "regression" else (predicted != y[n:], 1)
    masks = [X[n:].eval(rule).to_numpy() for rule in d.segments["rule"]]
    return [(losses[inside].mean() / losses[~inside].mean()) ** power for inside in masks]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=1000)
    args = parser.parse_args()
    print("| table | clean, with a segment | least ratio on new rows | planted, and found |\n|---|--:|--:|--:|")
    for name, make in (CLASSIFICATION | REGRESSION).items():
        task = "regression" if name in REGRESSION else "classification"
        ratios = [ratios_on_new_rows(make, args.rows, seed, task) for seed in range(args.seeds)]
        named = sum(map(bool, ratios))
        least = f"{np.concatenate(ratios).min():.1f}" if named else ""
        found = 0
        for seed in range(args.seeds):
            X, y, planted = table(make, args.rows, seed, True)
            first = gcx.diagnose(X, y, task=task, n_jobs=1).rows["segment"].eq(0).fillna(False).to_numpy(bool)
            found += (first & planted).sum() > (first | planted).sum() / 2
        print(f"| {name} | {named} of {args.seeds} | {least} | {found} of {args.seeds} |", flush=True)


if __name__ == "__main__":
    main()
