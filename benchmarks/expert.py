"""The best that a user can assemble today: quitefastmst, scikit-learn's KMeans and NumPy, in a loop over subsets."""

import numpy as np
import quitefastmst
from joblib import Parallel, delayed, effective_n_jobs
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import KMeans, kmeans_plusplus
from threadpoolctl import ThreadpoolController

CORES = effective_n_jobs(-1)


def diameter(x):
    """Only rows far from the centre can be its ends; those are compared by matrix products."""
    x = x - x.mean(axis=0)
    squares = np.einsum("ij,ij->i", x, x)
    order = np.argsort(-squares)
    x, squares, radii = x[order], squares[order], np.sqrt(squares[order])
    best = ((x - x[0]) ** 2).sum(axis=1).max()
    for first in range(0, len(x), 256):
        stop = np.searchsorted(-radii, radii[first] - np.sqrt(best) * (1 + 1e-12))
        if stop <= first:
            break
        rows = slice(first, first + 256)
        best = max(best, (squares[rows, None] + squares[first:stop] - 2 * x[rows] @ x[first:stop].T).max())
    return np.sqrt(best)


def overlaps(x, y):
    """(features, pairs): the share of each pair's rows in the overlap."""
    classes = [x[y == c] for c in np.unique(y)]
    low, high = (np.array([f(rows, axis=0) for rows in classes]) for f in (np.min, np.max))
    inside = np.array([((low <= rows[:, None]) & (rows[:, None] <= high)).sum(axis=0) for rows in classes], np.int32)
    sizes, (a, b) = np.array([len(rows) for rows in classes]), np.triu_indices(len(classes), 1)
    return np.ascontiguousarray((inside[a, b] + inside[b, a]).T) / (sizes[a] + sizes[b])


def tree_measures(x, y, with_adh):
    lengths, ends = quitefastmst.mst_euclid(x)
    values = {"mst": np.count_nonzero(y[ends[:, 0]] != y[ends[:, 1]]) / len(x)}
    if with_adh:
        kept = ends[lengths < lengths.min() + 0.1 * (diameter(x) - lengths.min())]
        count, part = connected_components(coo_array((np.ones(len(kept)), kept.T), (len(x), len(x))), directed=False)
        mixed = np.zeros(count, bool)
        mixed[part[kept[y[kept[:, 0]] != y[kept[:, 1]], 0]]] = True
        values["adh"] = (np.count_nonzero(~mixed) + np.count_nonzero(mixed[part])) / len(x)
    return values


def plain_seeds(x, k, random_state):
    """k-means++ as published. scikit-learn's default tries several rows for each seed."""
    return kmeans_plusplus(x, k, random_state=random_state, n_local_trials=1)[0]


def clc(x, y, k, init="k-means++"):
    clusters = KMeans(k, init=init, n_init=10, random_state=0).fit(x).labels_
    counts = np.bincount(clusters * k + y, minlength=k * k).reshape(k, k)
    counts = counts[counts.any(axis=1)]
    return 1 - np.mean(counts.max(axis=1) / counts.sum(axis=1))


def _loop(table, y, subsets, four, shared_rows, threads):
    quitefastmst.omp_set_num_threads(threads)
    found, k = [], y.max() + 1
    with _pools().limit(limits=threads):
        for rows, features in subsets:
            x = np.ascontiguousarray(table[:, features]) if shared_rows else table[rows][:, features]
            found.append(tree_measures(x, y[rows], four))
            if four:
                found[-1]["clc"] = clc(x, y[rows], k)
            if four and not shared_rows:
                found[-1]["mfe"] = overlaps(x, y[rows]).min(axis=0).mean()
    return found


def _pools(known=[]):  # noqa: B006 (finding them takes milliseconds, so each process does it once)
    known += [] if known else [ThreadpoolController()]
    return known[0]


def survey(X, y, rows, features, four, parallel):
    """With `parallel`, a process for each core takes a share of the subsets; else each call uses all cores."""
    span = np.ptp(X, axis=0)
    table = (X - X.min(axis=0)) / np.where(span > 0, span, 1)
    shared_rows = np.array_equal(rows[0], np.arange(len(X)))
    subsets = [(slice(None) if shared_rows else r, f) for r, f in zip(rows, features)]
    if parallel:
        shares = [subsets[part[0] : part[-1] + 1] for part in np.array_split(range(len(subsets)), CORES) if len(part)]
        parts = Parallel(CORES)(delayed(_loop)(table, y, share, four, shared_rows, 1) for share in shares)
    else:
        parts = [_loop(table, y, subsets, four, shared_rows, CORES)]
    found = [values for part in parts for values in part]
    result = {name: np.array([values[name] for values in found]) for name in found[0]}
    if four and shared_rows:
        used = np.unique(features)
        shares = overlaps(table[:, used], y)
        result["mfe"] = np.array([shares[np.searchsorted(used, f)].min(axis=0).mean() for f in features])
    return result
