"""What the study's estimators share: checking their input as the verbs do, and running on a backend."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from array_api_compat import array_namespace, device
from sklearn.base import BaseEstimator

from gpucomplexity_backends import Array, Backend, to_host

from ...data.dataset import Dataset
from ...data.validation import check_dataset
from ...data.validation.arrays import as_array
from ...data.validation.estimators import CleansInput, keeping_rows
from ...engine import Runner
from ...options import Cleaning, Resources, Settings
from ..table import points_of, refuse_extremes, width_of

Outcome = TypeVar("Outcome")


class OnBackend(CleansInput, BaseEstimator):
    """An estimator that works on a table's coordinates: its numbers as they are, and indicators for its categories.

    Fitted attributes are NumPy arrays. What a method returns lies on the device of its input.
    """

    backend: str
    random_state: Any

    def _fit_cleaning(self, X: Any, y: Any = None, *, min_rows: int = 1) -> Dataset:
        """Check the rows to fit, and keep their cleaning for later input."""
        keywords = keeping_rows({name: getattr(self, name) for name in vars(Cleaning())})
        X = self._table(X, reset=True, min_rows=min_rows)
        dataset = check_dataset(
            X, y, need_target=y is not None, every_row=True, task=None, **vars(Cleaning.take(keywords))
        )
        self.cleaning_ = dataset.cleaning
        return dataset

    def _seed(self) -> int:
        return Settings.take({"random_state": self.random_state}).random_state

    def _run(self, dataset: Dataset, work: Callable[[Backend, Array], Outcome], cost: float = 1e-8) -> Outcome:
        """`work(backend, points)`, which takes the portable backend `cost` seconds for each cell."""

        def attempt(table: Dataset, backend: Backend) -> Outcome:
            points = points_of(backend, table, "none")
            refuse_extremes(backend, points, "rescale its columns")
            return work(backend, points)

        with Runner(Resources.take({"backend": self.backend}), 0) as runner:
            return runner.attempt(dataset, attempt, cost * len(dataset.rows) * width_of(dataset))

    def _apply(self, dataset: Dataset, work: Callable[[Backend, Array], Array]) -> Array:
        """As `_run`, with the result on the device of the table."""
        return beside(dataset, self._run(dataset, work))


def coordinates_of(X: Any) -> Dataset:
    """Points that are numbers already, such as centres or components: all their columns, without a gap."""
    return check_dataset(as_array(X, "X"), None, missing="raise", need_target=False)


def beside(dataset: Dataset, array: Array) -> Array:
    """`array` on the device of the table."""
    values = dataset.values
    if isinstance(values, np.ndarray):
        return to_host(array)
    xp = array_namespace(values)
    return xp.asarray(array if type(array) is type(values) else to_host(array), device=device(values))
