"""Further measures of how much classes overlap: in neighbourhoods, in ranges, and as a bound on the error."""

from __future__ import annotations

from gpucomplexity_backends import Array

from ..geometry.batch import Batch, shared
from ..geometry.class_blocks import ClassBlocks, each_pair
from ..geometry.metric_batch import MetricBatch
from .classes import pair_memory, pair_seconds, several_classes, share_of_pairs
from .mst import mst
from .neighbours import BY_K_NEAREST, are_enemies
from .registry import measure, per_class, per_row


@shared
def _enemy_shares(space: MetricBatch) -> Array:
    """(n_subsets, rows): the mean, over j = 1..k, of the share of enemies among the j nearest."""
    xp = space.xp
    if space.n_rows == 1:
        return space.backend.full(space.labels.shape, xp.nan)
    enemies = xp.cumulative_sum(xp.astype(are_enemies(space, space.settings.k), xp.float64), axis=1)
    k = enemies.shape[1]
    shares = enemies / xp.astype(space.backend.arange(k)[:, None] + 1, xp.float64)
    return space.backend.tree_sum(xp.matrix_transpose(shares)) / k


@measure(
    title="Case-base complexity",
    meaning="The share of a row's nearest neighbours that have another label, with the nearest counting most.",
    formula="the mean, over rows and over j = 1..k, of the share of the j nearest other rows that have another label",
    source="Massie, Craw and Wiratunga (2005)",
    **BY_K_NEAREST,
)
def knn_c1(space: MetricBatch) -> Array:
    return space.backend.tree_sum(_enemy_shares(space)) / space.n_rows


per_class(knn_c1)(lambda space: space.class_means(_enemy_shares(space)))
per_row(knn_c1, "The share of its nearest neighbours in another class, with the nearest counting most.")(_enemy_shares)


@measure(
    title="Input noise",
    meaning="The share of a class's values that lie within the range that another class has on the same feature.",
    formula="for each pair of classes, the share of its cells that lie strictly inside the other class's range, as "
    "a category's indicator never does; the mean over pairs",
    source="van der Walt and Barnard (2007)",
    complexity="n m K",
    seconds=lambda shape: pair_seconds(shape, 2),
    memory=pair_memory,
)
def input_noise(batch: Batch) -> Array:
    xp, points = batch.xp, batch.coordinates().points

    def cells_inside(blocks: ClassBlocks) -> Array:
        columns, side = blocks.columns(points), blocks.side[:, None, :]

        def inside(own: Array, other: Array) -> Array:
            low = xp.min(xp.where(other, columns, xp.inf), axis=2, keepdims=True)
            high = xp.max(xp.where(other, columns, -xp.inf), axis=2, keepdims=True)
            return own & (low < columns) & (columns < high)

        flags = inside(side > 0, side < 0) | inside(side < 0, side > 0)
        return xp.astype(xp.count_nonzero(flags, axis=(1, 2)), xp.float64) / blocks.width

    return share_of_pairs(batch, each_pair(batch, cells_inside))


@measure(
    title="Lower bound on the Bayes error",
    meaning="The error that no classifier could beat, given endless rows. With few rows for their features it is too "
    "high, and so no bound.",
    formula="c (1 - sqrt(max(0, 1 - mst/c))), where c is (K - 1)/K",
    range="0 to 1 - 1/K",
    source="Berisha, Wisler, Hero and Spanias (2016); Sekeh, Oselio and Hero (2020)",
    metric="euclidean",
    needs={"tree"},
)
def bayes_lower(space: MetricBatch) -> Array:
    xp, chance = space.xp, 1 - 1 / several_classes(space.batch)
    return chance * (1 - xp.sqrt(xp.maximum(1 - mst(space) / chance, 0.0)))
