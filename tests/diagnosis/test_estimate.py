"""The error within reach, its metrics, and the advice on models and rows, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import gpucomplexity as gcx
from gpucomplexity.diagnosis.checks.far_values import far_end
from gpucomplexity.diagnosis.checks.words import amount, percent
from gpucomplexity.diagnosis.learning_curve import share_saved_by_doubling
from support.diagnoses import finding

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.slow
def test_one_more_column_of_noise_does_not_move_the_error(rng):
    X = rng.normal(size=(800, 1001))
    y = (X[:, 0] > 0) & (X[:, 1] > -0.5) | (X[:, 2] > 1.2)
    assert gcx.diagnose(X, y).error < 0.04


@pytest.mark.slow
def test_a_ninth_class_of_two_rows_does_not_move_the_error(rng):
    X = rng.normal(size=(1500, 300))
    y = (X[:, :3] > 0) @ [1, 2, 4]
    y[:2] = 8
    assert gcx.diagnose(X, y).error < 0.04


def test_twenty_positives_that_a_linear_model_ranks_well(rng):
    X, y = rng.normal(size=(20_000, 4)), np.arange(20_000) < 20
    X[y, :2] += 2.2
    order = rng.permutation(len(y))
    d = gcx.diagnose(X[order], y[order])
    assert d.scoring == "average_precision"
    assert "an average precision of" in finding(d, "verdict")
    assert "nothing to learn" not in " ".join(d.findings)
    assert d.scores.loc["random", "roc_auc"] == pytest.approx(norm.cdf(2.2), abs=0.03)


def test_the_scores_are_scikit_learns_on_the_probabilities(rng):
    y = pd.Series(rng.choice(["no", "yes"], 600, p=[0.75, 0.25]), index=np.arange(600)[::-1])
    X = pd.DataFrame(rng.normal(size=(600, 3)) + 0.8 * (y == "yes").to_numpy()[:, None], y.index)
    d = gcx.diagnose(X, y, scoring="roc_auc")
    assert d.probabilities.index.equals(y.index)
    assert d.rows["predicted"].tolist() == d.probabilities.idxmax(axis=1).tolist()
    predicted = d.rows["predicted"].tolist()
    expected = {
        "error": 1 - metrics.accuracy_score(y, predicted),
        "balanced_error": 1 - metrics.balanced_accuracy_score(y, predicted),
        "roc_auc": metrics.roc_auc_score(y, d.probabilities["yes"]),
        "average_precision": metrics.average_precision_score(y == "yes", d.probabilities["yes"]),
        "log_loss": metrics.log_loss(y, d.probabilities),
    }
    assert d.scores.loc["random"].to_dict() == pytest.approx(expected, abs=1e-6)
    assert d.models["roc_auc"].is_monotonic_decreasing
    assert d.learning_curve["roc_auc"].iloc[-1] == d.scores.loc["random", "roc_auc"]
    verdict = next(one for one in d.details if one.topic == "verdict")
    assert verdict.numbers["low"] < norm.cdf(0.8 * np.sqrt(3 / 2)) < verdict.numbers["high"]
    assert "falls short" not in (finding(d, "model") or "")
    assert {one.severity for one in d.details} == {"note"}


def test_a_skewed_target_is_modelled_on_its_logarithm_too(rng):
    X = rng.normal(size=(600, 4))
    y = np.exp(X @ [0.5, 0.4, 0.3, 0] + 0.1 * rng.normal(size=600))
    d = gcx.diagnose(X[:400], y[:400], X_test=X[400:], y_test=y[400:], task="regression", scoring="mae")
    assert d.models.index[0] == "linear, log target"
    assert d.error < 0.05
    predicted = d.rows["predicted"]
    expected = [1 - metrics.r2_score(y[:400], predicted), metrics.root_mean_squared_error(y[:400], predicted)]
    assert d.scores.loc["random"].tolist() == pytest.approx(
        [*expected, metrics.mean_absolute_error(y[:400], predicted)]
    )
    assert d.test_error == pytest.approx(1 - metrics.r2_score(y[400:], d.test_rows["predicted"]))


def test_integers_that_are_codes_are_learned_and_named(rng):
    code = rng.integers(0, 150, 2000)
    X = pd.DataFrame({"branch": rng.permutation(9000)[code], "age": rng.integers(18, 90, 2000)})
    X["amount"] = rng.normal(size=2000)
    d = gcx.diagnose(X, rng.random(2000) < rng.choice([0.1, 0.9], 150)[code], cv=5)
    assert d.error < 0.13
    assert "'branch' holds codes" in finding(d, "codes")
    assert finding(gcx.diagnose(X, X["age"] + 10 * X["amount"] > 50, cv=5), "codes") is None


def test_a_curved_border_needs_more_than_a_linear_model_and_more_rows_help(rng):
    X = rng.normal(size=(700, 12))
    d = gcx.diagnose(X, np.sum(X[:, :6] ** 2, axis=1) > np.sum(X[:, 6:] ** 2, axis=1))
    assert finding(d, "model").startswith("A linear model falls short")
    assert finding(d, "rows").startswith("More rows would help.")


def test_the_callers_estimators_join_the_stack_on_the_callers_columns(rng):
    X = pd.DataFrame({"id": np.arange(200), "phase": rng.uniform(0, 400, 200), "other": rng.normal(size=200)})
    y = np.where(np.sin(X["phase"]) > 0, "up", "down")
    sine = make_column_transformer((FunctionTransformer(np.sin), ["phase"]))
    own = {"sine": make_pipeline(sine, LogisticRegression()), "linear": SVC()}
    d = gcx.diagnose(X[:150], y[:150], X_test=X.iloc[150:, ::-1], y_test=y[150:], estimators=own, cv=3)
    theirs = cross_val_predict(own["sine"], X[:150], y[:150], cv=d.cv)
    assert d.models.loc["sine", "error"] == np.mean(theirs != y[:150])
    assert max(d.error, d.test_error) < 0.1 < d.models.loc["linear.1", "error"]
    numeric = gcx.diagnose(
        X, 5 * np.sin(X["phase"]), task="regression", estimators=make_pipeline(sine, LinearRegression())
    )
    assert numeric.error < 0.01


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"scoring": "f1"}, "use one of error, balanced_error"),
        ({"scoring": "roc_auc", "task": "regression"}, "use one of error, rmse"),
        ({"estimators": [LogisticRegression]}, "is no scikit-learn estimator"),
        ({"estimators": {"mine": SVC(kernel="none")}}, "the estimator 'mine' failed"),
    ],
)
def test_bad_choices_are_named(rng, keywords, cause):
    with pytest.raises(gcx.InputError, match=cause):
        gcx.diagnose(rng.normal(size=(20, 2)), np.arange(20) % 2, cv=2, **keywords)


def test_probabilities_with_their_columns_swapped_are_named_and_right_ones_are_not(rng):
    y = rng.integers(0, 2, 300)
    X = rng.normal(size=(300, 4)) + y[:, None]
    own = cross_val_predict(LogisticRegression(), X, y, method="predict_proba")
    assert "do not match the labels" in finding(gcx.diagnose(X, y, probabilities=own[:, ::-1], cv=3), "probabilities")
    assert finding(gcx.diagnose(X, y, probabilities=own, cv=3), "probabilities") is None


def test_far_values_are_slips_and_codes_but_not_tails(rng):
    draws = [rng.normal, rng.exponential, rng.lognormal, lambda size: rng.standard_t(5, size), rng.poisson]
    assert sum(far_end(draw(size=500)) is not None for draw in draws for _ in range(40)) <= 1
    ages = rng.integers(18, 90, 500)
    for rows, value in ([7], 450), ([3, 9, 11], -999):
        assert far_end(np.where(np.isin(np.arange(500), rows), value, ages)).rows.tolist() == rows


def test_the_share_saved_by_twice_the_rows_follows_the_smooth_loss():
    rows = np.array([25, 100, 400])
    curve = pd.DataFrame({"rows": rows, "smooth_loss": 0.1 + 1 / np.sqrt(rows)})
    assert share_saved_by_doubling(curve, 400) == pytest.approx(1 - (0.1 + 1 / np.sqrt(800)) / 0.15)


def test_figures_read_as_a_person_writes_them():
    assert [amount(each) for each in (23_249.0, 0.04153, 5.0, -120.4)] == ["23,200", "0.0415", "5", "-120"]
    assert [percent(each) for each in (0, 1e-4, 0.014, 0.42, 0.996)] == ["0%", "under 0.1%", "1.4%", "42%", "99.6%"]


def test_only_the_callers_own_columns_are_called_redundant_and_a_flat_curve_needs_rows(rng):
    day = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 300, 900), "D"))
    X = pd.DataFrame({"day": day, "month": day.dt.month, "celsius": rng.normal(size=900)})
    d = gcx.diagnose(X.assign(kelvin=X["celsius"] + 273), X["celsius"] + rng.normal(size=900) > 2.2, cv=3)
    assert finding(d, "redundant").startswith("1 feature is redundant. 'kelvin' repeats 'celsius'.")
    assert "help little" not in (finding(d, "rows") or "")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("y", "scoring"),
    [(np.arange(60) == 0, None), (np.arange(60) == 0, "roc_auc"), (np.arange(60) % 20, None)],
    ids=["a lone row", "its AUC", "classes of three"],
)
def test_tiny_classes_give_no_warning_and_no_nan_in_a_sentence(rng, y, scoring):
    d = gcx.diagnose(rng.normal(size=(60, 2)), y, scoring=scoring, cv=2)
    assert d.scoring == (scoring or "error")
    assert " nan" not in " ".join(d.findings)


def test_probabilities_from_random_folds_do_not_hide_the_patients(rng):
    patient = rng.permutation(np.repeat(np.arange(40), 8))
    X = pd.DataFrame(rng.normal(size=(40, 5))[patient] + 0.3 * rng.normal(size=(320, 5))).add_prefix("x")
    y = rng.integers(0, 2, 40)[patient]
    own = cross_val_predict(KNeighborsClassifier(3), X, y, method="predict_proba")
    d = gcx.diagnose(X.assign(patient=patient), y, probabilities=own)
    assert (d.split, d.error > 0.3) == ("groups", True)


def test_a_better_model_of_the_callers_is_no_shift_of_the_test_rows(rng):
    X, y = rng.normal(size=(500, 2)), rng.integers(0, 2, 500)
    X[:, 0] += y
    own = np.where(rng.random(300) < 0.9, y[:300], 1 - y[:300]) * 0.8 + 0.1
    d = gcx.diagnose(X[:300], y[:300], X_test=X[300:], y_test=y[300:], probabilities=own, cv=3)
    assert d.error < 0.15 < 0.25 < d.test_error
    assert finding(d, "shift") is None


def test_after_interpolation_every_figure_is_of_the_class_that_was_rare(rng):
    X = rng.normal(size=(320, 6)) + 1.5 * (np.arange(320) >= 300)[:, None]
    start = rng.integers(0, 20, 280)
    end = (start + rng.integers(1, 3, 280)) % 20
    X = np.r_[X, X[300 + start] + rng.random((280, 1)) * (X[300 + end] - X[300 + start])]
    order = rng.permutation(600)
    d = gcx.diagnose(X[order], np.repeat([1, 0], 300)[order], X_test=X[320:] + 1e-2 * rng.normal(size=(280, 6)) + 0.05)
    assert d.split == "originals"
    assert "for class 0" in finding(d, "verdict")
    real = d.rows["fold"].notna().to_numpy()
    expected = metrics.average_precision_score(d.rows["label"][real] == 0, d.probabilities[0][real])
    assert d.scores.loc["originals", "average_precision"] == pytest.approx(expected)
    assert (d.test_rows["predicted"] == 0).mean() > 0.5


def test_a_splitter_must_keep_the_groups_and_may_meet_an_unlabelled_row(rng):
    X, groups = rng.normal(size=(40, 2)), np.arange(40) % 4
    y = pd.Series(X[:, 0] > 0, dtype=object).mask(np.arange(40) == 3)
    assert gcx.diagnose(X, y, groups, cv=LeaveOneGroupOut()).cv.get_n_splits() == 4
    with pytest.raises(gcx.InputError, match="one group on both sides"):
        gcx.diagnose(X, y, groups, cv=KFold(2))
