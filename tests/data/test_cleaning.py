"""What cleaning makes of booleans, codes and spelled numbers, and other rows put through a fitted table."""

import pickle
import statistics

import array_api_strict as strict
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gpucomplexity as gcx
from gpucomplexity.data.validation import check_dataset
from gpucomplexity_backends import to_host

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")

Y = list("aabb")
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]
DEVICE = strict.Device("device1")
BITS = np.array([list(map(int, row)) for row in ("100000", "111100", "000010", "000011")])


@pytest.mark.parametrize(
    "make",
    [
        np.asarray,
        np.ndarray.tolist,
        lambda x: x.astype(object),
        lambda x: x.astype(str),
        pd.DataFrame,
        lambda x: pd.DataFrame(x).convert_dtypes(),
        lambda x: pd.DataFrame(np.where(x, "TRUE", "FALSE")).astype("category"),
        lambda x: pl.DataFrame(x, orient="row"),
        lambda x: strict.asarray(x, device=DEVICE),
    ],
)
def test_booleans_are_the_numbers_0_and_1(make):
    data = check_dataset(make(BITS.astype(bool)), Y)
    assert (to_host(data.values).tolist(), data.levels.any()) == (BITS.tolist(), False)
    assert gcx.profile(make(BITS.astype(bool)), Y, "n3", metric="cosine")["n3"] == 0
    assert check_dataset(make(BITS.astype(bool)), Y, categorical=0).levels.tolist() == [2, 0, 0, 0, 0, 0]


LONG = [617700169958293503, 617700169958293504] * 2


@pytest.mark.parametrize(
    "X",
    [
        np.array(LONG),
        [[code, 0.5] for code in LONG],
        strict.asarray(LONG, device=DEVICE),
        *(make({"code": codes, "v": [0.5] * 4}) for make in FRAMES for codes in (LONG, ["3.1", "3.10"] * 2)),
    ],
)
def test_declared_codes_stay_distinct(X):
    assert to_host(check_dataset(X, Y, categorical=[0]).values)[:, 0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("make", [pl.Series, pa.array, lambda v: pa.chunked_array([v]), lambda v: pd.array(v, "Int64")])
def test_long_labels_stay_distinct_beside_a_gap(make):
    assert check_dataset(np.arange(5), make([*LONG, None])).classes == tuple(LONG[:2])


@pytest.mark.parametrize("make", FRAMES)
def test_a_frames_text_is_read_as_a_files(make):
    cells = {"comma": ["15,3", "2", "1.234,5", None], "thousands": ["1,234", "12", "?", "1,234,567"]}
    data = check_dataset(make(cells), Y)
    assert data.values.T.tolist() == [[15.3, 2, 1234.5, 15.3], [1234, 12, 1234, 1234567]]
    assert data.cleaning.transform(make({name: ["1,500"] for name in cells})).values.tolist() == [[1.5, 1500]]


@pytest.mark.parametrize("make", FRAMES)
def test_a_column_of_lists_is_that_many_features(make):
    data = check_dataset(make({"e": [[1.0, 2.0], None, [3.0, 4.0], [5.0, 9.0]], "c": Y[::-1]}), Y)
    assert data.feature_names == ("e[0]", "e[1]", "c")
    assert data.values.tolist() == [[1, 2, 1], [3, 4, 1], [3, 4, 0], [5, 9, 0]]
    assert check_dataset(make({"e": [[1.0, 2.0]] * 4, "c": Y}), Y, drop="e").feature_names == ("c",)


def test_tuples_are_categories():
    assert check_dataset(pd.DataFrame({"e": [(1, 2), (3, 4)] * 2}), Y).levels.tolist() == [2]


def test_an_arrow_table_loses_its_pandas_index():
    frame = pd.DataFrame({"v": [0.5, 1, 2, 3]}, index=pd.Index([7.5, 3, 9, 1], name="at"))
    assert check_dataset(pa.Table.from_pandas(frame), Y).feature_names == ("v",)


class Without64Bits:
    """An array whose library, like JAX by default, has only 32-bit types."""

    device = "cpu"

    def __init__(self, values):
        self.values = np.asarray(values, np.float32)

    def __array__(self, dtype=None, copy=None):
        return self.values

    def dtypes(self, device=None):
        return {"float32": np.float32, "int32": np.int32}

    def __array_namespace__(self, api_version=None):
        return self

    __array_namespace_info__ = __array_namespace__


@pytest.mark.parametrize("library", ["stand-in", "jax"])
def test_arrays_without_64_bits_get_numpys_answer(library):
    make = Without64Bits if library == "stand-in" else pytest.importorskip("jax.numpy").asarray
    x, y = np.random.default_rng(0).random((30, 3), np.float32), np.arange(30) % 2
    assert dict(gcx.profile(make(x), make(y))) == dict(gcx.profile(x, y))


@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_other_rows_agree_with_a_loop(seed, on_device):
    rng = np.random.default_rng(seed)
    old, new = rng.integers(0, 5, (20, 5)) * 1.5, rng.integers(-1, 7, (30, 5)) * 1.5
    old[:, :2][rng.random((20, 2)) < 0.2] = new[rng.random(new.shape) < 0.2] = np.nan
    place = (lambda x: strict.asarray(x, device=DEVICE)) if on_device else np.asarray
    table = check_dataset(place(old), np.arange(20) % 2, categorical=[1, 4], drop=2)
    cleaning = pickle.loads(pickle.dumps(table.cleaning))
    found = cleaning.transform(place(new))
    for at, j in enumerate([0, 1, 3, 4]):
        known = [cell for cell in old[:, j] if cell == cell]
        if j in (1, 4):
            levels = [*sorted(set(known)), *[None] * (len(known) < 20)]
            cells = [cell if cell == cell else None for cell in new[:, j]]
            expected = [levels.index(cell) if cell in levels else len(levels) for cell in cells]
        else:
            expected = [cell if cell == cell else statistics.median(known) for cell in new[:, j]]
        assert to_host(found.values)[:, at].tolist() == expected
    assert found.values.device == table.values.device
    assert to_host(cleaning.transform(place(old)).values).tolist() == to_host(table.values).tolist()


FITTED = {"id": [1, 2, 3, 4], "size": [1.0, 2, 4, 9], "doors": ["2", "4", "more", "4"], "ripe": [True, False] * 2}


@pytest.mark.parametrize("make", FRAMES)
def test_other_frames_are_matched_by_name_and_read_by_the_fitted_types(make):
    cleaning = check_dataset(pd.DataFrame(FITTED), Y).cleaning
    new = make({"ripe": ["false", "TRUE"], "note": ["x", "y"], "doors": [4, 3], "size": ["-", "?"]})
    assert cleaning.transform(new).values.tolist() == [[3, 1, 0], [3, 3, 1]]
    assert cleaning.transform([[9, 0.5, "more", True]]).values.tolist() == [[0.5, 2, 1]]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (pd.DataFrame(FITTED).drop(columns="size"), "lack 'size'"),
        ([[1, 2]], "2 columns, but the fitted table has 4"),
        ([[1, "big", "4", True]], "'big' in row 0 of the new rows"),
        ([[1, np.inf, "4", True]], "infinite values in column 'size'"),
        ([[1, None, "4", True]], "missing values in 'size'"),
    ],
)
def test_other_rows_are_refused_with_the_cause(new, message):
    with pytest.raises(gcx.InputError, match=message):
        check_dataset(pd.DataFrame(FITTED), Y, missing="raise").cleaning.transform(new)


def test_other_rows_with_gaps_are_dropped_if_the_tables_were():
    found = check_dataset([1, 2, 3, 4], Y, missing="drop").cleaning.transform([5, np.nan, 6])
    assert (found.values.tolist(), found.rows.tolist(), found.input_shape) == ([[5], [6]], [0, 2], (3, 1))
