"""How good a clustering is: the silhouette, and the Rand index."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, on_device, tiles, to_host, transposed
from gpucomplexity_backends.quiet import ignoring

from ..data.dataset import Dataset
from ..data.validation import check_dataset
from ..data.validation.arrays import as_array
from ..data.validation.labels import encode_labels
from ..docstrings import documents_keywords
from ..engine import Runner
from ..errors import InputError
from ..geometry.batch import Batch
from ..geometry.device_table import DeviceTable
from ..geometry.metric_batch import MetricBatch
from ..geometry.points import TOP_EXPONENT
from ..options import Cleaning, Resources, Settings
from .plan import refuse_others
from .table import points_of, width_of

KEYWORDS = (*vars(Cleaning()), "backend", "n_jobs", "memory_limit")


@documents_keywords()
@on_device
def silhouette(X: Any, labels: Any, *, metric: str = "euclidean", scale: str = "none", **options: Any) -> Any:
    """The mean silhouette (Rousseeuw) of a clustering: exact, over all rows, in linear memory.

    Parameters
    ----------
    {X}
    labels : array-like of shape (n_rows,) or (n_clusterings, n_rows)
        Each row's cluster, of any type. Several clusterings share one pass over the distances.
    metric : {"euclidean", "manhattan", "cosine", "gower"}, default="euclidean"
        The distance. Under "euclidean" and "cosine", categories become indicator columns. Under the others, a
        mismatch counts 1.
    scale : {"none", "auto", "standard", "minmax"}, default="none"
        How columns are scaled. By default the distances are those of X as it is, as in scikit-learn.
    {categorical}
    {missing}
    {keep}
    {drop}
    {backend}
    {n_jobs}
    {memory_limit}

    Returns
    -------
    float, or ndarray of shape (n_clusterings,)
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
    settings = Settings.take({"metric": metric or "euclidean", "scale": scale or "none"})
    dataset = check_dataset(X, None, need_target=False, **vars(cleaning))
    if isinstance(labels, list | tuple) or len(getattr(labels, "shape", ())) == 2:
        labels = to_host(as_array(labels, "labels"))
    total, n = dataset.input_shape[0], len(dataset.rows)
    several = isinstance(labels, np.ndarray) and labels.ndim == 2 and labels.shape != (total, 1) and len(labels) > 0
    groupings = []
    for clustering in labels if several else [labels]:
        codes = _codes(clustering, "labels")
        if len(codes) != total:
            raise InputError(f"X has {total:,} rows but labels has shape {np.shape(labels)}; pass one label per row")
        groupings.append(codes[dataset.rows])
        if not 2 <= (count := np.count_nonzero(np.bincount(groupings[-1]))) < n:
            raise InputError(f"labels has {count:,} distinct values in {n:,} rows; it needs from 2 to rows - 1")

    def work(table: Dataset, backend: Backend) -> np.ndarray:
        if settings.metric == "euclidean":
            return silhouettes(backend, points_of(backend, table, settings.scale), np.stack(groupings))
        space = MetricBatch(Batch(DeviceTable(table, backend), settings), str(settings.metric))
        return _silhouettes_under(space, np.stack(groupings))

    with Runner(resources, 0) as runner:
        found = runner.attempt(dataset, work, silhouette_seconds(n, width_of(dataset)))
    return found if several else float(found[0])


def silhouette_seconds(rows: int, features: int) -> float:
    """Roughly what the portable backend would take."""
    return 1e-9 * rows * rows * (features + 4)


def silhouettes(backend: Backend, points: Array, groupings: np.ndarray) -> np.ndarray:
    """The mean Euclidean silhouette under each of (count, rows) groupings; NaN for one with a single group."""
    xp = backend.xp
    # No unit changes a silhouette. This one is exact, and lets squares neither overflow nor vanish.
    unit = math.ldexp(1.0, min(TOP_EXPONENT - math.frexp(float(xp.max(xp.abs(points))))[1], 1000))
    return _mean_silhouettes(
        groupings, *map(to_host, backend.group_distances(points * unit, backend.asarray(groupings)))
    )


def _silhouettes_under(space: MetricBatch, groupings: np.ndarray) -> np.ndarray:
    """As `silhouettes`, under any metric. Each tile of distances is summed by group as a running total."""
    backend, xp, n, points = space.backend, space.xp, space.n_rows, space.rows.points
    groupings = np.stack([np.unique(groups, return_inverse=True)[1] for groups in groupings])
    groupings, columns = groupings[:, to_host(space.rows.order)[0]], transposed(xp, points)
    plans = []
    for groups in groupings:
        sizes = np.bincount(groups)
        parts = groups, np.argsort(groups, kind="stable"), np.append(0, np.cumsum(sizes)), sizes.astype(float)
        plans.append([backend.asarray(part) for part in parts])
    means = np.empty((2, *groupings.shape))
    for tile in tiles(backend, n, 8 * n):
        lengths = space.length(backend.distances(points[:, tile, :], columns, space.norm))[0, ...]
        for at, (groups, order, bounds, sizes) in enumerate(plans):
            running = xp.cumulative_sum(xp.take(lengths, order, axis=1), axis=1, include_initial=True)
            totals = xp.diff(xp.take(running, bounds, axis=1), axis=1)
            is_own = groups[tile, None] == backend.arange(sizes.shape[0])
            own = xp.sum(xp.where(is_own, totals / xp.maximum(sizes - 1, 1.0), 0.0), axis=1)
            means[:, at, tile] = to_host(xp.stack([own, xp.min(xp.where(is_own, xp.inf, totals / sizes), axis=1)]))
    return _mean_silhouettes(groupings, *means)


def _mean_silhouettes(groupings: np.ndarray, to_own: np.ndarray, to_other: np.ndarray) -> np.ndarray:
    """From each row's mean distance to its own group and to the nearest other one, all (count, rows)."""
    found = np.full(len(groupings), np.nan)
    for at, (groups, own, other) in enumerate(zip(groupings, to_own, to_other)):
        sizes, larger = np.bincount(groups)[groups], np.maximum(own, other)
        if sizes[0] < len(groups):
            counts = (sizes > 1) & (larger > 0)
            found[at] = np.sum((other - own)[counts] / larger[counts]) / len(groups)
    return found


@on_device
def rand_index(a: Any, b: Any, *, adjusted: bool = False) -> float:
    """The Rand index: the share of pairs of rows on which two labellings agree, together in both or apart in both.

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        The two labellings. Labels may be of any type, and on any device.
    adjusted : bool, default=False
        Give Hubert and Arabie's index, which is 0 on average for unrelated labellings.

    Returns
    -------
    float
        1 for labellings that agree on every pair.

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
    """The plain and the adjusted Rand index of two arrays of codes, by scikit-learn."""
    from sklearn.metrics import adjusted_rand_score, rand_score

    with ignoring(UserWarning, message="The number of unique classes"):  # small clusters are no regression target
        return float(rand_score(a, b)), float(adjusted_rand_score(a, b))


def _codes(labels: Any, name: str) -> np.ndarray:
    """Labels of any type as 0, 1, ..., without a gap. `name` is their argument's."""
    try:
        codes = encode_labels(labels, suggest_task=False)[0]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not len(codes):
        raise InputError(f"{name} is empty; pass one label per row")
    if codes.min() < 0:
        raise InputError(f"{name} has no label for row {codes.argmin()}; label every row, or leave such rows out")
    return codes
