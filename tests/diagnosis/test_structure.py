"""The split that a table needs: when another than random folds is found, and when none may be."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_score

import gpucomplexity as gcx
from gpucomplexity.diagnosis.structure.choice import found_splits
from gpucomplexity.diagnosis.structure.interpolation import interpolated_rows
from support.diagnoses import finding, problem_of

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")
WHO = np.repeat(np.arange(40), 8)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def screened(X, y, task="classification"):
    """The splits that would be cross-validated, with a question mark after a guess."""
    problem = problem_of(X, y, task)
    return [each.folds.name + "?" * each.is_guess for each in found_splits(problem, interpolated_rows(problem), 5)]


def synthetic(X, y, task="classification"):
    problem = problem_of(X, y, task)
    return interpolated_rows(problem)[np.argsort(problem.features.order)]


def patients(rng):
    """Shuffled rows whose features tell the patient, and nothing else."""
    X = rng.normal(size=(40, 5))[WHO] + 0.35 * rng.normal(size=(320, 5))
    table = pd.DataFrame(X, columns=list("abcde")).assign(who=WHO, label=rng.integers(0, 2, 40)[WHO])
    table = table.sample(frac=1, random_state=0)
    return table[list("abcde")], table["label"], table["who"]


def smote(rng, few, count, each_column=False):
    start = rng.integers(0, len(few), count)
    end = np.argsort(cdist(few, few), 1)[start, rng.integers(1, 6, count)]
    return few[start] + rng.random((count, few.shape[1] if each_column else 1)) * (few[end] - few[start])


def drifting(rng, rows=600):
    """The border between the classes turns as time goes by."""
    X = rng.normal(size=(rows, 3))
    angle = np.linspace(0, 3, rows)
    return pd.DataFrame(X, columns=list("abc")), X[:, 0] * np.cos(angle) + X[:, 1] * np.sin(angle) > 0


def test_patients_that_nobody_declared(rng):
    X, y, who = patients(rng)
    d = gcx.diagnose(X.assign(patient=[f"P{each:02d}" for each in who]), y)
    assert (d.split, d.details[0].topic, d.details[0].severity) == ("groups", "verdict", "alarm")
    assert d.error > 0.3 > 0.1 > d.scores.loc["random", "error"]
    assert f"an error of {d.error:.0%} for a new patient; a random split would promise" in d.details[0].headline
    assert (d.rows.groupby(who)["fold"].nunique() == 1).all()
    assert np.diff(d.error_interval) > 0.25  # that of 40 examples, not of 320
    assert cross_val_score(ExtraTreesClassifier(10, random_state=0), X, y, cv=d.cv).mean() < 0.7


def test_nothing_is_learned_from_a_rows_own_group(rng):
    X, y, who = patients(rng)
    d = gcx.diagnose(X, y, groups=who.rename("speaker"))
    assert d.error > 0.3
    assert "for a new speaker" in d.findings[0]
    assert "nothing to learn" in d.findings[0]
    assert "fall into 40 groups" in finding(d, "groups")


def test_two_groups_are_enough_to_see_a_signal(rng):
    y = np.arange(80) % 2
    d = gcx.diagnose(rng.normal(size=(80, 3)) + 2.4 * y[:, None], y, groups=np.arange(80) < 40)
    assert finding(d, "verdict").startswith("Expect an error of about")
    assert "A random split gives" in finding(d, "verdict")


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("subjectID", lambda who, row: 7 * who + 1000),
        ("Animal No", lambda who, row: who),
        ("file", lambda who, row: f"scans/case{who}_{row}.png"),
        ("k", lambda who, row: f"T-{who}"),
        ("k", lambda who, row: who),
    ],
    ids=["named", "numbered", "inside a path", "serial numbers", "one target each"],
)
def test_groups_are_found_by_name_or_by_their_values(rng, name, spell):
    X, y, who = patients(rng)
    assert screened(X.assign(**{name: [spell(each, row) for row, each in enumerate(who)]}), y) == ["groups"]


def test_groups_are_found_for_a_number_and_for_several_labels(rng):
    X, y, who = patients(rng)
    X = X.assign(user=who)
    assert screened(X, rng.normal(size=40)[who] + 0.2 * rng.normal(size=320), "regression") == ["groups"]
    d = gcx.diagnose(X, pd.DataFrame({"own": y, "plain": rng.random(320) < 0.5}), task="multilabel")
    assert [each.split for each in d.values()] == ["groups", "random"]


@pytest.mark.parametrize("name", ["store_id", "kind"])
def test_a_useful_category_is_no_group(rng, name):
    code = rng.integers(0, 30, 900)
    X = pd.DataFrame(rng.normal(size=(900, 3))).assign(**{name: [f"s{each}" for each in code]})
    assert screened(X, X[0] + 2 * rng.normal(size=30)[code] > 0) == []


def test_an_identifier_of_which_a_few_values_hold_most_rows_is_only_a_guess(rng):
    shop = np.repeat(np.arange(150), np.minimum(rng.zipf(1.5, 150), 40))
    shop = rng.permutation(shop)
    X = pd.DataFrame(rng.normal(size=(150, 4))[shop] + 0.2 * rng.normal(size=(len(shop), 4))).assign(shop_id=shop)
    assert screened(X, rng.normal(size=150)[shop] + 0.3 * rng.normal(size=len(shop)) > 0) == ["groups?"]


def test_random_walks_with_labels_in_runs(rng):
    X = rng.normal(size=(1200, 8)).cumsum(0)
    y = np.repeat(rng.integers(0, 2, 60), 20)
    d = gcx.diagnose(X, y)
    assert d.split == "blocks"
    assert d.error > 0.25
    assert "close together in the file" in finding(d, "order")
    plain = gcx.diagnose(X, y, cv=5)
    assert plain.scores.index.tolist() == ["random"]
    assert plain.error == d.scores.loc["random", "error"] < 0.1


def test_runs_are_found_in_a_file_that_is_sorted_by_class(rng):
    X, y, who = patients(rng)
    order = np.lexsort([who, y])
    assert screened(X.iloc[order], y.iloc[order]) == ["blocks"]


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("keys", [[], ["y"], ["a"], ["kind"], ["y", "b"], ["kind", "a"]], ids=str)
def test_sorting_suggests_no_split(rng, keys, task):
    table = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"]).assign(kind=rng.choice(list("pqrs"), 600))
    signal = np.sin(5 * table["a"]) + table["b"] * (table["kind"] > "q")
    table = table.assign(y=signal if task == "regression" else signal > 0)
    table = table.sort_values(keys, ascending=len(keys) == 1) if keys else table
    assert screened(table.drop(columns="y"), table["y"], task) == []


def test_an_enumeration_suggests_no_split():
    X = np.array(list(itertools.product(range(4), repeat=5)))
    X = X[np.argsort(X.sum(axis=1), kind="stable")]  # an order that no column explains
    assert screened(X, X.sum(axis=1) % 5 < 2) == []


def test_a_date_leads_and_a_guess_at_the_time_comes_second(rng):
    X, y = drifting(rng)
    day = pd.Series(pd.date_range("2020-01-01", periods=600))
    order = rng.permutation(600)
    d = gcx.diagnose(X.assign(sold=day).iloc[order], y[order])
    assert d.split == "forward"
    assert "on rows that come later by 'sold'; a random split would promise" in d.findings[0]
    assert all(order[train].max() < order[test].min() for train, test in d.cv.split())
    in_parts = X.assign(year=day.dt.year, month=day.dt.month_name(), day=day.dt.day)
    d = gcx.diagnose(in_parts.iloc[order], y[order])
    assert d.split == "random"
    assert f"expect {d.scores.loc['forward', 'error']:.0%}." in finding(d, "verdict")
    assert "time=" in finding(d, "time")
    assert screened(X.assign(date_of_birth=day).iloc[order], y[order]) == []


def test_a_drift_down_the_file_is_a_guess_and_a_date_without_one_is_nothing(rng):
    X, y = drifting(rng)
    assert screened(X, y) == ["forward?"]
    assert screened(X.assign(sold=pd.date_range("2020-01-01", periods=600)), X["a"] + rng.normal(size=600) > 0) == []


def test_columns_that_are_nearly_constant_do_not_pass_for_sort_keys(rng):
    X, y = drifting(rng)
    assert screened(X.assign(rare=1.0 * (X.index == 200), rarer=1.0 * (X.index == 410)), y) == ["forward?"]


def test_noise_that_was_balanced_by_interpolation(rng):
    X = rng.normal(size=(330, 8))
    order = rng.permutation(600)
    d = gcx.diagnose(np.r_[X, smote(rng, X[300:], 270)][order], np.repeat([0, 1], 300)[order])
    assert d.split == "originals"
    assert d.balanced_error > 0.35
    assert d.rows["synthetic"].tolist() == (order >= 330).tolist()
    assert all(order[np.concatenate(split)].max() < 330 for split in d.cv.split())
    assert finding(d, "synthetic").startswith("270 rows (45%) look interpolated")


@pytest.mark.parametrize(
    ("width", "form"),
    [(3, np.asarray), (6, lambda X: X.round(6)), (400, np.float32), (200, csr_array)],
    ids=["narrow", "rounded", "wide", "sparse"],
)
def test_interpolated_rows_are_found_in_any_form(rng, width, form):
    X = rng.normal(size=(360, width))
    if form is csr_array:
        X *= rng.random(X.shape) < 0.05
    found = synthetic(form(np.r_[X, smote(rng, X[300:], 240)]), np.repeat([0, 1], 300))
    assert found[:360].sum() <= 1
    assert found[360:].mean() > 0.97


def test_rows_that_were_interpolated_column_by_column(rng):
    X = np.column_stack([rng.integers(1, 5, (360, 2)), rng.normal(size=(360, 3)).round(2)])
    found = synthetic(np.r_[X, smote(rng, X[300:], 240, each_column=True)], np.repeat([0, 1], 300))
    assert found.tolist() == [False] * 360 + [True] * 240


def imputed(rng):
    X = np.column_stack([rng.integers(1, 5, (800, 2)), rng.normal(size=(800, 3)).round(2)])
    return np.where(rng.random(X.shape) < 0.1, X.mean(axis=0) + 0.1 * rng.normal(size=X.shape), X)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(3000, 3)),
        lambda rng: rng.integers(0, 8, (800, 3)) / 7,
        lambda rng: rng.normal(size=(800, 1)) * [1, 1.8, 3] + [0, 32, 5],
        lambda rng: rng.random((800, 1)) ** [1, 2, 3],
        lambda rng: rng.normal(size=(2000, 2)) @ rng.normal(size=(2, 5)),
        lambda rng: rng.lognormal(size=(800, 4)) * (rng.random((800, 4)) < 0.3),
        imputed,
    ],
    ids=["dense", "a grid", "one column in three units", "a curve", "a plane", "mostly zeros", "imputed"],
)
def test_rows_that_line_up_by_nature_are_not_synthetic(rng, make):
    X = make(rng)
    assert not synthetic(X, X[:, 2] > np.quantile(X[:, 2], 0.8)).any()


@pytest.mark.parametrize(
    ("name", "target", "split"),
    [("parkinsons", "status", ["groups"]), ("obesity_smote", "NObesity", ["originals"]), ("stroke", "stroke", [])],
)
def test_real_tables(data_dir, name, target, split):
    table = pd.read_csv(data_dir / "tables" / f"{name}.csv.xz")
    assert screened(table.drop(columns=target), table[target]) == split
