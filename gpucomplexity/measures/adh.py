"""Adherence subsets, from pretopology: how many sets of one class it takes to cover the rows."""

from __future__ import annotations

from gpucomplexity_backends import Array, tiles, transposed

from ..geometry.metric_batch import MetricBatch
from .registry import Shape, measure
from .sources import KUNCHEVA

MAX_ROWS_BY_HOPS = 5000


def _refusal(shape: Shape) -> str | None:
    if shape.settings.growth == "closure" or shape.rows <= MAX_ROWS_BY_HOPS:
        return None
    return (
        f"growth='highest_order' holds a matrix of all pairs, so it takes at most {MAX_ROWS_BY_HOPS:,} rows; "
        "use growth='closure', or survey parts of the rows with DataSplit"
    )


@measure(
    title="Adherence subsets",
    meaning="How many patches of a single class it takes to cover the rows; near 1 on most real data.",
    formula="rows nearer than epsilon are adjacent; a component of one class counts once, and each row of a "
    "mixed one counts alone; over n",
    range="K/n to 1",
    source=KUNCHEVA,
    metric="euclidean",
    needs={"tree", "diameter"},
    memory=lambda shape: 24 * shape.rows**2 * (shape.settings.growth == "highest_order"),
    refusal=_refusal,
    sparse=lambda settings: settings.growth == "closure",
)
def adh(space: MetricBatch) -> Array:
    xp, ids = space.xp, space.backend.arange(space.n_rows)
    if space.n_rows == 1:
        return space.share(space.labels >= 0)
    epsilon = _epsilon(space)[:, None]
    root, mixed = _components(space, space.length(space.tree().distance) < epsilon)
    if space.settings.growth == "closure":
        return space.share(mixed | (root == ids))
    sets = _highest_orders(space, epsilon, root, mixed)
    common = sets @ xp.matrix_transpose(sets)
    sizes = xp.sum(sets, axis=2)
    same = (common == sizes[:, :, None]) & (common == sizes[:, None, :])
    return space.share(~xp.any(same & (ids < ids[:, None]), axis=2))


def _components(space: MetricBatch, keep: Array) -> tuple[Array, Array]:
    """Each row's component once the tree is cut, and whether that holds several classes."""
    root = space.neighbour_index().components(space.tree(), keep)
    strays = space.xp.where(space.labels != space.labels_of(root), root, space.n_rows)
    return root, space.backend.take_rows(space.backend.bincount(strays, space.n_rows), root) > 0


def _epsilon(space: MetricBatch) -> Array:
    """(n_subsets,): the distance below which rows are adjacent."""
    xp, rule, tree = space.xp, space.settings.epsilon, space.tree()
    if rule == "range":
        least = space.length(xp.min(tree.distance, axis=1))
        return least + 0.1 * (space.length(space.diameter()) - least)
    if rule == "ho":
        # Duplicates of a point with several labels are at odds with every other point. Taking them as a class
        # of their own, the least positive distance between classes is an edge of the tree.
        _, mixed = _components(space, tree.distance == 0)
        at_odds = space.crossings() | space.backend.take_rows(mixed, tree.u) | space.backend.take_rows(mixed, tree.v)
        least = xp.min(xp.where(at_odds & (tree.distance > 0), tree.distance, xp.inf), axis=1)
        return 0.55 * space.length(xp.where(least < xp.inf, least, 0.0))
    return space.backend.full((space.batch.n_subsets,), float(rule))


def _highest_orders(space: MetricBatch, epsilon: Array, root: Array, mixed: Array) -> Array:
    """(n_subsets, n, n) zeros and ones: from each row, the last set of one class as hops are added."""
    xp, backend, points, n = space.xp, space.backend, space.rows.points, space.n_rows
    columns, ids = transposed(xp, points), backend.arange(n)
    strips = list(tiles(backend, n, 8 * space.batch.n_subsets * n))
    lengths = (space.length(backend.distances(points[:, tile, :], columns, space.norm)) for tile in strips)
    near = xp.concat([length < epsilon[:, :, None] for length in lengths], axis=1)
    adjacent = xp.astype(near | (ids == ids[:, None]), xp.float32)

    def grow(tile: slice) -> Array:
        whole = ~mixed[:, tile, None] & (root[:, tile, None] == root[:, None, :])
        sets, enemy = whole | (ids == ids[tile, None]), space.labels[:, tile, None] != space.labels[:, None, :]
        growing = mixed[:, tile, None]
        while bool(xp.any(growing)):
            backend.workers.check()
            grown = xp.astype(sets, xp.float32) @ adjacent > 0
            growing = growing & ~xp.any(grown & enemy, axis=2, keepdims=True)
            sets = xp.where(growing, grown, sets)
        return xp.astype(sets, xp.float32)

    return xp.concat([grow(tile) for tile in tiles(backend, n, space.batch.n_subsets * n)], axis=1)
