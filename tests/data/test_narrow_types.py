"""float32 and float16 input keeps its type where that changes no value."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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


def arrow_lists(X):
    return pa.table({"id": np.arange(len(X)), "e": pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])})


def with_id(X):
    frame = pd.DataFrame(X, copy=False)
    frame.insert(0, "id", np.arange(len(X)))
    return frame


SHARING = {
    "pandas": lambda X: pd.DataFrame(X, copy=False),
    "pandas with an id": with_id,
    "pandas with Arrow lists": lambda X: arrow_lists(X).to_pandas(types_mapper=pd.ArrowDtype),
    "Arrow lists": arrow_lists,
    "Polars arrays": lambda X: pl.from_arrow(arrow_lists(X)),
}
COPYING = {
    "pandas with arrays": lambda X: pd.DataFrame({"e": list(X)}),
    "Arrow lists in chunks": lambda X: pa.Table.from_batches(arrow_lists(X).to_batches(700)),
    "Arrow columns": lambda X: pa.table({f"x{j}": x for j, x in enumerate(X.T)}),
    "Polars columns": lambda X: pl.DataFrame({f"x{j}": x.copy() for j, x in enumerate(X.T)}),
    "Polars lists": lambda X: pl.DataFrame({"e": X}).select(pl.col("e").arr.to_list()),
}


@narrow_types
@pytest.mark.parametrize("form", [*SHARING, *COPYING])
def test_a_frame_keeps_its_type_and_is_copied_at_most_once(form, dtype):
    X, y = sample(dtype, 8000, 384)
    frame = (SHARING | COPYING)[form](X)
    check_dataset(frame, y, compact=True)  # which imports what it needs
    tracemalloc.start()
    values = check_dataset(frame, y, compact=True).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(values, X, strict=True)
    assert peak < X.nbytes * (0.3 if form in SHARING else 1.3)
    assert check_dataset(frame, y).values.dtype == np.float64


@narrow_types
@pytest.mark.parametrize(
    ("other", "least"),
    [
        (["a", None, "b"] * 20, np.float16),
        ([True, False] * 30, np.float16),
        ([70_001, 3] * 30, np.float32),
        ([0.1, 3] * 30, np.float64),
    ],
)
def test_a_mixed_frame_gets_the_narrowest_type_that_holds_it(dtype, other, least):
    X, y = sample(dtype)
    frame = pd.DataFrame(X).assign(other=other)
    dataset = check_dataset(frame, y, compact=True)
    wide = check_dataset(frame, y)
    np.testing.assert_array_equal(dataset.values, wide.values)
    assert dataset.values.dtype == np.result_type(dtype, least)
    queries = frame[frame.columns[::-1]].head(9)
    np.testing.assert_array_equal(dataset.schema.queries(queries, dataset.values).values, wide.values[:9])


@narrow_types
def test_narrow_columns_are_left_out_and_declared_as_wide_ones_are(dtype):
    X, y = sample(dtype)
    X[:, 0] = np.arange(60)
    X[:, 4] = np.nan
    X[:, 5] = y
    X[:, 6] = np.arange(60) % 7
    frame = pd.DataFrame(X).rename(columns={5: "label"})
    dataset = check_dataset(frame, y, compact=True, categorical="6")
    wide = check_dataset(frame.astype(np.float64), y, categorical="6")
    assert [column.kind for column in dataset.schema.left_out] == ["counter", "empty", "copy of target"]
    np.testing.assert_array_equal(dataset.values, wide.values)
    assert dataset.levels.tolist() == wide.levels.tolist()
