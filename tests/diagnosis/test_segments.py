"""A planted segment is found and described as it is, and a class boundary is not called one."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit

import gpucomplexity as gcx
from gpucomplexity.diagnosis.crossval import CrossValidation
from gpucomplexity.diagnosis.problem import Problem
from gpucomplexity.diagnosis.segments import find_segments
from gpucomplexity.diagnosis.splits import random_folds
from gpucomplexity.report import render
from support.diagnoses import finding, problem_of

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")
N = 1200


def segments_under(X, y, truth, task="classification", groups=None):
    """The segments of a model that knows the `truth`: each row's chance of class 1, or its mean."""
    problem = problem_of(X, y, task)
    position = problem.features.position
    if groups is not None:
        problem = Problem.of(problem.features, problem.task, groups[position])
    truth = truth[position, None]
    predictions = problem.task.standardised(truth) if task == "regression" else np.hstack([1 - truth, truth])
    folds = random_folds(problem.groups, 5, problem.rng("folds"))
    validation = CrossValidation(folds, [], np.arange(len(y)), problem.task, problem.groups, None, predictions)
    found = find_segments(problem, validation)
    return found.table, found.of_row[np.argsort(position)]


def customers(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"u": rng.normal(size=N), "v": rng.normal(size=N), "tenure": rng.integers(1, 21, N)})
    return X.assign(plan=rng.choice(["<monthly>", "yearly", "free"], N), spend=rng.lognormal(6, 1, N)), rng


def classes_with(planted, X, rng):
    chance = np.where(planted, 0.5, expit(8 * (X["u"] + X["v"])))
    return (rng.random(N) < chance).astype(int), chance


@pytest.fixture(scope="module")
def diagnosed():
    X, rng = customers()
    y, _ = classes_with((X["tenure"] <= 8) & (X["plan"] == "<monthly>"), X, rng)
    return X, y, gcx.diagnose(X, y)


def test_a_rule_selects_the_rows_and_the_score_that_it_states(diagnosed):
    X, y, d = diagnosed
    [segment] = d.segments.to_dict("records")
    assert segment["rule"] == "tenure <= 8 and plan == '<monthly>'"
    inside = X.eval(segment["rule"]).to_numpy()
    assert d.rows["segment"].notna().tolist() == inside.tolist()
    assert segment["rows"] == inside.sum()
    assert segment["held_out"] == pytest.approx(inside.sum() / 2, rel=0.25)
    is_wrong = (d.rows["predicted"] != y).to_numpy(bool)
    assert segment["error"] == pytest.approx(is_wrong[inside].mean(), abs=0.1)
    assert segment["error_elsewhere"] == pytest.approx(is_wrong[~inside].mean(), abs=0.02)
    assert f"{inside.sum()} rows where {segment['rule']}" in finding(d, "segments")


def test_segments_are_saved_and_shown(diagnosed, tmp_path):
    d = diagnosed[2]
    d.save(tmp_path / "d.json")
    loaded = gcx.load(tmp_path / "d.json")
    pd.testing.assert_frame_equal(loaded.segments, d.segments)
    page = render(loaded)
    assert "&lt;monthly&gt;" in page.partition("Where the model fails")[2]
    assert "<monthly>" not in page


@pytest.mark.parametrize(("weights", "offset"), [([5, 0], 0), ([3, 3], 0), ([30, 30], 0), ([3, 1], -4), ([1, 1], 0)])
def test_a_class_boundary_is_no_segment(weights, offset):
    for seed in range(5):
        X, rng = customers(seed)
        chance = expit(X[["u", "v"]].to_numpy() @ weights + offset)
        assert segments_under(X, (rng.random(N) < chance).astype(int), chance)[0].empty


@pytest.mark.parametrize("seed", range(5))
def test_the_borders_of_an_xor_are_no_segments_and_hide_none(seed):
    X, rng = customers(seed)
    chance = expit(6 * X["u"] * X["v"]).to_numpy()
    assert segments_under(X, (rng.random(N) < chance).astype(int), chance)[0].empty
    chance = np.where(X["tenure"] <= 4, 0.5, chance)
    assert segments_under(X, (rng.random(N) < chance).astype(int), chance)[0]["rule"].tolist() == ["tenure <= 4"]


def test_a_band_of_random_labels_is_a_segment():
    X, rng = customers()
    table, _ = segments_under(X, *classes_with(X["tenure"].between(9, 12), X, rng))
    assert table["rule"].tolist() == ["tenure > 8 and tenure <= 12"]


@pytest.mark.parametrize("tails", [3, 100])
def test_even_noise_in_a_number_is_no_segment(tails):
    for seed in range(5):
        X, rng = customers(seed)
        mean = 3 * X["u"].to_numpy()
        assert segments_under(X, mean + rng.standard_t(tails, N), mean, "regression")[0].empty


def test_a_number_has_its_error_in_its_own_units():
    X, rng = customers()
    mean = 5000 * X["u"].to_numpy()
    y = mean + rng.normal(size=N) * np.where(X["spend"] > 1000, 3000, 500)
    table, of_row = segments_under(X, y, mean, "regression")
    assert table["rule"].tolist() == ["spend > 1000"]
    assert table.loc[0, ["rmse", "rmse_elsewhere"]].tolist() == pytest.approx([3000, 500], rel=0.2)
    assert ((of_row == 0) == (X["spend"] > 1000)).all()


def test_missing_values_and_dates_are_named_as_such():
    X, rng = customers()
    holed = X.assign(spend=X["spend"].mask(rng.random(N) < 0.15))
    table, _ = segments_under(holed, *classes_with(holed["spend"].isna(), X, rng))
    assert table["rule"].tolist() == ["spend is missing"]
    dated = X.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 300, N), "D"))
    table, of_row = segments_under(dated, *classes_with(dated["day"] > "2020-08-15", X, rng))
    assert table["rule"][0].startswith("day > 2020-08")
    assert ((of_row == 0) == (dated["day"] > table["rule"][0].removeprefix("day > "))).all()


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
def test_the_column_is_found_among_many(held):
    X, rng = customers()
    wide = rng.random((N, 300)) * (rng.random((N, 300)) < 0.02)
    wide[:, 217] = rng.random(N) < 0.15
    table, _ = segments_under(held(wide), *classes_with(wide[:, 217] == 1, X, rng))
    assert table["rule"].tolist() == ["x217 == 1"]


def test_a_few_bad_groups_prove_no_rule():
    X, rng = customers()
    groups = np.arange(N) // 30
    X["age"] = groups
    y, chance = classes_with(groups >= 35, X, rng)
    assert len(segments_under(X, y, chance)[0]) == 1
    assert segments_under(X, y, chance, groups=groups)[0].empty
