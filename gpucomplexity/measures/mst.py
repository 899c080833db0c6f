"""The length of the class boundary, by the minimum spanning tree: the Friedman-Rafsky statistic."""

from gpucomplexity_backends import Array

from ..geometry.metric_batch import MetricBatch
from .registry import measure
from .sources import KUNCHEVA


@measure(
    title="Boundary edges of the spanning tree",
    meaning="How often the shortest network that links all rows has to cross from one class to another.",
    formula="edges of the minimum spanning tree that join different classes, over n",
    range="(K - 1)/n to (n - 1)/n",
    source=KUNCHEVA,
    metric="euclidean",
    needs={"tree"},
)
def mst(space: MetricBatch) -> Array:
    return space.share(space.crossings())
