"""`diagnose` and the selector for a numeric target and for several labels."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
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
    assert "linear model is enough" in topics(found)["model"]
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
    assert "falls short" in topics(found)["model"]
    assert found.error < 0.06 < 0.9 < found.models.loc["linear", "error"]
    assert gcx.diagnose(X[order], y[order], task="regression", n_jobs=1).error == found.error


@pytest.mark.parametrize("grouped", [False, True])
def test_copies_and_groups_do_not_make_noise_look_learnable(grouped):
    x, y, groups = np.tile(X[:100], (5, 1)), np.tile(NOISE[:100], 5), np.arange(500) % 100
    found = gcx.diagnose(x + grouped * X / 5, y, groups if grouped else None, task="regression")
    assert found.error > 0.9
    assert "nothing to learn" in topics(found)["verdict"]
    assert ("copies" in topics(found)) != grouped


def test_two_threads_leave_the_warning_filters_alone_and_show_no_warning():
    x, y = X[:100], X[:100, 0] * X[:100, 1] > 0
    gcx.diagnose(x, y, cv=2)  # imports may add filters
    with warnings.catch_warnings(record=True) as shown:
        before = list(warnings.filters)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda seed: gcx.diagnose(x, y, random_state=seed, n_jobs=3), range(4)))
        assert warnings.filters == before
    assert [str(warning.message) for warning in shown] == []


def test_a_regressions_test_rows_are_scored_and_their_copies_found(tmp_path):
    x_test = pd.DataFrame(X[280:], index=range(1000, 1220))
    y_test = pd.Series(np.where(np.arange(220) == 30, np.nan, Y[280:]), x_test.index)
    found = gcx.diagnose(pd.DataFrame(X[:300]), Y[:300], None, x_test, y_test, task="regression")
    rows = found.test_rows
    assert rows["duplicate_of"].dropna().to_dict() == dict(zip(range(1000, 1020), range(280, 300)))
    assert list(topics(found))[:2] == ["test leak", "verdict"]
    assert "shift" not in topics(found)
    assert found.test_error == pytest.approx(
        (rows["residual"].iloc[20:] ** 2).mean() / rows["target"].iloc[20:].var(ddof=0)
    )
    assert found.test_error == pytest.approx(np.mean(NOISE[300:] ** 2) / Y[300:].var(), abs=0.01)
    found.save(tmp_path / "found.json")
    again = gcx.load(tmp_path / "found.json")
    assert (again.test_error, again.test_rows.equals(rows)) == (found.test_error, True)
    assert "20 duplicates" in render(found)


def test_each_label_has_its_own_test_error():
    y, test = LABELS[:30].assign(empty=False).iloc[:, ::-1], {"X_test": X[25:60]}
    alone = gcx.diagnose(X[:30], y["easy"], y_test=LABELS["easy"][25:60], **test)
    for y_test in LABELS[25:60], LABELS[25:60].assign(empty=True).to_numpy()[:, ::-1]:
        with pytest.warns(gcx.DataWarning, match="'empty'"):
            found = gcx.diagnose(X[:30], y, y_test=y_test, task="multilabel", **test)
        assert found["easy"].test_error == alone.test_error
        assert found["easy"].test_rows["p_wrong"].equals(alone.test_rows["p_wrong"])
    assert repr(found).count("The test set leaks: 5 of its 35 rows") == 1


@pytest.mark.parametrize(
    ("y", "y_test", "message"),
    [
        (Y, Y[:9], "X_test has 10 rows but y_test has 9"),
        (Y, list("abcdefghij"), "in y_test.*needs numbers"),
        (LABELS, LABELS[:10].set_axis(["easy", "other"], axis=1), "y_test lacks '<b>noise'"),
        (LABELS, np.ones((10, 3)), "y has 2 labels but y_test has 3"),
    ],
)
def test_wrong_test_targets_are_named(y, y_test, message):
    with pytest.raises(gcx.InputError, match=message):
        gcx.diagnose(X, y, None, X[:10], y_test, task="multilabel" if y.ndim > 1 else "regression")


def test_each_label_has_its_own_verdict(tmp_path):
    found = gcx.diagnose(X[:30], LABELS[:30], task="multilabel")
    assert found["easy"].error == gcx.diagnose(X[:30], LABELS["easy"][:30]).error < found["<b>noise"].error
    found.save(tmp_path / "found.json")
    assert repr(gcx.load(tmp_path / "found.json")) == repr(found)
    assert f"easy: {topics(found['easy'])['verdict']}" in repr(found)
    assert "&lt;b&gt;noise" in render(found)
    assert len(found.to_frame()) == 60


def test_what_needs_classes_is_refused():
    with pytest.raises(gcx.InputError, match="probabilities need one column of classes"):
        gcx.diagnose(X, Y, probabilities=X, task="regression")
    with pytest.raises(gcx.InputError, match="task='regression'"):
        gcx.diagnose(X, Y)


@pytest.mark.parametrize("flags", ["-t y --task regression", "-t a,b --task multilabel"])
def test_the_command(tmp_path, capsys, flags):
    matplotlib.use("agg")
    table = pd.DataFrame({"x": X[:30, 0], "y": Y[:30], "a": X[:30, 1] > 0, "b": X[:30, 2] > 0})
    train, test, rows = (str(tmp_path / f"{name}.csv") for name in ("train", "test", "rows"))
    table[:20].to_csv(train, index=False)
    table[20:].to_csv(test, index=False)
    assert main(["diagnose", train, *flags.split(), "--test", test, "-o", rows]) == 0
    found = pd.read_csv(rows).query("part == 'test'")
    given = [*table["a"][20:], *table["b"][20:]] if "multilabel" in flags else table["y"][20:].tolist()
    assert found["label" if "multilabel" in flags else "target"].tolist() == pytest.approx([*map(float, given)])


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
