"""Groups, and other rows, that are written a little differently."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.preprocessing import MultiLabelBinarizer

import gpucomplexity as gcx
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.data.validation.labels import encode_groups, encode_labels_like
from gpucomplexity.data.validation.matching import match_names, match_values
from gpucomplexity.data.validation.outcomes import encode_outcomes, encode_outcomes_like

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")


def test_groups_in_two_spellings():
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(20), 4)
    X = rng.normal(size=(20, 3))[who] + 0.35 * rng.normal(size=(80, 3))
    y = rng.integers(0, 2, 20)[who]
    groups = pd.Series([f"P{i:02d}" for i in who])
    mixed = groups.mask(groups.index % 2 == 0, groups.str.lower())
    assert gcx.diagnose(X, y, mixed).error == gcx.diagnose(X, y, groups).error


@pytest.mark.parametrize(
    "spellings", [("P07", " p07"), (7, "7.0"), ("007", "7"), ("St  Mary", "ST MARY"), ("Zoe\u0308", "ZO\u00cb")]
)
def test_two_spellings_are_one_group(spellings):
    codes, _ = encode_groups([*spellings, "other", None])
    assert (codes[0], len(set(codes)), codes[3]) == (codes[1], 3, -1)


def test_different_groups_stay_apart():
    groups = ["3.1", "3.10", "617700169958293503", "617700169958293504", "P7", "P70", "Nan"]
    assert sorted(encode_groups(groups)[0]) == list(range(7))


def test_an_equal_value_wins_and_an_ambiguous_one_matches_nothing():
    assert match_values(["aa", "AA", "Aa"], ["AA", "aa"]) == [1, 0, -1]
    assert match_values([float(np.float32(0.1)), "3.10", 2**24 + 1], [0.1, "3.1", "3.10", 2**24]) == [0, 2, -1]
    assert match_names(["Age", "AGE", "b"], ["age", "B"]) == [-1, -1, 1]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_queries_in_capitals_and_float32(make):
    train = {"Body mass": [1.5, 2.5, 4.0], "sex": ["f", "m", "f"], "dose": [0.1, 0.7, 0.1]}
    queries = {"SEX": ["F", "M", "F"], "DOSE": np.float32(train["dose"]), "body_mass": train["Body mass"]}
    found = gcx.nearest(make(train), k=1, queries=make(queries), categorical="dose")
    assert (found.indices.ravel().tolist(), found.distances.max()) == ([0, 1, 2], 0)


@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        ((False, True), ["TRUE", "false"]),
        (("False", "True"), [True, False]),
        ((0, 1), ["1", "0.0"]),
        (("0", "1"), np.float32([1, 0])),
        (("ill", "well"), ["Well.", "ILL"]),
        (("EU", "NA"), ["NA", "eu"]),
    ],
)
def test_test_labels_take_the_spelling_of_the_classes(classes, labels):
    codes, found = encode_labels_like(labels, classes)
    assert (codes.tolist(), list(map(repr, found))) == ([1, 0], list(map(repr, classes)))


@pytest.mark.parametrize(
    "make",
    [pd.Categorical, lambda v: pl.Series(v, dtype=pl.Categorical), lambda v: pa.array(v).dictionary_encode()],
)
def test_a_declared_category_NA_is_a_value(make):
    data = check_dataset(np.arange(5), make(["EU", "NA", "NA", None, "?"]))
    assert (data.classes, data.rows.tolist()) == (("EU", "NA"), [0, 1, 2])


def test_NA_in_other_rows_is_the_declared_category():
    data = check_dataset(pd.DataFrame({"region": pd.Categorical(["EU", "NA", None])}), list("aab"))
    assert data.cleaning.transform(pd.DataFrame({"region": ["NA", None]})).values.ravel().tolist() == [1, 2]


@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pa.array, lambda rows: [set(row) for row in rows]])
@pytest.mark.parametrize("names", [[0, 1, 2], ["art", "news", "sport"]])
@pytest.mark.parametrize("sizes", [(0, 4), (2, 3)], ids=["ragged", "equally long"])
def test_several_labels_as_lists(make, names, sizes):
    rng = np.random.default_rng(0)
    lists = [rng.choice(names, rng.integers(*sizes), replace=False).tolist() for _ in range(30)]
    codes, outcomes = encode_outcomes(make(lists), "multilabel")
    assert outcomes.labels == tuple(names)
    assert outcomes.values[codes].tolist() == MultiLabelBinarizer().fit_transform(lists).tolist()


def test_lists_of_labels_give_the_matrixs_answer():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    Y = (X[:, :3] + rng.normal(size=(60, 3)) > 0.5).astype(int)
    forms = Y, [np.flatnonzero(row).tolist() for row in Y], Y.tolist(), pd.Series(Y.tolist())
    assert len({gcx.profile(X, form, "n1", task="multilabel")["n1"] for form in forms}) == 1


def test_test_rows_may_list_fewer_and_other_labels():
    y = [["a"], ["b", "c"], []]
    codes, outcomes = encode_outcomes_like([["C"], None, ["z"]], y, encode_outcomes(y, "multilabel")[1])
    assert (codes[1], outcomes.values[codes[[0, 2]]].tolist()) == (-1, [[0, 0, 1], [0, 0, 0]])


def test_test_rows_may_have_no_list_at_all():
    y = [["a"], ["b", "c"], []]
    codes, outcomes = encode_outcomes_like([None, None], y, encode_outcomes(y, "multilabel")[1])
    assert (codes.tolist(), outcomes.values.shape) == ([-1, -1], (0, 3))


@pytest.mark.parametrize("make", [list, pd.Series])
def test_lists_of_labels_under_classification_get_the_advice(make):
    with pytest.raises(gcx.InputError, match="a list for each row; for several labels, use task='multilabel'"):
        check_dataset([1, 2, 3], make([["a"], ["b", "c"], []]))
