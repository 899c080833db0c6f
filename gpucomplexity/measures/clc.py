"""How well clusters, found blind to the labels, agree with them."""

from __future__ import annotations

from gpucomplexity_backends import Array, Rows, kmeans

from ..geometry.batch import Batch, label_free
from .registry import Shape, always, measure
from .sources import KUNCHEVA


def _clusters(shape: Shape) -> int:
    return min(shape.settings.n_clusters or shape.classes, shape.rows)


def _seconds(shape: Shape) -> float:
    n_iter = shape.settings.n_init * min(100, shape.rows**0.45)
    return 1.5e-9 * n_iter * (shape.rows * _clusters(shape) + 100) * (shape.features + 10)


def _memory(shape: Shape) -> float:
    per_run = 32 * shape.rows + 32 * _clusters(shape) * max(shape.features, shape.spared // shape.rows)
    return shape.settings.n_init * per_run + 16 * _clusters(shape) * shape.classes


def _rows(batch: Batch) -> Rows:
    return batch.scaled_points(
        "unit" if batch.settings.metric == "cosine" else batch.settings.scale, True, dense=False
    )[0]


@label_free
def _cluster_ids(batch: Batch, k: int) -> Array:
    """(n_subsets, rows): each row's cluster under k-means."""
    settings, points = batch.settings, _rows(batch).points
    return kmeans(batch.backend, points, k, n_init=settings.n_init, seed=settings.random_state).labels


@measure(
    title="Cluster label consistency",
    meaning="How mixed the classes are within the natural clusters of the data.",
    formula="1 minus the unweighted mean, over the clusters of k-means, of the majority class's share",
    range="0 to 1 - 1/K",
    source=KUNCHEVA,
    needs={"kmeans"},
    seconds=_seconds,
    memory=_memory,
    sparse=always,
)
def clc(batch: Batch) -> Array:
    xp, backend, settings = batch.xp, batch.backend, batch.settings
    k = _clusters(Shape(batch.n_rows, batch.n_features, batch.n_classes, settings))
    counts = backend.bincount(_cluster_ids(batch, k) * batch.n_classes + _rows(batch).labels, k * batch.n_classes)
    counts = xp.astype(xp.reshape(counts, (batch.n_subsets, k, batch.n_classes)), xp.float64)
    sizes = xp.sum(counts, axis=2)
    minority = (sizes - xp.max(counts, axis=2)) / xp.maximum(sizes, 1.0)
    return backend.exact_sum(minority) / xp.astype(xp.count_nonzero(sizes, axis=1), xp.float64)
