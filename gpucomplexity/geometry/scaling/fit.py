"""A scaling, and fitting one to a table. No fit depends on the order of the rows, or on the backend."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from gpucomplexity_backends import Array, Backend, tiles, to_host

from ...data.validation.names import counted, listed
from .columns import chosen_columns
from .common_unit import have_common_unit
from .outliers import cores, may_have_outliers
from .summary import is_rounding, summarise

DENOISED = ("auto", "standard")
"""The scales under which a column that varies only by rounding error is constant, for every measure."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """``(clip(x, floor, ceiling) - offset) / spread``. Each is (features,), on the host. Codes are left alone."""

    offset: np.ndarray
    spread: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    common_unit: bool = False
    """Whether the numeric columns were given one spread, where min-max would give them several."""
    vectors: tuple[str, ...] = ()
    """Otherwise, the columns of lists whose parts were."""

    @property
    def constant(self) -> np.ndarray:
        """Which columns vary only by rounding error."""
        return self.floor == self.ceiling

    @property
    def clipped(self) -> np.ndarray:
        """Which columns have outliers."""
        return (np.isfinite(self.floor) | np.isfinite(self.ceiling)) & ~self.constant

    @property
    def is_identity(self) -> bool:
        return not (self.offset.any() or (self.spread != 1).any() or np.isfinite([self.floor, self.ceiling]).any())

    def apply(self, backend: Backend, columns: Array, features: np.ndarray) -> Array:
        """Scale (..., width, rows) `columns`. `features`, of shape (..., width), says which feature each one is."""
        xp = backend.xp
        parts = np.stack([self.offset, self.spread, self.floor, self.ceiling])[:, features, None]
        clips = np.isfinite(parts[2:]).any()
        moves = parts[0].any() or (parts[1] != 1).any()
        if not clips and not moves:
            return columns
        parts = backend.asarray(parts)  # one copy to the device
        offset, spread, floor, ceiling = (parts[at, ...] for at in range(4))
        if clips:
            columns = xp.minimum(xp.maximum(columns, floor), ceiling)
        if moves:
            columns = columns - offset
            columns /= spread
        return columns

    def only_constants(self) -> Scaling:
        """The part of this scaling that removes rounding error from constant columns."""
        return _flattening(self.constant, self.floor)

    def notes(self, names: Sequence[str]) -> tuple[str, ...]:
        """Sentences on where this departs from plain min-max scaling or z-scores."""

        def named(flags: np.ndarray) -> str:
            return f"{counted(int(flags.sum()), 'column')} ({listed(compress(names, flags))})"

        notes = []
        if self.constant.any():
            notes.append(f"Took {named(self.constant)} for constant: the values differ only by rounding error.")
        if self.clipped.any():
            notes.append(f"Scaled {named(self.clipped)} by the range without far outliers, and clipped those.")
        if self.common_unit:
            notes.append("Scaled all numeric columns by one factor, since they share a unit.")
        if self.vectors:
            notes.append(f"Scaled the parts of {listed(self.vectors)} by one factor, since a list is one vector.")
        return tuple(notes)


def _flattening(constant: np.ndarray, low: np.ndarray) -> Scaling:
    """The scaling that sets the `constant` columns to their `low`, and changes nothing else."""
    floor = np.where(constant, low, -np.inf)
    ceiling = np.where(constant, low, np.inf)
    return Scaling(np.zeros(len(low)), np.ones(len(low)), floor, ceiling)


def fit_scaling(
    backend: Backend, columns: Array, numeric: np.ndarray, scale: str, vectors: Mapping[str, list[int]] | None = None
) -> Scaling:
    """Fit a scaling to (features, rows) `columns`. `numeric` is a mask of those to scale.

    `scale` is "auto", "minmax", "standard", or "constants", which only removes rounding error from constants.
    Under "auto", the features of each of the `vectors` share a unit.
    """
    summary = summarise(backend, columns, sampled=scale == "auto")
    low = summary.low
    high = summary.high
    scaling = _flattening(numeric & (low < high) & is_rounding(low, high) & (scale != "minmax"), low)
    if scale == "constants":
        return scaling
    varying = numeric & (low < high) & ~scaling.constant
    offset = np.where(numeric, low, 0.0)
    spread = np.where(varying, high - low, 1.0)
    if scale == "standard":
        mean, deviation = _moments(backend, columns, low, np.where(low < high, high - low, 1.0))
        offset = offset + spread * mean * varying
        spread = spread * np.where(varying, deviation, 1.0)
    elif scale == "auto" and have_common_unit(backend, columns, summary, varying):
        common = np.where(varying, spread[varying].max(), 1.0)
        scaling = replace(scaling, common_unit=bool((common != spread).any()))
        spread = common
    elif scale == "auto":
        alone = varying.copy()
        for name, features in (vectors or {}).items():
            parts = np.compress(varying[features], features)
            if len(parts) > 1:
                alone[parts] = False
                spread[parts] = spread[parts].max()
                scaling = replace(scaling, vectors=(*scaling.vectors, name))
        if (suspects := np.flatnonzero(alone & may_have_outliers(columns, summary))).size:
            at, first, last = cores(backend, columns, suspects)
            offset[at] = first
            spread[at] = last - first
            scaling.floor[at] = np.where(first > low[at], first - spread[at], -np.inf)
            scaling.ceiling[at] = np.where(last < high[at], last + spread[at], np.inf)
    return replace(scaling, offset=offset, spread=spread)


def _moments(backend: Backend, columns: Array, low: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation after min-max scaling, in which squares cannot overflow.

    The sums are over sorted values, so that the order of the rows cannot matter.
    """
    xp = backend.xp
    width, n = columns.shape
    ends = backend.asarray(np.stack([low, spread], axis=1))
    moments = []
    for tile in tiles(backend, width, 8 * n):
        block = chosen_columns(backend, columns, np.arange(tile.start, tile.stop))
        z = xp.sort((block - ends[tile, :1]) / ends[tile, 1:], axis=1, stable=False)
        mean = backend.tree_sum(z)[:, None] / n
        moments.append(xp.concat([mean, backend.tree_sum((z - mean) * (z - mean))[:, None] / n], axis=1))
    mean, variance = to_host(xp.concat(moments)).T
    return mean, np.sqrt(variance)
