"""The input of our scikit-learn estimators: the checks of the verbs, and scikit-learn's conventions on top."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ...errors import InputError
from ..dataset import Dataset
from .arrays import as_array
from .cells import is_instance
from .frames import FlatFrame, as_frame


class CleansInput:
    """A mixin for estimators that keep a fitted cleaning in `cleaning_`, and put later input through it."""

    def _table(self, X: Any, *, reset: bool, min_rows: int = 1) -> Any:
        """`X` in memory, after scikit-learn's checks of its shape and column names, which `reset` records."""
        if (frame := as_frame(X)) is None:
            X = seen = as_array(X, "X")
            _check_shape(self, X, min_rows)
        else:
            X = seen = X if is_instance(X, "pandas", "DataFrame") else frame.to_native()
            names = list(FlatFrame.of(frame).names)
            if not is_instance(X, "pandas", "DataFrame") or len(names) != len(frame.columns):
                import pandas as pd

                seen = pd.DataFrame(columns=names, index=[0])
        if getattr(getattr(seen, "dtype", None), "names", None):  # a structured array
            seen = np.empty((1, len(seen.dtype.names)))
        validate_data(self, seen, reset=reset, skip_check_array=True)
        return X

    def _cleaned(self, X: Any) -> Dataset:
        """Other rows in the form of those that were fitted."""
        check_is_fitted(self, "cleaning_")
        return self.cleaning_.transform(self._table(X, reset=False))  # type: ignore[attr-defined]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def keeping_rows(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Cleaning keywords that drop no row, since an estimator answers for each: gaps are refused instead."""
    return {**keywords, "missing": "raise"} if keywords.get("missing") == "drop" else dict(keywords)


def _check_shape(estimator: Any, X: Any, min_rows: int) -> None:
    """Refuse in scikit-learn's words the arrays that all its estimators refuse, a bare vector among them."""
    if not isinstance(X, np.ndarray) or X.dtype.names:
        return
    if X.ndim != 2 or not X.size or len(X) < min_rows or X.dtype.kind == "c":
        try:
            check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=min_rows, estimator=estimator)
        except ValueError as error:
            raise InputError(str(error)) from None
