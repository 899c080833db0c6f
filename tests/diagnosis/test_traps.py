"""Tables on which a naive estimate misleads. Each has an answer that is known from how it was made."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import gpucomplexity as gcx
from support.diagnoses import finding, problem_of


def gaussians(rng, y, features, error):
    """Two classes whose Bayes error, if they are equally large, is `error`. The signal is spread over all features."""
    return rng.normal(size=(len(y), features)) + (2 * y[:, None] - 1) * norm.isf(error) / np.sqrt(features)


def test_the_error_is_near_the_bayes_error_where_neighbours_are_not():
    rng, y = np.random.default_rng(0), np.arange(800) % 2
    X = gaussians(rng, y, 32, 0.1)
    d = gcx.diagnose(X, y)
    assert d.error_interval[0] < 0.1 < d.error_interval[1] < 0.16
    assert gcx.profile(X, y, "n3")["n3"] > 0.2
    assert finding(d, "model").startswith("A linear model is enough")
    assert not any(claim in " ".join(d.findings).lower() for claim in ("no model can", "bayes", "lower bound"))
    assert d.error == pytest.approx(1 - np.trace(d.confusion) / 800)
    assert d.learning_curve["error"].iloc[0] > d.learning_curve["error"].iloc[-1] == d.error


@pytest.mark.parametrize(("rows", "features", "small"), [(200, 5, 0.5), (500, 5, 0.05), (100, 5000, 0.5)])
def test_random_labels_have_nothing_to_learn(rows, features, small):
    rng = np.random.default_rng(1)
    d = gcx.diagnose(rng.normal(size=(rows, features)), rng.random(rows) < small)
    assert d.error_interval[0] <= d.baseline_error <= d.error_interval[1]
    assert "nothing to learn" in d.findings[0]
    assert not d.rows["suspect"].any()
    assert not d.features["leaks"].any()


def test_a_small_class_is_hard_and_not_wrong():
    rng, y = np.random.default_rng(2), (np.arange(1000) < 50) * 1
    X = gaussians(rng, y, 4, 0.15)
    d = gcx.diagnose(X, y)
    assert y[gcx.hardness(X, y).nsmallest(25, "rank").index].mean() > 0.8
    assert d.rows["suspect"][y == 1].mean() < 0.1
    assert "small class" in finding(d, "imbalance")
    assert d.balanced_error > 3 * d.error


def test_a_class_that_is_never_recognised_is_not_accused():
    rng, y = np.random.default_rng(1), (np.arange(1500) < 35) * 1
    d = gcx.diagnose(rng.normal(size=(1500, 3)) + 0.7 * y[:, None], y)
    assert "nothing to learn" not in d.findings[0]
    assert d.balanced_error > 0.48
    assert d.suspects.empty


def test_a_lone_wrong_label_far_from_the_border_is_found():
    X = np.random.default_rng(0).normal(size=(200, 5))
    y, worst = X[:, 0] > 0, X[:, 0].argmax()
    y[worst] = False
    assert gcx.diagnose(X, y).rows["p_wrong"][worst] > 0.9


def test_classes_that_overlap_are_not_taken_for_wrong_labels():
    """Three pairs of classes, far apart. Within each pair a quarter of the rows lie on the other's side."""
    rng, y = np.random.default_rng(0), np.arange(900) % 6
    X = rng.normal(size=(900, 4)) + np.column_stack([8 * np.eye(3)[y // 2], 2 * norm.isf(0.25) * (y % 2)])
    wrong = rng.random(900) < 0.05
    d = gcx.diagnose(X, (y + wrong * rng.integers(2, 5, 900)) % 6)
    assert d.rows["p_wrong"].mean() == pytest.approx(wrong.mean(), abs=0.03)
    assert d.rows["suspect"][~wrong].mean() < 0.03


@pytest.mark.parametrize("one_way", [False, True])
def test_wrong_labels_are_found_counted_and_corrected(one_way):
    rng, y = np.random.default_rng(3), np.arange(510) % 3
    X = rng.normal(size=(510, 3)) + 3.5 * np.eye(3)[y]
    wrong = (rng.random(510) < 0.25) & (y == 0) if one_way else rng.random(510) < 0.08
    d = gcx.diagnose(X, (y + wrong * (1 if one_way else rng.integers(1, 3, 510))) % 3)
    suspect = d.rows["suspect"].to_numpy()
    assert 2 * (suspect & wrong).sum() / (suspect.sum() + wrong.sum()) > 0.85
    assert d.rows["p_wrong"].mean() == pytest.approx(wrong.mean(), abs=0.02)
    assert (d.rows["suggested_label"] == y).mean() > 0.98
    assert (d.rows["suggested_label"] != d.rows["label"]).tolist() == suspect.tolist()


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_oversampled_noise_has_nothing_to_learn(jitter):
    rng = np.random.default_rng(4)
    source = np.r_[0:280, np.arange(240) % 20 + 260]
    X, y = rng.normal(size=(280, 6))[source] + jitter * rng.normal(size=(520, 6)), source >= 260
    d = gcx.diagnose(X, y)
    assert gcx.mst(X, y) < 0.15
    assert d.error > 0.35
    assert "nothing to learn" in d.findings[0]
    assert "240 rows" in d.findings[1]
    assert "seems to err" in d.findings[1]
    assert d.rows["duplicate_of"].fillna(-1).tolist() == [-1] * 280 + source[280:].tolist()


def test_repeats_in_coarse_data_are_evidence():
    """The label is a random function of 27 cells, so only a row's repeats can tell it."""
    rng = np.random.default_rng(5)
    X = rng.integers(0, 3, (500, 3))
    d = gcx.diagnose(X, rng.integers(0, 2, 27)[X @ [9, 3, 1]], X_test=X[:50])
    assert d.error < 0.02
    assert [finding(d, topic) is None for topic in ("repeats", "copies", "test leak")] == [False, True, True]


def test_nothing_is_learned_from_a_rows_own_group():
    rng, speaker = np.random.default_rng(6), np.arange(600) // 20
    X, y = 3 * rng.normal(size=(30, 6))[speaker] + rng.normal(size=(600, 6)), speaker % 2
    d = gcx.diagnose(X, y, groups=[f"speaker {at}" for at in speaker])
    assert gcx.profile(X, y, "n3")["n3"] < 0.05
    assert d.error > 0.3
    assert "nothing to learn" in d.findings[0]
    assert "fall into 30 groups" in finding(d, "groups")
    assert np.diff(d.error_interval) > 0.25  # that of 30 examples, not of 600


def test_copies_in_other_groups_teach_nothing():
    rng = np.random.default_rng(7)
    X, y = np.tile(rng.normal(size=(130, 4)), (4, 1)), np.tile(rng.integers(0, 2, 130), 4)
    assert gcx.diagnose(X, y, groups=rng.integers(0, 40, 520)).error > 0.35


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("kind", ["skewed", "sparse"])
def test_a_random_split_of_a_skewed_or_sparse_table_is_no_shift(kind, task):
    rng, y = np.random.default_rng(0), np.arange(300) % (2 if task == "classification" else 50)
    X = (
        rng.lognormal(0, 1.5, (300, 100))
        if kind == "skewed"
        else rng.random((300, 3000)) * (rng.random((300, 3000)) < 0.004)
    )
    d = gcx.diagnose(X[:200], y[:200], X_test=X[200:], task=task)
    assert d.test_rows["outlier"].mean() > 0.1
    assert finding(d, "shift") is None


@pytest.mark.parametrize("copies", [(40, 41), (5, 90)])
def test_dozens_of_near_copies_of_every_row_are_families(copies):
    rng = np.random.default_rng(4)
    source = np.repeat(np.arange(30), rng.integers(*copies, 30))
    X = rng.normal(size=(30, 8))[source] + 1e-2 * rng.normal(size=(len(source), 8))
    assert pd.factorize(families(X, source % 2))[0].tolist() == source.tolist()


def test_a_test_set_is_scored_without_its_copies():
    rng, y = np.random.default_rng(9), np.arange(700) % 2
    X = gaussians(rng, y, 5, 0.3)
    test = np.r_[500:700, 0:200]
    d = gcx.diagnose(X[:500], y[:500], X_test=X[test], y_test=y[test])
    assert d.findings[0].startswith("The test set leaks: 200 of its 400 rows")
    assert d.test_rows["duplicate_of"].fillna(-1).tolist() == [-1] * 200 + list(range(200))
    assert d.test_error == pytest.approx(np.mean((X[500:].sum(axis=1) > 0) != y[500:]), abs=0.05)
    assert finding(d, "shift") is None


def test_a_shifted_test_set_with_a_new_class():
    rng, y = np.random.default_rng(10), np.arange(60) % 2
    X = gaussians(rng, y, 5, 0.01)
    d = gcx.diagnose(X, y, X_test=X + 9, y_test=[7, None, *y[2:]])
    assert "outliers" in finding(d, "shift")
    assert "lacks: 7" in finding(d, "new classes")
    assert d.test_rows["p_wrong"].isna().tolist() == [True, True] + [False] * 58
    assert finding(d, "leak") is None  # every feature tells much, and none stands out


@pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")
def test_white_wine_without_its_copies(data_dir):
    table = gcx.read_table(data_dir / "winequality-white.csv", target="quality")
    X, y = table.X[:700], table.y[:700]
    d = gcx.diagnose(X, y)
    assert d.rows["duplicate_of"].notna().sum() >= X.duplicated().sum() > 100
    assert d.error > gcx.profile(X, y, "n3")["n3"] + 0.04
    assert d.rows.groupby("label")["suspect"].mean().max() < 0.5


def test_tight_classes_are_no_copies():
    rng, y = np.random.default_rng(11), np.arange(120) % 12
    d = gcx.diagnose(rng.normal(size=(12, 8))[y] + 0.01 * rng.normal(size=(120, 8)), y)
    assert d.error == 0
    assert d.rows["duplicate_of"].isna().all()


def test_two_groups_are_enough_to_see_a_signal():
    rng, y = np.random.default_rng(12), np.arange(80) % 2
    d = gcx.diagnose(gaussians(rng, y, 3, 0.02), y, groups=np.arange(80) < 40)
    assert finding(d, "verdict").startswith("Expect an error")


def test_copies_of_coarse_rows_are_told_by_their_numeric_target():
    rng = np.random.default_rng(20)
    X, y = rng.integers(0, 2, (300, 10)), rng.normal(size=300)
    d = gcx.diagnose(np.tile(X, (3, 1)), np.tile(y, 3), task="regression")
    assert d.error > 0.95
    assert "600" in finding(d, "copies")
    once, thrice = (
        gcx.ComplexityFeatureSelector(3, task="regression").fit(np.tile(X, (m, 1)), np.tile(y, m)) for m in (1, 3)
    )
    assert np.array_equal(once.complexities_, thrice.complexities_)


def test_near_copies_of_a_tiny_class_stay_in_one_fold():
    rng, y = np.random.default_rng(0), np.tile(np.arange(100) < 3, 4)
    X = np.tile(rng.normal(size=(100, 4)), (4, 1)) + 1e-4 * rng.normal(size=(400, 4))
    assert gcx.diagnose(X, y).balanced_error > 0.4
    assert gcx.diagnose(X, y * 1.0, task="regression").error > 0.9


def oversampled(rng, rows, features, originals, copies, jitter):
    """Noise: class 0 has `rows` rows, and each further class is `copies` near copies of its `originals`."""
    source = np.r_[:rows, rows + np.arange(sum(originals)).repeat(copies)]
    X = rng.normal(size=(source.max() + 1, features))[source] + jitter * rng.normal(size=(len(source), features))
    return X, np.repeat(np.arange(len(originals) + 1), [rows, *originals])[source], source


def families(X, y):
    problem = problem_of(X, y)
    return problem.duplicates.family[np.argsort(problem.features.order)]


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
    assert pd.factorize(families(X, y))[0].tolist() == source.tolist()


def test_an_oversampled_class_of_three_is_not_learned_and_the_doubt_is_told():
    X, y, _ = oversampled(np.random.default_rng(1), 100, 6, [3], 35, 1e-2)
    d = gcx.diagnose(X, y, X_test=X[[-1]] + 1e-3)
    assert d.balanced_error > 0.4
    assert finding(d, "few originals").startswith("Class 1 is near duplicates of 3 rows")
    assert d.test_rows["duplicate_of"].notna().all()


def test_near_copies_of_two_originals_in_every_class_are_families():
    rng, source = np.random.default_rng(3), np.repeat(np.arange(6), [14, 6] * 3)
    X = rng.normal(size=(6, 5))[source] + 1e-3 * rng.normal(size=(60, 5))
    assert pd.factorize(families(X, source // 2))[0].tolist() == source.tolist()


def test_a_dense_class_is_no_family():
    rng, y = np.random.default_rng(2), np.arange(3000) % 2
    assert len(np.unique(families(rng.normal(size=(3000, 2)) * np.where(y, 0.04, 1)[:, None], y))) == 3000


@pytest.mark.parametrize("name", ["label", "p_wrong"])
def test_the_index_may_be_named_like_a_column_of_the_result(name, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5)))
    y, worst = (X[0] > 0).to_numpy().copy(), X[0].argmax()
    y[worst] = False
    d = gcx.diagnose(X.set_axis(pd.Index([None, *range(1, 200)], dtype="Int64", name=name)), y)
    assert d.suspects.index[0] == worst
    d.save(tmp_path / "d.json")
    assert pd.isna(gcx.load(tmp_path / "d.json").rows.index[0])


@pytest.mark.parametrize("estimator", ["ComplexityFeatureSelector", "ComplexitySubspaceClassifier"])
def test_estimators_refuse_labels_in_another_order(estimator):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)))
    with pytest.raises(gcx.InputError, match="different orders"):
        getattr(gcx, estimator)().fit(X, (X[0] > 0).sort_index(ascending=False))
