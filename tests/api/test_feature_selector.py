"""`ComplexityFeatureSelector`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine

import gpucomplexity as gcx
from gpucomplexity import ComplexityFeatureSelector
from gpucomplexity.api import selector as selector_module
from support.troubles import count_calls

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")


def test_it_is_a_scikit_learn_selector(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SCIPY_ARRAY_API", "1")
        from sklearn.utils.estimator_checks import check_estimator
    check_estimator(ComplexityFeatureSelector())


def test_each_step_is_the_best_that_profile_finds():
    X, y = load_wine(return_X_y=True)

    def balanced_kdn(columns):
        found = gcx.profile(X[:, columns], y, "kdn", k=10, scale="standard", per_class=True)
        return np.mean(list(found.per_class["kdn"].values()))

    selector = ComplexityFeatureSelector(2).fit(X, y)
    first = min(range(13), key=lambda feature: balanced_kdn([feature]))
    assert selector.complexities_[0] == pytest.approx(balanced_kdn([first]))
    assert selector.complexities_[1] == pytest.approx(balanced_kdn(selector.get_support()))
    assert selector.complexities_[1] <= min(balanced_kdn(sorted({first, other})) for other in range(13))


@pytest.mark.parametrize("copies", [1, 6])
def test_it_finds_a_pair_that_only_works_together(copies):
    X = np.tile(np.random.default_rng(0).normal(size=(300, 40)), (copies, 1))
    assert ComplexityFeatureSelector().fit(X, X[:, 11] * X[:, 29] > 0).get_support(indices=True).tolist() == [11, 29]


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_categories_and_gaps(library):
    rng = np.random.default_rng(1)
    colour, size = rng.choice(["red", "green", "blue"], 200), rng.normal(size=200)
    columns = {"id": range(200), "colour": colour, "noise": rng.random(200), "size": [None, *size[1:].tolist()]}
    selector = ComplexityFeatureSelector().fit(library.DataFrame(columns), (colour == "red") != (size > 0))
    assert selector.get_feature_names_out().tolist() == ["colour", "size"]
    assert selector.transform(library.DataFrame(columns)).equals(library.DataFrame(columns)[["colour", "size"]])


@pytest.mark.parametrize("task", ["classification", "regression", "multilabel"])
def test_a_race_on_samples_ends_like_a_search_on_all_rows(task, monkeypatch):
    X = np.random.default_rng(0).normal(size=(900, 30))
    signal = X[:, 4] + X[:, 17]
    y = {"classification": signal > 3, "regression": signal, "multilabel": np.c_[signal > 0, X[:, 4] > 2.5]}[task]
    batches = count_calls(monkeypatch, selector_module, "_complexities")
    raced = ComplexityFeatureSelector(2, task=task, options={"backend": "numpy"}).fit(X, y)
    monkeypatch.setattr(selector_module, "SAMPLE_ROUNDS", 0)
    whole = clone(raced).fit(X, y)
    assert len(batches) == 4 + 2
    assert raced.get_support(indices=True).tolist() == [4, 17]
    assert raced.complexities_.tolist() == whole.complexities_.tolist()


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_rows_without_a_label_are_dropped_by_the_selector_and_refused_by_the_ensemble(gap):
    X, y = load_wine(return_X_y=True)
    labels = [gap, *(y[1:] if gap is np.nan else y[1:].astype(str))]
    with pytest.warns(gcx.DataWarning, match="Dropped 1 row without a label"):
        found = ComplexityFeatureSelector(2).fit(X, labels)
    assert found.complexities_.tolist() == ComplexityFeatureSelector(2).fit(X[1:], y[1:]).complexities_.tolist()
    with pytest.raises(gcx.InputError, match="label those rows"):
        gcx.ComplexitySubspaceClassifier().fit(X, labels)


def test_another_kind_of_target_is_told_to_set_the_task():
    X = load_wine().data
    for y in X[:, 0], X[:, :2] > 3:
        with pytest.raises(gcx.InputError, match="set task"):
            ComplexityFeatureSelector().fit(X, y)


@pytest.mark.parametrize("library", [pd, pl])
def test_the_way_back_keeps_categories_and_gaps(library):
    colour = ["red", "blue"] * 10
    frame = library.DataFrame({"flat": [1.0] * 20, "colour": colour, "size": [np.nan, *[1.5, 2.5] * 9, 1.5]})
    selector = ComplexityFeatureSelector(2, options={"drop": "flat"}).fit(frame, [0, 1] * 9 + [1, 0])
    back = selector.inverse_transform(selector.transform(frame))
    assert (back[1].tolist(), back[0, 1], np.isnan(back[0, 2])) == ([0, "blue", 1.5], "red", True)
    with pytest.raises(gcx.InputError, match="the selection has 2 columns"):
        selector.inverse_transform(frame)


def test_the_way_back_from_numbers_is_scikit_learns():
    X, y = load_wine(return_X_y=True)
    selector = ComplexityFeatureSelector(2).fit(X, y)
    assert selector.inverse_transform(selector.transform(X)).tolist() == (X * selector.support_).tolist()
    back = selector.inverse_transform(sparse.csr_array(selector.transform(X)))
    assert back.toarray().tolist() == (X * selector.support_).tolist()


def test_an_array_on_the_gpu_stays_there(cupy):
    X, y = load_wine(return_X_y=True)
    found = ComplexityFeatureSelector(2).fit_transform(cupy.asarray(X[:, :4]), y)
    assert found.get().tolist() == ComplexityFeatureSelector(2).fit_transform(X[:, :4], y).tolist()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"n_features": 14}, "X has 13"), ({"n_features": 0}, "at least 1"), ({"measure": "paper"}, "single measure")],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(gcx.InputError, match=message):
        ComplexityFeatureSelector(**parameters).fit(*load_wine(return_X_y=True))
