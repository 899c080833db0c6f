"""Instance hardness: the scores of single rows that `hardness` gives, beyond those that measures average."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from gpucomplexity_backends import Array, Backend, length_of, tiles

from ..geometry.batch import Batch
from ..geometry.class_blocks import ClassBlocks, each_class
from ..geometry.metric_batch import MetricBatch
from . import neighbours
from .fisher import f1
from .neighbours import BY_FIVE_NEAREST, BY_K_NEAREST, enemies_among, friend_and_enemy, friends_share
from .registry import all_pairs, measure, per_row
from .sources import ARRUDA, LEYVA, NAPIERALA, SMITH
from .spheres import lsc

TYPES = ("safe", "borderline", "rare", "outlier")
MAX_COMPARED, MAX_COMPARED_IN_VECTORS = 32, 1024
"""Up to so many classes, comparing a value with every range is quicker than a binary search: in arrays, in a kernel."""

row_score = partial(measure, "per_row")
_local_set_score = partial(row_score, source=f"{LEYVA}; {ARRUDA}", metric="euclidean")
_BY_KDN_AND_N2: dict[str, Any] = BY_K_NEAREST | {"needs": {"neighbours", "friend", "enemy"}}


def _floats(space: MetricBatch, counts: Array) -> Array:
    return space.xp.astype(counts, space.xp.float64)


def _class_size(space: MetricBatch) -> Array:
    return space.backend.take_rows(space.batch.class_counts(), space.labels)


@per_row(neighbours.n1, "The share of its links, in the shortest network joining all rows, that lead to another class.")
def _n1_by_row(space: MetricBatch) -> Array:
    degree = space.backend.bincount(space.xp.concat([space.tree().u, space.tree().v], axis=1), space.n_rows)
    return _floats(space, neighbours.crossings_at(space)) / _floats(space, degree)


@per_row(neighbours.n2, "How far its own class is, against the nearest other class; over 0.5, the other is nearer.")
def _n2_by_row(space: MetricBatch) -> Array:
    return friends_share(space, *friend_and_enemy(space))


@per_row(lsc, "How few rows of its class are nearer to it than the nearest row of another class.")
def _lsc_by_row(space: MetricBatch) -> Array:
    return 1 - space.local_set_sizes() / _class_size(space)


@_local_set_score(
    title="Local set radius",
    meaning="How near another class is, against the farthest row of its own.",
    formula="1 - min(1, the distance to the nearest enemy over that to the farthest friend)",
    needs={"enemy", "farthest"},
    seconds=lambda shape: all_pairs(shape) / shape.classes,
)
def lsr(space: MetricBatch) -> Array:
    xp, enemy = space.xp, space.enemy_distance()
    farthest = space.farthest_friend()
    if space.metric != "cosine":
        enemy, farthest = length_of(xp, enemy, space.norm), length_of(xp, farthest, space.norm)
    return xp.where(enemy > 0, 1 - enemy / xp.where(enemy > 0, xp.maximum(enemy, farthest), 1.0), 1.0)


@_local_set_score(
    title="Usefulness",
    meaning="How rarely other rows of its class have it nearer than their nearest row of another class.",
    formula="1 - (the other rows whose local set holds it)/n_c",
    needs={"enemy", "holders"},
    seconds=lambda shape: all_pairs(shape) / shape.classes,
)
def usefulness(space: MetricBatch) -> Array:
    radius = space.enemy_radius()
    return 1 - (space.local_set_holders() - _floats(space, radius > 0)) / _class_size(space)


@_local_set_score(
    title="Harmfulness",
    meaning="How often it is the nearest row of another class to other rows.",
    formula="(the rows whose nearest enemy it is)/(n - n_c)",
    needs={"enemy"},
)
def harmfulness(space: MetricBatch) -> Array:
    threatened = space.backend.bincount(space.nearest_enemy().index, space.n_rows)
    return _floats(space, threatened) / (space.n_rows - _class_size(space))


@per_row(f1, "How often its features lie within the range of another class.")
def _f1_by_row(batch: Batch) -> Array:
    """Of the whole table. A row always lies in its own class's range, which is therefore taken off the count."""
    inside, width = _inside_ranges(batch)
    return batch.xp.astype(inside - width, batch.xp.float64)[None, :] / (width * (batch.n_classes - 1))


def _inside_ranges(batch: Batch) -> tuple[Array, int]:
    """(rows,): how many classes' ranges hold a row's coordinates, over all of those; and their number."""
    xp, backend, k, table = batch.xp, cast(Any, batch.backend), batch.n_classes, batch.device_table
    if batch.is_sparse:
        return backend.ranges_holding(batch.sparse_columns(), batch.labels(), k), batch.sparse_columns().shape[1]
    is_plain = not batch.has_categories and all(scaling.is_identity for scaling in batch.scalings("none"))
    if backend.name == "numpy" and table.is_wide and is_plain and k <= MAX_COMPARED_IN_VECTORS:
        from gpucomplexity_backends.cpu.ranges_holding import ranges_holding_rows

        return ranges_holding_rows(backend, table.values, table.labels(batch.target), k), batch.n_features
    columns = batch.columns("none", True)[0, ...]
    width, n = columns.shape

    def ranges(blocks: ClassBlocks) -> Array:
        values = xp.reshape(xp.take(columns, xp.reshape(blocks.index, (-1,)), axis=1), (width, *blocks.index.shape))
        return xp.permute_dims(xp.stack([xp.min(values, axis=2), xp.max(values, axis=2)]), (2, 1, 0))

    ends = xp.permute_dims(each_class(batch, ranges, batch.labels())[0, ...], (2, 1, 0))
    lows, highs = xp.sort(ends[0, ...], axis=1), xp.sort(ends[1, ...], axis=1)

    def count(rows: slice) -> Array:
        return _ranges_holding(backend, lows, highs, columns[:, rows])

    return xp.concat(backend.workers.map(count, list(tiles(backend, n, 32 * width)))), width


def _ranges_holding(backend: Backend, lows: Array, highs: Array, columns: Array) -> Array:
    """(rows,): how many closed ranges hold a row's values, over all features. The ends are (features, k), sorted."""
    xp, (width, k) = backend.xp, lows.shape
    if k <= MAX_COMPARED:
        values = columns[:, None, :]
        inside = xp.astype((lows[:, :, None] <= values) & (values <= highs[:, :, None]), xp.int8)
        return xp.sum(xp.sum(inside, axis=1, dtype=xp.int8), axis=0, dtype=xp.int64)

    def passed(ends: Array, compare: Callable[[Array, Array], Array]) -> Array:
        """A branchless binary search in all features at once, since `searchsorted` takes only one."""
        ends, at, left = xp.reshape(ends, (-1,)), backend.arange(width)[:, None] * k, k
        at = xp.broadcast_to(at, columns.shape)
        while left:
            half = max(1, left // 2)
            probe = xp.reshape(xp.take(ends[half - 1 :], xp.reshape(at, (-1,))), at.shape)
            at, left = at + half * xp.astype(compare(probe, columns), xp.int64), left - half
        return at

    return xp.sum(passed(lows, xp.less_equal) - passed(highs, xp.less), axis=0)


@row_score(
    name="type",
    title="Type of row",
    meaning="Safe, borderline, rare or outlier, by how many of its five nearest neighbours belong to another class.",
    formula="safe for 0 or 1 enemies among the 5 nearest other rows, borderline for 2 or 3, rare for 4, outlier for 5",
    range="a position in TYPES",
    source=NAPIERALA,
    **BY_FIVE_NEAREST,
    seconds=lambda _: 0.0,
)
def row_type(space: MetricBatch) -> Array:
    enemies = enemies_among(space, neighbours.TYPE_NEIGHBOURS)
    return space.xp.maximum(enemies // 2, enemies - 2)


@row_score(
    title="The neighbours' label",
    meaning="The commonest label among its nearest neighbours.",
    formula="the vote of the k nearest other rows; in a tie, the label of the nearest",
    range="a position among the classes",
    source="Wilson (1972)",
    **BY_K_NEAREST,
)
def neighbour_label(space: MetricBatch) -> Array:
    return neighbours.commonest_label(space, space.settings.k)[0]


@row_score(
    title="Rank by hardness",
    meaning="Its place among all rows, from the hardest.",
    formula="by falling kdn, then by falling n2, then in canonical order",
    range="1 to n",
    direction="lower is harder",
    source=SMITH,
    **_BY_KDN_AND_N2,
)
def rank(space: MetricBatch) -> Array:
    xp, backend = space.xp, space.backend
    order = xp.argsort(-_n2_by_row(space), axis=1, stable=True)
    step = xp.argsort(-backend.take_rows(neighbours.kdn(space), order), axis=1, stable=True)
    return xp.argsort(backend.take_rows(order, step), axis=1, stable=False) + 1
