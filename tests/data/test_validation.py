import datetime
import os
import statistics
import subprocess
import sys
import types
import warnings

import array_api_strict as strict
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from gpucomplexity.data.validation import check_dataset
from gpucomplexity.errors import DataWarning, InputError

ROWS = [[0.0, 5.0], [1.0, 0.0], [10.0, 7.0], [12.0, 0.0]]
Y = ["a", "a", "b", "b"]
DEVICE = strict.Device("device1")


def host(values):
    return values if isinstance(values, np.ndarray) else np.asarray(values.to_device(strict.Device("CPU_DEVICE")))


def quietly(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        return check_dataset(*args, **options)


@pytest.mark.parametrize(
    "make",
    [
        list,
        lambda rows: np.array(rows, dtype=np.uint8),
        lambda rows: np.array(rows, dtype=">f8"),
        lambda rows: np.array(rows, dtype=object),
        lambda rows: np.array(rows).astype(str),
        lambda rows: np.rec.fromarrays(np.array(rows).T),
        np.ma.array,
        scipy.sparse.csr_matrix,
        scipy.sparse.coo_array,
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).convert_dtypes(),
        lambda rows: pd.DataFrame(rows).convert_dtypes(dtype_backend="pyarrow"),
        lambda rows: pl.DataFrame(rows, orient="row"),
        lambda rows: strict.asarray(rows, dtype=strict.float32, device=DEVICE),
    ],
)
def test_every_container_gives_the_same_table(make):
    data = check_dataset(make(ROWS), Y)
    assert host(data.values).dtype == np.float64
    assert host(data.values).tolist() == ROWS
    assert (data.levels.tolist(), data.notes, data.input_shape) == ([0, 0], (), (4, 2))


class Tensor:
    """What is used of a PyTorch tensor on the CPU, with PyTorch's refusals."""

    is_cuda = False

    def __init__(self, values, layout="strided", bytes_each=8):
        self.values, self.layout, self.bytes_each = np.array(values), layout, bytes_each
        self.shape = Size(self.values.shape)
        self.dtype = "float16" if self.values.dtype == np.float16 else "another"

    def __len__(self):
        return len(self.values)

    def detach(self):
        return self

    def to_dense(self):
        return Tensor(self.values, bytes_each=self.bytes_each)

    def is_floating_point(self):
        return self.values.dtype.kind == "f"

    def element_size(self):
        return self.bytes_each

    def float(self):
        return Tensor(self.values.astype(np.float32), self.layout, 4)

    def numpy(self, force=False):
        if self.layout != "strided" or (self.bytes_each == 2 and self.dtype != "float16"):
            raise TypeError("NumPy has neither sparse arrays nor bfloat16")
        return self.values


class Size(tuple):
    def __getitem__(self, at):
        return Size(tuple(self)[at]) if isinstance(at, slice) else tuple(self)[at]

    def numel(self):
        return int(np.prod(self))


@pytest.mark.parametrize("form", [{}, {"bytes_each": 2}, {"layout": "sparse_coo"}], ids=str)
def test_torch_tensors(form, monkeypatch):
    monkeypatch.setitem(
        sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor, strided="strided", float16="float16")
    )
    assert check_dataset(Tensor(ROWS, **form), Tensor([0, 0, 1, 1])).values.tolist() == ROWS
    half = Tensor(np.float16(ROWS), bytes_each=2)
    assert check_dataset(half, [0, 0, 1, 1], compact=True).values.dtype == np.float16


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([-1, -1, 1, 1], (-1, 1)),
        (np.array([[1], [1], [2], [2]]), (1, 2)),
        ([0.5, 0.5, 1.5, 1.5], (0.5, 1.5)),
        ([False, False, True, True], (False, True)),
        (["None", " None ", "mild", "mild"], ("None", "mild")),
        (np.array([b"a", b"a", b"b", b"b"]), ("a", "b")),
        ([2, 2, "2", "2"], (2, "2")),
        ([2**62, 2**62, 2**62 + 1, 2**62 + 1], (2**62, 2**62 + 1)),
        (pd.Categorical(Y, categories=["z", "b", "a"]), ("a", "b")),
        (pd.DataFrame({"y": Y}), ("a", "b")),
        (pl.Series(Y, dtype=pl.Categorical), ("a", "b")),
        (strict.asarray([3, 3, 4, 4], device=DEVICE), (3, 4)),
    ],
)
def test_any_labels(y, classes):
    data = check_dataset(ROWS, y)
    assert data.labels.tolist() == [0, 0, 1, 1]
    assert data.classes == classes
    assert list(map(type, data.classes)) == list(map(type, classes))


def test_clean_arrays_are_shared_and_a_vector_is_one_feature():
    X = np.array(ROWS)
    assert check_dataset(X, Y).values is X
    assert check_dataset(X * 1e290, Y).values.max() == 12 * 1e290
    data = check_dataset(X[:, 0], Y)
    assert np.shares_memory(data.values, X)
    assert (data.values.shape, data.feature_names) == ((4, 1), ("x0",))


def test_the_target_may_be_optional():
    data = check_dataset(ROWS, None, need_target=False)
    assert (data.labels.tolist(), data.classes) == ([0] * 4, ())
    assert check_dataset(ROWS, ["a"] * 4, need_target=False).classes == ("a",)


@pytest.mark.parametrize("missing", ["impute", "drop"])
@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_gaps_and_categories_agree_with_a_loop(seed, on_device, missing):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-3, 6, (41, 4)) / 2, rng.integers(0, 3, 41).astype(float)
    X[rng.random(X.shape) < 0.1] = y[rng.random(41) < 0.1] = np.nan
    before = X.copy()
    given = strict.asarray(X, device=DEVICE) if on_device else X
    with pytest.warns(DataWarning) as caught:
        data = check_dataset(given, y, categorical=["x1", -1], missing=missing)
    rows = [i for i in range(41) if y[i] == y[i] and (missing == "impute" or not np.isnan(X[i]).any())]
    for j in range(4):
        cells = [X[i, j] for i in rows]
        known = [cell for cell in cells if cell == cell]
        if j in (1, 3):
            levels = sorted(set(known))
            expected = [levels.index(cell) if cell == cell else len(levels) for cell in cells]
        else:
            expected = [cell if cell == cell else statistics.median(known) for cell in cells]
        assert host(data.values)[:, j].tolist() == expected
        assert data.levels[j] == (len(set(expected)) if j in (1, 3) else 0)
    assert data.rows.tolist() == rows
    assert [data.classes[code] for code in data.labels] == y[rows].tolist()
    assert [(str(w.message), w.filename) for w in caught] == [(" ".join(data.notes), __file__)]
    assert data.values.device == given.device
    np.testing.assert_array_equal(host(given), before)


@pytest.mark.parametrize("library", [pd, pl])
def test_mixed_frames(library):
    cells = {
        "size": [1, None, 4, 9],
        "colour": ["red", "blue ", None, "blue"],
        "ripe": [True, False, True, None],
        "typed": ["1.5", "?", "2.5", "4"],
        "doors": ["2", "4", "more", "none"],
    }
    data = quietly(library.DataFrame(cells), Y)
    assert data.values.T.tolist() == [
        [1, 4, 4, 9],
        [1, 0, 2, 0],
        [1, 0, 1, 1],
        [1.5, 2.5, 2.5, 4],
        [0, 1, 2, 3],
    ]
    assert (data.feature_names, data.levels.tolist()) == (tuple(cells), [0, 3, 0, 0, 4])
    assert data.notes[0] == "Filled 3 missing numbers in 3 columns with the column's median."


def test_a_class_that_loses_all_its_rows_is_gone():
    X = pd.DataFrame({"v": [1.5, np.nan, 2.5, 3.5]}, index=list("wxyz"))
    data = quietly(X, ["a", "b", "c", "c"], missing="drop")
    assert (data.classes, data.labels.tolist(), list(data.index[data.rows])) == (
        ("a", "c"),
        [0, 1, 1],
        list("wyz"),
    )


RNG = np.random.default_rng(0)
LONG = RNG.integers(100_000, 9_000_000, 100)


@pytest.mark.parametrize(
    ("name", "column", "is_feature"),
    [
        ("k", np.arange(1, 101), False),
        ("k", np.delete(np.arange(500, 610), np.s_[::11]), False),
        ("ID", np.arange(100) // 20 + 1, False),
        ("patient_id", np.arange(100) // 4, False),
        ("PassengerId", RNG.integers(0, 9999, 100), False),
        ("account", LONG, False),
        ("remark", [f"said {i}" for i in range(100)], False),
        ("ticket", [str(7 * i) if i % 4 else f"PC {i}" for i in range(100)], False),
        ("gone", [None] * 100, False),
        ("seen", [datetime.date(2024, 1, 1 + i % 5) for i in range(100)], False),
        ("ID", RNG.random(100), True),
        ("store_id", np.arange(100) % 5, True),
        ("acid", RNG.integers(0, 999, 100), True),
        ("index", RNG.random(100), True),
        ("price", LONG, True),
        ("platelets", np.random.default_rng(1).normal(300_000, 50_000, 100).round(), True),
        ("household_spend", LONG, True),
        ("x0", LONG, False),
        ("orderNumber", LONG, False),
        ("NO", LONG % 150, True),
        ("no", LONG // 100, True),
        ("No", LONG, False),
        ("NO", np.arange(1, 101), False),
        ("index", LONG % 160 + 20, True),
        ("index", np.arange(100) % 50, False),
        ("k", RNG.integers(25_000, 99_000, 100), True),
        ("k", np.sort(RNG.integers(0, 100, 100)), True),
        ("town", [f"t{i % 30}" for i in range(100)], True),
    ],
)
def test_identifiers_in_any_row_order(name, column, is_feature):
    X, y = pd.DataFrame({name: column, "v": np.linspace(0, 1, 100)}), np.arange(100) % 2
    for frame in X, X.sample(frac=1, random_state=0):
        data = quietly(frame, y)
        assert data.columns.tolist() == ([0, 1] if is_feature else [1])
        assert (repr(name) in " ".join(data.notes)) != is_feature
    assert quietly(X, y, keep=name, drop=["v"]).feature_names == (name,)


def test_bare_arrays_ranks_and_large_counts_are_taken_whole():
    rng, y = np.random.default_rng(1), np.arange(50) % 2
    ranks = pd.DataFrame(rng.random((50, 4))).rank()
    for X in np.c_[np.arange(50), y], ranks, pd.DataFrame(rng.integers(10**5, 10**7, (50, 4))):
        assert check_dataset(X, y).values.shape == X.shape


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    "counters",
    [
        [np.arange(60), np.arange(60) + 1, np.arange(60)],
        [np.arange(60) + 1000, np.arange(60)[::-1], np.arange(60), np.arange(60) + 7],
        [np.r_[RNG.permutation(30), 30 + RNG.permutation(30)] for _ in range(3)],
    ],
)
def test_any_number_of_row_counters_is_left_out(counters, shuffled):
    X = pd.DataFrame({"noise": np.random.default_rng(0).random(60)} | {f"c{j}": c for j, c in enumerate(counters)})
    X = X.sample(frac=1, random_state=0) if shuffled else X
    assert quietly(X, X.index // 30).feature_names == ("noise",)


def test_named_ranks_stay_beside_measurements():
    X = pd.DataFrame(np.random.default_rng(0).random((50, 3))).rank().add_prefix("rank_").assign(a=0.5, b=1.5)
    assert check_dataset(X, np.arange(50) % 2).values.shape == (50, 5)


def test_many_classes_are_not_continuous():
    y = np.random.default_rng(0).integers(0, 1000, 5000)
    assert len(check_dataset(np.zeros(5000), y.astype(float)).classes) == len(set(y))
    assert len(check_dataset(np.zeros(100), np.arange(100) // 2).classes) == 50


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([], [], {}, "no rows"),
        (pd.DataFrame(index=range(4)), Y, {}, "no features"),
        (ROWS, Y[:3], {}, "4 rows but y has 3"),
        (ROWS, None, {}, "y is None"),
        (ROWS, "class", {}, "pass the column itself"),
        (ROWS, np.eye(4), {}, "one-hot"),
        (ROWS, np.tri(4), {}, r"task='multilabel'"),
        (ROWS, pd.DataFrame({"a": Y, "b": Y}), {}, "task='multilabel'"),
        (
            pd.DataFrame({"p": [f"{i}.3 mg" for i in range(12)]}),
            Y * 3,
            {},
            "row 0: column 'p' holds '0.3 mg', a number",
        ),
        (ROWS, ["a", "a", "a", None], {}, "one class, 'a'"),
        (ROWS, [None] * 4, {}, "every label"),
        (ROWS, [0.1, 0.2, 0.3, 0.4], {}, "continuous"),
        (np.zeros(400), RNG.integers(0, 400, 400), {}, "continuous"),
        (ROWS, [0, 0, np.inf, 1], {}, "infinite"),
        (
            pd.DataFrame({"a": [1, np.nan, 3, 4], "b": [1, -np.inf, 2, 3]}),
            Y,
            {},
            "infinite values in column 'b'",
        ),
        ([1, 2, 3, 1.7e308], Y, {}, "marker"),
        ([1, 2, 3, 10**400], Y, {}, "infinite"),
        (np.ones(4, complex), Y, {}, "complex"),
        (pd.DataFrame({"z": np.ones(4, complex)}), Y, {}, "'z' holds complex"),
        (pd.DataFrame({"e": [[1], [2, 5], [3], [4]]}), Y, {}, "'e' holds lists"),
        ([[1, 2], [3]], Y[1:3], {}, "differ in length"),
        (np.zeros((4, 2, 2)), Y, {}, "two dimensions"),
        ("wine.csv", Y, {}, "not str"),
        ([1.5, 2.5, "3,5", 4.5], Y, {}, "'3,5' in row 2"),
        ([1, 2, np.nan, 4], Y, {"missing": "raise"}, r"1 missing value in 1 column \('x0'\)"),
        (ROWS, ["a", "b", "?", "b"], {"missing": "raise"}, "first row 2"),
        ([np.nan] * 4, Y, {"missing": "drop"}, "no complete row"),
        (ROWS, Y, {"missing": "mean"}, "missing must be"),
        (pd.DataFrame(ROWS, columns=["mass", "b"]), Y, {"categorical": "mas"}, "did you mean 'mass'"),
        (ROWS, Y, {"drop": [2]}, "no column 2"),
        (ROWS, Y, {"drop": [0, 1]}, "no features"),
        (ROWS, Y, {"drop": 0, "keep": "x0"}, "both name"),
        (scipy.sparse.coo_array((10**6, 10**6)), Y, {}, "24.0 TB of memory, and the limit here is 12.0 GB"),
        (np.arange(30_000), np.arange(30_000) % 2, {"categorical": 0}, "indicator"),
    ],
)
def test_refusals(X, y, options, message):
    with pytest.raises(InputError, match=message):
        check_dataset(X, y, **options)


def test_plain_arrays_load_no_heavy_library():
    code = (
        "import sys; from gpucomplexity.data.validation import check_dataset; check_dataset([1, 2], ['a', 'b']);"
        "print({'pandas', 'scipy'} & set(sys.modules))"
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == "set()"
