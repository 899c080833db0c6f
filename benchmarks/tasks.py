"""Regression, several labels and KNN-Shapley beside the peers: ``python benchmarks/tasks.py``.

Times are CPU seconds on one thread. A peer that is not installed (problexity, pycol-optimized, pyDVL) leaves its
cells empty.
"""

import time
from importlib.util import find_spec

import numpy as np
from sklearn.datasets import make_classification, make_friedman1
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import gpucomplexity as gcx
from timing import duration, in_new_process, peak_megabytes, ratio, row, table

ONE_CORE = {"backend": "numpy", "n_jobs": 1, "progress": False}
BY_NEIGHBOURS = ["mst", "adh", "n1", "bayes_lower", "n2", "n3"]
BY_NEIGHBOURS += ["kdn", "cm", "deg_over", "borderline", "r_aug", "knn_c1"]
BY_BALLS = ["lsc", "t1_ho", "clst", "onb", "t1", "n4"]
"""Each label has its own balls, or under `n4` its own new points."""


def cpu_seconds(call, repeats=3):
    """The least of some runs, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return min(times), result


def regression():
    table("The group regression", "table", "gpucomplexity", "problexity", "gain", "whole process")
    X, y = make_friedman1(2000, 10, noise=1, random_state=0)
    ours, theirs = cpu_seconds(lambda: gcx.profile(X, y, "regression", **ONE_CORE), 10)[0], None
    if find_spec("problexity"):
        from problexity import ComplexityCalculator

        theirs = cpu_seconds(lambda: ComplexityCalculator(mode="regression").fit(X, y), 2)[0]
    row("2,000 x 10", duration(ours), duration(theirs), ratio(ours, theirs), "")
    setup = """import numpy as np, gpucomplexity as gcx
X = np.random.default_rng(0).random((200_000, 10))
y = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2]
names = [name for name in gcx.measures.GROUPS["regression"] if name != "reg_c3"]"""
    seconds, megabytes = in_new_process(setup, f"gcx.profile(X, y, names, **{ONE_CORE})")
    row("200,000 x 10, without reg_c3", f"{duration(seconds)} by the clock", "", "", f"{megabytes:.0f} MB")


def label_table(rows, features, labels=20):
    """Labels that are noisy linear functions of the features, and that from half down to 1 % of the rows have."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    scores = X @ rng.normal(size=(features, labels)) + rng.normal(size=(rows, labels)) * (features / 10) ** 0.5
    return X, scores.argsort(axis=0).argsort(axis=0) < rows * np.geomspace(0.5, 0.01, labels)


def several_labels(rows=20_000, features=10, names=BY_NEIGHBOURS + BY_BALLS):
    """One label's time is the mean over the commonest, the middle and the rarest."""
    table(f"Several labels, on {rows:,} x {features}", "measure", "one label", "twenty", "cost")
    X, Y = label_table(rows, features)

    def seconds(y, name):
        return cpu_seconds(lambda: gcx.profile(X, y, name, task="multilabel", **ONE_CORE), 2)[0]

    for name in names:
        one, twenty = np.mean([seconds(Y[:, [at]], name) for at in (0, 10, 19)]), seconds(Y, name)
        row(name, duration(one), duration(twenty), f"{twenty / one:.1f}x")


def beside_pycol():
    """The peer's measures that are also ours. It ranks in float32, so values need only agree to 1e-4."""
    table("Twenty labels: n1, n3, kdn, cm and knn_c1", "rows x features", "gpucomplexity", "pycol-optimized", "gain")
    names = {"n1": "N1", "n3": "N3", "kdn": "kDN", "cm": "CM", "knn_c1": "C1"}
    options = {"task": "multilabel", "metric": "euclidean", "scale": "minmax", **ONE_CORE}

    def compare(X, Y):
        repeats = max(3, 6000 // len(X))
        (seconds, ours), theirs = cpu_seconds(lambda: gcx.profile(X, Y, list(names), **options), repeats), None
        if find_spec("pycol_optimized"):
            import torch
            from pycol_optimized import compute_metrics

            torch.set_num_threads(1)
            wanted = list(names.values())
            theirs, found = cpu_seconds(lambda: compute_metrics(X, Y, metrics=wanted, device="cpu"), repeats)
            plain = found.metrics | {"N3": found.diagnostics["N3_micro_label_macro"]}  # its N3 balances the classes
            np.testing.assert_allclose(list(ours.values()), [plain[names[name]] for name in ours], atol=1e-4)
        row(f"{len(X):,} x {X.shape[1]}", duration(seconds), duration(theirs), ratio(seconds, theirs))

    for shape in [(200, 10), (2000, 10), (10_000, 10), (2000, 384), (10_000, 384)]:
        compare(*label_table(*shape))


def shapley():
    table("knn_shapley, with 10 features", "rows", "gpucomplexity", "pyDVL", "gain", "our memory")
    X, y = make_classification(42_000, 10, n_informative=6, n_classes=3, random_state=0)

    def ours(n, tests):
        return gcx.knn_shapley(X[:n], y[:n], X[-tests:], y[-tests:], scale="none", **ONE_CORE)

    (seconds, values), theirs = cpu_seconds(lambda: ours(20_000, 2000), 2), None
    if find_spec("pydvl"):
        from pydvl.valuation import Dataset, KNNShapleyValuation

        valuation = KNNShapleyValuation(KNeighborsClassifier(5), Dataset(X[-2000:], y[-2000:]), progress=False)
        theirs = cpu_seconds(lambda: valuation.fit(Dataset(X[:20_000], y[:20_000])), 1)[0]
        np.testing.assert_allclose(values, valuation.values().values, atol=1e-12)
    memory = f"{peak_megabytes(lambda: ours(20_000, 2000)):.0f} MB"
    row("20,000 by 2,000", duration(seconds), duration(theirs), ratio(seconds, theirs), memory)
    row("40,000 by 2,000", "", "", "", f"{peak_megabytes(lambda: ours(40_000, 2000)):.0f} MB")


if __name__ == "__main__":
    with threadpool_limits(1):
        regression()
        several_labels()
        several_labels(10_000, 100, ["n1", "n2", "kdn", "lsc"])
        several_labels(20_000, 3, ["n1", "n2", "kdn", "r_aug", "knn_c1", "lsc"])
        several_labels(100_000, 6, ["n1", "n2", "kdn"])
        beside_pycol()
        shapley()
