"""Neighbourhood measures: whether a row's nearest neighbours share its label."""

from __future__ import annotations

from typing import Any

from gpucomplexity_backends import Array, length_of, transposed

from ..geometry.batch import label_free, shared
from ..geometry.metric_batch import MetricBatch
from .registry import Shape, all_pairs, measure, per_class, row_mean
from .sources import HO_BASU, LORENA, NAPIERALA, SMITH

TYPE_NEIGHBOURS = 5
"""Safe, borderline, rare and outlying rows are defined by this many neighbours, whatever `k` is."""


@shared
def crossings_at(space: MetricBatch) -> Array:
    """For each row, its edges of the spanning tree that lead to another class."""
    xp, tree, n = space.xp, space.tree(), space.n_rows
    if n == 1:
        return xp.zeros_like(space.labels)
    return space.backend.bincount(
        xp.concat([xp.where(space.crossings(), end, n) for end in (tree.u, tree.v)], axis=1), n
    )


@measure(
    title="Rows on the class boundary",
    meaning="The share of rows that the shortest network linking all rows ties directly to another class.",
    formula="rows at either end of an edge of the minimum spanning tree that joins different classes, over n",
    source=f"{HO_BASU}; {LORENA}",
    metric="gower",
    needs={"tree"},
)
def n1(space: MetricBatch) -> Array:
    return space.share(crossings_at(space) > 0)


per_class(n1)(lambda space: space.class_means(crossings_at(space) > 0))


def friend_and_enemy(space: MetricBatch) -> tuple[Array, Array]:
    """Each row's distances to its nearest friend and enemy, up to a factor that keeps their sums finite."""
    friend, enemy = space.nearest_friend(), space.enemy_distance()
    if space.metric == "cosine":
        return friend, enemy
    return length_of(space.xp, friend, space.norm), length_of(space.xp, enemy, space.norm)


def friends_share(space: MetricBatch, friend: Array, enemy: Array) -> Array:
    """friend / (friend + enemy); a half if both are 0, and 1 without a friend."""
    xp = space.xp
    defined = (friend + enemy > 0) & (friend < xp.inf)
    share = xp.where(defined, friend, 0.5) / xp.where(defined, friend + enemy, 1.0)
    return xp.where(friend < xp.inf, share, 1.0)


def _befriended(space: MetricBatch) -> tuple[Array, Array, Array]:
    """Which rows are not alone in their class, and their two distances; 0 for the others."""
    xp, (friend, enemy) = space.xp, friend_and_enemy(space)
    counted = friend < xp.inf
    return counted, xp.where(counted, friend, 0.0), xp.where(counted, enemy, 0.0)


@measure(
    title="Distance to friends against distance to enemies",
    meaning="How far rows are from their own class, compared with how far they are from the others.",
    formula="A/(A + E), where A sums each row's distance to the nearest other row of its class, and E that to the "
    "nearest row of another class; a row alone in its class is left out; 1/2 if A = E = 0, and 1 if no row is left",
    source=f"{HO_BASU}; {LORENA}",
    metric="gower",
    needs={"friend", "enemy"},
    seconds=lambda shape: 2 * all_pairs(shape),
)
def n2(space: MetricBatch) -> Array:
    xp, (counted, friend, enemy) = space.xp, _befriended(space)
    friends = xp.where(xp.any(counted, axis=1), space.backend.tree_sum(friend), xp.inf)
    return _unless_alone(space, friends_share(space, friends, space.backend.tree_sum(enemy)))


@per_class(n2)
def _n2_by_class(space: MetricBatch) -> Array:
    xp, counts, (_, friend, enemy) = space.xp, space.batch.class_counts(), _befriended(space)
    friends = xp.where(counts > 1, space.class_sums(friend), xp.inf)
    return _unless_alone(space, xp.where(counts > 0, friends_share(space, friends, space.class_sums(enemy)), xp.nan))


def _unless_alone(space: MetricBatch, values: Array) -> Array:
    """`values`, or NaN for a single row, which has no neighbours to be judged by."""
    return values if space.n_rows > 1 else space.backend.full(values.shape, space.xp.nan)


def neighbours_of(space: MetricBatch, k: int) -> int:
    """`k`, or as many as a row can have. A single row stands in as its own."""
    return max(1, min(k, space.n_rows - 1))


@label_free
def _neighbours_by_rank(space: MetricBatch, k: int) -> Array:
    if space.n_rows == 1:
        return space.xp.zeros_like(space.labels)[:, None, :]
    return transposed(space.xp, space.nearest(neighbours_of(space, k)).index)


@shared
def neighbour_labels(space: MetricBatch, k: int) -> Array:
    """(n_subsets, k or fewer, rows), nearest first. Rows come last, since sums along a short last axis are slow."""
    return space.labels_of(_neighbours_by_rank(space, k))


def are_enemies(space: MetricBatch, k: int) -> Array:
    """Which of the `neighbour_labels` differ from their row's."""
    return neighbour_labels(space, k) != space.labels[:, None, :]


@shared
def enemies_among(space: MetricBatch, k: int) -> Array:
    """How many of each row's k nearest have another label, as float64."""
    return space.xp.astype(space.xp.count_nonzero(are_enemies(space, k), axis=1), space.xp.float64)


def commonest_label(space: MetricBatch, k: int) -> tuple[Array, Array]:
    """Among each row's k nearest, the commonest label and its count. In a tie, the nearest row's wins."""
    xp, backend, labels = space.xp, space.backend, transposed(space.xp, neighbour_labels(space, k))
    ballots = xp.reshape(labels, (-1, labels.shape[2]))
    keys = ballots + backend.arange(ballots.shape[0])[:, None] * space.batch.n_classes
    ordered, keys = xp.reshape(xp.sort(keys, axis=1, stable=False), (-1,)), xp.reshape(keys, (-1,))
    votes = xp.reshape(xp.searchsorted(ordered, keys, side="right") - xp.searchsorted(ordered, keys), ballots.shape)
    winner = xp.argmax(votes, axis=1, keepdims=True)
    label, count = (xp.reshape(backend.take_rows(array, winner), space.labels.shape) for array in (ballots, votes))
    return label, count


@row_mean(
    title="Error of the nearest neighbour",
    meaning="The share of rows whose nearest other row has another label.",
    row_meaning="Whether its nearest neighbour belongs to another class.",
    formula="the leave-one-out error rate of the 1-nearest-neighbour classifier",
    source=f"{HO_BASU}; {LORENA}",
    metric="gower",
    needs={"neighbours"},
)
@shared
def n3(space: MetricBatch) -> Array:
    """Whether a row's nearest is an enemy. Once its nearest friend and enemy are known, only a tie needs a search."""
    if space.is_cached(MetricBatch.nearest_friend) and space.is_cached(MetricBatch.enemy_distance):
        friend, enemy = space.nearest_friend(), space.enemy_distance()
        if not bool(space.xp.any(friend == enemy)):
            return enemy < friend
    return enemies_among(space, 1) > 0


def _seconds(shape: Shape) -> float:
    return all_pairs(shape) + 4e-9 * shape.rows**2 * min(shape.settings.k, shape.rows)


def _memory(shape: Shape) -> float:
    return 80 * shape.rows * min(shape.settings.k, shape.rows)


BY_K_NEAREST: dict[str, Any] = {
    "metric": "euclidean",
    "needs": {"neighbours"},
    "neighbours": lambda settings: settings.k,
    "seconds": _seconds,
    "memory": _memory,
}
BY_FIVE_NEAREST: dict[str, Any] = {
    "metric": "euclidean",
    "needs": {"neighbours"},
    "neighbours": lambda _: TYPE_NEIGHBOURS,
}


@row_mean(
    out_of=lambda space: neighbours_of(space, space.settings.k),
    title="Disagreeing neighbours",
    meaning="The share of a row's nearest neighbours that have another label, on average.",
    row_meaning="The share of the row's nearest neighbours that belong to another class.",
    formula="the mean over rows of o/k, where o of the row's k nearest other rows have another label; "
    "k is at most n - 1",
    source=SMITH,
    **BY_K_NEAREST,
)
def kdn(space: MetricBatch) -> Array:
    return enemies_among(space, space.settings.k)


@row_mean(
    title="Outvoted rows",
    meaning="The share of rows most of whose nearest neighbours have another label.",
    row_meaning="Whether most of its nearest neighbours belong to another class.",
    formula="rows for which more than k/2 of the k nearest other rows have another label, over n",
    source="Anwar, Jones and Ganesh (2014)",
    **BY_K_NEAREST,
)
def cm(space: MetricBatch) -> Array:
    return 2 * kdn(space) > neighbours_of(space, space.settings.k)


@row_mean(
    title="Degree of overlap",
    meaning="The share of rows that have any other class among their nearest neighbours.",
    row_meaning="Whether any of its nearest neighbours belongs to another class.",
    formula="rows for which at least one of the k nearest other rows has another label, over n",
    source="Mercier, Santos, Abreu, Soares, Soares and Santos (2018)",
    **BY_K_NEAREST,
)
def deg_over(space: MetricBatch) -> Array:
    return kdn(space) > 0


@row_mean(
    title="Borderline rows",
    meaning="The share of rows whose neighbours are about evenly split between their own class and others. Rows that "
    "are wholly among other classes do not count, so it is also near 0 for many thoroughly mixed classes.",
    row_meaning="Whether two or three of its five nearest neighbours belong to another class.",
    formula="rows for which 2 or 3 of the 5 nearest other rows have another label, over n; k does not apply",
    direction="low for both easy and hopeless tables",
    source=NAPIERALA,
    **BY_FIVE_NEAREST,
)
def borderline(space: MetricBatch) -> Array:
    enemies = enemies_among(space, TYPE_NEIGHBOURS)
    return (enemies == 2) | (enemies == 3)


def _majority(space: MetricBatch, ballots: Array) -> Array:
    """The label that most of a row's `ballots` have, if any does: each of its bits is set in most of them."""
    xp, last, label = space.xp, space.batch.n_classes - 1, space.xp.zeros_like(space.labels)
    for bit in (1 << at for at in range(last.bit_length())):
        label = xp.where(2 * xp.count_nonzero(ballots & bit, axis=1) > ballots.shape[1], label | bit, label)
    return xp.where(label > last, 0, label)


@measure(
    title="Augmented R-value",
    meaning="How much of each class lies in the territory of another, with the smaller class counting for more. "
    "It is a mean over pairs of classes, so it is near 0 for many classes, however mixed they are.",
    direction="higher is harder, for the same number of classes",
    formula="R(a, b) is the share of class a with more than k/2 of its k nearest in class b; for each pair of "
    "classes, (n_b R(a, b) + n_a R(b, a))/(n_a + n_b); the mean over pairs",
    source="Borsos, Lemnaru and Potolea (2018)",
    **BY_K_NEAREST,
)
def r_aug(space: MetricBatch) -> Array:
    """At most one class holds most of a row's neighbours, so the sum is one over rows."""
    xp, k, counts = space.xp, space.settings.k, space.batch.class_counts()
    ballots = neighbour_labels(space, k)
    label = _majority(space, ballots)
    votes = xp.count_nonzero(ballots == label[:, None, :], axis=1)
    own, other = (space.backend.take_rows(counts, labels) for labels in (space.labels, label))
    invaded = (label != space.labels) & (2 * votes > neighbours_of(space, k))
    classes = xp.astype(xp.count_nonzero(counts, axis=1), xp.float64)
    pairs = xp.where(classes > 1, classes * (classes - 1) / 2, xp.nan)
    return space.backend.tree_sum(xp.where(invaded, other / (own * (own + other)), 0.0)) / pairs
