"""Columns that give the target away, and tables that only look so."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import kruskal, spearmanr
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

import gpucomplexity as gcx
from gpucomplexity.diagnosis.leakage.column import Column
from gpucomplexity.diagnosis.leakage.search import find_suspects, names_of
from gpucomplexity.diagnosis.leakage.target import Target
from support.diagnoses import finding, problem_of

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noise(rng, rows, names="abcd"):
    return pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names))


def overlapping(rng, rows=300, classes=2):
    """Four features that leave about a quarter of two classes wrong."""
    y = np.arange(rows) % classes
    return noise(rng, rows) + 0.67 * y[:, None], y


def suspects(X, y, task="classification"):
    """The names from the search alone, which examines the last columns first."""
    problem = problem_of(X, y, task)
    n_features = len(problem.features.names)
    columns = [Column.of_feature(problem.features, at) for at in reversed(range(n_features))]
    return set(names_of(find_suspects(columns, Target.of(problem), np.ones(n_features, bool), may_be_set=True)))


def leaks(d):
    return d.features.index[d.features["leaks"]].tolist()


def numbers(d, topic):
    return next(each.numbers for each in d.details if each.topic == topic)


def test_a_leak_is_named_and_the_verdict_leads_with_the_error_without_it(rng):
    X, y = overlapping(rng, 500)
    honest = X.copy()
    X = X.assign(refund=y * rng.uniform(5, 90, 500), one=1.0, fahrenheit=1.8 * X["a"] + 32)
    X["colour"] = rng.choice(["red", "green", "blue"], 500)
    X["Farbe"] = X["colour"].map({"red": "rot", "green": "grün", "blue": "blau"})
    d = gcx.diagnose(X, y)
    without = numbers(d, "leak")["error_without"]
    assert d.findings[0].startswith("'refund' gives the label away")
    assert d.error < 0.01
    assert without == pytest.approx(np.mean(cross_val_predict(LogisticRegression(), honest, y, cv=d.cv) != y), abs=0.03)
    assert finding(d, "verdict").startswith(f"Expect an error of about {without:.0%}")
    assert leaks(d) == [d.features["adds"].idxmax()] == [d.features["error_alone"].idxmin()] == ["refund"]
    assert d.features.index[d.features["constant"]].tolist() == ["one"]
    assert d.features["copy_of"].dropna().to_dict() == {"fahrenheit": "a", "Farbe": "colour"}


def test_the_error_without_a_leak_is_on_the_same_split_and_without_the_callers_models(rng):
    """The later rows follow another rule, which random folds would partly learn."""
    X = noise(rng, 300)
    y = (X["a"] + 0.3 * rng.normal(size=300) > 0) ^ (np.arange(300) >= 240)
    cv = [(np.arange(240), np.arange(240, 300))]
    d = gcx.diagnose(X.assign(outcome=y * 1), y, cv=cv, estimators=[LogisticRegression()])
    assert numbers(d, "leak")["error_without"] > 0.45


def test_a_leak_does_not_hide_the_split_that_the_other_columns_need(rng):
    who = rng.permutation(320) // 8
    X = noise(rng, 40).iloc[who].reset_index(drop=True) + 0.2 * noise(rng, 320)
    X = X.assign(patient=[f"P{each:02d}" for each in who], fee=who % 2 * rng.uniform(5, 90, 320))
    d = gcx.diagnose(X, who % 2)
    assert leaks(d) == ["fee"]
    assert "For a new patient" in finding(d, "verdict")
    assert numbers(d, "verdict")["groups"] > 0.3


def test_a_copy_of_the_label_is_found_among_few_groups(rng):
    X, y = overlapping(rng, 120)
    assert leaks(gcx.diagnose(X.assign(outcome=7 * y), y, groups=np.arange(120) // 30)) == ["outcome"]


def test_a_target_that_is_the_sum_of_two_columns(rng):
    X = noise(rng, 600)
    parts = {"walk_in": rng.poisson(np.exp(3 + 0.6 * X.a)), "member": rng.poisson(np.exp(3.5 + 0.4 * X.b))}
    y = sum(parts.values())
    d = gcx.diagnose(X.assign(**parts), y, task="regression")
    true_mean = np.exp(3 + 0.6 * X.a) + np.exp(3.5 + 0.4 * X.b)
    assert leaks(d) == ["walk_in", "member"]
    assert "together determine the target exactly" in finding(d, "leak")
    assert numbers(d, "leak")["error_without"] == pytest.approx(np.var(y - true_mean) / y.var(), abs=0.04)
    alone = 1 - LinearRegression().fit(parts["member"][:, None], y).score(parts["member"][:, None], y)
    assert d.features.loc["member", "error_alone"] == pytest.approx(alone, abs=0.1)


FORMS = {
    "product": lambda p, q: p * q,
    "product of any sign": lambda p, q: (p - 1) * (q - 1),
    "ratio": lambda p, q: p / q**2,
    "maximum": np.maximum,
    "distance": lambda p, q: abs(p - q),
    "a small part": lambda p, q: p + q / 5,
    "one passes the other": np.greater,
    "both pass a limit": lambda p, q: (p > 0.9) & (q < 1.3),
}


@pytest.mark.parametrize("form", FORMS)
def test_two_columns_leak_in_any_form(rng, form):
    p, q = rng.lognormal(0, 0.5, (2, 800))
    y = FORMS[form](p, q)
    task = "classification" if y.dtype == bool else "regression"
    assert suspects(noise(rng, 800).assign(p=p, q=q), y, task) == {"p", "q"}


def test_a_ratio_is_found_though_the_stack_is_far_from_it(rng):
    p, q = rng.lognormal(0, 1.5, (2, 100))
    d = gcx.diagnose(noise(rng, 100, "abcdefgh").assign(p=p, q=q), p / q, task="regression")
    assert d.error > 0.1
    assert leaks(d) == ["p", "q"]


def test_one_column_leaks_through_a_wave(rng):
    X = noise(rng, 600)
    assert suspects(X, np.sin(3 * X["a"]), "regression") == {"a"}


def test_a_noisy_relation_is_no_leak(rng):
    X = noise(rng, 600, "abcdpq")
    total = X.p + X.q + 0.25 * rng.normal(size=600)
    assert not suspects(X, total, "regression")
    assert not suspects(X, total > 0)


def test_a_code_that_maps_onto_a_numeric_target(rng):
    y = rng.integers(0, 9, 300)
    X = noise(rng, 300).assign(code=y * 4 % 9, grade=np.array(list("qbzdaemnk"))[y], town=rng.choice(list("abc"), 300))
    d = gcx.diagnose(X, 1.5 * y, task="regression")
    h = kruskal(*(y[X["town"] == town] for town in "abc")).statistic
    expected = [spearmanr(X["code"], y).statistic, 1, np.sqrt(max(h - 2, 0) / (300 - 3))]
    assert leaks(d) == ["code", "grade"]
    assert d.features["correlation"].tolist()[4:] == pytest.approx(expected)


def test_a_second_leak_does_not_hide_behind_the_first(rng):
    """An order is cancelled before it is due, and closed after."""
    X, y = overlapping(rng, 600)
    due = rng.integers(0, 900, 600)
    last = due + (1 - 2 * y) * rng.integers(1, 30, 600)
    status = np.where(y, rng.choice(["cancelled", "refused"], 600), "closed")
    d = gcx.diagnose(X.assign(status=status, due=due, last=last), y)
    assert leaks(d) == ["status", "due", "last"]
    assert numbers(d, "leak")["error_without"] > 0.2


def test_a_leak_is_named_in_a_sparse_table(rng):
    x, y = rng.normal(size=(2, 60))
    assert suspects(sparse.csr_array(np.column_stack([x, np.exp(x + y)])), x + y, "regression") == {"x1"}


@pytest.mark.parametrize("stand_in", [np.nan, -999, "unknown"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_label_leaks_through_missing_values(rng, stand_in, classes):
    """Filled with its median, a column of 0 and 1 looks like `symptom`, which only some rows of one class show."""
    X, y = overlapping(rng, classes=classes)
    X["symptom"] = (y == 1) * (rng.random(300) < 0.6)
    X["noise"] = np.where(rng.random(300) < 0.4, np.nan, rng.random(300))
    outcome = pd.Series(np.array(list("pqr"))[y] if stand_in == "unknown" else y)
    assert suspects(X.assign(outcome=outcome.mask(rng.random(300) < 0.4, stand_in)), y) == {"outcome"}


def test_a_number_leaks_whatever_stands_for_its_missing_values(rng):
    y = 3 * rng.normal(size=200) + 100
    gaps = rng.random(200) < 0.3
    others = rng.random(200) < 0.1
    bins = pd.qcut(y, 25, labels=False)
    leaking = {
        "gaps": np.where(gaps, np.nan, y),
        "one gap": np.where(y == y.max(), np.nan, -y),
        "mostly gaps": np.where(others, y, np.nan),
        "code": np.where(gaps, -999, y),
        "zero": np.where(gaps, 0, y - 101),
        "both": np.where(gaps, np.nan, np.where(others, 9999, y)),
        "category": pd.Categorical(np.where(gaps, None, bins)),
    }
    innocent = {
        "useful": np.where(gaps, np.nan, y + rng.normal(size=200)),
        "in order by chance": np.where(np.arange(200) < 7, y, np.nan),
        "rare": pd.Categorical(np.where(others, bins % 3, 9)),
    }
    d = gcx.diagnose(pd.DataFrame(leaking | innocent), y, task="regression")
    filled = pd.Series(leaking["gaps"]).fillna(np.nanmedian(leaking["gaps"]))
    assert leaks(d) == list(leaking)
    assert "except where it has a missing value" in finding(d, "leak")
    assert d.features.loc["gaps", "correlation"] == pytest.approx(spearmanr(filled, y).statistic)


def test_a_lone_rating_leaks_and_a_groups_constant_does_not(rng):
    X = noise(rng, 100)
    rating = np.digitize(X["a"], [-1, -0.3, 0.3, 1])
    assert leaks(gcx.diagnose(np.where(X["b"] > 0.5, np.nan, rating), rating, task="regression")) == ["x0"]
    groups = np.arange(100) % 6
    X["constant"] = np.array([5, 1, 2, 3, 4, 0])[groups]
    assert not leaks(gcx.diagnose(X, groups, groups, task="regression"))


@pytest.mark.parametrize("kind", ["fee", "reason", "verdict"])
def test_a_column_that_only_one_class_fills_is_a_leak(rng, kind):
    X, y = overlapping(rng)
    is_filled = (y == 1) & (rng.random(300) < 0.5)
    columns = {
        "fee": pd.Series(rng.lognormal(size=300)).where(is_filled),
        "reason": pd.Series(rng.choice(["price", "moved", "service"], 300)).where(is_filled),
        "verdict": np.where(rng.random(300) < 0.5, 0, 2 * y - 1),
    }
    assert suspects(X.assign(**{kind: columns[kind]}), y) == {kind}


@pytest.mark.parametrize("share", [1, 0.4])
def test_a_date_that_only_one_class_has(rng, share):
    X, y = overlapping(rng)
    is_filled = (y == 1) & (rng.random(300) < share)
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 300), "D"))
    d = gcx.diagnose(X.assign(cancelled_on=days.where(is_filled)), y)
    assert finding(d, "leak").startswith("'cancelled_on' gives the label away")
    assert f"has a value in {is_filled.sum()} rows, all of class 1" in finding(d, "leak")
    assert numbers(d, "leak")["error_without"] > 0.2


def bookings(rng, rows=600):
    """A booking was cancelled if its last update came before the arrival."""
    X, y = overlapping(rng, rows)
    arrival = pd.Timestamp("2018-01-01") + pd.to_timedelta(rng.integers(0, 1500, rows), "D")
    updated = arrival + pd.to_timedelta(np.where(y, -1, 1) * rng.integers(1, 9, rows), "D")
    parts = {"arrival_year": arrival.year, "arrival_month": arrival.month_name(), "arrival_day": arrival.day}
    return noise(rng, rows, "efghijklmnopq").join(X).assign(updated=updated), y, arrival, parts


@pytest.mark.parametrize("is_in_parts", [False, True])
@pytest.mark.parametrize("is_hidden", [False, True])
def test_the_time_between_two_dates(rng, is_in_parts, is_hidden):
    X, y, arrival, parts = bookings(rng)
    added = (parts if is_in_parts else {"arrival": arrival}) | ({"status": 3 * y} if is_hidden else {})
    assert suspects(X.assign(**added), y) == {"updated", *added}


def test_two_dates_leak_only_if_the_time_between_them_tells_the_label(rng):
    X, y, _, parts = bookings(rng)
    X = X.assign(**parts, status=3 * y)
    assert numbers(gcx.diagnose(X, y), "leak")["error_without"] > 0.2
    assert suspects(X.assign(updated=rng.permutation(X["updated"])), y) == {"status"}


def test_a_score_that_stays_nearly_perfect_without_the_leak_gets_a_note(rng):
    X = noise(rng, 1500, "abcdefgh")
    X = X[X.sum(axis=1).abs() > 1]
    y = X.sum(axis=1) > 0
    assert "even without the possible leak" in finding(gcx.diagnose(X.assign(code=3 * y), y), "nearly perfect")
    few = gcx.diagnose(X[["a", "b"]].assign(code=3 * y), y)
    assert leaks(few) == ["code"]
    assert "nearly perfect" not in [each.topic for each in few.details]


@pytest.mark.parametrize("limit", [0, 0.5, 1])
def test_noise_that_is_filled_where_another_feature_is_large_is_no_leak(rng, limit):
    X = noise(rng, 400)
    y = X["a"] + 0.3 * rng.normal(size=400) > 0
    d = gcx.diagnose(X.assign(e=np.where(X["a"] > limit, rng.normal(size=400), np.nan)), y)
    assert not leaks(d)
    assert d.features["importance"].idxmax() == "a"


@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_row_counter_would_leak_in_a_file_that_is_sorted_by_class(rng, is_sorted):
    X, y = overlapping(rng, 120, classes=4)
    order = np.argsort(y) if is_sorted else rng.permutation(120)
    d = gcx.diagnose(X.iloc[order].assign(id=np.arange(1, 121)), y[order])
    assert not leaks(d)
    assert (finding(d, "left-out leak") or "").startswith("'id' would give the label away") == is_sorted


def test_a_leak_that_the_caller_dropped_is_not_mentioned(rng):
    X, y = overlapping(rng, 100)
    assert "outcome" not in " ".join(gcx.diagnose(X.assign(outcome=5 * y), y, drop="outcome").findings)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_easy_real_tables_have_no_suspect(load):
    assert not suspects(*load(return_X_y=True))


def test_penguins_are_easy_and_do_not_leak(data_dir):
    table = pd.read_csv(data_dir / "files" / "penguins.csv")
    assert not leaks(gcx.diagnose(table.drop(columns="species"), table["species"]))


def test_a_feature_that_the_others_can_replace_is_no_leak_but_a_copy_of_the_label_is(rng):
    """As with mushrooms, whose odour tells nearly every label, and whose other features together do too."""
    y = np.arange(400) % 2
    X = pd.DataFrame(y[:, None] ^ (rng.random((400, 20)) < 0.12)).add_prefix("x")
    X["odour"] = np.array(list("abcdef"))[3 * (y ^ (np.arange(400) < 4)) + rng.integers(0, 3, 400)]
    d = gcx.diagnose(X, y)
    assert not leaks(d)
    assert "'odour' alone tells 99% of the labels" in finding(d, "nearly perfect")
    assert leaks(gcx.diagnose(X.drop(columns="odour").assign(poisonous=1 - y), y)) == ["poisonous"]


def test_classes_that_many_features_part_are_no_leak(rng):
    y = np.arange(100) % 2
    assert not leaks(gcx.diagnose(noise(rng, 100, "abcdef") + y[:, None] * [9, 9, 9, 9, 1, 0], y))


def test_a_rule_on_all_features_gets_a_question_and_no_alarm():
    X = np.indices((5, 5, 5, 5)).reshape(4, -1).T + 1
    d = gcx.diagnose(X, X[:, 0] + X[:, 1] > X[:, 2] + X[:, 3])
    assert not leaks(d)
    assert "Was the label computed from these columns?" in finding(d, "nearly perfect")


def test_a_feature_that_carries_much_of_the_score_is_questioned(rng):
    X = noise(rng, 600, "abcdefgh")
    y = X.sum(axis=1) / 3 + rng.logistic(size=600) > 0
    assert finding(gcx.diagnose(X, y), "dominant feature") is None
    d = gcx.diagnose(X.assign(duration=np.exp(2 * y + rng.normal(size=600))), y)
    honest = cross_val_predict(LogisticRegression(), X, y, cv=d.cv, method="decision_function")
    assert not leaks(d)
    assert finding(d, "dominant feature").startswith("'duration' carries much of the score")
    assert numbers(d, "dominant feature")["roc_auc_without"] == pytest.approx(roc_auc_score(y, honest), abs=0.03)


def test_a_rare_amount_that_settles_its_few_rows_is_no_leak():
    """As the capital gain does in the census data of income."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 3)), columns=list("abc"))
    X["gain"] = np.where(rng.random(1500) < 0.1, rng.integers(1, 60, 1500) * 250, 0)
    y = np.where(X["gain"] > 0, X["gain"] > 7000, X["a"] + rng.normal(size=1500) > 0.5)
    assert not gcx.diagnose(X, y, cv=2).features["leaks"].any()
