"""`nearest` against SciPy's distances and scikit-learn's graphs."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer, kneighbors_graph

import gpucomplexity as gcx
from support.samples import sample

SCIPY = {"euclidean": "euclidean", "manhattan": "cityblock", "cosine": "cosine"}


def check(found, matrix):
    k = found.indices.shape[1]
    np.testing.assert_allclose(found.distances, np.sort(matrix, axis=1)[:, :k], rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(found.distances, np.take_along_axis(matrix, found.indices, 1), rtol=1e-9, atol=1e-14)
    assert (np.diff(np.sort(found.indices, axis=1)) > 0).all()


@pytest.mark.parametrize(("metric", "kind"), [("euclidean", "tied"), ("manhattan", "duplicated"), ("cosine", "plain")])
def test_rows_and_queries_get_their_nearest(each_backend, metric, kind):
    X, queries = sample(kind, 30, 4)[0], sample(kind, 45, 4, seed=1)[0]
    check(gcx.nearest(X, 3, metric=metric, scale="none"), cdist(X, X, SCIPY[metric]) + np.diag([np.inf] * 30))
    check(gcx.nearest(X, 3, queries, metric=metric, scale="none"), cdist(queries, X, SCIPY[metric]))


@pytest.mark.parametrize("backend_name", ["array_api", "numpy"])
def test_a_query_does_not_depend_on_the_others(backend_name):
    X, queries = sample("bits", 400, 5)[0], sample("bits", 50, 5, seed=1)[0]
    queries[7] = 1e20
    whole = gcx.nearest(X, 4, queries, backend=backend_name)
    for chosen in ([3], np.arange(50)[:7:-1]):
        part = gcx.nearest(X, 4, queries[chosen], backend=backend_name)
        assert (part.indices == whole.indices[chosen]).all()
        assert (part.distances == whole.distances[chosen]).all()


def test_queries_are_cleaned_and_scaled_as_the_table_was():
    X = pd.DataFrame({"size": [0.0, 10.0, 20.0], "colour": ["red", "blue", "red"]})
    queries = pd.DataFrame({"colour": ["blue", "green"], "size": [None, 40.0]})
    indices, distances = gcx.nearest(X, 1, queries, metric="manhattan")
    assert (indices.tolist(), distances.tolist()) == ([[1], [2]], [[0.0], [2.0]])


def test_rows_of_zeros_are_at_right_angles_to_all_others():
    assert gcx.nearest([[1, 0], [1, 1]], 2, [[0, 0]], metric="cosine").distances == pytest.approx(1)
    assert gcx.nearest([[0, 0], [-2, 0]], 2, [[3, 0]], metric="cosine").distances.tolist() == [[1, 2]]


def test_positions_count_dropped_rows():
    with pytest.warns(gcx.DataWarning):
        found = gcx.nearest([[0], [np.nan], [3], [4]], 1, missing="drop", scale="none")
    assert found.indices.tolist() == [[2], [-1], [3], [2]]
    assert found.with_self().indices[:, 0].tolist() == [0, -1, 2, 3]
    assert found.graph().toarray().tolist() == [[0, 0, 3, 0], [0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
    assert found.to_frame().values.tolist() == [[0, 1, 2, 3], [2, 1, 3, 1], [3, 1, 2, 1]]


def test_scikit_learn_takes_the_graph():
    (X, y), queries = sample("plain", 60, 3), sample("plain", 20, 3, seed=1)[0]
    found = gcx.nearest(X, 5, scale="none")
    for ours, theirs in (
        (found.graph(), kneighbors_graph(X, 5, mode="distance")),
        (found.with_self().graph(), KNeighborsTransformer(n_neighbors=5).fit_transform(X)),
    ):
        assert (ours.indices == theirs.indices).all()
        np.testing.assert_allclose(ours.data, theirs.data)
    model = KNeighborsClassifier(5, metric="precomputed").fit(found.graph(), y)
    predicted = model.predict(gcx.nearest(X, 5, queries, scale="none").graph())
    assert (predicted == KNeighborsClassifier(5).fit(X, y).predict(queries)).all()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k": 3}, gcx.InputError, "each row of X has only 2 others"),
        ({"k": 4, "queries": [[1]]}, gcx.InputError, "X has only 3 rows"),
        ({"k": 0}, gcx.InputError, "at least 1"),
        ({"k": 1, "queries": [[1, 2]]}, gcx.InputError, "2 columns"),
        ({"k": 1, "queries": [[1e299]]}, gcx.InputError, "too far"),
        ({"k": 1, "n_init": 2}, TypeError, "n_init has no effect"),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        gcx.nearest([[0], [1], [2]], **arguments)
