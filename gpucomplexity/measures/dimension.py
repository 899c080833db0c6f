"""How many dimensions the data has, for its number of rows."""

from __future__ import annotations

from gpucomplexity_backends import Array

from ..geometry.batch import NUMBER, Batch, label_free
from .registry import Shape, always, measure
from .sources import HO_BASU, LORENA

SHARE = 0.95 - 1e-12
"""Of the variance. The allowance keeps rounding from deciding a share of exactly 95 %."""


def _seconds(shape: Shape) -> float:
    return shape.rows * shape.features * (3e-8 + 2e-10 * min(shape.rows, shape.features))


def _memory(shape: Shape) -> float:
    return 16 * shape.rows * shape.features + 32 * min(shape.rows, shape.features) ** 2


@label_free
def _components(batch: Batch) -> Array:
    """(n_subsets,): how many principal components hold the SHARE of the variance."""
    xp, points = batch.xp, batch.coordinates().points
    centred = points - points[:, :1, :]
    unit = xp.max(xp.abs(centred), axis=(1, 2), keepdims=True)
    centred /= xp.where(unit > 0, unit, 1.0)
    centred -= xp.mean(centred, axis=1, keepdims=True)
    turned = xp.matrix_transpose(centred)
    variances = xp.linalg.eigvalsh(turned @ centred if points.shape[2] <= batch.n_rows else centred @ turned)
    explained = xp.cumulative_sum(xp.flip(variances, axis=1), axis=1, include_initial=True)
    return xp.astype(xp.count_nonzero(explained < SHARE * explained[:, -1:], axis=1), xp.float64)


@measure(
    title="Features per row",
    meaning="How thinly the rows are spread over the features.",
    formula="m/n; a categorical column counts as one feature",
    range="above 0",
    source=f"{HO_BASU}, inverted by {LORENA}",
    complexity="1",
    seconds=lambda shape: 0.0,
    sparse=always,
)
def t2(batch: Batch) -> Array:
    return batch.backend.full((batch.n_subsets,), batch.n_features / batch.n_rows)


@measure(
    title="Principal components per row",
    meaning="How thinly the rows are spread over the directions in which the data really varies.",
    formula="the fewest principal components of the centred, unscaled data that hold 95 % of its variance, over n",
    source=LORENA,
    complexity="n m min(n, m)",
    seconds=_seconds,
    memory=_memory,
)
def t3(batch: Batch) -> Array:
    return _components(batch) / batch.n_rows


@measure(
    title="Principal components per feature",
    meaning="The share of the dimensions that is needed to describe the data; low when features are redundant.",
    formula="the components of t3, over m; here each category that occurs counts as a feature",
    source=LORENA,
    complexity="n m min(n, m)",
    seconds=_seconds,
    memory=_memory,
)
def t4(batch: Batch) -> Array:
    xp = batch.xp
    if not batch.has_categories:
        return _components(batch) / batch.n_features
    occurs = batch.backend.asarray(batch.layout()[1] == NUMBER) | xp.any(batch.coordinates().points != 0, axis=1)
    return _components(batch) / xp.astype(xp.count_nonzero(occurs, axis=1), xp.float64)
