"""Wrong labels and wrong numeric targets, as far as X and y alone can tell them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import f1_score

import gpucomplexity as gcx
from gpucomplexity.diagnosis.residuals import LEVEL, gap_in_tail, judged_residuals
from support.diagnoses import finding


def test_a_class_that_is_never_recognised_is_not_accused():
    rng, y = np.random.default_rng(1), (np.arange(1500) < 35) * 1
    d = gcx.diagnose(rng.normal(size=(1500, 3)) + 0.7 * y[:, None], y)
    assert "nothing to learn" not in d.findings[0]
    assert d.balanced_error > 0.48
    assert d.suspects.empty


@pytest.mark.parametrize("seed", range(4))
def test_a_lone_wrong_label_far_from_the_border_is_found(seed):
    X = np.random.default_rng(0).normal(size=(200, 5))
    y, worst = X[:, 0] > 0, X[:, 0].argmax()
    y[worst] = False
    assert gcx.diagnose(X, y, random_state=seed).rows["p_wrong"][worst] > 0.9


def test_classes_that_overlap_are_not_taken_for_wrong_labels():
    """Three pairs of classes, far apart. Within each pair a quarter of the rows lie on the other's side."""
    rng, y = np.random.default_rng(0), np.arange(900) % 6
    X = rng.normal(size=(900, 4)) + np.column_stack([8 * np.eye(3)[y // 2], 2 * norm.isf(0.25) * (y % 2)])
    wrong = rng.random(900) < 0.05
    d = gcx.diagnose(X, (y + wrong * rng.integers(2, 5, 900)) % 6)
    assert d.rows["p_wrong"].mean() == pytest.approx(wrong.mean(), abs=0.03)
    assert d.rows["suspect"][~wrong].mean() < 0.03


@pytest.mark.parametrize("one_way", [False, True])
def test_wrong_labels_are_found_and_corrected(one_way):
    rng, y = np.random.default_rng(3), np.arange(510) % 3
    X = rng.normal(size=(510, 3)) + 3.5 * np.eye(3)[y]
    wrong = (rng.random(510) < 0.25) & (y == 0) if one_way else rng.random(510) < 0.08
    d = gcx.diagnose(X, (y + wrong * (1 if one_way else rng.integers(1, 3, 510))) % 3)
    suspect = d.rows["suspect"].to_numpy()
    assert 2 * (suspect & wrong).sum() / (suspect.sum() + wrong.sum()) > 0.85
    assert d.rows["p_wrong"].mean() == pytest.approx(wrong.mean(), abs=0.02)
    assert (d.rows["suggested_label"] == y).mean() > 0.98
    assert (d.rows["suggested_label"] != d.rows["label"]).tolist() == suspect.tolist()


@pytest.mark.parametrize("one_way", [False, True])
@pytest.mark.slow
def test_among_dozens_of_classes_chance_pairs_of_mistakes_are_no_pattern(one_way):
    """Most pairs of classes have one wrong label or none, and a few have two."""
    rng = np.random.default_rng(40)
    truth = rng.permutation(2000) % 40
    X = rng.normal(size=(40, 20))[truth] + rng.normal(size=(2000, 20))
    wrong = (rng.random(2000) < 0.16) & (truth % 2 == 0) if one_way else rng.random(2000) < 0.08
    y = (truth + wrong * (1 if one_way else rng.integers(1, 40, 2000))) % 40
    assert f1_score(wrong, gcx.diagnose(X, y).rows["suspect"]) > 0.9


def test_without_checked_rows_there_are_counts_and_no_rate():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    X = rng.normal(size=(300, 2)) + 2 * y[:, None]
    y[X.sum(axis=1).argsort()[:3]] = 1
    d = gcx.diagnose(X[:250], y[:250], X_test=X[250:], y_test=y[250:])
    assert np.isnan([d.noise_rate, *d.noise_interval, d.true_error]).all()
    for rows in d.rows, d.test_rows:
        assert rows["disputed"].tolist() == (rows["label"] != rows["predicted"]).tolist()
    said = finding(d, "labels")
    assert said.startswith(f"{round(250 * d.error)} labels differ from their predictions, and {len(d.suspects)} ")
    assert "%" not in said
    assert "against the labels as given" in finding(d, "verdict")
    assert "checked_label" not in d.rows


def test_nothing_is_said_of_labels_that_are_all_predicted():
    y = np.arange(60) % 2
    d = gcx.diagnose(np.random.default_rng(0).normal(size=(60, 3)) + 6 * y[:, None], y)
    assert finding(d, "labels") is None
    assert "as given" not in finding(d, "verdict")


def test_duplicates_with_different_labels_are_settled_by_their_vote():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 4)) + 2.5 * y[:, None]
    # Row 0 is outvoted although it looks right. Row 1 ties with its duplicate, and the prediction decides.
    X, y = X[np.r_[:200, 0, 0, 1]], np.r_[y, 1, 1, 0]
    rows = gcx.diagnose(X, y).rows.loc[[0, 200, 201, 1, 202]]
    assert rows["suggested_label"].tolist() == [1] * 5
    assert rows["suspect"].tolist() == [True, False, False, False, True]
    assert rows["p_wrong"][1] < 0.05  # a plain row that wins its vote is not ranked among the doubtful ones
    settled = gcx.diagnose(X, y, checked={0: 0}).rows.loc[[0, 200, 201]]
    assert settled["suggested_label"].tolist() == [0] * 3


def test_five_prices_that_are_100_times_too_small():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(700, 4)), columns=list("abcd"))
    y = np.exp(11 + 0.8 * X.a + 0.4 * X.b + 0.2 * rng.normal(size=700)).to_numpy(copy=True)
    wrong = np.argsort(y[:600])[[60, 150, 240, 330, 420]]
    y[[*wrong, 650]] /= 100
    y[651] = np.nan
    d = gcx.diagnose(X[:600], y[:600], X_test=X[600:], y_test=y[600:], task="regression")
    assert sorted(d.suspects.index) == sorted(wrong)
    assert d.test_rows.index[d.test_rows["suspect"]].tolist() == [650]
    assert "in 5 rows" in finding(d, "targets")


CLEAN_TARGETS = {
    "gaussian": lambda rng, X: X[:, 0] + rng.normal(size=len(X)),
    "heteroscedastic": lambda rng, X: X[:, 0] + np.exp(0.7 * X[:, 1]) * rng.normal(size=len(X)),
    "zero-inflated": lambda rng, X: (rng.random(len(X)) < 0.2) * rng.lognormal(7 + 0.5 * X[:, 0]),
    "counts": lambda rng, X: 1.0 * rng.poisson(np.exp(X[:, 0])),
}


@pytest.mark.parametrize("kind", CLEAN_TARGETS)
def test_clean_targets_are_seldom_suspect(kind):
    flagged = 0
    for rng in map(np.random.default_rng, range(40)):
        X = rng.normal(size=(400, 3))
        y = CLEAN_TARGETS[kind](rng, X)
        predicted = np.polyval(np.polyfit(X[:, 0], y, 2), X[:, 0])
        deviations, cut = judged_residuals(y, predicted[None], X, 400, rng)
        flagged += (np.abs(deviations) > cut).any()
    assert flagged <= 2


def test_a_miss_counts_by_the_spread_of_its_own_kind_of_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    X[:, 1] = np.arange(1000) % 2
    y = X[:, 0] + np.where(X[:, 1], 2, 0.1) * rng.normal(size=1000)
    y[[0, 1]] = X[[0, 1], 0] + 5
    deviations, cut = judged_residuals(y, X[None, :, 0], X, 1000, rng)
    assert np.flatnonzero(np.abs(deviations) > cut).tolist() == [0]


def test_a_pareto_tail_has_a_gap_as_often_as_the_level_says():
    samples = 5 * (1 + np.random.default_rng(0).pareto(1, (2000, 300)))
    assert np.mean([sizes.max() > gap_in_tail(sizes) for sizes in samples]) == pytest.approx(LEVEL, abs=0.015)


@pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")
def test_the_prices_of_diamonds_are_not_accused(data_dir):
    """Unless a stone costs over twice as much as others of its weight and grades, as one of these does."""
    whole = pd.read_csv(data_dir / "tables/diamonds.csv.xz")
    usual = whole.groupby(["carat", "color", "clarity"])["price"].transform("median")
    table = whole.sample(3000, random_state=0)
    suspects = gcx.diagnose(table.drop(columns="price"), table["price"], task="regression").suspects
    assert set(suspects.index) <= set(whole.index[whole["price"] > 2 * usual])
