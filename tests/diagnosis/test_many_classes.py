"""Tables with so many rows and classes that only a shortlist of classes is kept for each row."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import average_precision_score, f1_score, log_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict

import gpucomplexity as gcx
from gpucomplexity.diagnosis import shortlists
from gpucomplexity.diagnosis.metrics import CLASSIFICATION
from gpucomplexity.diagnosis.tasks import Classification
from gpucomplexity_backends.workers import Workers
from support.diagnoses import finding, problem_of

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")


def blobs(n_rows=6000, n_classes=400, wrong=0.0, seed=0, spread=1.3):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(n_rows) % n_classes
    X = spread * rng.normal(size=(n_classes, 20))[truth] + rng.normal(size=(n_rows, 20))
    return X, np.where(rng.random(n_rows) < wrong, rng.integers(n_classes, size=n_rows), truth), truth


@pytest.fixture(scope="module")
def noisy():
    X, y, truth = blobs(wrong=0.1)
    assert problem_of(X, y).task.is_shortlisted
    return X, y, truth, gcx.diagnose(X, y)


@pytest.mark.parametrize("backend", ["numpy", "strict", "cupy"], indirect=True)
@pytest.mark.parametrize("n_classes", [48, 65, 1003])
def test_the_top_scores_are_those_of_a_full_sort(backend, n_classes):
    odds = np.random.default_rng(n_classes).integers(1, 300, (9, n_classes)).astype(np.float32)
    top = shortlists.top_scores(backend.xp, backend.asarray(odds))
    ordered = np.sort(odds, axis=1)
    listed = top["class"][:, :-1]
    assert all(len(set(row)) == 16 for row in listed.tolist())
    np.testing.assert_array_equal(np.sort(np.take_along_axis(odds, listed, axis=1)), ordered[:, -16:])
    np.testing.assert_allclose(np.exp(top["score"][:, :-1]), np.take_along_axis(odds, listed, axis=1), rtol=1e-5)
    np.testing.assert_allclose(np.exp(top["score"][:, -1]), ordered[:, :-16].mean(axis=1), rtol=1e-4)


def test_merged_lists_hold_each_learners_favourite_and_its_scores():
    rng = np.random.default_rng(0)
    scores = np.log(softmax(4 * rng.normal(size=(3, 50, 200)), axis=2) + 0.003).astype(np.float32)
    listed, values = shortlists.merged(Workers(1), [shortlists.shortened(each) for each in scores], 200)
    for dense, short in zip(scores, values):
        column = shortlists.columns_of(listed, dense.argmax(axis=1))
        np.testing.assert_allclose(short[np.arange(50), column], dense.max(axis=1), atol=1e-5)
        own = np.take_along_axis(dense, listed, axis=1)
        is_top = own >= np.sort(dense, axis=1)[:, [-16]]
        np.testing.assert_allclose(short[:, :-1], np.where(is_top, own, short[:, -1:]), atol=1e-5)


def test_a_shortlist_has_the_figures_of_its_dense_form():
    rng = np.random.default_rng(1)
    labels = rng.choice(60, 500, p=rng.dirichlet(np.full(60, 5)))
    task = Classification(labels, labels, tuple(range(60)), is_shortlisted=True)
    listed = np.argsort(rng.random((500, 60)) - 0.6 * task.targets(np.arange(500)), axis=1)[:, :16]
    short = shortlists.Shortlist(listed, rng.dirichlet(np.ones(17), 500).astype(np.float32), task.smoothed_shares)
    dense = short.toarray()
    np.testing.assert_allclose(dense.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(task.squared_errors(short), ((dense - np.eye(60)[labels]) ** 2).sum(axis=1), atol=1e-5)
    assert task.score("log_loss", short) == pytest.approx(log_loss(labels, dense, labels=range(60)), rel=1e-4)
    assert task.score("log_loss", task.baseline()) == pytest.approx(-np.log(task.shares[labels]).mean())
    cells = short.tocsr().toarray()
    rows = np.flatnonzero((listed == labels[:, None]).any(axis=1))
    for metric, theirs, kept in ("roc_auc", roc_auc_score, rows), ("average_precision", average_precision_score, ...):
        expected = np.mean([theirs(labels[kept] == each, cells[kept][:, each]) for each in np.unique(labels[kept])])
        assert task.take(kept).score(metric, short[kept]) == pytest.approx(expected)
    assert np.isnan(task.score("roc_auc", short))


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_the_scores_of_rankings_are_scikit_learns_with_ties(n_classes, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=200)
    probabilities = (rng.random((200, n_classes)) + 0.3 * np.eye(n_classes)[labels]).round(1)
    for metric, theirs in ("roc_auc", roc_auc_score), ("average_precision", average_precision_score):
        classes = [1] if n_classes == 2 else range(n_classes)
        expected = np.mean([theirs(labels == each, probabilities[:, each]) for each in classes])
        assert CLASSIFICATION[metric].function(labels, probabilities) == pytest.approx(expected)


def test_the_error_is_that_of_the_best_model(noisy):
    X, y, _, d = noisy
    best = np.mean(cross_val_predict(LinearDiscriminantAnalysis(), X, y, cv=d.cv) != y)
    assert d.error == pytest.approx(best, abs=0.01)
    assert d.error == np.mean(d.probabilities.to_numpy().argmax(axis=1) != y) == np.mean(d.rows["predicted"] != y)
    np.testing.assert_allclose(d.probabilities.sum(axis=1), 1, atol=1e-4)
    assert d.scores.loc["random", "log_loss"] == pytest.approx(log_loss(y, d.probabilities), rel=1e-3)


def test_the_wrong_labels_are_found(noisy):
    _, y, truth, d = noisy
    assert f1_score(y != truth, d.rows["suspect"]) > 0.9
    assert d.rows["p_wrong"].mean() == pytest.approx(np.mean(y != truth), abs=0.025)
    assert np.mean(d.rows["suggested_label"] != truth) < np.mean(y != truth) / 3


@pytest.fixture(scope="module")
def hard():
    return blobs(4000, 64, spread=0.35)[:2]


def test_a_hard_table_without_wrong_labels_has_next_to_no_suspects(hard):
    d = gcx.diagnose(*hard, scoring="balanced_error")
    assert d.error > 0.7
    assert d.rows["suspect"].sum() <= 10
    assert np.isnan(d.scores.loc["random", "roc_auc"])
    assert "ROC AUC" not in finding(d, "verdict")


def test_a_verdict_by_roc_auc_rests_on_all_scores(hard):
    d = gcx.diagnose(*hard, scoring="roc_auc")
    theirs = cross_val_predict(LinearDiscriminantAnalysis(), *hard, cv=d.cv, method="predict_proba")
    assert d.scores.loc["random", "roc_auc"] == pytest.approx(
        roc_auc_score(hard[1], theirs, multi_class="ovr"), abs=0.01
    )
    with pytest.raises(gcx.InputError, match="ROC AUC needs a score for each"):
        gcx.diagnose(*blobs(11_000, 1000)[:2], scoring="roc_auc")


@pytest.mark.slow
def test_trees_run_where_a_few_columns_decide_among_very_many_classes():
    X = np.random.default_rng(0).random((4000, 6))
    y = (18 * X[:, 0]).astype(int) * 18 + (18 * X[:, 1]).astype(int)
    d = gcx.diagnose(X, y)
    assert d.error < 0.25
    assert "Start with a forest" in finding(d, "model")


@pytest.mark.slow
def test_groups_do_not_give_each_other_away_merely_by_sharing_small_classes_unevenly():
    X, y, _ = blobs(4000, 800, spread=1.6)
    rng = np.random.default_rng(1)
    groups = rng.permutation(4000) // 20
    d = gcx.diagnose(X, y, groups=groups)
    assert d.error > 1.2 * d.scores.loc["random", "error"]
    assert finding(d, "groups") is None
    groups = 2 * y + rng.integers(2, size=4000)
    d = gcx.diagnose(X + rng.normal(size=(1600, 20))[groups], y, groups=groups)
    assert "give each other away" in finding(d, "groups")


def test_a_class_that_lies_in_one_group_is_never_predicted():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.repeat([0, 1, 2], [200, 50, 50])
    with pytest.raises(gcx.InputError, match="each class lies in a single group"):
        gcx.diagnose(X, y, groups=y)
    assert gcx.diagnose(X, y, groups=np.where(y == 0, 0, 1 + np.arange(300) % 9)).error > 2 / 3


def test_checked_rows_give_the_rate_and_keep_their_answers(noisy):
    X, y, truth, d = noisy
    answers = pd.Series(truth)[d.to_check(200).index]
    answers.iloc[0] = (truth[answers.index[0]] + 7) % 400  # a class that no learner would list
    after = gcx.diagnose(X, y, checked=answers)
    assert after.noise_interval[0] < np.mean(y != truth) < after.noise_interval[1]
    assert (after.rows.loc[answers.index, "suggested_label"] == answers).all()
    assert f1_score(y != truth, after.rows["suspect"]) > 0.9


@pytest.mark.slow
def test_random_labels_leave_nothing_to_learn():
    """A list that favoured each row's own label would seem to predict it once in 16 times."""
    X, y, _ = blobs(wrong=1.0)
    d = gcx.diagnose(X, y)
    assert d.error > 0.99
    assert "nothing to learn" in finding(d, "verdict")
    assert not d.rows["suspect"].any()


def test_duplicates_settle_their_label_by_vote_and_test_rows_are_judged():
    X, y, truth = blobs(6400, wrong=0.05)
    X[1:3] = X[0]
    y[:3] = truth[0], (truth[0] + 1) % 400, (truth[0] + 1) % 400
    y_test = np.concatenate([truth[6000:-21], (truth[-21:-1] + 1) % 400, [999]])
    d = gcx.diagnose(X[:6000], y[:6000], X_test=X[6000:], y_test=y_test)
    assert d.rows["suggested_label"][:3].tolist() == [y[1]] * 3
    assert d.test_error == pytest.approx(d.error, abs=0.04)
    assert d.test_rows["suggested_label"].iloc[-1] == truth[-1]
    assert np.mean(d.test_rows["suggested_label"][-21:-1] == truth[-21:-1]) >= 0.7
    assert d.test_rows["suspect"][:-21].mean() < 0.02


@pytest.mark.slow
def test_a_code_for_the_class_is_a_leak():
    X, y, _ = blobs(spread=0.5)
    code = np.random.default_rng(0).permutation(400)[y]
    d = gcx.diagnose(pd.DataFrame(X).add_prefix("x").assign(shelf=code), y)
    assert d.features.index[d.features["leaks"]].tolist() == ["shelf"]


@pytest.mark.slow
def test_your_own_probabilities_join_the_stack(noisy):
    X, y, _, d = noisy
    yours = cross_val_predict(LinearDiscriminantAnalysis(), X, y, cv=d.cv, method="predict_proba")
    found = gcx.diagnose(X, y, probabilities=yours)
    assert found.models.loc["yours", "error"] == pytest.approx(np.mean(yours.argmax(axis=1) != y))
    assert finding(found, "probabilities") is None
    assert "do not match" in finding(gcx.diagnose(X, y, probabilities=np.roll(yours, 1, axis=1)), "probabilities")


@pytest.mark.slow
def test_one_more_row_across_the_threshold_hardly_moves_the_error():
    X, y, _ = blobs(2000, 100, wrong=0.05, spread=1.0)
    assert [problem_of(X[:n], y[:n]).task.is_shortlisted for n in (1999, 2000)] == [False, True]
    dense, short = (gcx.diagnose(X[:n], y[:n]) for n in (1999, 2000))
    assert dense.error_interval[0] < short.error < dense.error_interval[1]


@pytest.mark.slow
def test_very_many_probabilities_are_sparse_and_are_saved_whole(tmp_path):
    X, y, _ = blobs(20_000, 1600, wrong=0.05)
    y = y.astype(float)
    y[3] = np.nan
    d = gcx.diagnose(X, y)
    cells = d.probabilities.sparse.to_coo().tocsr()
    assert np.diff(cells.indptr).tolist() == [16] * 3 + [0] + [16] * 19_996
    assert (np.delete(cells.argmax(axis=1).A1, 3) == d.rows["predicted"].dropna()).all()
    d.save(tmp_path / "many.json")
    assert (tmp_path / "many.json").stat().st_size < 15e6
    loaded = gcx.load(tmp_path / "many.json")
    assert (loaded.probabilities.sparse.to_coo().tocsr() != cells).nnz == 0
    np.testing.assert_array_equal(loaded.confusion, d.confusion)
    pd.testing.assert_frame_equal(loaded.to_check(50), d.to_check(50))
    assert len(loaded.clean(X, y, suspects="drop").kept) < 19_500


def test_what_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr("gpucomplexity.data.memory.usable_memory", lambda: 10**9)
    X, y, _ = blobs(20_000, 10_000)
    with pytest.raises(gcx.InputError, match=r"20,000 rows of 10,000 classes with 20 features would need 1\.7 GB"):
        gcx.diagnose(X, y)
