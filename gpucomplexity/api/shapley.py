"""What each training row is worth to a nearest-neighbour classifier."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from gpucomplexity_backends import Array, Cost, on_device, tiles, to_host, transposed

from ..data.dataset import Dataset
from ..data.validation import check_dataset
from ..data.validation.cells import index_of
from ..data.validation.check import check_order
from ..data.validation.labels import encode_labels_like
from ..data.validation.names import counted, listed
from ..docstrings import documents_keywords
from ..engine import Runner
from ..errors import InputError, warn
from ..geometry.device_table import DeviceTable
from ..geometry.metric_batch import MetricBatch
from ..geometry.nearest import query_points, zero_padded
from ..options import Settings, ShapleyKeywords, sort_keywords, whole_number


@documents_keywords(ShapleyKeywords)
@on_device
def knn_shapley(X: Any, y: Any, X_test: Any, y_test: Any, k: int = 5, **options: Unpack[ShapleyKeywords]) -> np.ndarray:
    """Each training row's exact Shapley value for a k-nearest-neighbour classifier (Jia et al., 2019).

    The worth of a set of training rows is the share of a test row's k nearest among them that have its label, averaged
    over the test rows.

    Parameters
    ----------
    {X}
    {y}
    X_test : array-like of shape (n_test_rows, n_features)
        The test rows. They are cleaned and scaled as X was.
    y_test : array-like of shape (n_test_rows,)
        Their labels, which should be ones that you trust.
    k : int, default=5
        The number of neighbours of the classifier.
    {keywords}

    Returns
    -------
    ndarray of shape (n_rows,)
        The values, which add up to the worth of all rows. A row with a negative value does harm. A row that was
        dropped has NaN.

    Examples
    --------
    >>> knn_shapley([1, 2, 3, 4, 5, 6], list("abaabb"), [0], ["a"], k=2).round(9).tolist()
    [0.25, -0.25, 0.25, 0.25, 0.0, 0.0]
    """
    k = whole_number("k", k)
    cleaning, settings, resources = sort_keywords(options, ShapleyKeywords)
    dataset = check_dataset(X, y, compact=True, task=None, **vars(cleaning))
    tests = _with_test_labels(dataset.schema.queries(X_test, dataset.values, "X_test"), y_test, dataset)
    check_order(index_of(X_test), y_test)
    seconds = len(dataset.rows) * len(tests.rows) * (5e-8 + 1.5e-9 * len(dataset.columns))
    cost = Cost(portable=seconds, tuned=seconds / 3)
    settings = replace(settings, k=k)
    values = np.full(dataset.input_shape[0], np.nan)
    with Runner(resources, 1) as runner:
        values[dataset.rows] = runner.on_table(dataset, lambda table: _shapley_values(table, settings, tests), cost)
    return values


def _with_test_labels(tests: Dataset, y_test: Any, dataset: Dataset) -> Dataset:
    """The test rows with their labels, coded as the training labels are. A class that those lack gets -1."""
    codes, classes = encode_labels_like(y_test, dataset.classes)
    if len(codes) != tests.input_shape[0]:
        raise InputError(f"X_test has {counted(tests.input_shape[0], 'row')} but y_test has {len(codes):,}")
    codes = codes[tests.rows]
    if codes.min() < 0:
        raise InputError(f"y_test has no label for row {tests.rows[codes.argmin()]}; label it, or leave it out")
    known = {label: code for code, label in enumerate(dataset.classes)}
    unknown = [label for label in classes if label not in known]
    if len(unknown) == len(classes):
        raise InputError(f"y_test has none of the classes of y, {listed(dataset.classes)}; spell them alike")
    if unknown:
        warn(f"No training row has the class {listed(unknown)}, so its test rows add nothing.")
    return replace(tests, labels=np.array([known.get(label, -1) for label in classes])[codes])


def _shapley_values(table: DeviceTable, settings: Settings, tests: Dataset) -> np.ndarray:
    """(rows,): the values by Jia et al.'s recursion. Ties in distance follow the canonical order."""
    space = MetricBatch.of_table(table, settings, dense=True)
    xp = space.xp
    backend = space.backend
    n = space.n_rows
    queries = zero_padded(backend, query_points(space, tests), space.rows.points.shape[2])
    columns = transposed(xp, zero_padded(backend, space.rows.points, queries.shape[2]))
    test_labels = backend.asarray(tests.labels)
    divisors = backend.asarray(np.maximum(np.arange(n, 0.0, -1), settings.k))

    def sum_over(tile: slice) -> Array:
        """(1, rows): the values, summed over a tile of test rows.

        From the farthest row to the nearest, the value changes by the change in "has the test row's label", divided
        by the larger of k and the row's rank.
        """
        distances = backend.distances(queries[:, tile, :], columns, space.norm)[0, ...]
        order = xp.reshape(xp.flip(_by_distance(space, distances), axis=1), (1, -1))
        matches = xp.astype(xp.reshape(space.labels_of(order), (-1, n)) == test_labels[tile, None], xp.float64)
        changes = xp.concat([matches[:, :1], matches[:, 1:] - matches[:, :-1]], axis=1)
        return backend.weighted_bincount(order, xp.reshape(xp.cumulative_sum(changes / divisors, axis=1), (1, -1)), n)

    parts = list(tiles(backend, len(tests.rows), 4 * n))
    at_once = 8 * backend.workers.threads  # so that few partial sums are in memory
    total = backend.full((1, n), 0.0)
    with backend.exclusive:
        for start in range(0, len(parts), at_once):
            total = sum(backend.workers.map(sum_over, parts[start : start + at_once]), total)

    # Duplicates with the same label get the mean of their values.
    keys = to_host(space.rows.unique_id * len(table.dataset.classes) + space.labels)[0]
    group = np.unique(keys, return_inverse=True)[1]
    values = np.empty(n)
    values[to_host(space.rows.order)[0]] = (np.bincount(group, to_host(total)[0]) / np.bincount(group))[group]
    return values / len(tests.rows)


def _by_distance(space: MetricBatch, distances: Array) -> Array:
    """The stable argsort of (queries, rows) distances. Without ties, NumPy's much faster unstable sort gives it."""
    xp = space.xp
    if isinstance(distances, np.ndarray):
        order = xp.argsort(distances, axis=1, stable=False)
        ordered = space.backend.take_rows(distances, order)
        if not np.any(ordered[:, 1:] == ordered[:, :-1]):
            return order
    return xp.argsort(distances, axis=1, stable=True)
