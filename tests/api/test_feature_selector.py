"""`ComplexityFeatureSelector`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_wine

import gpucomplexity as gcx
from gpucomplexity import ComplexityFeatureSelector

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
