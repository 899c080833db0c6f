"""A call frees its memory when it returns, without waiting for the garbage collector."""

import gc
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import gpucomplexity as gcx
from gpucomplexity_backends.workers import Workers
from support.samples import sample

X, Y = sample("plain", 60, 4)
LABELS = X[:, :2] > 0
CALLS = {
    "profile": lambda **options: gcx.profile(X, Y, "all", baseline=True, **options),
    "regression": lambda **options: gcx.profile(X, X[:, 0], task="regression", **options),
    "multilabel": lambda **options: gcx.profile(X, LABELS, "mst n2 lsc", task="multilabel", **options),
    "survey": lambda **options: gcx.survey(X, Y, gcx.RandomSubspace(8), **options),
    "compare": lambda **options: gcx.compare(X, Y, {"bagging": gcx.Bootstrap(3)}, problems="all", **options),
    "mst": lambda **options: gcx.mst(X, Y, **options),
    "nearest": lambda **options: gcx.nearest(X, **options),
    "hardness": lambda **options: gcx.hardness(X, Y, estimators=[GaussianNB()], **options),
}
"""The calls that take a checkpoint."""
OTHER_CALLS = {
    "knn_shapley": lambda: gcx.knn_shapley(X, Y, X[:9], Y[:9]),
    "silhouette": lambda: gcx.silhouette(X, Y),
    "reduction_study": lambda: gcx.reduction_study(X, Y, stages=["clustering", "complexity"]),
    "ensemble": lambda: gcx.ComplexitySubspaceClassifier(n_estimators=2).fit(X, Y),
    "selector": lambda: gcx.ComplexityFeatureSelector().fit(X, Y),
    "diagnose": lambda: gcx.diagnose(X, Y),
}


@contextmanager
def without_the_collector():
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()


def ours_in_cycles(call):
    """The names of the library's objects and functions that only the garbage collector frees after a call."""
    with without_the_collector():
        call()
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        ours = [each for each in gc.garbage if str(getattr(each, "__module__", "")).startswith("gpucomplexity")]
        return {getattr(each, "__qualname__", type(each).__name__) for each in ours}


@pytest.mark.parametrize("name", CALLS | OTHER_CALLS)
def test_a_call_leaves_no_reference_cycle(name, tmp_path):
    call = (CALLS | OTHER_CALLS)[name]
    call()  # imports and compilers leave cycles of their own
    assert not ours_in_cycles(call)
    if name in CALLS:
        assert not ours_in_cycles(lambda: call(checkpoint=tmp_path / "run.checkpoint", progress=True, n_jobs=2))


def test_a_loop_that_fails_leaves_no_reference_cycle():
    def fail():
        with pytest.raises(ZeroDivisionError):
            Workers(2).map(lambda divisor: 1 / divisor, [1, 0, 2, 0])

    assert not ours_in_cycles(fail)


def test_a_search_keeps_no_copy_of_the_table():
    table = np.random.default_rng(0).normal(size=(5_000, 256)).astype("float32")
    gcx.nearest(table, queries=table[:10], backend="numpy")
    with without_the_collector():
        tracemalloc.start()
        try:
            gcx.nearest(table, queries=table[:10], backend="numpy")
            assert tracemalloc.get_traced_memory()[0] < table.nbytes / 10
        finally:
            tracemalloc.stop()
