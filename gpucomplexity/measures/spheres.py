"""Measures made of balls that grow about each row until another class stops them."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, cover_by_gain, cover_by_size, to_host

from ..geometry.batch import shared
from ..geometry.metric_batch import MetricBatch
from .registry import Shape, all_pairs, measure, per_class
from .sources import DCOL, HO_BASU, LEYVA, LORENA

TIE_BITS = 7
"""t1 compares radii to about 1 % when it breaks a tie, so that a change of units does not decide it."""


def _memory(shape: Shape) -> float:
    """Two packed copies of the rows, and the lists of a round."""
    return shape.rows * (40 * shape.features + 400)


_BY_ONE_PASS: dict[str, Any] = {"seconds": lambda shape: (1 + 1 / shape.classes) * all_pairs(shape), "memory": _memory}
_BY_ROUNDS: dict[str, Any] = {"seconds": lambda shape: (1 + 3 / shape.classes) * all_pairs(shape), "memory": _memory}


@measure(
    title="Size of local sets",
    meaning="How few rows of its own class a row can reach before it meets another class.",
    formula="1 - S/n^2, where S sums over rows how many rows, itself included, are nearer to it than its nearest "
    "enemy; for one class, its own rows and n_c^2",
    range="1 - (sum of n_c^2)/n^2 to 1",
    source=f"{LEYVA}; {LORENA}",
    metric="gower",
    needs={"enemy", "within"},
    **_BY_ONE_PASS,
)
def lsc(space: MetricBatch) -> Array:
    return 1 - space.xp.sum(space.local_set_sizes(), axis=1) / space.n_rows**2


@per_class(lsc)
def _lsc_by_class(space: MetricBatch) -> Array:
    return 1 - space.class_means(space.local_set_sizes()) / space.xp.maximum(space.batch.class_counts(), 1.0)


def _t1_radius(space: MetricBatch) -> Array:
    """Duplicates share the largest of their balls."""
    return space.unique().largest(space.backend.touching_radii(space.nearest_enemy().index, space.enemy_radius()))


@shared
def _t1_centres(space: MetricBatch) -> Array:
    """Which rows a greedy set cover takes as centres."""
    radius = _t1_radius(space)
    return cover_by_gain(space.unique(), radius, _rounded(space.backend, radius))


def _rounded(backend: Backend, values: Array) -> Array:
    """To TIE_BITS bits. NumPy and CuPy can take a float apart, but the array API cannot."""
    xp, values = (backend.xp, values) if hasattr(backend.xp, "frexp") else (np, to_host(values))
    fraction, exponent = xp.frexp(values)
    return backend.asarray(xp.ldexp(xp.round(fraction * 2.0**TIE_BITS), exponent))


@measure(
    title="Balls that cover the rows",
    meaning="How many balls of a single class it takes to cover all rows, as a share of the rows.",
    formula="each row's open ball grows until it touches that of its nearest enemy; again and again, take the "
    "uncovered row whose ball holds the most uncovered rows, the smaller ball in a tie; balls taken over n",
    range="K/n to 1",
    source=f"{HO_BASU}; {LORENA}",
    metric="gower",
    needs={"enemy", "cover"},
    **_BY_ROUNDS,
)
def t1(space: MetricBatch) -> Array:
    return space.share(_t1_centres(space))


per_class(t1)(lambda space: space.class_means(_t1_centres(space)))


def _t1_ho_radius(space: MetricBatch) -> Array:
    xp, to_enemy = space.xp, space.enemy_radius()
    least = xp.min(xp.where(to_enemy > 0, to_enemy, xp.inf), axis=1, keepdims=True)
    epsilon = 0.55 * xp.where(least < xp.inf, least, 1.0)
    return xp.maximum(xp.floor(xp.where(to_enemy < xp.inf, to_enemy, 0.0) / epsilon) - 1, 0.0) * epsilon


@shared
def _t1_ho_centres(space: MetricBatch) -> Array:
    """Which rows have a ball that lies inside no other."""
    xp, swallowed = space.xp, space.unique().swallowed(_t1_ho_radius(space))
    return xp.where(space.enemy_radius() < xp.inf, ~swallowed, space.backend.arange(space.n_rows) == 0)


@measure(
    title="Adherence subsets, as balls",
    meaning="The share of rows whose ball of a single class does not lie inside a larger one.",
    formula="with e the distance to the nearest enemy and epsilon 0.55 times the least positive e, a row's radius "
    "is r = epsilon max(0, floor(e/epsilon) - 1); row j goes if d(i, j) < r_i - r_j for a row i of its class; "
    "rows kept over n",
    range="K/n to 1",
    source=f"{HO_BASU}; {DCOL}",
    metric="euclidean",
    needs={"enemy", "nesting"},
    **_BY_ONE_PASS,
)
def t1_ho(space: MetricBatch) -> Array:
    return space.share(_t1_ho_centres(space))


per_class(t1_ho)(lambda space: space.class_means(_t1_ho_centres(space)))


def _closed_radius(space: MetricBatch) -> Array:
    xp, to_enemy = space.xp, space.enemy_radius()
    return xp.nextafter(to_enemy, xp.full_like(to_enemy, xp.inf))


@shared
def _onb_by_class(space: MetricBatch) -> Array:
    """(n_subsets, classes): the balls of a greedy set cover, as a share of the class's rows."""
    return space.class_means(cover_by_gain(space.unique(), _closed_radius(space)))


@measure(
    title="Overlap number of balls",
    meaning="How many balls that reach to the nearest other class it takes to cover a class, as a share of its rows.",
    formula="each row's closed ball reaches its nearest enemy; for each class, again and again take the uncovered "
    "row whose ball holds the most of its uncovered rows; the mean over classes of balls taken over n_c",
    range="K/n to 1",
    source="Pascual-Triana, Charte, Andrés Arroyo, Fernández and Herrera (2021)",
    metric="euclidean",
    needs={"enemy", "cover"},
    **_BY_ROUNDS,
)
def onb(space: MetricBatch) -> Array:
    xp, present = space.xp, space.batch.class_counts() > 0
    total = space.backend.exact_sum(xp.where(present, _onb_by_class(space), 0.0))
    return total / xp.astype(xp.count_nonzero(present, axis=1), xp.float64)


per_class(onb)(_onb_by_class)


@shared
def _cores(space: MetricBatch) -> Array:
    """Which rows are the cores of local-set clustering."""
    return cover_by_size(space.unique(), space.enemy_radius(), space.local_set_sizes())


@measure(
    title="Clusters of local sets",
    meaning="How many clusters of a single class the rows fall into, as a share of the rows.",
    formula="a row's local set holds the rows nearer to it than its nearest enemy; visit rows by falling size of "
    "that set; one that is in no earlier core's local set becomes a core; cores over n",
    range="K/n to 1",
    source=LEYVA,
    metric="euclidean",
    needs={"enemy", "within", "cover"},
    **_BY_ROUNDS,
)
def clst(space: MetricBatch) -> Array:
    return space.share(_cores(space))


per_class(clst)(lambda space: space.class_means(_cores(space)))
