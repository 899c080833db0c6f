import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_blobs

import gpucomplexity as gcx
from gpucomplexity.errors import DataWarning, InputError
from oracles.neighbours import Reference
from support.samples import sample

SCORES = ["kdn", "n1", "n2", "lsc", "lsr", "usefulness", "harmfulness", "f1"]


def check_against_oracle(x, y, metric, k=5, **options):
    found = gcx.hardness(x, y, metric=metric, scale="none", k=k, **options)
    expected = pd.DataFrame(Reference(x, y, metric, k=k).hardness())
    assert list(found) == [*expected, "rank"] == ["label", *SCORES, "type", "neighbour_label", "rank"]
    np.testing.assert_allclose(found[SCORES], expected[SCORES], atol=1e-12)
    for name in ("label", "type", "neighbour_label"):
        assert found[name].tolist() == expected[name].tolist()
    ranked = found.sort_values("rank")
    assert ranked["rank"].tolist() == list(range(1, len(y) + 1))
    assert list(zip(ranked.kdn, ranked.n2)) == sorted(zip(found.kdn, found.n2), reverse=True)


def test_oracle_everywhere(everywhere):
    check_against_oracle(*sample("tied", 35, 2), "euclidean")


@pytest.mark.parametrize(
    ("kind", "metric", "classes", "k"),
    [
        ("duplicated", "cosine", 3, 4),
        ("offset", "manhattan", 2, 9),
        ("plain", "gower", 30, 5),
        ("tied", "euclidean", 37, 5),
        ("constant", "euclidean", 2, 1),
    ],
)
def test_oracle(kind, metric, classes, k):
    check_against_oracle(*sample(kind, 100, 3, classes=classes), metric, k, backend="numpy")


def test_two_rows():
    check_against_oracle(np.array([[0.0], [1.0]]), np.array([0, 1]), "euclidean")


def test_rows_add_up_to_the_measures():
    wine = load_wine(return_X_y=True)
    rows, whole = gcx.hardness(*wine), gcx.profile(*wine, "kdn borderline")
    assert (rows.kdn.mean(), (rows.type == "borderline").mean()) == pytest.approx(tuple(whole.values()))


def test_n2_of_rows_is_ecols():
    rows = gcx.hardness(*load_wine(return_X_y=True), metric="gower")
    assert rows.n2[:3].tolist() == pytest.approx([0.2402336323, 0.3894664670, 0.3512956181], abs=1e-9)


def test_flipped_labels_lead_the_ranking():
    x, truth = make_blobs(1000, 8, centers=4, center_box=(-30, 30), random_state=0)
    flipped = np.random.default_rng(0).choice(1000, 50, replace=False)
    y = truth.copy()
    y[flipped] = (y[flipped] + 1) % 4
    hardest = gcx.hardness(x, y).nsmallest(50, "rank")
    assert set(hardest.index) == set(flipped)
    assert hardest.neighbour_label.tolist() == truth[hardest.index].tolist()


def test_embeddings_with_a_thousand_classes():
    rng, truth = np.random.default_rng(0), np.arange(7000) % 1000
    x = (rng.normal(size=(1000, 32))[truth] + 0.1 * rng.normal(size=(7000, 32))) * rng.uniform(1, 9, (7000, 1))
    y = np.where(np.arange(7000) < 40, truth + 500, truth)
    hardest = gcx.hardness(x.astype(np.float32), y, metric="cosine", backend="numpy").nsmallest(40, "rank")
    assert sorted(hardest.index) == list(range(40))
    assert hardest.neighbour_label.tolist() == hardest.index.tolist()


def test_row_order_changes_nothing():
    x, y = sample("plain", 120, 3)
    order = np.random.default_rng(0).permutation(120)
    pd.testing.assert_frame_equal(
        gcx.hardness(pd.DataFrame(x[order], order), y[order]).sort_index(), gcx.hardness(x, y)
    )


def test_dropped_rows_keep_their_place_and_the_index():
    index = pd.Index(list("ppqrstu"), name="name")
    table = pd.DataFrame({"size": [0.5, 1.5, np.nan, 2.5, 9.5, 8.5, 7.5], "colour": list("rrrgggr")}, index=index)
    y = ["cat", None, "cat", "cat", "dog", "dog", "dog"]
    with pytest.warns(DataWarning):
        rows = gcx.hardness(table, y, missing="drop")
    kept = [0, 3, 4, 5, 6]
    pd.testing.assert_index_equal(rows.index, index)
    assert rows.iloc[[1, 2]].isna().all(axis=None)
    pd.testing.assert_frame_equal(rows.iloc[kept], gcx.hardness(table.iloc[kept], [y[at] for at in kept]))
    info = json.loads(json.dumps(rows.attrs["info"]))
    assert (info["n_rows"], info["settings"]["metric"], info["class_counts"]) == (
        5,
        "euclidean",
        [["cat", 2], ["dog", 3]],
    )


def test_categories_overlap_as_indicator_columns():
    rows = gcx.hardness(pd.DataFrame({"colour": ["red", "green", "green", "blue"]}), list("aabb"))
    assert rows.f1.tolist() == pytest.approx([2 / 3, 1, 1, 2 / 3])


@pytest.mark.parametrize("labels", [(2**62 + 1, 2**62 + 2), (False, True), ("no", "yes")])
def test_labels_come_back_as_given(labels):
    y = [labels[0]] * 3 + [labels[1]] * 3
    rows = gcx.hardness([[0], [1], [2], [7], [8], [9]], y, k=2)
    assert rows.label.tolist() == rows.neighbour_label.tolist() == y


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="class"):
        gcx.hardness([[0], [1]], [1, 1])
    with pytest.raises(TypeError, match="n_init"):
        gcx.hardness([[0], [1]], [0, 1], n_init=2)
    with pytest.raises(InputError, match="did you mean 'kdn'"):
        gcx.hardness([[0], [1]], [0, 1], columns="knd")
    with pytest.raises(InputError, match="names no score"):
        gcx.hardness([[0], [1]], [0, 1], columns=[])


@pytest.mark.parametrize("classes", [33, 64])
def test_f1_of_many_classes(each_backend, classes):
    x, y = sample("tied", 200, 3, classes=classes)
    holds = np.array([(x[y == c].min(axis=0) <= x) & (x <= x[y == c].max(axis=0)) for c in range(classes)])
    expected = [np.delete(holds[:, row], label, axis=0).mean() for row, label in enumerate(y)]
    assert gcx.hardness(x, y, columns="f1").f1.tolist() == pytest.approx(expected)
