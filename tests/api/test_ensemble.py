import array_api_strict
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gpucomplexity as gcx
from gpucomplexity import ComplexitySubspaceClassifier
from gpucomplexity.api import ensemble


def small(estimator=None, **parameters):
    parameters = {"n_estimators": 5, "n_features": 2, "n_candidates": 40, "options": {"backend": "numpy"}} | parameters
    return ComplexitySubspaceClassifier(KNeighborsClassifier(3) if estimator is None else estimator, **parameters)


def one_useful_column(n, seed=0, width=20):
    X = np.random.default_rng(seed).normal(size=(n, width))
    return X, np.where(X[:, 7] > 0, "up", "down")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SCIPY_ARRAY_API", "1")  # beside array-api-compat, 1.6's checks do not import without it
        from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
    model = ComplexitySubspaceClassifier(n_estimators=3, n_candidates=6, cv=2)
    check_estimator(model)
    check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.parametrize("selection", ["easiest", "similar", "random"])
def test_selection_and_what_is_exposed(selection):
    X, y = load_wine(return_X_y=True)
    model = small(selection=selection).fit(X, y)
    pool = model.candidate_complexities_
    assert model.candidates_.shape == (5 if selection == "random" else 40, 2)
    assert pool.tolist() == gcx.survey(X, y, gcx.Subsets(features=model.candidates_), "mst")["mst"].tolist()
    assert model.complexities_.tolist() == [gcx.mst(X[:, columns], y) for columns in model.subspaces_]
    rank = {"easiest": float, "similar": lambda value: abs(value - np.median(pool)), "random": lambda _: 0}[selection]
    assert sorted(model.complexities_) == sorted(sorted(pool, key=rank)[:5])
    assert model.validation_scores_ == {}


def test_measure_and_options_reach_the_survey():
    X, y = load_wine(return_X_y=True)
    options = {"metric": "manhattan", "scale": "none"}
    model = small(selection="easiest", n_candidates=6, measure="density", options=options).fit(X, y)
    expected = [gcx.profile(X[:, columns], y, "density", **options)["density"] for columns in model.subspaces_]
    assert model.complexities_.tolist() == expected


def test_probabilities_are_the_members_mean_and_votes_stand_in_for_them():
    X, y = one_useful_column(80)
    model = small(selection="random").fit(X, y)
    each = [KNeighborsClassifier(3).fit(X[:, c], y).predict_proba(X[:, c]) for c in model.subspaces_]
    np.testing.assert_allclose(model.predict_proba(X), np.mean(each, axis=0))
    model = small(RidgeClassifier(), selection="random").fit(X, y)
    each = [RidgeClassifier().fit(X[:, c], y).predict(X[:, c]) == "up" for c in model.subspaces_]
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], np.mean(each, axis=0))
    assert model.predict(X).tolist() == np.where(np.mean(each, axis=0) > 0.5, "up", "down").tolist()


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("a", "b")])
def test_a_members_class_weights_name_the_callers_labels(labels):
    member = DecisionTreeClassifier(class_weight={labels[0]: 3})
    model = small(member).fit(np.zeros((12, 3)), np.tile(labels, 6))
    assert model.predict_proba(np.zeros((1, 3))).tolist() == [[0.75, 0.25]]


def test_categorical_columns_can_be_named():
    X, y = one_useful_column(40, width=8)
    frame = pd.DataFrame(X.round(), columns=list("abcdefgh"))
    named, placed, plain = (
        small(selection="easiest", options={"categorical": which}).fit(frame, y).candidate_complexities_.tolist()
        for which in ("h", [7], None)
    )
    assert named == placed != plain


def test_splits_may_be_masks():
    (X, y), first = one_useful_column(40), np.arange(40) < 25
    masks, rows = (small(cv=[split]).fit(X, y) for split in [(first, ~first), (np.arange(25), np.arange(25, 40))])
    assert masks.validation_scores_ == rows.validation_scores_ != {}


def test_auto_selects_among_noise():
    train, test = one_useful_column(120), one_useful_column(300, seed=1)
    model = small(n_candidates=100).fit(*train)
    assert list(model.validation_scores_) == [5, 14, 37, 100]
    assert len(model.candidates_) > 5
    assert model.score(*test) > 0.9
    assert small(selection="random").fit(*train).score(*test) < 0.75


def test_auto_does_not_select_without_a_gain():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    model = small().fit(rng.normal(size=(60, 10)) + 20 * y[:, None], y)
    assert len(model.candidates_) == 5


def test_a_gain_must_exceed_its_standard_error():
    plain = np.arange(100) >= 10
    assert ensemble._supported_count({5: plain, 50: np.arange(100) < 94}) == 5  # 10 won, 6 lost: 4 is the error
    assert ensemble._supported_count({5: plain, 50: np.arange(100) < 95}) == 50


def test_validation_equals_fitting_each_pool_on_the_training_rows_alone():
    """With random labels and an outlier, any use of held-out rows in scaling or selection would show."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(45, 30)), rng.integers(0, 2, 45)
    X[0, ::2] = 50
    splits = list(KFold(3).split(X))
    scores = small(cv=splits, n_candidates=135).fit(X, y).validation_scores_
    assert list(scores) == [5, 15, 45, 135]
    for pool, score in scores.items():
        alone = small(selection="easiest", n_candidates=pool)
        hits = [alone.fit(X[train], y[train]).predict(X[test]) == y[test] for train, test in splits]
        assert score == np.mean(hits)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 0, 0, 1], [0, 0, 0, 1, 1, 1, 2], list(range(40)) * 2])
def test_tiny_tables_and_classes(y):
    X = np.random.default_rng(0).normal(size=(len(y), 4))
    assert small(KNeighborsClassifier(1)).fit(X, y).predict(X).tolist() == y


def test_pipeline_and_grid_search():
    X, y = one_useful_column(90)
    grid = {"complexitysubspaceclassifier__" + name: values for name, values in
            {"selection": ["random", "auto"], "estimator__n_neighbors": [1, 5]}.items()}  # fmt: skip
    search = GridSearchCV(make_pipeline(StandardScaler(), small(n_candidates=100)), grid, cv=2, error_score="raise")
    best = search.fit(X, y).best_estimator_[-1]
    assert best.selection == "auto"
    assert best.estimators_[0].n_neighbors == best.estimator.n_neighbors


def test_the_seed_alone_decides():
    X, y = one_useful_column(60)
    first, again, other = (
        ComplexitySubspaceClassifier(n_estimators=4, n_candidates=8, n_jobs=jobs, random_state=seed).fit(X, y)
        for jobs, seed in [(1, 3), (2, 3), (1, 4)]
    )
    assert first.subspaces_.shape == (4, 4)
    assert np.array_equal(first.predict_proba(-X), again.predict_proba(-X))
    assert not np.array_equal(first.subspaces_, other.subspaces_)
    assert len({member.random_state for member in first.estimators_}) == 4


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"selection": "best"}, "selection is 'best'; use one of auto"),
        ({"n_estimators": 0}, "n_estimators is 0"),
        ({"n_candidates": 4}, "n_candidates is 4.*at least 5"),
        ({"n_features": 21}, "21 features need more than the table's 20"),
        ({"n_features": "log2"}, "a share or 'sqrt'"),
        ({"measure": "mts"}, "did you mean 'mst'"),
        ({"measure": "paper"}, "single measure"),
        ({"cv": 1}, "cv is 1"),
        ({"estimator": LinearRegression()}, "give a scikit-learn classifier"),
        ({"options": "gower"}, "give a dict"),
        ({"options": {"random_state": 1}}, "the estimator itself"),
        ({"options": {"checkpoint": "run"}}, "does not apply"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(gcx.InputError, match=message):
        small(**parameters).fit(*one_useful_column(30))


def test_input_on_a_device_gives_the_same_ensemble():
    X, y = one_useful_column(40)
    X[3, 0], device = np.nan, array_api_strict.Device("device1")
    there, labels = (array_api_strict.asarray(part, device=device) for part in (X, (y == "up") * 1))
    with pytest.warns(gcx.DataWarning, match="Filled 1"):
        found, expected = (small(n_candidates=8).fit(*given) for given in ((there, labels), (X, (y == "up") * 1)))
    assert found.subspaces_.tolist() == expected.subspaces_.tolist()
    assert found.predict_proba(there).tolist() == expected.predict_proba(X).tolist()


def test_a_frame_is_cleaned_as_for_the_verbs():
    X, y = one_useful_column(40)
    frame = pd.DataFrame({"id": range(40), "noise": X[:, 0], "word": np.where(y == "up", "a", "b")})
    with pytest.warns(gcx.DataWarning, match="'id'"):
        model = small(selection="easiest", n_features=1, options={"keep": "word"}).fit(frame, pa.array(y))
    assert (set(model.candidates_.ravel()), set(model.subspaces_.ravel())) == ({1, 2}, {2})
    assert model.score(frame[::-1], y[::-1]) == 1


def test_weights_reach_the_members_and_the_validation():
    model = small(DecisionTreeClassifier()).fit(np.zeros((12, 3)), np.tile([0, 1], 6), np.tile([3, 1], 6))
    assert model.predict_proba(np.zeros((1, 3))).tolist() == [[0.75, 0.25]]
    assert set(model.validation_scores_.values()) == {0.75}
    with pytest.raises(gcx.InputError, match="KNeighborsClassifier takes no sample_weight"):
        small().fit(*one_useful_column(30), np.ones(30))


def test_copies_do_not_flatter_the_validation():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(60, 20)), (5, 1)), np.tile(rng.integers(0, 2, 60), 5)
    model = small().fit(X, y)
    assert max(model.validation_scores_.values()) < 0.75
    assert model.complexities_.min() > 0.25
