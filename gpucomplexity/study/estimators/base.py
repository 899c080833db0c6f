"""What the estimators share: checking their input, and running on a backend."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from gpucomplexity_backends import Array, Backend, to_host

from ...data.dataset import Dataset
from ...data.validation import check_dataset
from ...engine import Runner
from ...options import Resources, Settings
from ..table import refuse_extremes

Outcome = TypeVar("Outcome")


class OnBackend(BaseEstimator):
    """Fitted attributes are NumPy arrays. What a method returns lies on the device of its input."""

    backend: str
    random_state: Any

    def _checked(self, X: Any, *, reset: bool = False, least_rows: int = 1) -> Dataset:
        if not reset:
            check_is_fitted(self)
        dataset = numbers_of(X, self, least_rows)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return dataset

    def _seed(self) -> int:
        return Settings.take({"random_state": self.random_state}).random_state

    def _run(self, dataset: Dataset, work: Callable[[Backend, Array], Outcome], cost: float = 1e-8) -> Outcome:
        """`work(backend, points)`, which takes the portable backend `cost` seconds for each cell."""

        def attempt(table: Dataset, backend: Backend) -> Outcome:
            points = backend.asarray(table.values)
            refuse_extremes(backend, points, "rescale its columns")
            return work(backend, points)

        with Runner(Resources.take({"backend": self.backend}), 0) as runner:
            return runner.attempt(dataset, attempt, cost * len(dataset.rows) * len(dataset.columns))

    def _apply(self, dataset: Dataset, work: Callable[[Backend, Array], Array]) -> Array:
        return beside(dataset, self._run(dataset, work))


def numbers_of(X: Any, estimator: Any, least_rows: int = 1) -> Dataset:
    """A finite table, checked as scikit-learn does unless it lies on a device, which scikit-learn refuses."""
    if isinstance(X, np.ndarray) or not is_array_api_obj(X):
        X = check_array(X, dtype=np.float64, ensure_min_samples=least_rows, estimator=estimator, input_name="X")
    return check_dataset(X, None, missing="raise", need_target=False)


def beside(dataset: Dataset, array: Array) -> Array:
    """`array` on the device of the table."""
    values = dataset.values
    if isinstance(values, np.ndarray):
        return to_host(array)
    xp = array_namespace(values)
    return xp.asarray(array if type(array) is type(values) else to_host(array), device=device(values))
