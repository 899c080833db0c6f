"""The rows and columns that cleaning leaves out, and what it says of them."""

import array_api_strict as strict
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import gpucomplexity as gcx
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.study import PCA

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")

N = 40
RNG = np.random.default_rng(0)
Y = RNG.choice(["ill", "well"], N)
FRAME = pd.DataFrame(
    {
        "line": np.arange(N),
        "size": RNG.normal(size=N),
        "day": pd.date_range("2020-01-01", periods=N).strftime("%Y-%m-%d"),
        "remark": [f"said {at}" for at in range(N)],
        "patient_id": [f"{at:03d}" for at in RNG.permutation(N) * 7],
        "verdict": np.char.upper(Y),
        "nothing": np.nan,
        "site": RNG.choice(["north", "south"], N),
    }
)
KINDS = {
    "line": "counter",
    "day": "date",
    "remark": "text",
    "patient_id": "identifier",
    "verdict": "copy of target",
    "nothing": "empty",
    "site": "asked",
}


@pytest.mark.parametrize("form", ["pandas", "Polars", "CSV", "Parquet"])
def test_each_left_out_column_has_a_kind_and_its_values(form, tmp_path):
    if form in ("pandas", "Polars"):
        X = FRAME.set_axis(range(N, 0, -1)) if form == "pandas" else pl.from_pandas(FRAME)
        columns = check_dataset(X, Y, drop="site").schema.left_out_columns(X)
    else:
        getattr(FRAME.assign(label=Y), f"to_{form.lower()}")(tmp_path / "t", index=False)
        columns = gcx.read_table(tmp_path / "t", drop="site", aside=True).left_out_columns()
    assert {column.name: column.kind for column in columns} == KINDS
    for column in columns:
        assert column.values.index.tolist() == list(range(N))
        if column.kind != "empty":
            assert column.values.astype(str).tolist() == FRAME[column.name].astype(str).tolist()


def test_an_arrays_dropped_column_has_its_values():
    X = np.arange(12.0).reshape(4, 3)
    [column] = check_dataset(X, list("aabb"), drop=1).schema.left_out_columns(X)
    assert (column.name, column.values.tolist()) == ("x1", [1, 4, 7, 10])


def test_a_column_that_the_reader_kept_stays_kept(tmp_path):
    FRAME.assign(label=Y).to_csv(tmp_path / "t", index=False)
    table = gcx.read_table(tmp_path / "t", keep="line")
    assert check_dataset(table.X, table.y).feature_names == ("line", "size", "site")


@pytest.mark.parametrize("make", [np.asarray, pd.DataFrame, strict.asarray])
def test_a_row_without_any_value_is_nobodys_neighbour(make):
    X = np.random.default_rng(0).normal(size=(60, 16))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    X[3] = np.nan
    with pytest.warns(gcx.DataWarning, match="Dropped 1 row of X without any value, first row 3.$"):
        found = gcx.nearest(make(X), k=5)
    assert 3 not in found.indices
    assert (found.indices[3] == -1).all()


def test_a_query_without_any_value_gets_no_neighbours():
    X = pd.DataFrame({"size": [1.0, 2, 4], "colour": ["red", None, "blue"]})
    with pytest.warns(gcx.DataWarning) as caught:
        found = gcx.nearest(X, k=1, queries=pd.DataFrame({"size": [None, 2.0], "colour": [None, None]}))
    assert found.indices.tolist() == [[-1], [1]]
    assert "1 row of queries without any value" in str(caught[-1].message)


def test_estimators_still_answer_for_a_row_without_any_value():
    X = np.random.default_rng(0).normal(size=(N, 4))
    X[3] = np.nan
    assert PCA(2).fit_transform(X).shape == (N, 2)
    assert len(gcx.ComplexitySubspaceClassifier(n_estimators=2, n_candidates=2).fit(X, Y).predict(X)) == N


def test_a_table_without_any_value_is_refused():
    with pytest.raises(gcx.InputError, match="every value of X is missing"):
        check_dataset(np.full((4, 2), np.nan), list("aabb"))


def test_a_warning_about_dropped_labels_names_the_text():
    with pytest.warns(gcx.DataWarning, match=r"Dropped 3 rows without a label, where y holds '\?', 'NA'\.$"):
        check_dataset(np.arange(5), ["EU", "NA", "AS", " ? ", None])
    with pytest.warns(gcx.DataWarning, match=r"Dropped 1 row without a label\.$"):
        check_dataset(np.arange(3), ["EU", "AS", None])


@pytest.mark.parametrize("through_a_file", [False, True])
def test_the_parts_of_a_list_share_a_unit(through_a_file, tmp_path):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(N, 3)) * [10, 1, 0.1] * rng.uniform(1, 3, (N, 1))
    age = rng.uniform(0, 900, N)
    X = pd.DataFrame({"age": age, "e": vectors.tolist()})
    if through_a_file:
        X.to_parquet(tmp_path / "t")
        X = gcx.read_table(tmp_path / "t", need_target=False).X
    scaled = np.column_stack([age / np.ptp(age), vectors / np.ptp(vectors, axis=0).max()])
    np.testing.assert_allclose(gcx.nearest(X, k=3).distances, np.sort(cdist(scaled, scaled))[:, 1:4])
    assert "parts of 'e' by one factor" in " ".join(gcx.profile(X, Y, "n1").info.notes)
    assert not gcx.profile(X, Y, "n1", scale="minmax").info.notes


def test_a_checkpoint_that_scaled_a_lists_parts_apart_is_computed_anew(tmp_path, monkeypatch):
    monkeypatch.setattr("gpucomplexity.engine.checkpoint.__version__", "0.2.0")
    values = np.random.default_rng(0).normal(size=(N, 3)) * [10, 1, 0.1]
    apart = gcx.profile(values, Y, "n2", checkpoint=tmp_path / "c")["n2"]
    X = pd.DataFrame({"e": values.tolist()})
    with pytest.warns(RuntimeWarning, match="computed anew"):
        resumed = gcx.profile(X, Y, "n2", checkpoint=tmp_path / "c")["n2"]
    assert resumed == gcx.profile(X, Y, "n2")["n2"] != apart
