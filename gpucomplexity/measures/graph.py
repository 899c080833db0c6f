"""Measures of the graph that joins nearby rows of the same class."""

from __future__ import annotations

from functools import partial

from gpucomplexity_backends import Array
from gpucomplexity_backends.algorithms.kth_distance import fixed_radius, kth_distances
from gpucomplexity_backends.algorithms.neighbour_graph import NeighbourGraph
from gpucomplexity_backends.protocol import KthDistance

from ..geometry.batch import label_free, shared
from ..geometry.metric_batch import MetricBatch
from .registry import Shape, measure, never
from .sources import LORENA

MAX_ROWS = 20_000
NEAREST_PERCENT, RADIUS = 15, 0.15
GRAPH = (
    "two rows of one class are joined if either is among the other's max(1, floor(0.15 n)) nearest rows of any "
    "class, or, with graph='radius', if they are nearer than 0.15; a distance of 0 counts like any other"
)
LIMIT = f"quadratic memory, so at most {MAX_ROWS:,} rows"


def _refusal(shape: Shape) -> str | None:
    if shape.rows <= MAX_ROWS:
        return None
    return (
        f"density, cls_coef and hubs hold a matrix of all pairs of a class, so they take at most {MAX_ROWS:,} rows; "
        f"to get them, survey parts of the rows with DataSplit({-(-shape.rows // MAX_ROWS)})"
    )


def _seconds(shape: Shape) -> float:
    """For each measure: a tile of distances, and a selection or some passes over it."""
    return shape.rows**2 * (8e-10 * shape.features + 5e-9 + 1e-13 * shape.rows)


graph_measure = partial(measure, source=LORENA, metric="gower", seconds=_seconds, refusal=_refusal, sparse=never)


@label_free
def _kth_distance(space: MetricBatch) -> KthDistance:
    """How far each row's edges may reach."""
    backend, n = space.backend, space.n_rows
    if space.settings.graph == "radius":
        return fixed_radius(backend, space.labels.shape, lambda sums: space.length(sums) < RADIUS)
    return kth_distances(backend, space.rows.points, space.norm, min(n - 1, max(1, n * NEAREST_PERCENT // 100)))


@shared
def graph_of(space: MetricBatch) -> NeighbourGraph:
    """The k-nearest-neighbour graph, or the epsilon graph, less its edges between classes."""
    return NeighbourGraph(space.backend, space.rows.points, space.labels, space.norm, _kth_distance(space))


@shared
def degrees(space: MetricBatch) -> Array:
    return graph_of(space).degrees()


@graph_measure(
    title="Sparsity of the same-class graph",
    meaning="How few pairs of rows are near neighbours of the same class; by default it is seldom under 0.7.",
    formula=f"1 - edges / (n (n - 1) / 2), where {GRAPH}",
    needs={"graph"},
    complexity=LIMIT,
    memory=lambda shape: 2 * shape.rows**2,
)
def density(space: MetricBatch) -> Array:
    n = space.n_rows
    return 1 - space.xp.sum(degrees(space), axis=1) / (n * (n - 1) or space.xp.nan)


@graph_measure(
    title="Lack of clustering in the same-class graph",
    meaning="How seldom two same-class neighbours of a row are also neighbours of each other. It describes the shape "
    "of the classes; mixing them may raise or lower it.",
    direction="neither end is harder",
    formula="on density's graph, 1 - (sum of t) / (sum of d (d - 1) / 2), where a row has d neighbours and t edges "
    "among them; with transitivity='local', 1 - the mean of each row's ratio; 0/0 counts as 0",
    needs={"graph", "triangles"},
    complexity=LIMIT,
    memory=lambda shape: 5 * shape.rows**2,
)
def cls_coef(space: MetricBatch) -> Array:
    xp, local = space.xp, space.settings.transitivity == "local"
    closed, pairs = graph_of(space).triangles(at_every_corner=local), degrees(space) * (degrees(space) - 1) / 2
    if local:
        return 1 - space.backend.tree_sum(closed / xp.where(pairs > 0, pairs, 1.0)) / space.n_rows
    closed, pairs = 3 * xp.sum(closed, axis=1), xp.sum(pairs, axis=1)
    return 1 - closed / xp.where(pairs > 0, pairs, 1.0)


@graph_measure(
    title="Lack of hubs in the same-class graph",
    meaning="How few rows are well connected to other well-connected rows; only the strongest cluster scores.",
    formula="on density's graph, 1 - the mean of the adjacency matrix's leading eigenvector, scaled to a greatest "
    "entry of 1 and zero outside one component; an edge weighs its distance, or 1 with edge_weights='none'; "
    "1 if no edge has weight",
    needs={"graph", "eigenvector"},
    complexity=LIMIT,
    memory=lambda shape: 10 * shape.rows**2,
)
def hubs(space: MetricBatch) -> Array:
    xp, weigh = space.xp, None
    if space.settings.edge_weights == "distance":  # any multiple of it has the same eigenvector
        weigh = xp.sqrt if space.metric == "euclidean" else lambda sums: sums
    return 1 - space.backend.tree_sum(graph_of(space).hub_scores(weigh, space.rows.unique_id)) / space.n_rows
