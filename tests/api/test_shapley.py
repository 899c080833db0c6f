"""KNN-Shapley, against the definition of a Shapley value."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import gpucomplexity as gcx
from support.samples import sample

RNG = np.random.default_rng(0)
X, Y, TESTS, WANTED = RNG.normal(size=(6, 3)), np.array([0, 1, 0, 2, 1, 0]), RNG.normal(size=(4, 3)), [0, 1, 2, 0]


def by_definition(k, metric):
    distances, values = cdist(TESTS, X, metric), np.zeros(len(X))

    def worth(rows):
        return sum(Y[i] == label for d, label in zip(distances, WANTED) for i in sorted(rows, key=d.item)[:k]) / k / 4

    for order in itertools.permutations(range(len(X))):
        values[list(order)] += np.diff([worth(order[:size]) for size in range(len(X) + 1)])
    return values / 720


@pytest.mark.parametrize(("k", "metric"), [(1, "euclidean"), (3, "cosine"), (9, "euclidean")])
def test_it_is_the_mean_gain_over_all_orders(each_backend, k, metric):
    found = gcx.knn_shapley(X, Y, TESTS, WANTED, k, scale="none", metric=metric)
    np.testing.assert_allclose(found, by_definition(k, metric), atol=1e-12)


def test_ties_order_budget_and_form_do_not_matter_and_copies_are_worth_the_same():
    x, y = sample("tied", 300, 2)
    order, found = RNG.permutation(200), gcx.knn_shapley(x[:200], y[:200], x[200:], y[200:])
    other = gcx.knn_shapley(x[order], y[order], x[:199:-1], y[:199:-1], backend="numpy", memory_limit="50kB")
    np.testing.assert_allclose(other, found[order], atol=1e-12)
    thin = sparse.csr_array(x)
    np.testing.assert_allclose(gcx.knn_shapley(thin[:200], y[:200], thin[200:], y[200:]), found, atol=1e-12)
    assert pd.Series(found).groupby([*x[:200].T, y[:200]]).nunique().max() == 1


def test_labels_are_matched_by_value_and_a_dropped_row_is_nan():
    with pytest.warns(gcx.DataWarning, match="Dropped 1 row"):
        found = gcx.knn_shapley([0, 1, 2], ["a", None, "b"], [3], ["b"], k=1)
    np.testing.assert_equal(found, [0, np.nan, 1])
    with pytest.warns(gcx.DataWarning, match="class 'c'"):
        assert gcx.knn_shapley([0, 2], ["a", "b"], [3, 3], ["b", "c"], k=1).tolist() == [0, 0.5]


@pytest.mark.parametrize(
    ("labels", "message"), [([0], "4 rows but"), (list("abca"), "none of the classes"), ([0, None, 1, 1], "row 1")]
)
def test_bad_test_labels(labels, message):
    with pytest.raises(gcx.InputError, match=message):
        gcx.knn_shapley(X, Y, TESTS, labels)
