"""float32 and float16 input keeps its type where that changes no value."""

import numpy as np
import pytest

from gpucomplexity.data.validation import check_dataset
from gpucomplexity.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")
narrow_types = pytest.mark.parametrize("dtype", [np.float16, np.float32])


def sample(dtype, n_rows=60, width=20):
    return np.random.default_rng(0).standard_normal((n_rows, width)).astype(dtype), np.arange(n_rows) % 3


@narrow_types
def test_an_array_is_not_copied(dtype):
    X, y = sample(dtype)
    assert check_dataset(X, y, compact=True).values is X
    assert check_dataset(X, y).values.dtype == np.float64


@narrow_types
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinite_values_are_refused(dtype, value):
    X, y = sample(dtype)
    X[7, 3] = value
    with pytest.raises(InputError, match="infinite values in column 'x3'"):
        check_dataset(X, y, compact=True)


@narrow_types
@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_rows_that_are_dropped_leave_the_type(dtype, nan):
    X, y = sample(dtype)
    X[0] = nan
    dataset = check_dataset(X, [*y[:-1], None], compact=True)
    np.testing.assert_array_equal(dataset.values, X[1:-1], strict=True)


@narrow_types
@pytest.mark.parametrize("n_missing", [1, 2])
def test_a_median_is_not_rounded_to_the_type(dtype, n_missing):
    X, y = sample(dtype)
    X[:n_missing, :10] = np.nan
    values = check_dataset(X, y, compact=True).values
    np.testing.assert_array_equal(values, check_dataset(X.astype(np.float64), y).values)
    assert (values.dtype == dtype) == (n_missing == 1)  # the median of an even number lies between two values
