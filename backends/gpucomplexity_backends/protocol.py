"""What a backend offers.

Arrays are float64 or int64 and lead with the batch: `points` is (batch, rows, features) and `columns` is
(batch, features, rows). A *distance* here is the float64 sum of per-feature terms in feature order, with
no root taken. Pairs of rows compare by (distance, i xor j, min(i, j)).
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from .workers import Workers

Array: TypeAlias = Any


class BackendError(RuntimeError):
    """The backend that was asked for cannot run here."""


class Norm(NamedTuple):
    """A feature's term in a distance is ``min(abs(difference), cap) ** power``."""

    power: int = 2
    caps: Array | None = None
    """(batch, features): 1 for a column of category codes, infinity for a number. None if all are numbers."""


class Edges(NamedTuple):
    """A spanning tree in no particular order; each array is (batch, rows - 1)."""

    u: Array
    v: Array
    distance: Array


class Neighbours(NamedTuple):
    """Row numbers and distances, nearest first. Where there is no such row: -1 and infinity."""

    index: Array
    distance: Array


class Balls(NamedTuple):
    """Balls about some rows, each array (batch, m). A row itself is a ball of radius 0.

    Labels ascend along each row, which ends in padding with the label `PADDING_LABEL`. A radius is a *length*: the
    root of a distance under power 2, and the distance itself under power 1. It may be negative.
    """

    rows: Array
    labels: Array
    radius: Array


class Rows(NamedTuple):
    """A batch of labelled points in canonical order. All but `points` are (batch, rows)."""

    points: Array
    """Those of a single subset may be `LazyPoints`."""
    labels: Array
    order: Array
    """Where each row stood before."""
    unique_id: Array
    """The rank of each row among the distinct ones: equal for duplicates."""
    is_first: Array
    """True for exactly one row of each content."""


@dataclass(frozen=True)
class Grid:
    """Points as ``(x - origin) * scale``, rounded."""

    points: Array
    columns: Array
    limbs: Array
    """(batch, rows, limbs * features): parts that add up to the points, each exact to sum over rows.

    There is one limb, unless an outlier lies so far out that one would merge the other rows.
    """
    origin: Array
    scale: Array
    bits: int
    """Whole numbers up to 2**bits can be summed over all rows exactly."""


class Runs(NamedTuple):
    """Where (batch, runs) runs of Lloyd's iteration ended."""

    labels: Array
    distance: Array
    """Of each row from its centre."""
    centres: Array
    sizes: Array
    n_iter: Array


class KthDistance(NamedTuple):
    """The radius of each row's neighbourhood.

    Row i reaches j if (distance, i xor j) is at most (distance[i], key[i]). Both are (batch, rows).

    The key is NO_TIE where the distance alone decides.
    """

    distance: Array
    key: Array


NO_TIE = 1 << 16
"""Above every i xor j. Row numbers here fit 15 bits."""
PADDING_LABEL = 1 << 31


class NeighbourIndex(Protocol):
    """Searches within each subset of a batch, under one norm. It ignores `Rows.labels`, so any labels may share it."""

    def spanning_tree(self) -> Edges:
        """The minimum spanning tree, which the tie rule makes unique."""

    def components(self, tree: Edges, keep: Array) -> Array:
        """For each row, one fixed row of its part of this index's tree, when only the `keep` edges stay."""

    def nearest(self, k: int) -> Neighbours:
        """Each row's k nearest other rows, (batch, rows, k)."""

    def nearest_enemy(self, labels: Array) -> Neighbours:
        """Each row's nearest row with another of the (batch, rows) `labels`; both arrays are (batch, rows)."""

    def nearest_friend(self, labels: Array) -> Array:
        """Each row's distance to the nearest other row with its label, or infinity."""

    def query(self, points: Array, k: int, tie_ids: Array) -> Neighbours:
        """The k nearest rows to each of (batch, m, features) points, (batch, m, k).

        In a tie each point acts as the row of its number in (batch, m) `tie_ids`, which are less than rows.
        """

    def places(self) -> Array:
        """(batch, rows) numbers below 2 ** 31, equal only for copies. `radius_reduce` is quickest in this order."""

    def radius_reduce(self, ours: Balls, theirs: Balls, values: Array, greatest: bool = False) -> Array:
        """For each of our balls, the sum or the greatest of the `values` of their balls that it meets; else 0.

        Two balls meet if they share a label and the length between their rows is less than the sum of their
        radii. Values are whole numbers of 0 or more, as float64, whose sums are exact.
        """


class Backend(Protocol):
    """A namespace, a device, a budget, and the primitives that run there."""

    name: str
    xp: Any
    device: Any
    memory: int
    """Bytes for all batches and tiles together."""
    workers: Workers
    exclusive: AbstractContextManager
    """What a job holds while its batches run. Jobs take turns on a GPU, so that each can have the whole budget."""

    @property
    def tile_bytes(self) -> int:
        """The size at which one temporary array is worked on best, within the budget."""

    def batch_size(self, rows: int, features: int) -> int:
        """How many subsets of this shape are best worked on together, if memory allows."""

    def search_rows(self, features: int, k: int, n_queries: int, norm: Norm) -> int:
        """How many points and queries a search for k neighbours may hold at a time. More should be `LazyPoints`."""

    def padded(self, sizes: np.ndarray, multiple: int, coarsest: int) -> np.ndarray:
        """Sizes rounded up so that similar blocks can be stacked: to a `multiple`, and on a CPU at most `coarsest`."""

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        """`values`, from any namespace, on this device."""

    def arange(self, stop: int) -> Array:
        """0 .. stop - 1 as int64, which must not be written to."""

    def full(self, shape: tuple[int, ...], value: float, dtype: Any = None) -> Array:
        """An array of one value; by default float64."""

    def take_rows(self, array: Array, index: Array) -> Array:
        """``array[b, index[b, ...]]`` for each subset b. What the index -1 gives is undefined."""

    def tree_sum(self, array: Array) -> Array:
        """The pairwise sum over the last axis, in one fixed order, so that every backend gets the same bits."""

    def exact_sum(self, array: Array) -> Array:
        """The correctly rounded sum of each row of (batch, m), which no order or added zero changes."""

    def bincount(self, ids: Array, size: int) -> Array:
        """How often each of 0 .. size - 1 occurs in each row of (batch, m) `ids`. Size itself is ignored."""

    def weighted_bincount(self, ids: Array, weights: Array, size: int) -> Array:
        """The sum of the `weights` of each of the ids, which are below `size`. It repeats exactly."""

    def sort_rows(self, points: Array, labels: Array) -> tuple[Array, Array]:
        """The stable order by features and then label, and whether each sorted row differs from the last."""

    def overlap_counts(self, columns: Array, labels: Array, n_classes: int) -> Array:
        """(batch, features, a, b): the rows of class a that lie in the closed range of class b."""

    def residual_overlap(self, columns: Array, signs: Array) -> Array:
        """(batch, 2) float64: the rows of sign 1, and of sign -1, that no feature tells apart. Sign 0 is padding.

        Each step takes the unused feature with the fewest rows in the overlap of the two ranges, the first of
        equals, and keeps only those rows. It ends when that removes nothing or one class is left.
        """

    def solve_svm(self, design: Array, damping: Array) -> Array:
        """(batch, size): the weights and then the offset, given (batch, size, rows) whose last row is the signs."""

    def distances(self, queries: Array, columns: Array, norm: Norm) -> Array:
        """One tile of distances, (batch, queries, rows)."""

    def farthest(self, points: Array, first: Array, stop: Array, floor: Array, norm: Norm) -> Array:
        """For each row i, its greatest distance to rows first[i] <= j < stop[i], or (batch,) `floor` if more.

        It is quickest when neighbouring rows have similar ranges.
        """

    def kth_nearest(self, found: Array, tile: slice, k: int) -> KthDistance:
        """The k-th distance of the rows in `tile`, given their (batch, tile, rows) distances, which it may spoil."""

    def group_distances(self, points: Array, groupings: Array) -> tuple[Array, Array]:
        """Mean Euclidean lengths from each of (rows, features) points, under each of (count, rows) groupings.

        Groups are numbered from 0. Both results are (count, rows): the mean to the other rows of the row's
        own group, and the least mean to another group.
        """

    def neighbour_index(self, rows: Rows, norm: Norm) -> NeighbourIndex:
        """The spanning tree, nearest neighbours and counts within balls."""

    def greedy_cover(self, unique: Any, balls: Balls, rank: Array, sizes: Array | None) -> Array:
        """Which `balls` about `UniqueLabelledPoints` a greedy cover takes, by gain or by falling `sizes`.

        Of equal balls, the one of higher `rank` wins. Ranks are distinct, and less than the number of rows.
        """

    def touching_radii(self, enemy: Array, length: Array) -> Array:
        """Radii at which each row's ball touches that of its nearest `enemy`, which is `length` away, or is -1.

        Mutual enemies halve their length. The tie rule orders all pairs, so every chain of enemies ends in such a pair.
        """

    def graph_components(self, joined: Array) -> Array:
        """The lowest row of each row's connected component, given (batch, size, size) symmetric flags."""

    def count_triangles(self, joined: Array, at_every_corner: bool) -> Array:
        """(batch, size) float64: the triangles that each row is in, or is the lowest row of, given such flags."""

    def matvec(self, matrices: Array, vectors: Array) -> Array:
        """Each of (batch, m, size) matrices times its vector, summed in an order that the batch does not affect."""

    def extend_basis(self, basis: Array, step: int, image: Array, unit: Array, tridiagonal: Array) -> None:
        """A Lanczos step: make ``image / unit`` the orthonormal vector `step` of (batch, any, size) `basis`.

        The diagonal and the subdiagonal go to column ``step - 1`` of (batch, 2, any) `tridiagonal`.
        """

    def to_grid(self, points: Array) -> Grid:
        """The grid of k-means, as `algorithms.kmeans.to_grid` defines it."""

    def draw_seeds(self, grid: Grid, nearest: Array, newest: Array, uniforms: Array) -> tuple[Array, Array]:
        """One step of k-means++ for (batch, runs) seedings, as `portable.draw_seeds` defines it."""

    def lloyd(self, grid: Grid, centres: Array, n_iter: Array) -> Runs:
        """Lloyd's iteration from (batch, runs, k, features) centres, as `portable.lloyd` defines it."""
