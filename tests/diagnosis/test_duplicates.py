"""Duplicates in one table and across two. Each table's answer is known from how it was made."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import gpucomplexity as gcx
from gpucomplexity.diagnosis.duplicates import match_test_rows
from support.diagnoses import finding, problem_of

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")


def families(X, y, task="classification"):
    """Each row's set of duplicates, numbered in the order of X."""
    problem = problem_of(X, y, task)
    return pd.factorize(problem.duplicates.duplicate_set[np.argsort(problem.features.order)])[0].tolist()


def originals(X, X_test):
    """The row of X that each test row duplicates, or -1."""
    problem = problem_of(X, np.arange(X.shape[0]) % 2, X_test=X_test)
    return match_test_rows(problem.features, problem.duplicates).duplicate_of.tolist()


def oversampled(rng, rows, features, originals, copies, jitter):
    """Noise: class 0 has `rows` rows, and each further class is `copies` near copies of its `originals`."""
    source = np.r_[:rows, rows + np.arange(sum(originals)).repeat(copies)]
    X = rng.normal(size=(source.max() + 1, features))[source] + jitter * rng.normal(size=(len(source), features))
    return X, np.repeat(np.arange(len(originals) + 1), [rows, *originals])[source], source


def customers(rng, n):
    """All differ, but the new ones on the basic plan are so alike that many coincide."""
    is_basic = rng.random(n) < 0.4
    months = np.where(rng.random(n) < 0.3, 1, rng.integers(2, 72, n))
    fee = np.where(is_basic, 20 + rng.integers(0, 20, n) / 20, rng.integers(800, 2400, n) / 20)
    extras = {f"extra {at}": np.where(is_basic, "none", rng.choice(["yes", "no"], n)) for at in range(5)}
    total = (fee * months * np.where(months > 1, rng.normal(1, 0.03, n), 1)).round(2)
    return pd.DataFrame({"sex": rng.choice(["f", "m"], n), **extras, "months": months, "fee": fee, "total": total})


def written(form):
    return lambda X: np.char.mod(form, X).astype(float)


@pytest.mark.parametrize("width", [6, 64, 500])
@pytest.mark.parametrize(
    "rounded",
    [lambda X: X.astype("float32"), lambda X: X.astype("float16"), written("%.1f"), written("%.2g")],
    ids=["float32", "float16", "one decimal", "two digits"],
)
def test_rounding_does_not_hide_a_test_row(width, rounded):
    X = np.random.default_rng(0).normal(size=(260, width))
    expected = [*range(170, 200), *[-1] * 60]
    assert originals(X[:200], rounded(X[170:])) == expected
    assert originals(rounded(X[:200]), X[170:]) == expected
    assert families(np.r_[X[:200], rounded(X[:30])], np.arange(230) % 2) == [*range(200), *range(30)]


def test_halves_may_be_rounded_either_way():
    X = (5 * np.random.default_rng(1).normal(size=(260, 12))).round(1)
    for whole in np.floor(X + 0.5), np.round(X):
        assert originals(X[:200], whole[198:]) == [198, 199, *[-1] * 60]


def test_sparse_test_rows_in_float32(monkeypatch):
    monkeypatch.setattr("gpucomplexity.data.sparsity.SPARSE_CELLS", 1)
    rng = np.random.default_rng(2)
    X = csr_array(rng.random((150, 900)) * (rng.random((150, 900)) < 0.01))
    assert originals(X[:100], X[95:].astype("float32")) == [*range(95, 100), *[-1] * 50]


def test_float32_does_not_merge_long_numbers():
    X = 1.7e9 + np.random.default_rng(3).permutation(400).reshape(200, 2)
    assert families(X, np.arange(200) % 2) == list(range(200))


def test_texts_are_equal_within_case_and_punctuation():
    rng = np.random.default_rng(4)
    words = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(60)]
    texts = [" ".join(rng.choice(words, 9)) for _ in range(120)]
    loud = [text.upper().replace(" ", ",  ") + "!" for text in texts]
    assert families(texts[:100] + loud[:5], np.arange(105) % 2) == [*range(100), *range(5)]
    assert originals(pd.DataFrame({"t": texts[:100]}), pd.DataFrame({"t": loud[97:]})) == [97, 98, 99, *[-1] * 20]


def test_filled_in_values_prove_nothing():
    rng = np.random.default_rng(5)
    X = np.column_stack([rng.integers(0, 3, 400), rng.normal(size=(400, 8))])
    X[rng.random(400) < 0.1, 1:] = np.nan
    assert families(X, np.arange(400) % 2) == list(range(400))
    assert set(originals(X[:300], X[300:])) == {-1}


def test_an_empty_column_does_not_hide_a_test_row():
    X = pd.DataFrame(np.random.default_rng(6).normal(size=(120, 4)), columns=list("abcd"))
    assert originals(X[:100], X[98:].assign(a=np.nan)) == [98, 99, *[-1] * 20]


@pytest.mark.parametrize("seed", range(3))
def test_customers_that_coincide_are_no_duplicates(seed):
    X = customers(np.random.default_rng(seed), 1500)
    assert X.duplicated().sum() > 100
    assert families(X, np.arange(1500) % 2) == list(range(1500))
    assert set(originals(X[:1000], X[1000:])) == {-1}
    assert set(originals(X[:1000], X[1000:].query("months == 1"))) == {-1}


def test_copies_are_found_among_coincidences():
    X = customers(np.random.default_rng(3), 1500)
    copied = np.flatnonzero(X["months"][:1000] > 1)[:25]
    found = np.array(originals(X[:1000], pd.concat([X.iloc[copied], X[1000:]])))
    assert found[:25].tolist() == copied.tolist()
    assert (found[25:] >= 0).sum() <= 12
    assert len(set(families(pd.concat([X, X]), np.arange(3000) % 2))) <= 1500


def test_jittered_copies_are_found_among_categories():
    rng = np.random.default_rng(4)
    X = customers(rng, 600).query("months > 1").reset_index(drop=True)
    copies = X.assign(fee=X["fee"] + rng.normal(0, 0.02, len(X)), total=X["total"] + rng.normal(0, 1, len(X)))
    family = np.reshape(families(pd.concat([X, copies]), np.arange(2 * len(X)) % 2), (2, -1))
    assert (family[0] == family[1]).mean() > 0.95
    assert (np.array(originals(X, copies)) >= 0).mean() > 0.95


def test_jittered_copies_are_found_among_coincidences():
    rng = np.random.default_rng(5)
    X = customers(rng, 1000)
    copies = X[:600].assign(fee=X["fee"] + rng.normal(0, 0.002, 1000), total=X["total"] + rng.normal(0, 0.1, 1000))
    family = np.array(families(pd.concat([X, copies]), np.arange(1600) % 2))
    assert (family[:600] == family[1000:]).mean() > 0.95


def test_one_hot_columns_coincide_as_their_categories_do():
    X = pd.get_dummies(pd.DataFrame(np.random.default_rng(5).integers(0, 4, (600, 5)).astype(str)))
    assert X.duplicated().sum() > 100
    assert families(X, np.arange(600) % 2) == list(range(600))


@pytest.mark.parametrize(("name", "target"), [("titanic", "Survived"), ("telco", "Churn")])
def test_passengers_and_customers_all_differ(name, target, data_dir):
    table = gcx.read_table(data_dir / "tables" / f"{name}.csv.xz", target=target)
    assert families(table.X, table.y) == list(range(len(table.y)))
    shuffled = table.X.sample(frac=1, random_state=0)
    assert set(originals(shuffled[len(shuffled) // 4 :], shuffled[: len(shuffled) // 4])) == {-1}


def test_white_wine_has_its_duplicates(data_dir):
    table = gcx.read_table(data_dir / "winequality-white.csv", target="quality")
    family = pd.Series(families(table.X[:700], table.y[:700]))
    assert family.duplicated()[table.X[:700].duplicated()].all()
    assert 100 < family.duplicated().sum() < 1.1 * table.X[:700].duplicated().sum()


def test_in_many_dimensions_a_loose_copy_is_a_near_duplicate():
    rng = np.random.default_rng(6)
    X = rng.normal(size=(500, 100))
    loose = X[:4] + 0.35 * rng.normal(size=(4, 100))
    assert families(np.r_[X, loose], np.arange(504) % 2) == [*range(500), *range(4)]
    assert originals(X[:400], np.r_[loose, X[400:]]) == [*range(4), *[-1] * 100]


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_oversampled_noise_has_nothing_to_learn(jitter):
    rng = np.random.default_rng(4)
    source = np.r_[0:280, np.arange(240) % 20 + 260]
    X, y = rng.normal(size=(280, 6))[source] + jitter * rng.normal(size=(520, 6)), source >= 260
    d = gcx.diagnose(X, y)
    assert gcx.mst(X, y) < 0.15
    assert d.error > 0.35
    assert "nothing to learn" in d.findings[0]
    assert "240 rows" in finding(d, "copies")
    assert "seems to err" in finding(d, "copies")
    assert "label that most" not in finding(d, "copies")
    assert d.rows["duplicate_of"].fillna(-1).tolist() == [-1] * 280 + source[280:].tolist()


def test_duplicates_whose_labels_disagree_are_put_to_a_vote():
    X = np.random.default_rng(7).normal(size=(100, 3))[np.r_[0:100, 0, 0, 1, [2] * 30]]
    y = X[:, 0] > 0
    y[0] = ~y[0]
    told = finding(gcx.diagnose(X, y), "copies")
    assert "In 1 set of them the labels disagree" in told
    assert "the label that most of its set have" in told
    assert "Row 2 alone occurs 31 times" in told


def test_repeats_in_coarse_data_are_evidence():
    """The label is a random function of 27 cells, so only a row's repeats can tell it."""
    rng = np.random.default_rng(5)
    X = rng.integers(0, 3, (500, 3))
    d = gcx.diagnose(X, rng.integers(0, 2, 27)[X @ [9, 3, 1]], X_test=X[:50])
    assert d.error < 0.02
    assert [finding(d, topic) is None for topic in ("repeats", "copies", "test leak")] == [False, True, True]
    assert d.rows["duplicate_of"].isna().all()
    assert d.test_rows["duplicate_of"].isna().all()


def test_copies_in_other_groups_teach_nothing():
    rng = np.random.default_rng(7)
    X, y = np.tile(rng.normal(size=(130, 4)), (4, 1)), np.tile(rng.integers(0, 2, 130), 4)
    assert gcx.diagnose(X, y, groups=rng.integers(0, 40, 520)).error > 0.35


def test_a_test_set_is_scored_without_its_copies():
    rng, y = np.random.default_rng(9), np.arange(700) % 2
    X = rng.normal(size=(700, 5)) + 0.47 * y[:, None] - 0.235
    test = np.r_[500:700, 0:200]
    d = gcx.diagnose(X[:500], y[:500], X_test=X[test].astype("float32"), y_test=y[test])
    assert d.findings[0].startswith("The test set leaks: 200 of its 400 rows")
    assert d.test_rows["duplicate_of"].fillna(-1).tolist() == [-1] * 200 + list(range(200))
    assert d.test_error == pytest.approx(np.mean((X[500:].sum(axis=1) > 0) != y[500:]), abs=0.05)
    assert finding(d, "shift") is None


def test_copies_of_coarse_rows_are_told_by_their_numeric_target():
    rng = np.random.default_rng(20)
    X, y = rng.integers(0, 2, (300, 8)), rng.normal(size=300)
    assert families(X, y, "regression") == list(range(300))
    assert families(np.tile(X, (3, 1)), np.tile(y, 3), "regression") == list(range(300)) * 3
    once, thrice = (
        gcx.ComplexityFeatureSelector(3, task="regression").fit(np.tile(X, (m, 1)), np.tile(y, m)) for m in (1, 3)
    )
    assert np.array_equal(once.complexities_, thrice.complexities_)


def test_in_a_coarse_table_a_test_row_is_a_copy_only_with_its_target():
    rng = np.random.default_rng(8)
    X, y = rng.normal(size=(200, 2)).round(), rng.normal(size=200)
    d = gcx.diagnose(X[:100], y[:100], None, X[95:], y[95:], task="regression")
    assert d.test_rows["duplicate_of"].dropna().tolist() == [95, 96, 97, 98, 99]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_near_copies_of_a_tiny_class_are_families(task):
    rng, y = np.random.default_rng(0), np.tile(np.arange(100) < 3, 4)
    X = np.tile(rng.normal(size=(100, 4)), (4, 1)) + 1e-4 * rng.normal(size=(400, 4))
    assert families(X, y * 1.0, task) == list(range(100)) * 4


@pytest.mark.parametrize("copies", [(40, 41), (5, 90)])
def test_dozens_of_near_copies_of_every_row_are_families(copies):
    rng = np.random.default_rng(4)
    source = np.repeat(np.arange(30), rng.integers(*copies, 30))
    X = rng.normal(size=(30, 8))[source] + 1e-2 * rng.normal(size=(len(source), 8))
    assert families(X, source % 2) == source.tolist()


@pytest.mark.parametrize(
    ("rows", "features", "originals", "copies", "jitter"),
    [
        (200, 6, [1], 20, 1e-3),
        (200, 6, [2], 10, 1e-2),
        (200, 6, [3], 70, 1e-2),  # most rows have only copies for neighbours
        (200, 6, [2, 3, 2], 90, 1e-3),
        (2000, 2, [3], 10, 1e-4),  # chance makes more near pairs than copying does
    ],
)
def test_near_copies_of_a_few_originals_are_families(rows, features, originals, copies, jitter):
    X, y, source = oversampled(np.random.default_rng(0), rows, features, originals, copies, jitter)
    assert families(X, y) == source.tolist()


def test_an_oversampled_class_of_three_is_not_learned_and_the_doubt_is_told():
    X, y, _ = oversampled(np.random.default_rng(1), 100, 6, [3], 35, 1e-2)
    d = gcx.diagnose(X, y, X_test=X[[-1]] + 1e-3)
    assert d.balanced_error > 0.4
    assert finding(d, "few originals").startswith("Class 1 is near duplicates of 3 rows")
    assert d.test_rows["duplicate_of"].notna().all()


def test_near_copies_of_two_originals_in_every_class_are_families():
    rng, source = np.random.default_rng(3), np.repeat(np.arange(6), [14, 6] * 3)
    X = rng.normal(size=(6, 5))[source] + 1e-3 * rng.normal(size=(60, 5))
    assert families(X, source // 2) == source.tolist()


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_tight_classes_are_no_copies(jitter):
    rng, y = np.random.default_rng(11), np.arange(144) % 12
    X = rng.normal(size=(12, 8))[y] + jitter * rng.normal(size=(144, 8))
    problem = problem_of(X[:120], y[:120], X_test=X[120:])
    assert problem.groups.count == 120
    assert (match_test_rows(problem.features, problem.duplicates).duplicate_of < 0).all()


def test_a_dense_class_is_no_family():
    rng, y = np.random.default_rng(2), np.arange(3000) % 2
    assert families(rng.normal(size=(3000, 2)) * np.where(y, 0.04, 1)[:, None], y) == list(range(3000))
