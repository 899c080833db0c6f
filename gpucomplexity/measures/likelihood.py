"""Scores of rows by how likely their class is: by its size alone, and under Gaussian naive Bayes."""

from __future__ import annotations

from functools import partial

from gpucomplexity_backends import Array, tiles

from ..geometry.batch import Batch, shared
from ..geometry.class_blocks import ClassBlocks, each_class
from .registry import measure
from .sources import ARRUDA, SMITH

SMOOTHING = 1e-9
"""This share of the greatest variance of a feature is added to every class's, as in scikit-learn."""

_by_size = partial(
    measure, "per_row", source=f"{SMITH}; {ARRUDA}", complexity="n", seconds=lambda shape: 2e-8 * shape.rows
)
_by_bayes = partial(
    _by_size,
    complexity="n m K",
    seconds=lambda shape: 5e-9 * shape.rows * shape.features * shape.classes,
    memory=lambda shape: 48 * shape.rows * shape.features,
)


def _class_size(batch: Batch) -> Array:
    return batch.backend.take_rows(batch.class_counts(), batch.labels())


@_by_size(
    title="Minority value",
    meaning="How much smaller its class is than the largest.",
    formula="1 - n_c/(the rows of the largest class)",
)
def mv(batch: Batch) -> Array:
    return 1 - _class_size(batch) / batch.xp.max(batch.class_counts(), axis=1, keepdims=True)


@_by_size(
    title="Class balance",
    meaning="How small a share of the rows its class has.",
    formula="(1 - n_c/n + 1/K) K/(K + 1)",
)
def cb(batch: Batch) -> Array:
    k = batch.n_classes
    return (1 - _class_size(batch) / batch.n_rows + 1 / k) * k / (k + 1)


@shared
def _posteriors(batch: Batch) -> Array:
    """(2, 1, rows), of the whole table as drawn: the probability of a row's own class, and the greatest of another."""
    xp, backend, rows = batch.xp, batch.backend, batch.scaled_points(batch.settings.scale, True)[0]
    points = rows.points - rows.points[:, :1, :]

    def moments(blocks: ClassBlocks) -> Array:
        columns, weights = blocks.columns(points), (blocks.side / blocks.first[:, None])[:, None, :]
        mean = xp.sum(columns * weights, axis=2)
        return xp.stack([mean, xp.sum((columns - mean[:, :, None]) ** 2 * weights, axis=2)], axis=1)

    found, greatest = each_class(batch, moments, rows.labels), xp.max(xp.var(points, axis=1))
    means, variances = found[0, :, 0, :], found[0, :, 1, :] + xp.where(greatest > 0, SMOOTHING * greatest, 1.0)
    volumes, deviations = xp.sum(xp.log(variances), axis=1), xp.sqrt(variances)

    def of_rows(tile: slice) -> Array:
        logs = -(xp.sum(((points[0, tile, None, :] - means) / deviations) ** 2, axis=2) + volumes) / 2
        odds = xp.exp(logs - xp.max(logs, axis=1, keepdims=True))
        is_own = rows.labels[0, tile, None] == backend.arange(batch.n_classes)
        return xp.stack([xp.max(xp.where(among, odds, 0.0), axis=1) for among in (is_own, ~is_own)]) / xp.sum(
            odds, axis=1
        )

    parts = backend.workers.map(of_rows, list(tiles(backend, batch.n_rows, 2 * means.shape[0] * means.shape[1])))
    return xp.take(xp.concat(parts, axis=1), xp.argsort(rows.order[0, :], stable=False), axis=1)[:, None, :]


@_by_bayes(
    title="Class likelihood",
    meaning="How unlikely its own class is, if each feature is an independent bell curve.",
    formula="1 - P(its class), under Gaussian naive Bayes with equal priors, fitted to all rows",
)
def cl(batch: Batch) -> Array:
    return 1 - _posteriors(batch)[0, ...]


@_by_bayes(
    title="Class likelihood difference",
    meaning="How much likelier another class is than its own, if each feature is an independent bell curve.",
    formula="(1 - P(its class) + the greatest other P)/2, with P as for cl",
)
def cld(batch: Batch) -> Array:
    return (cl(batch) + _posteriors(batch)[1, ...]) / 2
