"""How hard each row is."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpucomplexity_backends import Array, Backend, farthest_friend, length_of, take_rows, tiles, to_host

from ..batching.batch import Batch
from ..batching.device_table import DeviceTable
from ..batching.metric_batch import MetricBatch
from ..data.dataset import Dataset
from ..engine import Runner
from ..errors import InputError
from ..measures.neighbours import (
    TYPE_NEIGHBOURS,
    commonest_label,
    crossings_at,
    enemies_among,
    friend_and_enemy,
    friends_share,
    neighbours_of,
)
from .request import Request, describe

if TYPE_CHECKING:
    import pandas as pd

TYPES = ("safe", "borderline", "rare", "outlier")
TYPE_BY_ENEMIES = np.array([0, 0, 1, 1, 2, 3])
SAME_WORK = "n1 n2 kdn lsc"
"""Measures that take about as long together."""


def hardness(X: Any, y: Any, **options: Any) -> pd.DataFrame:
    """How hard each row is to classify, without a model. The hardest rows are where wrong labels hide.

    Parameters
    ----------
    X, y
        As for `profile`.
    **options
        `k` (5), `metric` ("euclidean"), `scale`; `categorical`, `missing`, `keep`, `drop`; `backend`, `n_jobs`,
        `memory_limit`, `progress`. For embeddings, use ``metric="cosine"``.

    Returns
    -------
    pandas.DataFrame
        A row for each input row, in the input's order and with its index; one that was dropped holds missing
        values. The columns are `label`; `kdn`, `n1`, `n2`, `lsc`, `lsr`, `usefulness`, `harmfulness` and `f1`,
        each from 0 to 1, where higher is harder; `type` (safe, borderline, rare or outlier); `neighbour_label`,
        the commonest among the k nearest; and `rank`, by `kdn` and then `n2`, where 1 is the hardest.
        ``attrs["info"]`` says what was measured, and how. docs/hardness.md defines the columns.

    Examples
    --------
    >>> rows = hardness([[0], [1], [2], [3], [10], [11], [12]], list("abaabbb"), k=2)
    >>> rows.nsmallest(1, "rank")[["label", "neighbour_label", "kdn"]]
      label neighbour_label  kdn
    1     b               a  1.0
    """
    request = Request.of(X, y, SAME_WORK, options)
    for name in ("client", "checkpoint"):
        if getattr(request.resources, name) is not None:
            raise InputError(f"{name} is for calls on many subsets; hardness works on one table, so leave it out")
    settings = replace(request.settings, metric=request.settings.metric or "euclidean")

    def work(dataset: Dataset, backend: Backend) -> pd.DataFrame:
        batch = Batch(DeviceTable(dataset, backend), settings, 1, None, None)
        space, columns = MetricBatch(batch, str(settings.metric)), {}
        for name, column in COLUMNS.items():
            columns[name] = to_host(column(space))[0]
            runner.progress.advance(1)
        frame = _frame(dataset, columns, to_host(space.rows.order)[0])
        frame.attrs["info"] = describe(dataset, vars(settings), backend).to_dict()
        return frame

    seconds = request.job(None).seconds()
    with Runner(request.resources, len(COLUMNS)) as runner:
        return runner.attempt(request.dataset, work, seconds)


def _floats(space: MetricBatch, counts: Array) -> Array:
    return space.xp.astype(counts, space.xp.float64)


def _class_size(space: MetricBatch) -> Array:
    return take_rows(space.backend, space.batch.class_counts(), space.labels)


def _n1(space: MetricBatch) -> Array:
    degree = space.backend.bincount(space.xp.concat([space.tree().u, space.tree().v], axis=1), space.n_rows)
    return _floats(space, crossings_at(space)) / _floats(space, degree)


def _lsr(space: MetricBatch) -> Array:
    xp, (_, enemy) = space.xp, friend_and_enemy(space)
    farthest = farthest_friend(space.backend, space.rows, space.norm)
    farthest = farthest if space.metric == "cosine" else length_of(xp, farthest, space.norm)
    return xp.where(enemy > 0, 1 - enemy / xp.where(enemy > 0, xp.maximum(enemy, farthest), 1.0), 1.0)


def _usefulness(space: MetricBatch) -> Array:
    radius = space.enemy_radius()
    return 1 - (space.unique().count_holders(radius) - _floats(space, radius > 0)) / _class_size(space)


def _harmfulness(space: MetricBatch) -> Array:
    threatened = space.backend.bincount(space.nearest_enemy().index, space.n_rows)
    return _floats(space, threatened) / (space.n_rows - _class_size(space))


def _f1(space: MetricBatch) -> Array:
    """A row is always within its own class's range, so it is in overlap wherever it is within another's."""
    xp, backend, batch = space.xp, space.backend, space.batch
    labels, columns = batch.device_table.dataset.labels, batch.columns("none", True)[0, ...]
    by_class, stops = backend.asarray(np.argsort(labels)), np.cumsum(np.bincount(labels)).tolist()
    inside = backend.full((space.n_rows,), 0, xp.int64)
    for tile in tiles(backend, columns.shape[0], space.n_rows // batch.n_classes):
        lines = xp.take(columns[tile, :], by_class, axis=1)
        classes = [lines[:, first:stop] for first, stop in zip([0, *stops], stops)]
        lows, highs = (xp.sort(xp.stack([end(c, axis=1) for c in classes], axis=1)) for end in (xp.min, xp.max))
        for at in range(lines.shape[0]):
            backend.workers.check()
            line = columns[tile.start + at, :]
            inside += xp.searchsorted(lows[at, :], line, side="right") - xp.searchsorted(highs[at, :], line) - 1
    share = _floats(space, inside) / (columns.shape[0] * (batch.n_classes - 1))
    return take_rows(backend, share[None, :], space.rows.order)


COLUMNS = {
    "label": lambda space: space.labels,
    "kdn": lambda space: enemies_among(space, space.settings.k) / neighbours_of(space, space.settings.k),
    "n1": _n1,
    "n2": lambda space: friends_share(space, *friend_and_enemy(space)),
    "lsc": lambda space: 1 - space.local_set_sizes() / _class_size(space),
    "lsr": _lsr,
    "usefulness": _usefulness,
    "harmfulness": _harmfulness,
    "f1": _f1,
    "type": lambda space: enemies_among(space, TYPE_NEIGHBOURS),
    "neighbour_label": lambda space: commonest_label(space, space.settings.k)[0],
}
"""Each gives (1, rows) numbers in canonical order."""


def _frame(dataset: Dataset, columns: dict[str, Any], order: np.ndarray) -> pd.DataFrame:
    """Rows that tie in rank stay in canonical order. Labels and ranks keep their type beside missing values."""
    import pandas as pd

    hardest_first = np.lexsort((-columns["n2"], -columns["kdn"]))
    classes = pd.Series(list(dataset.classes)).convert_dtypes().array
    columns = columns | {name: classes.take(columns[name]) for name in ("label", "neighbour_label")}
    columns["type"] = pd.Categorical.from_codes(TYPE_BY_ENEMIES[columns["type"].astype(int)], TYPES, ordered=True)
    columns["rank"] = pd.array(np.argsort(hardest_first) + 1, dtype="Int64")
    frame = pd.DataFrame(columns, index=dataset.rows[order]).reindex(pd.RangeIndex(dataset.input_shape[0]))
    return frame if dataset.index is None else frame.set_axis(dataset.index)
