"""How well a hyperplane separates the classes, and how classifiers fare between the rows."""

from __future__ import annotations

from functools import partial

from gpucomplexity_backends import Array
from gpucomplexity_backends.algorithms.svm import linear_svm

from ..geometry.batch import Batch, shared
from ..geometry.class_blocks import ClassBlocks, each_against_rest, each_pair, standardised
from ..geometry.interpolation import categorical_coordinates, categorical_features, interpolated, nearest_to
from ..geometry.metric_batch import MetricBatch
from .classes import mean_over_pairs, pair_counts, pair_memory, pair_seconds, share_of_pairs
from .registry import Shape, measure, never, per_class
from .sources import HO_BASU, LORENA

DISTANCE, ERRORS, NEW_ERRORS = range(3)
ON_BOUNDARY = 1e-5
"""A point whose |f| is less counts as half an error, so that neither rounding nor a label's name decides."""
SVM = (
    "for each pair of classes, standardise its rows and fit the linear support vector machine f with C = 1; "
    "{}; the mean over pairs"
)


def _memory(shape: Shape) -> float:
    return pair_memory(shape) + 40 * shape.rows * (shape.features + 4)


def _seconds(shape: Shape) -> float:
    """A third of the work, which the three measures share."""
    return pair_seconds(shape, passes=20 if shape.settings.per_class and shape.classes > 2 else 10)


_linear = partial(
    measure,
    source=f"{HO_BASU}; {LORENA}",
    needs={"svm"},
    complexity="n m K min(m, n/K)",
    seconds=_seconds,
    memory=_memory,
)


@shared
def _sample(batch: Batch) -> Array:
    """The interpolated points on which l3 tests."""
    return interpolated(batch, batch.coordinates(), categorical_coordinates(batch))


def _fit_and_score(points: Array, sample: Array, blocks: ClassBlocks) -> Array:
    """(blocks, 3, 2): the sums DISTANCE, ERRORS and NEW_ERRORS over the rows of each side."""
    xp, z = blocks.backend.xp, standardised(blocks, blocks.columns(points))
    weights, offset = linear_svm(blocks.backend, z.columns, blocks.side)
    new = (blocks.columns(sample) - z.origin) / z.unit
    new -= z.mean
    slopes = weights / xp.matrix_transpose(xp.where(z.deviation > 0, z.deviation, 1.0))
    margins = (xp.concat([weights @ z.columns, slopes @ new], axis=1) + offset[:, :, None]) * blocks.side[:, None, :]
    errors = xp.where(xp.abs(margins) < ON_BOUNDARY, 0.5, xp.astype(margins < 0, xp.float64))
    distance = xp.where(errors[:, :1, :] == 1, -margins[:, :1, :], 0.0)
    in_class = xp.astype(xp.stack([blocks.side > 0, blocks.side < 0], axis=2), xp.float64)
    return xp.concat([distance, errors], axis=1) @ in_class


@shared
def _pair_scores(batch: Batch) -> Array:
    return each_pair(batch, partial(_fit_and_score, batch.coordinates().points, _sample(batch)))


def _of_pairs(batch: Batch, score: int) -> Array:
    """(n_subsets, pairs): one of the three sums, over both sides."""
    return _pair_scores(batch)[:, :, score, 0] + _pair_scores(batch)[:, :, score, 1]


@shared
def _class_scores(batch: Batch) -> Array:
    """(n_subsets, classes, 3): the means over each class's rows, under its machine against the rest."""
    xp, counts = batch.xp, batch.class_counts()
    if batch.n_classes == 2:
        sums = xp.matrix_transpose(_pair_scores(batch)[:, 0, ...])
    else:
        sums = each_against_rest(batch, partial(_fit_and_score, batch.coordinates().points, _sample(batch)))[..., 0]
    return sums / xp.where((counts > 0) & (counts < batch.n_rows), counts, xp.nan)[:, :, None]


@_linear(
    title="Error distance of a linear classifier",
    meaning="How far on the wrong side of the best flat boundary the misclassified rows lie.",
    formula=SVM.format("s/(1 + s), where s is the sum of |f| over the misclassified rows, over the pair's rows"),
)
def l1(batch: Batch) -> Array:
    distance, (first, second) = _of_pairs(batch, DISTANCE), pair_counts(batch)
    return mean_over_pairs(batch, distance / batch.xp.maximum(first + second + distance, 1.0))


@per_class(l1)
def _l1_per_class(batch: Batch) -> Array:
    distance = _class_scores(batch)[:, :, DISTANCE]
    return distance / (1 + distance)


@_linear(
    title="Training error of linear classifiers on pairs of classes",
    meaning="The share of two classes' rows on the wrong side of the flat boundary fitted to them, averaged over "
    "pairs. It is a training error, and with many classes lies far below one classifier's error on new rows.",
    formula=SVM.format("its error rate on those rows, where a row on the boundary counts half"),
)
def l2(batch: Batch) -> Array:
    return share_of_pairs(batch, _of_pairs(batch, ERRORS))


@per_class(l2)
def _l2_per_class(batch: Batch) -> Array:
    return _class_scores(batch)[:, :, ERRORS]


@_linear(
    title="Non-linearity of a linear classifier",
    meaning="How often the best flat boundary misclassifies new points that lie between two rows of one class.",
    formula=SVM.format("its error rate on n_c random points of each class, each between two of the class's rows"),
)
def l3(batch: Batch) -> Array:
    return share_of_pairs(batch, _of_pairs(batch, NEW_ERRORS))


@per_class(l3)
def _l3_per_class(batch: Batch) -> Array:
    return _class_scores(batch)[:, :, NEW_ERRORS]


@shared
def _strays(space: MetricBatch) -> Array:
    """(n_subsets, rows): whether the point made for each row is nearest to a row of another class."""
    categories = None if space.metric == "cosine" else categorical_features(space.batch)
    return space.labels_of(nearest_to(space, interpolated(space.batch, space.rows, categories))) != space.labels


@measure(
    title="Non-linearity of the nearest neighbour",
    meaning="How often a new point between two rows of one class is nearest to a row of another.",
    formula="the error rate of the nearest row's label on n_c random points of each class, each between two of "
    "the class's rows",
    source=f"{HO_BASU}; {LORENA}",
    metric="gower",
    needs={"queries"},
    sparse=never,
    memory=lambda shape: 48 * shape.rows * shape.features,
)
def n4(space: MetricBatch) -> Array:
    return space.share(_strays(space))


@per_class(n4)
def _n4_per_class(space: MetricBatch) -> Array:
    xp, counts, k = space.xp, space.batch.class_counts(), space.batch.n_classes
    wrong = space.backend.bincount(xp.where(_strays(space), space.labels, k), k)
    return xp.astype(wrong, xp.float64) / xp.where(counts > 0, counts, xp.nan)
