"""Folds, groups and intervals against scikit-learn, SciPy and simulation; and the caller's `cv` and `time`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, sem, t
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)

import gpucomplexity as gcx
from gpucomplexity.cli import main
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.diagnosis import intervals, learning_curve
from gpucomplexity.diagnosis.crossval import cross_validate
from gpucomplexity.diagnosis.groups import Groups, merge_partitions
from gpucomplexity.diagnosis.inputs import checked_time
from gpucomplexity.diagnosis.learners import Learner
from gpucomplexity.diagnosis.splits import folds_of_rows, forward_folds, random_folds
from support.diagnoses import finding, problem_of

N = 120
RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, N)
X = RNG.normal(size=(N, 3)) + 1.5 * Y[:, None]
EACH = np.arange(N)


def groups_of(group, strata=None, duplicates=None):
    each = np.arange(len(group))
    return Groups.of(group, each if duplicates is None else duplicates, 0 * each if strata is None else strata)


def as_lists(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


@pytest.mark.parametrize("seed", range(5))
def test_random_folds_share_the_classes_as_scikit_learns_do(seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, N, p=[0.6, 0.3, 0.1])

    def counts(splits):
        return np.sort([np.bincount(y[test], minlength=3) for _, test in splits], axis=0).tolist()

    folds = random_folds(groups_of(EACH, y), 5, rng)
    assert counts(folds.split()) == counts(StratifiedKFold(5).split(X, y))
    assert all(sorted([*train, *test]) == EACH.tolist() for train, test in folds.split())


@pytest.mark.parametrize("seed", range(5))
def test_no_split_trains_on_a_group_or_a_duplicate_of_its_test_rows(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(0, 25, N)
    duplicates = rng.integers(0, 200, N)
    folds = random_folds(groups_of(group, Y, duplicates), 5, rng)
    assert folds.tested.tolist() == EACH.tolist()
    for train, test in folds.split():
        allowed = [row for row in EACH if group[row] not in group[test] and duplicates[row] not in duplicates[test]]
        assert train.tolist() == allowed


def test_forward_folds_are_the_last_three_of_time_series_split():
    order = np.random.default_rng(1).permutation(N)
    expected = [(np.sort(order[train]), np.sort(order[test])) for train, test in TimeSeriesSplit(5).split(X)][2:]
    assert as_lists(forward_folds(groups_of(EACH), np.argsort(order)).split()) == as_lists(expected)


@pytest.mark.parametrize("n_times", [2, 3, 7, 40])
def test_forward_folds_train_on_strictly_earlier_rows_of_other_groups(n_times):
    time = np.random.default_rng(n_times).integers(0, n_times, N)
    group = EACH % 10
    folds = forward_folds(groups_of(group), time, group % 2)
    assert set(np.flatnonzero(time == time.max())) <= set(folds.tested)
    for train, test in folds.split():
        assert time[train].max() < time[test].min()
        assert not set(group[train]) & set(group[test])


def test_merged_partitions_follow_chains():
    merged = merge_partitions([np.array([0, 0, 1, 2, 3, 3]), np.array([5, 6, 6, 7, 8, 9])])
    assert pd.factorize(merged)[0].tolist() == [0, 0, 0, 1, 2, 2]


@pytest.mark.parametrize(("count", "size"), [(0, 20), (3, 20), (50, 100), (999, 1000), (7, 7)])
def test_wilsons_interval_is_scipys(count, size):
    expected = binomtest(count, size).proportion_ci(method="wilson")
    assert intervals.wilson(count / size, size) == pytest.approx(tuple(expected), abs=1e-4)


def test_a_margin_is_students_on_the_groups_means():
    values = np.random.default_rng(2).normal(size=(20, 6))
    groups = groups_of(EACH // 6)
    expected = t.ppf(0.975, 19) * sem(values.mean(axis=1)) * intervals.SHARED_TRAINING**0.5
    assert intervals.margin(values.ravel(), groups) == pytest.approx(expected)
    assert intervals.jackknife_margin(lambda rows: values.ravel()[rows].mean(), groups) == pytest.approx(expected)


def test_the_interval_of_a_share_covers_it_where_counting_rows_does_not():
    rng = np.random.default_rng(3)
    group = np.arange(600) // 20
    covered = []
    for _ in range(400):
        flags = rng.random(600) < rng.beta(0.5, 2, 30)[group]
        both = intervals.share_interval(flags, groups_of(group)), intervals.wilson(flags.mean(), 600)
        covered.append([low <= 0.2 <= high for low, high in both])
    by_groups, by_rows = np.mean(covered, axis=0)
    assert by_rows < 0.7
    assert 0.95 <= by_groups < 0.998


class Spy(Learner):
    name = description = "spy"

    def __init__(self):
        self.splits = []

    def out_of_fold(self, problem, splits):
        self.splits += splits
        return np.zeros((1, sum(len(split.test) for split in splits), 2))


@pytest.mark.parametrize("name", ["forward", "originals"])
def test_the_learning_curve_keeps_to_the_rules_of_the_split(name):
    problem = problem_of(np.random.default_rng(4).normal(size=(480, 2)), np.tile(Y, 4))
    rows = np.arange(480)
    folds = forward_folds(problem.groups, rows)
    if name == "originals":
        folds = folds_of_rows(problem.groups, rows[:320], 5, np.random.default_rng(0), name)
    spy = Spy()
    validation = cross_validate(problem, [spy], folds)
    spy.splits.clear()
    curve = learning_curve.learning_curve(problem, validation, "error")
    assert curve["rows"].tolist() == ([40, 80, 160, 320] if name == "forward" else [40, 80, 160, 256])
    for train, test in spy.splits:
        assert train.max() < test.min() if name == "forward" else max(*train, *test) < 320


def test_a_number_of_folds_is_a_splitter_for_the_callers_own_rows(tmp_path):
    y = pd.Series(Y).mask(EACH == 7)
    with pytest.warns(gcx.DataWarning):
        d = gcx.diagnose(X, y, cv=4)
    assert (d.split, d.scores.index.tolist(), d.cv.get_n_splits()) == ("random", ["random"], 4)
    assert d.rows["fold"].fillna(-1).tolist() == d.cv.fold.tolist()
    assert 7 not in np.concatenate([np.concatenate(split) for split in d.cv.split(X)])
    assert 1 - cross_val_score(LogisticRegression(), X, Y, cv=d.cv).mean() == pytest.approx(d.error, abs=0.04)
    with pytest.raises(gcx.InputError, match="these folds are for the 120"):
        cross_val_score(LogisticRegression(), X[1:], Y[1:], cv=d.cv)
    d.save(tmp_path / "d.json")
    assert gcx.load(tmp_path / "d.json").cv == d.cv


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), [(EACH[:80], EACH[80:])]], ids=["splitter", "pairs"])
def test_the_callers_splits_are_used_as_they_are(cv):
    d = gcx.diagnose(X, Y, cv=cv)
    expected = cv if isinstance(cv, list) else list(cv.split(X))
    assert (d.split, d.scores.index.tolist()) == ("custom", ["random", "custom"])
    assert as_lists(d.cv.split(X)) == as_lists(expected)
    tested = np.concatenate([test for _, test in expected])
    assert np.flatnonzero(d.rows["predicted"].notna()).tolist() == tested.tolist()
    assert d.error == pytest.approx(np.mean(d.rows["predicted"].to_numpy()[tested] != Y[tested]))


def test_a_row_that_several_splits_test_counts_in_the_first():
    cv = ShuffleSplit(4, test_size=0.4, random_state=0)
    first = {row: number for number, (_, test) in reversed(list(enumerate(cv.split(X)))) for row in test}
    assert gcx.diagnose(X, Y, cv=cv).rows["fold"].dropna().to_dict() == first


@pytest.mark.parametrize(("cv", "split"), [(3, "groups"), (GroupKFold(3), "custom")], ids=["number", "splitter"])
def test_declared_groups_stay_whole_under_cv(cv, split):
    d = gcx.diagnose(X, Y, EACH // 6, cv=cv)
    assert (d.split, d.scores.index[0]) == (split, "random")
    assert (d.rows.groupby(EACH // 6)["fold"].nunique() == 1).all()
    assert finding(d, "groups") is None


def test_groups_of_one_row_each_get_a_warning():
    assert finding(gcx.diagnose(X, Y, EACH, cv=2), "groups").startswith("Every row is a group of its own")


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"cv": 1}, "cv"),
        ({"cv": 2.5}, "cv"),
        ({"cv": "five"}, "cv"),
        ({"cv": N + 1}, "only 120 rows"),
        ({"cv": []}, "each have training rows and test rows"),
        ({"cv": [(EACH, EACH[:5])]}, "trains on"),
        ({"cv": [(EACH[:5], [N])]}, "no splits"),
        ({"cv": GroupKFold(3)}, "groups"),
        ({"cv": KFold(N + 1)}, "no splits"),
        ({"time": Y}, "all have the same target"),
        ({"cv": [(EACH[Y == 0], EACH[Y == 1])]}, "all have the same target"),
        ({"time": "day"}, "pass the column itself"),
        ({"time": EACH[1:]}, "time has 119"),
        ({"time": 0 * EACH}, "one value"),
        ({"time": np.where(EACH == 3, np.nan, EACH)}, "no value for 1 row, first row 3"),
        ({"time": ["early", "late"] * 60}, "cannot be read as a date"),
        ({"time": ["01/02/2020", "03/04/2020"] * 60}, "two ways"),
    ],
)
def test_bad_splits_and_times_are_named(keywords, cause):
    with pytest.raises(gcx.InputError, match=cause):
        gcx.diagnose(X, Y, **keywords)


DAYS = pd.Series(pd.date_range("2019-11-20", periods=N, freq="33D"))


@pytest.mark.parametrize(
    "time",
    [
        DAYS,
        DAYS.to_numpy(),
        DAYS.dt.tz_localize("UTC"),
        DAYS.dt.date.tolist(),
        DAYS.dt.strftime("%d/%m/%Y"),
        DAYS.dt.strftime("%Y-%m"),
        DAYS.dt.to_period("M"),
        DAYS - DAYS[0],
        pd.Categorical.from_codes(EACH, [f"week {each}" for each in EACH], ordered=True),
        EACH / 7 - 3,
        EACH.astype(str),
    ],
)
def test_a_time_in_any_form_gives_its_order(time):
    assert checked_time(time, check_dataset(X, Y)).values.tolist() == EACH.tolist()


def test_the_command_takes_a_time_and_groups_together(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X).add_prefix("x").assign(seen=DAYS, ward=EACH % 12, label=Y).sample(frac=1, random_state=0)
    table.to_csv("t.csv", index=False)
    assert main(["diagnose", "t.csv", "--time", "seen", "--groups", "ward", "-o", "d.json"]) == 0
    d = gcx.load("d.json")
    assert (d.split, d.scores.index.tolist()) == ("forward", ["random", "groups", "forward"])
    assert "for a new ward, on rows that come later by 'seen'" in finding(d, "verdict")
    assert sorted(table.index[d.cv.tested]) == EACH[60:].tolist()
    assert main(["diagnose", "t.csv", "--time", "label"]) == 1
    assert "--time names 'label', which is the target" in capsys.readouterr().err


def test_a_class_may_be_absent_from_the_later_rows():
    d = gcx.diagnose(X, np.where(EACH < 20, 2, Y), time=EACH)
    assert d.confusion.sum(axis=1).tolist() == [*np.bincount(Y[60:]), 0]
