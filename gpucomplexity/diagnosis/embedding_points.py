"""The points of a large, wide table of numbers, such as embeddings. They are its only copy, and are in float32."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from gpucomplexity_backends.workers import Workers

from ..geometry.scaling import Scaling
from .table import InputTable

MIN_FEATURES = 128
MIN_CELLS = 1 << 20
MAX_INPUT = 1e6
"""In units of the table's spread. Test rows are clipped there, so that their squares fit in float32."""
STRIP_CELLS = 1 << 16
SAMPLE_ROWS = 256


def is_large_and_wide(table: InputTable) -> bool:
    """Whether a table is large, and has nothing but many columns of numbers."""
    dataset = table.dataset
    n_rows, width = dataset.values.shape
    is_plain = not (dataset.is_sparse or dataset.levels.any() or table.texts or table.dates)
    return is_plain and table.missing is None and width >= MIN_FEATURES and n_rows * width >= MIN_CELLS


class Moments(NamedTuple):
    """Of each column of some points."""

    variance: np.ndarray
    nonzero: np.ndarray
    """How many rows are not 0."""
    varies: np.ndarray


class EmbeddingPoints:
    """Makes the points of any rows: scaled in float64, then centred, given a total variance of 1, and rounded.

    Parameters
    ----------
    values : array of shape (rows, features)
        The table, in any floating-point type.
    order : array of shape (rows,)
        The order of its rows by content, in which sums are taken.
    scalings : list of Scaling
    has_unit_length : bool
        Whether each row is then given length 1.
    deviations : callable
        Gives the divisors of the columns from their `Moments`.
    """

    def __init__(
        self,
        values: np.ndarray,
        order: np.ndarray,
        scalings: list[Scaling],
        has_unit_length: bool,
        deviations: Callable[[Moments], np.ndarray],
        workers: Workers,
    ) -> None:
        self._scalings = scalings
        self._has_unit_length = has_unit_length
        self._workers = workers
        sample = self._scaled(values[order[:: len(order) // SAMPLE_ROWS + 1]])
        # A far outlier must not drag the centre along, or the other rows would lose their digits.
        self._centre = sample.clip(*np.quantile(sample, [0.02, 0.98], axis=0)).mean(axis=0)
        reach = np.abs(sample - self._centre).max() or 1.0
        moments = self._moments(values, order, sample[0], reach)
        self.varies = moments.varies
        divisors = deviations(moments._replace(variance=moments.variance * reach * reach))
        self.unit = float(reach * np.sqrt(np.sum(moments.variance / divisors**2))) or 1.0
        """The distance between scaled rows whose points are 1 apart."""
        self.origin = self._centre / divisors
        """The scaled row whose point is 0."""
        self._factors = 1 / (divisors * self.unit)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        cells = values.astype(float)
        for scaling in self._scalings:
            if np.isfinite([scaling.floor, scaling.ceiling]).any():
                np.clip(cells, scaling.floor, scaling.ceiling, out=cells)
            cells -= scaling.offset
            cells /= scaling.spread
        if self._has_unit_length:  # dividing first keeps the squares from overflowing
            cells = normalize(normalize(cells, "max", copy=False), copy=False)
        return cells

    def _moments(self, values: np.ndarray, order: np.ndarray, first: np.ndarray, reach: float) -> Moments:
        """With the variance in units of `reach`."""

        def sums(rows: np.ndarray) -> np.ndarray:
            totals = np.zeros((4, values.shape[1]))
            for strip in strips(len(rows), values.shape[1]):
                cells = self._scaled(values[rows[strip]])
                totals[2] += (cells != 0).sum(axis=0, dtype=np.int32)
                totals[3] += (cells != first).any(axis=0)
                cells -= self._centre
                cells /= reach
                np.clip(cells, -1e100, 1e100, out=cells)
                totals[0] += cells.sum(axis=0)
                totals[1] += np.einsum("ij,ij->j", cells, cells)
            return totals

        total, squares, nonzero, differing = np.sum(self._workers.map(sums, np.array_split(order, 16)), axis=0)
        variance = np.maximum(squares / len(order) - (total / len(order)) ** 2, 0) * (differing > 0)
        return Moments(variance, nonzero, differing > 0)

    def fill(self, points: np.ndarray, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Write the points of some `rows` of `values` into (rows, features) float32 `points`, and return those."""

        def fill_strip(strip: slice) -> None:
            cells = self._scaled(values[rows[strip]])
            cells -= self._centre
            with np.errstate(over="ignore"):
                cells *= self._factors
                points[strip] = cells
            np.clip(points[strip], -MAX_INPUT, MAX_INPUT, out=points[strip])

        self._workers.map(fill_strip, strips(len(rows), values.shape[1]))
        return points


def strips(n_rows: int, width: int) -> list[slice]:
    """Blocks of rows that stay in the processor's cache."""
    step = max(STRIP_CELLS // max(width, 1), 8)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
