"""The reduction study as a whole."""

import _thread
import threading

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_wine
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import adjusted_rand_score, log_loss, rand_score, silhouette_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import gpucomplexity as gcx
from gpucomplexity.study import ICA, PCA, STAGES, VIEWS, GaussianMixture, KMeans, RandomProjection
from gpucomplexity.study.reducers import projected
from gpucomplexity_backends import select_backend, to_host
from support.samples import sample

WINE, GRAPES = load_wine(return_X_y=True)
Z = StandardScaler().fit_transform(WINE)
QUICK = {"classifier": RidgeClassifier(), "n_init": 1}


@pytest.fixture(scope="module")
def study():
    return gcx.reduction_study(WINE, GRAPES, dimensions={"ica": 4})


@pytest.fixture
def few_clusters(monkeypatch):
    monkeypatch.setattr("gpucomplexity.study.views.CLUSTERS", range(2, 5))


def test_views_and_curves(study):
    tables, sizes = study.tables, study.dimensions
    assert tuple(sizes) == VIEWS
    assert [sizes[view] for view in VIEWS[:4]] == [13, 10, 4, 7]
    for view, title, curve, model in [
        ("pca", "PCA", "error", PCA()),
        ("ica", "ICA", "error", ICA(4)),
        ("projection", "Random projection", "trial 1", RandomProjection()),
    ]:
        error = np.mean((Z - model.inverse_transform(model.fit_transform(Z))) ** 2)
        assert [tables["Views"].loc[view, "error"], tables[title].loc[sizes[view], curve]] == pytest.approx([error] * 2)
    assert tables["Views"].loc["tree", "error"] == pytest.approx(1 - sizes["tree"] / 13)
    assert tables["Random projection"].loc[13].tolist() == [0] * 11


@pytest.mark.parametrize(("method", "kind"), [("k-means", KMeans), ("mixture", GaussianMixture)])
def test_clusters_match_the_steps_done_one_by_one(study, method, kind):
    view = RandomProjection().fit_transform(Z)
    labels = {k: kind(k).fit_predict(view) for k in range(2, 11)}
    scores = [silhouette_score(view, found) for found in labels.values()]
    assert study.tables["Silhouettes"].loc[("projection", method)].tolist() == pytest.approx(scores, abs=1e-9)
    best, table = 2 + np.argmax(scores), study.tables["Clusters"]
    original = kind(int(table.loc[("original", method), "k"])).fit_predict(Z)
    pairs = (labels[3], GRAPES), (labels[best], original)
    indices = [index(*pair) for pair in pairs for index in (rand_score, adjusted_rand_score)]
    assert table.loc[("projection", method)].tolist() == pytest.approx([best, max(scores), *indices], abs=1e-9)


def test_network_matches_the_steps_done_one_by_one(study):
    test, table = np.isin(np.arange(len(WINE)), study.test_rows), study.tables["Network"]
    assert np.bincount(GRAPES[test]).tolist() == [18, 21, 14]  # 30 % of 59, 71 and 48
    z = StandardScaler().fit(WINE[~test]).transform(WINE)
    view = PCA().fit(z[~test]).transform(z)
    model = MLPClassifier((15,), activation="logistic", learning_rate_init=0.01, max_iter=500, random_state=0)
    model.fit(view[~test], GRAPES[~test])
    losses = [log_loss(GRAPES[part], model.predict_proba(view[part])) for part in (~test, test)]
    accuracies = [model.score(view[part], GRAPES[part]) for part in (~test, test)]
    assert table.loc["pca"].tolist()[:-1] == pytest.approx([view.shape[1], *losses, *accuracies, model.n_iter_])
    assert table.loc["original + clusters", "inputs"] == 13 + table.loc["clusters", "inputs"] >= 13 + 20


def test_complexity_of_the_views(study):
    table = study.tables["Complexity"]
    for view, values in (("original", Z), ("pca", PCA().fit_transform(Z))):
        assert table.loc[view].iloc[:4].to_dict() == dict(gcx.profile(values, GRAPES, scale="none"))
    assert table["test loss"].tolist() == study.tables["Network"]["test loss"].tolist()[:5]


class Spy(ClassifierMixin, BaseEstimator):
    """Notes what it is trained on, and what it is asked about."""

    trained, asked = [], []

    def fit(self, X, y):
        self.trained.append(np.column_stack([X, y]))
        return self

    def predict(self, X):
        self.asked.append(X)
        return np.zeros(len(X))


@pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")
@pytest.mark.parametrize("scale", ["standard", "minmax", "none"])
def test_nothing_fitted_for_the_network_sees_a_test_row(few_clusters, scale):
    """Whatever the test rows hold, the training inputs are the same, and so are those of another test row."""

    def run(frame):
        Spy.trained.clear()
        Spy.asked.clear()
        rows = gcx.reduction_study(frame, y, stages="network", classifier=Spy(), scale=scale, n_init=1).test_rows
        return rows, [*Spy.trained, *(asked[0] for asked in Spy.asked)]

    x, y = sample("plain", 60, 5)
    x[::4, 1] = np.nan
    frame = pd.DataFrame(x).assign(colour=["red", "blue", "green"] * 20)
    test, before = run(frame)
    frame.iloc[test[1:], :5] = 100 + 50 * np.random.default_rng(1).normal(size=(len(test) - 1, 5))
    frame.iloc[test[1:], 5] = "amber"
    after = run(frame)[1]
    assert len(before) == 7 + 14
    for old, new in zip(before, after, strict=True):
        np.testing.assert_array_equal(old, new)


def awkward(kind):
    x, y = sample("plain", 40, 3)
    return {
        "constant": (np.column_stack([x, np.full(40, 0.1)]), y, 3),
        "dependent": (np.column_stack([x, x @ [1, 2, 3], np.eye(3)[y]]), y, 5),
        "large units": (np.column_stack([x, x @ [1, 2, 3]]) * 1e12, y, 3),
        "duplicates": (x[np.arange(40) % 3], y, 2),
        "wide": (sample("plain", 12, 50)[0], np.arange(12) % 2, 11),
        "one feature": (x[:, :1], y, 1),
        "lone class": (x, np.append(y[:-1], 7), 3),
        "four rows": (x[:4], [0, 0, 0, 1], 3),
    }[kind]


@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize(
    "kind", ["constant", "dependent", "large units", "duplicates", "wide", "one feature", "lone class", "four rows"]
)
def test_awkward_tables_work(few_clusters, kind, scale):
    x, y, rank = awkward(kind)
    tables = gcx.reduction_study(x, y, scale=scale, classifier=DummyClassifier(), n_init=1).tables
    assert len(tables["ICA"]) == rank
    assert tables["PCA"].loc[rank, "cumulative"] == pytest.approx(1)
    assert len(tables["Random projection"]) == x.shape[1]
    for title, table in tables.items():
        numbers = table.select_dtypes("number").drop(columns="epochs", errors="ignore")
        assert np.isfinite(numbers.to_numpy()).all(), title


def test_projection_curves_of_a_wide_table_fall_evenly():
    curve = gcx.reduction_study(sample("plain", 10, 400)[0], stages="reduction").tables["Random projection"]
    assert curve["mean error"].tolist() == pytest.approx(1 - np.arange(1, 401) / 400, abs=0.02)


def same_tables(a, b, **tolerance):
    for title, table in a.tables.items():
        left, right = (t.drop(columns="seconds", errors="ignore") for t in (table, b.tables[title]))
        pd.testing.assert_frame_equal(left, right[left.columns], **tolerance or {"check_exact": True})


def test_backends_agree(few_clusters, monkeypatch, each_backend):
    x, y = sample("plain", 30, 3, classes=2)
    x[0, 0] = np.nan
    with pytest.warns(gcx.DataWarning):
        found = gcx.reduction_study(x, y, measures="mfe", **QUICK)
    monkeypatch.setattr(gcx.engine.runner, "select_backend", select_backend)
    with pytest.warns(gcx.DataWarning):
        expected = gcx.reduction_study(x, y, measures="mfe", backend="numpy", **QUICK)
    assert found.info.backend == each_backend.name
    same_tables(found, expected, rtol=1e-6, atol=1e-9)


def test_each_stage_runs_alone_on_any_number_of_threads(few_clusters):
    whole, titles = gcx.reduction_study(WINE, GRAPES, n_jobs=3, **QUICK), []
    for stage in STAGES:
        alone = gcx.reduction_study(WINE, GRAPES, stages=stage, n_jobs=1, **QUICK)
        same_tables(alone, whole)
        titles += list(alone.tables)[1:]
    assert ["Views", *titles] == list(whole.tables)


def test_without_labels(few_clusters):
    study = gcx.reduction_study(WINE)
    assert list(study.tables) == ["Views", "PCA", "ICA", "Random projection", "Silhouettes", "Clusters"]
    assert list(study.summary().index) == list(VIEWS[:4])
    assert "Rand v labels" not in study.tables["Clusters"]
    assert "no labels" in repr(study)
    assert len(study.plot(Figure()).axes) == 7


def test_another_classifier_is_cloned(few_clusters):
    model = LogisticRegression()
    table = gcx.reduction_study(WINE, GRAPES, stages="network", classifier=model).tables["Network"]
    assert table.loc["original", "test accuracy"] > 0.9
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("labels", [(1, 2), (1.0, 2.0), ("b", "a"), (False, True)])
def test_a_classifiers_settings_name_the_callers_labels(few_clusters, labels):
    y, model = np.repeat(labels, [10, 30]), RidgeClassifier(alpha=1e9, class_weight={labels[0]: 100})
    study = gcx.reduction_study(WINE[:40, :2], y, stages="network", classifier=model, n_init=1)
    assert study.tables["Network"]["test accuracy"].tolist() == [0.25] * 7


@pytest.mark.parametrize("labels", [(1, "1"), (0.5, 1.5), ((1, 2), (3,)), (1e300, 1.0)])
def test_labels_that_scikit_learn_refuses_or_merges_work(few_clusters, labels):
    x, y = np.arange(20.0) + np.repeat([0, 100], 10), pd.Series([labels[0]] * 10 + [labels[1]] * 10, dtype=object)
    study = gcx.reduction_study(x, y, stages="network", classifier=LogisticRegression(), n_init=1)
    assert study.tables["Network"].loc["original", "test accuracy"] == 1


@pytest.mark.slow
def test_networks_give_the_same_in_other_processes(few_clusters, monkeypatch):
    monkeypatch.setattr("gpucomplexity.study.network.PROCESS_ROWS", 0)
    options = {"stages": "network", "classifier": MLPClassifier((3,), max_iter=5)}
    same_tables(*(gcx.reduction_study(WINE, GRAPES, n_jobs=count, **options) for count in (1, 2)))


def test_ctrl_c_stops_the_networks(few_clusters, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        gcx.reduction_study(WINE[::5], GRAPES[::5], stages="network")


def test_ctrl_c_does_not_wait_for_the_tree(monkeypatch):
    released, ended = threading.Event(), threading.Event()

    def fit(*_):  # like compiled code, it is deaf to the signal
        _thread.interrupt_main()
        released.wait(5)
        ended.set()

    monkeypatch.setattr("sklearn.tree.DecisionTreeClassifier.fit", fit)
    with pytest.raises(KeyboardInterrupt) as caught:
        gcx.reduction_study(WINE, GRAPES, stages="reduction")
    assert not ended.is_set()
    assert "fit" not in [entry.name for entry in caught.traceback]
    released.set()


def test_save_and_load(study, tmp_path):
    lossless = gcx.reduction_study(WINE[::9], GRAPES[::9], stages="network", **QUICK)  # columns of NaN alone
    for result in (study, lossless):
        result.save(tmp_path / "study.json")
        loaded = gcx.load(tmp_path / "study.json")
        same_tables(result, loaded)
        assert (repr(loaded), loaded.info) == (repr(result), result.info)
        assert loaded.test_rows.tolist() == result.test_rows.tolist()
        pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame())


def test_frame_and_summary(study):
    cells = study.to_frame().set_index(["table", "row", "column"])["value"]
    assert cells["Clusters", "pca, mixture", "silhouette"] == study.summary().loc["pca", "mixture silhouette"]
    assert cells["Network", "tree", "test loss"] == study.summary().loc["tree", "test loss"]


def test_the_picture_shows_every_stage(study):
    axes = study.plot(Figure()).axes
    assert len(axes) == 12
    curve, ring = axes[0].lines
    assert curve.get_ydata().tolist() == study.tables["PCA"]["cumulative"].tolist()
    assert ring.get_xdata() == [10]


def test_indicators_are_named_by_the_categories_that_are_left():
    frame = pd.DataFrame({"kind": ["a", "b", "c", None, "b", "c"], "doors": [2, 4, 4, 5, 4, 4]})
    with pytest.warns(gcx.DataWarning):
        study = gcx.reduction_study(frame, [None, 0, 1, 0, 0, 1], stages="reduction", categorical="doors")
    ranked = study.tables["Tree selection"]["feature"].tolist()
    assert ranked[0] == "kind=c"
    assert set(ranked[1:]) == {"kind=b", "kind=missing", "doors=4", "doors=5"}


def test_column_names_stay_text():
    name = r"$\broken{$"
    frame = pd.DataFrame({name: WINE[:, 0], "<b>": np.array(["p", "q", "q"])[GRAPES]})
    study = gcx.reduction_study(frame, GRAPES, stages="reduction")
    assert set(study.tables["Tree selection"]["feature"]) == {name, "<b>=p", "<b>=q"}
    figure = study.plot(Figure())
    figure.draw_without_rendering()
    assert name in [label.get_text() for label in figure.axes[3].get_yticklabels()]
    assert "<b>" not in study._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dimensions": 3}, "give a dict"),
        ({"dimensions": {"lda": 3}}, "'lda'"),
        ({"dimensions": {"pca": 0}}, "at least 1"),
        ({"dimensions": {"tree": 14}}, "at most 13"),
        ({"dimensions": {"ica": 3}, "X": WINE[:, [0, 1, 1]]}, "at most 2"),
        ({"dimensions": {"tree": 2}, "y": None}, "needs labels"),
        ({"stages": "network", "y": None}, "needs labels"),
        ({"stages": ["cluster"]}, "clustering"),
        ({"stages": []}, "one or more"),
        ({"classifier": LogisticRegression}, "pass a scikit-learn classifier"),
        ({"scale": "robust"}, "scale is 'robust'"),
        ({"X": np.ones((178, 2))}, "all rows of X are the same"),
        ({"X": WINE * 1e200, "scale": "none"}, "scale='standard'"),
        ({"X": WINE[:2], "y": [0, 1]}, "3 rows"),
        ({"X": WINE[:3], "y": [0, 1, 2]}, "too few to split"),
        ({"X": np.broadcast_to(0.0, (3, 30_000)), "y": None}, "at most 8,333 dimensions"),
        ({"X": np.broadcast_to(0.0, (3200, 3200)), "y": None}, "reduce X first"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(gcx.InputError, match=message):
        gcx.reduction_study(**{"X": WINE, "y": GRAPES} | arguments)


def test_unknown_keywords():
    with pytest.raises(TypeError, match="'client'"):
        gcx.reduction_study(WINE, client=object())


def test_a_group_leaves_out_the_measures_that_are_past_their_limit(monkeypatch):
    monkeypatch.setattr("gpucomplexity.measures.graph.MAX_ROWS", 20)
    X, y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 2
    with pytest.warns(gcx.DataWarning, match="at most 20 rows"):
        table = gcx.reduction_study(X, y, stages="complexity", measures="lorena").tables["Complexity"]
    assert table.columns[table.isna().any()].tolist() == ["density", "cls_coef", "hubs"]


@pytest.mark.parametrize(("rows", "size"), [(9, None), (9, 3), (400, 260), (9, 400)])
def test_wide_rows_are_projected_as_by_the_qr_of_the_gaussian_matrix(backend, monkeypatch, rows, size):
    monkeypatch.setattr("gpucomplexity.study.reducers.GRAM_BLOCK", 128)
    points = np.random.default_rng(1).normal(size=(rows, 600))
    q, r = np.linalg.qr(np.random.default_rng([5, 0, 1]).standard_normal((size or 300, 600)).T)
    found = to_host(projected(backend, [backend.asarray(points)], size, 5)[0])
    np.testing.assert_allclose(found, points @ (q * np.sign(np.diag(r))), rtol=0, atol=1e-12)


def test_a_wide_studys_projection_is_the_estimators(few_clusters):
    x, y = sample("plain", 20, 520, classes=2)
    study = gcx.reduction_study(x, y, stages=["reduction", "network"], scale="none", **QUICK)
    train = np.setdiff1d(np.arange(20), study.test_rows)
    whole, part = (RandomProjection().fit(rows) for rows in (x, x[train]))
    error = np.mean((whole.inverse_transform(whole.transform(x)) - x) ** 2)
    assert study.tables["Views"].loc["projection", "error"] == pytest.approx(error, rel=1e-12)
    model = RidgeClassifier().fit(part.transform(x[train]), y[train])
    accuracy = model.score(part.transform(x[study.test_rows]), y[study.test_rows])
    assert study.tables["Network"].loc["projection", "test accuracy"] == accuracy
