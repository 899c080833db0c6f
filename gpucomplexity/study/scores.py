"""How good a clustering is: the silhouette, and the Rand index."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, to_host

from ..batching.batch import TOP_EXPONENT
from ..data.validation import check_dataset
from ..data.validation.arrays import as_array
from ..data.validation.cells import is_instance
from ..data.validation.labels import encode_labels
from ..engine import Runner
from ..errors import InputError
from ..options import Cleaning, Resources, Settings
from .plan import refuse_others
from .table import points_of, width_of

KEYWORDS = (*vars(Cleaning()), "backend", "n_jobs", "memory_limit")


def silhouette(X: Any, labels: Any, *, scale: str = "none", **options: Any) -> Any:
    """The mean silhouette of a clustering: exact, over all rows, with Euclidean distances, in linear memory.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        As for `gpucomplexity.profile`. Categories become indicator columns.
    labels : array-like of shape (rows,) or (clusterings, rows)
        Labels of any type. Several clusterings share one pass over the distances.
    scale : {"none", "standard", "minmax"}
        By default the distances are those of `X` as it is, as in scikit-learn.
    **options
        `categorical`, `missing`, `keep`, `drop`, `backend`, `n_jobs` and `memory_limit`.

    Returns
    -------
    float, or an array with one value for each clustering
        From -1 to 1; higher is better. A row that is alone in its cluster counts as 0.

    Examples
    --------
    >>> X = [[0], [1], [10], [11]]
    >>> round(silhouette(X, ["a", "a", "b", "b"]), 3)
    0.9
    >>> silhouette(X, [[0, 0, 1, 1], [0, 1, 0, 1]]).round(3).tolist()
    [0.9, -0.45]
    """
    refuse_others(options, KEYWORDS)
    cleaning, resources = Cleaning.take(options), Resources.take(options)
    scale = Settings.take({"scale": scale or "none"}).scale
    dataset = check_dataset(X, None, need_target=False, **vars(cleaning))
    if not is_instance(labels, "pandas", "Series", "Index", "Categorical"):
        labels = to_host(as_array(labels, "labels"))
    total, n = dataset.input_shape[0], len(dataset.rows)
    several = labels.ndim == 2 and labels.shape != (total, 1) and len(labels) > 0
    groupings = []
    for line in labels if several else [labels]:
        codes = _codes(line, "labels")
        if len(codes) != total:
            raise InputError(f"X has {total:,} rows but labels has shape {labels.shape}; pass one label per row")
        groupings.append(codes[dataset.rows])
        if not 2 <= (count := np.count_nonzero(np.bincount(groupings[-1]))) < n:
            raise InputError(f"labels has {count:,} distinct values in {n:,} rows; it needs from 2 to rows - 1")
    with Runner(resources, 0) as runner:
        found = runner.attempt(
            dataset,
            lambda table, backend: silhouettes(backend, points_of(backend, table, scale), np.stack(groupings)),
            silhouette_seconds(n, width_of(dataset)),
        )
    return found if several else float(found[0])


def silhouette_seconds(rows: int, features: int) -> float:
    """Roughly what the portable backend would take."""
    return 1e-9 * rows * rows * (features + 4)


def silhouettes(backend: Backend, points: Array, groupings: np.ndarray) -> np.ndarray:
    """The mean silhouette under each of (count, rows) groupings; NaN for one with a single group."""
    xp = backend.xp
    # No unit changes a silhouette. This one is exact, and lets squares neither overflow nor vanish.
    unit = math.ldexp(1.0, min(TOP_EXPONENT - math.frexp(float(xp.max(xp.abs(points))))[1], 1000))
    means = backend.group_distances(points * unit, backend.asarray(groupings))
    found = np.full(len(groupings), np.nan)
    for at, (groups, own, other) in enumerate(zip(groupings, *map(to_host, means))):
        sizes, larger = np.bincount(groups)[groups], np.maximum(own, other)
        if sizes[0] < len(groups):
            counts = (sizes > 1) & (larger > 0)
            found[at] = np.sum((other - own)[counts] / larger[counts]) / len(groups)
    return found


def rand_index(a: Any, b: Any, *, adjusted: bool = False) -> float:
    """The share of pairs of rows on which two labellings agree: together in both, or apart in both.

    It takes time and memory linear in the rows, however many clusters there are.

    Parameters
    ----------
    a, b : array-like of shape (rows,)
        Labels of any type, on any device.
    adjusted : bool
        Give Hubert and Arabie's index, which is 0 on average for unrelated labellings.

    Examples
    --------
    >>> rand_index([0, 0, 1, 1], ["x", "x", "y", "y"])
    1.0
    >>> rand_index([0, 0, 1, 1], [0, 1, 0, 1], adjusted=True)
    -0.5
    """
    first, second = _codes(a, "a"), _codes(b, "b")
    if len(first) != len(second):
        raise InputError(f"a has {len(first):,} labels but b has {len(second):,}; pass one of each per row")
    return rand_indices(first, second)[bool(adjusted)]


def rand_indices(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The plain and the adjusted index of two lines of codes, in whole numbers up to the last division."""
    width = int(b.max()) + 1
    cells = a * width + b
    if (int(a.max()) + 1) * width > 4 * len(a):  # too sparse a table to hold
        import pandas as pd

        cells = pd.factorize(cells)[0]
    in_a, in_b, in_both = (int((sizes * (sizes - 1) // 2).sum()) for sizes in map(np.bincount, (a, b, cells)))
    if in_a == in_b == in_both:
        return 1.0, 1.0
    pairs = len(a) * (len(a) - 1) // 2
    plain = (pairs - in_a - in_b + 2 * in_both) / pairs
    return plain, 2 * (pairs * in_both - in_a * in_b) / (pairs * (in_a + in_b) - 2 * in_a * in_b)


def _codes(labels: Any, name: str) -> np.ndarray:
    try:
        codes = encode_labels(labels)[0]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not len(codes):
        raise InputError(f"{name} is empty; pass one label per row")
    if codes.min() < 0:
        raise InputError(f"{name} has no label for row {codes.argmin()}; label every row, or leave such rows out")
    return codes
