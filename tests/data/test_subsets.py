"""Drawing subsets, splitting classes, and what the results say about both."""

import numpy as np
import pandas as pd
import pytest

import gpucomplexity as gcx
from support.samples import sample

X, Y = sample("plain", 61, 6)


def drawn(method, **options):
    return gcx.survey(X, Y, method, "mfe", **options)


def test_subspaces_are_uniform_draws_without_replacement():
    found = drawn(gcx.RandomSubspace(3000, n_features=2))
    assert (found.features[:, 0] < found.features[:, 1]).all()
    assert np.unique(found.features, axis=0, return_counts=True)[1] == pytest.approx([200] * 15, abs=50)
    assert found.rows.shape == (3000, 61)


@pytest.mark.parametrize(("size", "count"), [(0.5, 3), (1.0, 6), (1, 1), (0.01, 1), (np.int64(4), 4)])
def test_subspace_size_is_a_count_or_a_share(size, count):
    assert drawn(gcx.RandomSubspace(2, size)).features.shape == (2, count)


def test_bootstrap_keeps_its_duplicates():
    rows = drawn(gcx.Bootstrap(200)).rows
    assert rows.shape == (200, 61)
    assert np.mean([len(set(line)) for line in rows]) / 61 == pytest.approx(1 - (60 / 61) ** 61, abs=0.01)


def test_splits_are_disjoint_and_stratified():
    rows = drawn(gcx.DataSplit(3, n_repeats=2)).rows
    for parts in (rows[:3], rows[3:]):
        assert sorted(np.concatenate(parts)) == list(range(61))
        assert np.ptp([len(part) for part in parts]) == 1
        assert np.ptp([np.bincount(Y[part]) for part in parts], axis=0).max() <= 1
    assert set(rows[0]) != set(rows[3])


@pytest.mark.parametrize("method", [gcx.RandomSubspace(9), gcx.Bootstrap(3), gcx.DataSplit(3)], ids=repr)
def test_the_seed_decides(method):
    assert drawn(method, random_state=1) == drawn(method, random_state=1) != drawn(method, random_state=2)
    fresh = drawn(method, random_state=None)
    assert drawn(method, random_state=fresh.info.settings["random_state"]) == fresh


def test_own_subsets_refer_to_the_callers_rows_and_columns():
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(id=range(61))[["id", *"abcdef"]]
    labels = [None, *Y[1:]]
    method = gcx.Subsets(features=[["b", 4], [-1], [False, *[True] * 6]], rows=[range(40), Y < 2, [5, 5, *range(20)]])
    with pytest.warns(gcx.DataWarning):
        found = gcx.survey(frame, labels, method, "mst", scale="none")
    assert [line.tolist() for line in found.features] == [[2, 4], [6], [1, 2, 3, 4, 5, 6]]
    assert found.rows[0].tolist() == list(range(1, 40))
    for value, rows, features in zip(found["mst"], found.rows, found.features):
        assert value == gcx.mst(frame.to_numpy()[rows][:, features], Y[rows], scale="none")


def test_a_subset_of_one_class_has_no_mfe(each_backend):
    method = gcx.Subsets(rows=[np.flatnonzero(Y == 0), range(61), [7]])
    with pytest.warns(gcx.DataWarning, match=r"\(2\) have no mfe") as caught:
        found = gcx.survey(X, Y, method)
    assert len(caught) == 1
    assert np.isnan(found["mfe"]).tolist() == [True, False, True]
    assert (found["mst"][2], found["adh"][2], found["clc"][2]) == (0, 1, 0)
    assert found.summary().loc["mfe", ["count", "mean"]].tolist() == [1, gcx.mfe(X, Y)]


def test_summary_and_frame():
    found = gcx.survey(X, Y, gcx.RandomSubspace(7, 2))
    values = found["mst"]
    expected = [7, values.mean(), values.std(ddof=1), values.min(), values.max()]
    assert found.summary().loc["mst"].tolist() == pytest.approx(expected)
    assert found.to_frame()["mst"].tolist() == values.tolist()
    assert "61 rows, 6 features, 3 classes" in repr(found)


def test_a_result_records_what_was_measured():
    info = gcx.profile([0, 0, 0, 1, 2], list("aabbb"), scale="none", backend="array_api").info
    assert (info.class_counts, info.duplicate_share) == ({"a": 2, "b": 3}, 2 / 5)
    assert (info.backend, info.version, info.settings["scale"]) == ("array_api", gcx.__version__, "none")


def test_each_problem_is_a_survey_of_its_own_rows_and_labels(each_backend):
    method = gcx.RandomSubspace(2, 3)
    found = gcx.compare(X, Y, {"m": method}, problems="all", n_init=2)
    assert found.problems == ["all classes", "0 v rest", "1 v rest", "2 v rest", "0 v 1", "0 v 2", "1 v 2"]
    for problem, (x, y) in {"0 v 2": (X[Y != 1], Y[Y != 1]), "1 v rest": (X, Y != 1)}.items():
        assert found["m", problem].to_frame().equals(gcx.survey(x, y, method, n_init=2).to_frame())
    assert found["m", "0 v 2"].rows[0].tolist() == np.flatnonzero(Y != 1).tolist()


def test_labels_that_read_alike_lose_no_problem():
    labels = np.array([1, "1", 2], object)[Y]
    assert len(gcx.compare(X, labels, {"m": gcx.Bootstrap(1)}, "mfe", problems="all").problems) == 7


def test_two_classes_have_one_split():
    assert gcx.compare(X, Y > 0, {"m": gcx.Bootstrap(1)}, "mfe", problems="all").problems == ["all classes"]


def test_the_baseline_shuffles_copies_as_one():
    rng = np.random.default_rng(0)
    x, y = np.repeat(rng.normal(size=(150, 3)), 4, axis=0), np.repeat(rng.integers(0, 2, 150), 4)
    found = gcx.profile(x, y, "mst", baseline=True)
    assert found.baseline["mst"] == pytest.approx(found["mst"], abs=0.04)  # shuffled apart, it would be 0.5
    easy = gcx.profile(x, x[:, 0] > 0, "mst", baseline=True)
    assert easy.baseline["mst"] > 3 * easy["mst"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: drawn(gcx.RandomSubspace(3, 7)), "7 features need more than the table's 6"),
        (lambda: gcx.RandomSubspace(0), "n_subsets is 0"),
        (lambda: gcx.RandomSubspace(3, 2.5), "n_features is 2.5"),
        (lambda: gcx.Bootstrap(10**9), "at most 10,000,000"),
        (lambda: drawn(gcx.DataSplit(31)), "61 rows cannot make 31 parts"),
        (lambda: gcx.Subsets(), "needs features, rows"),
        (lambda: gcx.Subsets([[0]], [[0], [1]]), "equally many"),
        (lambda: drawn(gcx.Subsets([0, 1])), "one list for each subset"),
        (lambda: drawn(gcx.Subsets([[6]])), r"features\[0\] must hold whole positions below 6"),
        (lambda: drawn(gcx.Subsets([["x9"]])), "'x9', which is not a feature"),
        (lambda: drawn(50), "subsets is 50; use RandomSubspace"),
        (lambda: gcx.profile(X, Y, ["msst"]), "did you mean 'mst'"),
        (lambda: gcx.profile(X, Y, []), "measures is empty"),
        (lambda: gcx.profile(X, Y, scale="robust"), "use one of auto, minmax, standard, none"),
        (lambda: gcx.profile(X, Y, epsilon=-1), "epsilon is -1"),
        (lambda: gcx.profile(X, Y, memory_limit="lots"), "memory_limit is 'lots'"),
        (lambda: gcx.profile(X, Y, n_jobs=0), "n_jobs is 0"),
        (lambda: gcx.compare(X, Y, problems="ovo"), "problems is 'ovo'"),
        (lambda: gcx.compare(np.arange(808), np.arange(808) % 101, problems="pairs"), "5,050 pairs"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(gcx.InputError, match=message):
        call()


def test_an_unknown_keyword_suggests_the_nearest():
    with pytest.raises(TypeError, match="did you mean 'n_clusters'"):
        gcx.profile(X, Y, nclusters=3)
