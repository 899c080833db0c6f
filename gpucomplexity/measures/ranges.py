"""How much the ranges of the classes overlap, feature by feature."""

from __future__ import annotations

from functools import partial

from gpucomplexity_backends import Array, tiles

from ..geometry.batch import Batch, shared
from ..geometry.class_blocks import each_pair
from .classes import (
    class_memory,
    mean_over_pairs,
    mean_over_rivals,
    pair_counts,
    pair_memory,
    pair_seconds,
    share_of_pairs,
)
from .fisher import class_summary
from .mfe import fewest_rows, mfe, sides_in_overlap
from .registry import DECLARED, Shape, always, measure, one_pass, per_class
from .sources import DCOL, HO_BASU, LORENA

MIN_SHARE = 2.0**-52
"""What f2_log takes an overlap of no width to be: the resolution of float64."""


def _volume_seconds(shape: Shape) -> float:
    return one_pass(shape) + 1e-8 * shape.classes**2 * shape.features


def _volume_memory(shape: Shape) -> float:
    return class_memory(shape) + 60 * shape.classes**2


@shared
def _volumes(batch: Batch, form: str) -> Array:
    """(n_subsets, pairs): the product over features of the overlap's share of a range.

    The forms "pair" and "log" take the pair's range; "first" and "second" take one class's own.
    """
    xp, (low, high, *_), found = batch.xp, class_summary(batch), []
    for tile in tiles(batch.backend, batch.pairs()[0].shape[0], 32 * batch.n_subsets * low.shape[2]):
        lows, highs = ([xp.take(ends, side[tile], axis=1) for side in batch.pairs()] for ends in (low, high))
        overlap = xp.minimum(*highs) - xp.maximum(*lows)
        if form in ("first", "second"):
            span = highs[form == "second"] - lows[form == "second"]
        else:
            span = xp.maximum(*highs) - xp.minimum(*lows)
        shares = xp.maximum(overlap, 0.0) / xp.where(span > 0, span, 1.0)
        shares = xp.where((span == 0) & (overlap == 0), 1.0, shares)
        if form == "log":  # a running sum, which columns of padding cannot regroup
            found.append(xp.cumulative_sum(xp.log(xp.maximum(shares, MIN_SHARE)), axis=2)[:, :, -1] + 0.0)
        else:
            found.append(xp.prod(shares, axis=2))
    return xp.concat(found, axis=1)


@measure(
    title="Volume of the overlap",
    meaning="The share of the box around two classes in which the boxes around each of them overlap.",
    formula="for each pair of classes, the product over features of the width of the ranges' overlap over the "
    "width of the pair's range, leaving out constant features; the mean over pairs",
    source=f"{HO_BASU}; {LORENA}",
    complexity="n m + m K^2",
    seconds=_volume_seconds,
    memory=_volume_memory,
)
def f2(batch: Batch) -> Array:
    return mean_over_pairs(batch, _volumes(batch, "pair"))


@per_class(f2)
def _f2_per_class(batch: Batch) -> Array:
    return mean_over_rivals(batch, batch.xp.stack([_volumes(batch, "first"), _volumes(batch, "second")], axis=2))


@measure(
    title="Logarithm of the volume of the overlap",
    meaning="f2 on a scale that still tells data sets apart when many features make it round to 0.",
    formula="the natural logarithm of f2, found without underflow; a feature's share counts as at least 2^-52, so "
    "one without overlap adds -36 rather than minus infinity",
    range="-36.05 m to 0",
    source=f"{HO_BASU}; {LORENA}",
    complexity="n m + m K^2",
    seconds=_volume_seconds,
    memory=_volume_memory,
)
def f2_log(batch: Batch) -> Array:
    xp, logs, (first, second) = batch.xp, _volumes(batch, "log"), pair_counts(batch)
    logs = xp.where((first > 0) & (second > 0), logs, xp.min(logs))
    top = xp.max(logs, axis=1)
    return top + xp.log(mean_over_pairs(batch, xp.exp(logs - top[:, None])))


@measure(
    title="Overlap on the most efficient feature",
    meaning=DECLARED["mfe"].meaning,
    formula=f"the same as mfe: {DECLARED['mfe'].formula}",
    source=f"{HO_BASU}; {LORENA}",
    complexity=DECLARED["mfe"].complexity,
    sparse=always,
    memory=lambda shape: 100 * shape.classes**2,
)
def f3(batch: Batch) -> Array:
    return mfe(batch)


def _each_side(batch: Batch, columns: Array) -> Array:
    return batch.xp.astype(batch.xp.stack(sides_in_overlap(batch, columns), axis=3), batch.xp.int32)


def _share_of_class(batch: Batch, rows: Array) -> Array:
    return mean_over_rivals(batch, rows) / batch.xp.maximum(batch.class_counts(), 1.0)


@per_class(f3)
def _f3_per_class(batch: Batch) -> Array:
    return _share_of_class(batch, fewest_rows(batch, _each_side, bytes_each=4 * batch.n_classes**2))


@shared
def _unresolved(batch: Batch) -> Array:
    """(n_subsets, pairs, 2): the rows of each side that all features together leave in overlap."""
    points = batch.coordinates().points
    return each_pair(batch, lambda blocks: batch.backend.residual_overlap(blocks.columns(points), blocks.side))


@measure(
    title="Overlap left by all features",
    meaning="The share of rows still in doubt once each feature in turn has settled those outside its overlap.",
    formula="for each pair of classes, repeatedly keep only the rows in the overlap of the unused feature that has "
    "fewest there, until rows or features run out or one class is left; the share that remains; the mean over pairs",
    source=f"{DCOL}; {LORENA}",
    complexity="n m K min(m, n/K)",
    seconds=partial(pair_seconds, passes=16),
    memory=pair_memory,
)
def f4(batch: Batch) -> Array:
    return share_of_pairs(batch, batch.xp.sum(_unresolved(batch), axis=2))


@per_class(f4)
def _f4_per_class(batch: Batch) -> Array:
    return _share_of_class(batch, _unresolved(batch))
