"""The numeric target (the response) of a regression, scaled as the measures read it."""

from __future__ import annotations

import numpy as np

from gpucomplexity_backends import Array

from ..data.dataset import Dataset
from ..errors import InputError
from .device_table import DeviceTable
from .metric_batch import scale_under
from .scaling import Scaling, fit_scaling


def _numbers(dataset: Dataset) -> np.ndarray:
    """The distinct values of the target, ascending. The dataset's `labels` are positions in them."""
    assert dataset.outcomes is not None
    return dataset.outcomes.values[:, 0]


def _scaling(table: DeviceTable, scale: str) -> Scaling:
    """The scaling of the target to 0..1 by its range in the whole table. Under "auto", that omits far outliers."""

    def fit() -> Scaling:
        column = table.backend.asarray(_numbers(table.dataset)[None, table.dataset.labels])
        scaling = fit_scaling(table.backend, column, np.ones(1, bool), scale_under("gower", scale))
        if scaling.constant.any():
            raise InputError("y is constant: its values differ only by rounding error", argument="y")
        return scaling

    return table.once(("target scaling", scale), fit)


def responses(table: DeviceTable, scale: str, codes: Array) -> Array:
    """The scaled numbers that an array of the target's `codes` stands for."""
    xp = table.xp
    backend = table.backend

    def by_code() -> Array:
        return _scaling(table, scale).apply(backend, backend.asarray(_numbers(table.dataset)[None]), np.zeros(1, int))

    scaled = table.once(("responses", scale), by_code)[0, :]
    return xp.reshape(xp.take(scaled, xp.reshape(codes, (-1,))), codes.shape)


def clipped_targets(table: DeviceTable, scale: str) -> np.ndarray:
    """(rows,), on the host: the targets in their own units, with far outliers clipped as for the measures."""
    scaling = _scaling(table, scale)
    return np.clip(_numbers(table.dataset)[table.dataset.labels], scaling.floor, scaling.ceiling)


def response_notes(table: DeviceTable, scale: str) -> tuple[str, ...]:
    """A sentence on the target's far outliers, if it has any."""
    is_clipped = _scaling(table, scale).clipped.any()
    return ("Scaled the target by the range without far outliers, and clipped those.",) if is_clipped else ()
