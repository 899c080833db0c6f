"""`diagnose` and the selector for a numeric target and for several labels."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.datasets import make_friedman1

import gpucomplexity as gcx
from gpucomplexity.cli import main
from gpucomplexity.report import render

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 4))
NOISE = RNG.normal(size=500)
Y = 3 * X[:, 0] + NOISE + 100
LABELS = pd.DataFrame({"easy": X[:, 1] > 0, "<b>noise": RNG.random(500) < 0.4})


def topics(found):
    return {one.topic: one.headline for one in found.details}


def test_the_error_is_the_share_of_noise_and_a_slip_is_found(tmp_path):
    y = pd.Series(np.where(np.arange(500) == 7, 1000 * Y, Y), index=range(10, 510))
    found = gcx.diagnose(pd.DataFrame(X, y.index), y, task="regression")
    least = (NOISE @ NOISE + (Y.max() + np.ptp(Y) - Y[7]) ** 2) / 500 / np.minimum(y, Y.max() + np.ptp(Y)).var()
    assert found.error == pytest.approx(least, abs=0.02)
    assert found.suspects.index.tolist() == [17]
    assert found.features["importance"].idxmax() == "0"
    assert "linear model does about as well" in topics(found)["model"]
    assert np.abs(found.rows["predicted"] - (Y - NOISE)).mean() < 0.4
    found.save(tmp_path / "found.json")
    again = gcx.load(tmp_path / "found.json")
    assert (again.to_json(), repr(again)) == (found.to_json(), repr(found))
    assert again.rows.equals(found.rows)
    assert len(found.plot(Figure()).collections[0].get_offsets()) == 500
    assert topics(found)["verdict"].replace("'", "&#x27;") in render(found).replace("'", "&#x27;")


def test_a_curved_target_needs_a_flexible_model_in_any_order_of_rows():
    y, order = X[:, 0] ** 2 + NOISE / 5, RNG.permutation(500)
    found = gcx.diagnose(X, y, task="regression")
    assert "not enough" in topics(found)["model"]
    assert found.error < 0.06 < 0.9 < found.models.loc["linear", "error"]
    assert gcx.diagnose(X[order], y[order], task="regression", n_jobs=1).error == found.error


@pytest.mark.parametrize("grouped", [False, True])
def test_copies_and_groups_do_not_make_noise_look_learnable(grouped):
    x, y, groups = np.tile(X[:100], (5, 1)), np.tile(NOISE[:100], 5), np.arange(500) % 100
    found = gcx.diagnose(x + grouped * X / 5, y, groups if grouped else None, task="regression")
    assert found.error > 0.9
    assert "No model" in topics(found)["verdict"]
    assert ("copies" in topics(found)) != grouped


def test_a_leak_is_named_in_a_sparse_table():
    found = gcx.diagnose(sparse.csr_array(np.column_stack([X[:60, 0], np.log(Y[:60])])), Y[:60], task="regression")
    assert "'x1'" in topics(found)["leak"]


def test_each_label_has_its_own_verdict(tmp_path):
    found = gcx.diagnose(X[:30], LABELS[:30], task="multilabel")
    assert found["easy"].error == gcx.diagnose(X[:30], LABELS["easy"][:30]).error < found["<b>noise"].error
    found.save(tmp_path / "found.json")
    assert repr(gcx.load(tmp_path / "found.json")) == repr(found)
    assert f"easy: {topics(found['easy'])['verdict']}" in repr(found)
    assert "&lt;b&gt;noise" in render(found)
    assert len(found.to_frame()) == 60


def test_what_needs_classes_is_refused():
    with pytest.raises(gcx.InputError, match="X_test"):
        gcx.diagnose(X, Y, X_test=X, task="regression")
    with pytest.raises(gcx.InputError, match="task='regression'"):
        gcx.diagnose(X, Y)


@pytest.mark.parametrize("flags", ["-t y --task regression", "-t a,b --task multilabel"])
def test_the_command(tmp_path, capsys, flags):
    matplotlib.use("agg")
    pd.DataFrame({"x": X[:20, 0], "y": Y[:20], "a": X[:20, 1] > 0, "b": X[:20, 2] > 0}).to_csv(
        tmp_path / "t.csv", index=False
    )
    assert main(["diagnose", str(tmp_path / "t.csv"), *flags.split(), "-o", str(tmp_path / "rows.csv")]) == 0
    assert len(pd.read_csv(tmp_path / "rows.csv")) == 20 * (1 + ("multilabel" in flags))


def test_the_selector_finds_the_features_of_a_numeric_target():
    x, y = make_friedman1(600, 12, noise=0.5, random_state=0)
    assert (
        {0, 1, 3}
        <= {*gcx.ComplexityFeatureSelector(task="regression").fit(x, y).get_support(indices=True)}
        <= {0, 1, 2, 3, 4}
    )
    selector = gcx.ComplexityFeatureSelector(measure="reg_noise").fit(X, X[:, 1] * X[:, 3] + NOISE / 5)
    assert selector.get_support(indices=True).tolist() == [1, 3]
    assert selector.fit(x, x[:, 0] + np.resize(NOISE, 600) * 0.3).get_support(indices=True).tolist() == [0]


def test_the_selector_serves_every_label():
    selector = gcx.ComplexityFeatureSelector(task="multilabel").fit(X, X[:, [0, 2]] > 0.5)
    assert selector.get_support(indices=True).tolist() == [0, 2]
