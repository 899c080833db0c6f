"""Several labels for each row."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_wine

import gpucomplexity as gcx
from gpucomplexity.api.request import Request
from gpucomplexity.data.validation.outcomes import encode_outcomes
from gpucomplexity.geometry import metric_batch
from gpucomplexity.options import TaskKeywords
from gpucomplexity_backends.compiled.neighbour_index import TreeIndex
from gpucomplexity_backends.cpu.prim import PrimIndex
from oracles.neighbours import Reference
from support.samples import KINDS, sample
from support.troubles import count_calls

X = sample("duplicated", 40, 3)[0]
Y = (np.random.default_rng(0).random((40, 3)) < [0.2, 0.5, 0.4]).astype(int)
NAMES = "mst n1 n2 kdn f1 c1"
BY_ENEMIES = "n2 lsc t1 t1_ho onb clst"


def test_one_hot_wine():
    x, y = load_wine(return_X_y=True)
    found = gcx.profile(x, np.eye(3)[y], "n1 kdn cm", task="multilabel", metric="euclidean")
    assert dict(found) == pytest.approx({"n1": 0.078652, "kdn": 0.043446, "cm": 0.033708}, abs=1e-6)


def test_each_label_is_its_own_problem_and_rows_without_a_label_count(each_backend):
    assert not Y.any(axis=1).all()
    found = gcx.profile(X, Y, NAMES, task="multilabel", per_class=True)
    alone = pd.DataFrame([dict(gcx.profile(X, column, NAMES)) for column in Y.T])
    assert found.per_class == {name: pytest.approx(dict(alone[name])) for name in alone}
    assert dict(found) == pytest.approx(dict(alone.mean()))
    assert (found.info.n_rows, found.info.class_counts) == (40, dict(enumerate(Y.sum(axis=0))))


def test_labels_are_not_called_classes():
    found = gcx.profile(X, pd.DataFrame(Y, columns=list("abc")), "n1", task="multilabel", per_class=True)
    assert list(found.to_frame()) == ["value", "label a", "label b", "label c"]


@pytest.mark.parametrize("count", [1, 30, 31, 100])
def test_sets_of_labels_are_coded_in_their_sorted_order(count):
    rng = np.random.default_rng(count)
    y = (rng.random((300, count)) < 2 / (count + 3)).astype(float)
    y[7, -1] = np.nan
    codes, outcomes = encode_outcomes(y, "multilabel")
    sets, ranks = np.unique(np.delete(y, 7, axis=0), axis=0, return_inverse=True)
    assert (codes.tolist(), outcomes.values.tolist()) == (np.insert(ranks, 7, -1).tolist(), sets.tolist())


def test_row_order_and_the_form_of_y_do_not_matter():
    order, known = np.random.default_rng(1).permutation(40), gcx.profile(X, Y, "all", task="multilabel", baseline=True)
    found = gcx.profile(X[order], Y[order], "all", task="multilabel", baseline=True)
    assert (found, found.baseline) == (known, known.baseline)
    for y in (Y > 0, Y.tolist(), sparse.csr_array(Y), pd.DataFrame(np.where(Y, "TRUE", "FALSE"), dtype="category")):
        assert gcx.profile(X, y, "mst", task="multilabel")["mst"] == known["mst"]


def test_one_tree_serves_all_labels_and_their_baselines(monkeypatch):
    trees = count_calls(monkeypatch, PrimIndex, "spanning_tree")
    gcx.profile(sample("plain", 40, 3)[0], Y, "mst", task="multilabel", baseline=True, backend="numpy")
    assert len(trees) == 1


def rare_and_dense(x):
    """Labels that follow a feature: of half the rows, a few, two and one, and of all but one; and one that does not."""
    ranks, n = np.argsort(np.argsort(x[:, 0], kind="stable")), len(x)
    noise = np.random.default_rng(0).random(n) < 0.3
    return np.column_stack([ranks < n // 2, ranks < 5, ranks % (n - 1) == 0, ranks == 3, ranks > 0, noise]).astype(int)


@pytest.mark.parametrize(("kind", "metric"), [("plain", "gower"), ("tied", "euclidean"), ("duplicated", "cosine")])
def test_shared_lists_give_the_nearest_friend_and_enemy(everywhere, rows_for, monkeypatch, kind, metric):
    monkeypatch.setattr(metric_batch, "MIN_LISTED_ROWS", 0)
    x = sample(kind, rows_for(70), 2)[0]
    y, scale = rare_and_dense(x), "minmax" if metric == "gower" else "none"
    found = gcx.profile(x, y, "n2 n3 lsc", task="multilabel", per_class=True, metric=metric, scale=scale).per_class
    for label, column in enumerate(y.T):
        known = Reference(x, column, metric).measures()[0]
        assert [found[name][label] for name in found] == pytest.approx([known[name] for name in found], abs=1e-12)


@pytest.mark.parametrize("form", ["tied", "duplicated", "far_clusters", "categories", "sparse"])
def test_a_large_table_gives_each_label_exactly_its_own_value(form):
    x, options = sample(form if form in KINDS else "tied", 1100, 4)[0], {"backend": "numpy"}
    y, names = rare_and_dense(x), "n2 n3 t1 t1_ho lsc onb clst r_aug"
    if form == "categories":
        options["categorical"] = [1, 2]
    if form == "sparse":
        x, names = sparse.hstack([x, sparse.random(1100, 4000, 0.001, random_state=0)]), "n2 n3"
    found = gcx.profile(x, y, names, task="multilabel", per_class=True, **options).per_class
    for label, column in enumerate(y.T):
        assert {name: found[name][label] for name in found} == dict(gcx.profile(x, column, names, **options))


@pytest.mark.parametrize("metric", ["gower", "euclidean"])
def test_wide_rows_get_each_labels_own_covers(metric):
    x, options = sample("duplicated", 1000, 50)[0], {"metric": metric, "backend": "numpy"}
    y = x[:, :3] > [0, 1, 2]
    found = gcx.profile(x, y, "t1 onb clst", task="multilabel", per_class=True, **options).per_class
    for label, column in enumerate(y.T):
        assert {name: found[name][label] for name in found} == dict(gcx.profile(x, column, list(found), **options))


def test_a_ball_that_rounds_past_its_nearest_enemy_swallows_friends_only(each_backend):
    x, y = np.array([[0.3], [0.1 + 0.2], [1.5], [1.8]]), np.array([[0, 0], [1, 0], [1, 1], [1, 1]])
    found = gcx.profile(x, y, "t1_ho", task="multilabel", per_class=True).per_class["t1_ho"]
    assert found[0] == 0.75
    assert found == {label: gcx.profile(x, column, "t1_ho")["t1_ho"] for label, column in enumerate(y.T)}


def test_only_rows_without_a_listed_enemy_or_friend_are_searched_again(monkeypatch):
    calls = {name: count_calls(monkeypatch, TreeIndex, name) for name in ("nearest", "nearest_enemy", "query")}
    x, y = sample("plain", 1000, 4)[0], np.arange(1000)[:, None] // np.arange(1, 9) % 2
    gcx.profile(x, y, "n2", task="multilabel", backend="numpy")
    assert (len(calls["nearest"]), len(calls["nearest_enemy"])) == (1, 0)
    assert len(calls["query"]) < 8


@pytest.mark.filterwarnings("ignore:subsets with a constant target")
@pytest.mark.parametrize("subsets", [gcx.Bootstrap(3), gcx.RandomSubspace(3, 0.5), gcx.Subsets(rows=[[0], [1, 9]])])
def test_subsets_and_baselines_get_the_portable_values(subsets):
    x = sample("tied", 150, 6)[0]
    y = np.column_stack([rare_and_dense(x), np.random.default_rng(1).random((150, 11)) < 0.2])
    options = {"task": "multilabel", "per_class": True, "baseline": True}
    ours, known = (gcx.survey(x, y, subsets, BY_ENEMIES, backend=name, **options) for name in ("numpy", "array_api"))
    np.testing.assert_equal(dict(ours.per_class), dict(known.per_class))
    np.testing.assert_equal(dict(ours.baseline.per_class), dict(known.baseline.per_class))


def test_auto_counts_each_label_of_a_measure_that_they_do_not_share():
    def cost(name, y):
        return Request.of(X, y, name, {"task": "multilabel"}, TaskKeywords).job(None).seconds().portable

    assert cost("mst kdn", np.tile(Y, 50)) == cost("mst kdn", Y)
    assert cost("t1", np.tile(Y, 50)) > 5 * cost("t1", Y)


def test_a_label_is_left_out_where_it_is_constant():
    frame = pd.DataFrame(Y, columns=list("abc")).assign(empty=0, full=1)
    with pytest.warns(gcx.DataWarning, match="2 labels that no row or every row has: 'empty'"):
        assert gcx.profile(X, frame, task="multilabel") == gcx.profile(X, Y, task="multilabel")
    rows = np.flatnonzero(Y[:, 0] == 0)
    found = gcx.survey(X, Y, gcx.Subsets(rows=[rows]), "mst", task="multilabel", per_class=True, scale="none")
    assert found["mst"][0] == gcx.profile(X[rows], Y[rows, 1:], "mst", task="multilabel", scale="none")["mst"]
    assert np.isnan(found.per_class["mst"][0][0])


def test_labels_among_the_features_and_gaps_are_left_out():
    y = pd.DataFrame(Y * 1.0, columns=list("abc"))
    frame, y.loc[3, "b"] = pd.DataFrame(X).join(y), np.nan
    with pytest.warns(gcx.DataWarning, match="Left out 3 columns.*Dropped 1 row"):
        found = gcx.profile(frame, y, task="multilabel")
    assert found == gcx.profile(np.delete(X, 3, axis=0), np.delete(Y, 3, axis=0), task="multilabel")


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        (Y, None, "task='multilabel'"),
        (Y[:, 0], "multilabel", "a matrix of 0 and 1"),
        (Y * 2, "multilabel", "the label 0 holds 2"),
        (Y * 0, "multilabel", "y is constant"),
        (Y * np.nan, "multilabel", "every label in y is missing"),
    ],
)
def test_mistakes_are_named(y, task, message):
    with pytest.raises(gcx.InputError, match=message):
        gcx.profile(X, y, task=task)


def test_a_comparison_resumes_and_is_saved(tmp_path):
    options = {"task": "multilabel", "per_class": True, "baseline": True, "checkpoint": tmp_path / "run"}
    found, again = (gcx.compare(X, Y, {"bagging": gcx.Bootstrap(3)}, "mst", **options) for _ in range(2))
    found.save(tmp_path / "found.json")
    assert found == again == gcx.load(tmp_path / "found.json")
    assert "3 labels" in repr(found)
    with pytest.raises(gcx.InputError, match="splits classes"):
        gcx.compare(X, Y, task="multilabel", problems="pairs")


def test_each_labels_hardness_is_the_oracles(each_backend):
    x = sample("plain", 30, 2)[0]
    y = pd.DataFrame(rare_and_dense(x)[:, :3], columns=list("abc"))
    columns = "kdn n1 n2 lsc lsr usefulness harmfulness f1 type neighbour_label"
    found = gcx.hardness(x, y, task="multilabel", per_class=True, columns=columns, scale="none")
    for name, column in y.items():
        known = Reference(x, column.to_numpy()).hardness()
        assert found.loc[name].to_dict("records") == [pytest.approx(row) for row in known]


def test_a_rows_hardness_is_its_mean_over_labels(tmp_path):
    x = pd.DataFrame(sample("plain", 40, 3)[0], index=range(100, 140))
    y = pd.DataFrame(Y * 1.0, x.index, list("abc")).mask(np.arange(120).reshape(40, 3) == 7)
    with pytest.warns(gcx.DataWarning, match="Dropped 1 row"):
        found, kept = (gcx.hardness(x, y, task="multilabel", checkpoint=at) for at in (None, tmp_path / "run"))
    assert found.equals(kept)
    assert found.loc[102].isna().all()
    x, y, found = x.drop(102), y.drop(102), found.drop(102)
    each = pd.concat({name: gcx.hardness(x, y[name]) for name in y}, names=["name", "row"])
    np.testing.assert_allclose(found[["kdn", "n1", "n2"]], each.groupby("row")[["kdn", "n1", "n2"]].mean())
    assert found["n_labels"].tolist() == y.sum(axis=1).tolist()
    hardest = each.sort_values(["kdn", "n2"], ascending=False).reset_index().groupby("row")["name"].first()
    assert found["hardest_label"].tolist() == hardest.tolist()
    assert found.round({"kdn": 9}).sort_values(["kdn", "n2"], ascending=False)["rank"].tolist() == [*range(1, 40)]


def test_hardness_takes_one_search_and_no_order_of_rows(monkeypatch):
    x, order = sample("bits", 40, 3)[0], np.random.default_rng(1).permutation(40)
    searches = count_calls(monkeypatch, TreeIndex, "nearest")

    def lines(x, y):
        return sorted(np.column_stack([x, y, gcx.hardness(x, y, task="multilabel", backend="numpy")]).tolist())

    assert lines(x, Y) == lines(x[order], Y[order])
    assert len(searches) == 2


def test_hardness_names_what_does_not_apply():
    with pytest.raises(gcx.InputError, match="type has no mean over labels"):
        gcx.hardness(X, Y, task="multilabel", columns="type")
    with pytest.raises(gcx.InputError, match="per_class gives a table for each of several labels"):
        gcx.hardness(X, Y[:, 0], per_class=True)
