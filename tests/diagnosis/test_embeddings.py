"""Large, wide tables of numbers: their one copy, the memory limit, the shared search and the progress bar."""

import copy
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize, scale

import gpucomplexity as gcx
from gpucomplexity.diagnosis import features, schedule
from gpucomplexity.diagnosis.crossval import cross_validate
from gpucomplexity.diagnosis.learners import LEARNERS, kernel
from gpucomplexity.diagnosis.learners.blocks import ComputedInputs
from gpucomplexity.diagnosis.running import DiagnosisRunner
from gpucomplexity.diagnosis.splits import random_folds
from gpucomplexity.engine.blocks import NearestJob
from gpucomplexity.options import Resources
from support.diagnoses import finding, problem_of

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")


def embeddings(n_rows=8200, width=128, n_classes=4, seed=0):
    """Unit vectors in float32. Each class is three clusters."""
    rng = np.random.default_rng(seed)
    cluster = rng.integers(3 * n_classes, size=n_rows)
    X = 0.3 * rng.normal(size=(3 * n_classes, width))[cluster] + rng.normal(size=(n_rows, width))
    return normalize(X).astype(np.float32), cluster % n_classes


def assert_same(ours, theirs):
    assert ours.findings == theirs.findings
    for table in "rows", "probabilities", "features", "learning_curve":
        pd.testing.assert_frame_equal(getattr(ours, table), getattr(theirs, table), check_exact=True)


@pytest.fixture(scope="module")
def plain():
    X, y = embeddings()
    X = X.astype(np.float16)
    X[[5, 6]] = X[4]
    return X, y, gcx.diagnose(X, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_type_of_the_table_changes_nothing(plain, dtype):
    X, y, d = plain
    assert_same(gcx.diagnose(X.astype(dtype), y), d)
    assert d.rows["duplicate_of"].dropna().to_dict() == {5: 4, 6: 4}


@pytest.mark.slow
def test_neither_does_the_order_of_the_rows(plain):
    X, y, d = plain
    assert gcx.diagnose(X[::-1], y[::-1]).error == d.error


@pytest.mark.slow
def test_neither_do_the_memory_limit_and_the_threads(plain, monkeypatch):
    X, y, d = plain
    made = []
    make = kernel.nystroem_features
    monkeypatch.setattr(kernel, "nystroem_features", lambda *parts: made.append(make(*parts)) or made[-1])
    assert_same(gcx.diagnose(X, y, memory_limit="24MB", n_jobs=1), d)
    assert any(isinstance(each, ComputedInputs) for each in made)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_distances_are_those_of_the_scaled_rows(metric):
    X, y = embeddings()
    X = X * np.linspace(1, 50, 128) + 1000
    X, X_test = X[:8192], X[8192:]
    d = gcx.diagnose(X, y[:8192], X_test=X_test, metric=metric)
    scaled = normalize if metric == "cosine" else lambda rows: (rows - X.mean(axis=0)) / X.std(axis=0)
    search = NearestNeighbors(n_neighbors=1).fit(scaled(X))
    for ours, (distance, index) in (d.rows, search.kneighbors()), (d.test_rows, search.kneighbors(scaled(X_test))):
        np.testing.assert_array_equal(ours["nearest"], index[:, 0])
        np.testing.assert_allclose(ours["distance"], distance[:, 0], rtol=1e-5)


def test_the_points_in_float32_are_those_of_any_other_table(monkeypatch):
    X, y = embeddings()
    X = X.astype(float) * np.linspace(1, 50, 128)
    X[0, 0] = 1e9
    X[:, 1] = 7
    X[:, 2] = np.arange(len(X)) % 50 == 0
    compact = problem_of(X, y).features
    monkeypatch.setattr(features, "is_large_and_wide", lambda _: False)
    usual = problem_of(X, y).features
    assert compact.embedding is not None
    assert usual.embedding is None
    np.testing.assert_allclose(compact.embedding.origin + compact.unit * compact.points, usual.points, atol=1e-5)
    np.testing.assert_array_equal(compact.varies, usual.varies)


def test_only_a_table_in_which_no_feature_stands_out_is_diffuse():
    X, y = embeddings()
    rng = np.random.default_rng(0)
    assert problem_of(X, y).is_diffuse
    assert not problem_of(X, rng.permutation(y)).is_diffuse
    assert not problem_of(X, (X[:, 0] > 0) + 2 * (X[:, 1] > X[:, 2])).is_diffuse
    assert not problem_of((20 * X).round(), y).is_diffuse


@pytest.mark.slow
def test_a_leak_among_the_coordinates_is_found():
    X, y = embeddings()
    X = scale(X.astype(float))
    X[:, 77] = y + 0.5
    assert "'x77'" in finding(gcx.diagnose(X, y), "leak")


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "n_classes"), [(np.float32, 5), (np.float16, 200)])
def test_the_memory_limit_holds(plain, dtype, n_classes):
    X, y = embeddings(20_000, 512, n_classes)
    X[1] = X[0]
    X = X.astype(dtype)
    tracemalloc.start()
    try:
        gcx.diagnose(X, y, memory_limit="64MB")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * 4 * X.size + 64e6


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [4, 400])
def test_on_a_gpu_the_learners_agree_and_keep_to_the_budget(card, n_classes):
    """The search has its own tests there, and would take minutes on the stand-in."""
    X, y = embeddings(n_classes=n_classes)
    on_cpu = problem_of(X, y)
    on_gpu = copy.copy(on_cpu.features)
    on_gpu.runner = DiagnosisRunner(Resources(backend="cupy", memory_limit=48 << 20, progress=False))
    learners = [each for each in LEARNERS if each.suits_many_classes or (n_classes == 4 and each.suits_embeddings)]
    learners = [each for each in learners if each.applies(on_gpu, on_cpu.task)]
    folds = random_folds(on_cpu.groups, 2, np.random.default_rng(0))
    ours, theirs = (cross_validate(each, learners, folds) for each in (replace(on_cpu, features=on_gpu), on_cpu))
    assert X.nbytes < card.peak < X.nbytes + (48 << 20)
    assert np.mean(ours.predictions.argmax(axis=1) == theirs.predictions.argmax(axis=1)) > 0.99


@pytest.mark.slow
def test_a_checkpoint_spares_the_search(plain, tmp_path, monkeypatch):
    X, y, d = plain
    assert_same(gcx.diagnose(X, y, checkpoint=tmp_path / "run"), d)
    monkeypatch.setattr(NearestJob, "evaluate", lambda *_: pytest.fail("it searched again"))
    assert_same(gcx.diagnose(X, y, checkpoint=tmp_path / "run"), d)
    with pytest.raises(gcx.InputError, match="other data"):
        gcx.diagnose(X[1:], y[1:], checkpoint=tmp_path / "run")


@pytest.mark.slow
def test_a_cluster_shares_the_search(plain):
    distributed = pytest.importorskip("distributed")
    X, y, d = plain
    with distributed.Client(n_workers=2, processes=False, dashboard_address=None) as client:
        with distributed.get_task_stream(client) as stream:
            found = gcx.diagnose(X, y, client=client)
        assert len(stream.data) > 1
    assert_same(found, d)


@pytest.mark.parametrize("n_labels", [1, 3])
def test_the_bar_shows_the_share_of_the_time(monkeypatch, n_labels):
    """On a machine that is three times as slow as the estimates assume. The labels share one search."""
    now = [0.0]
    monkeypatch.setattr(schedule.time, "monotonic", lambda: now[0])
    bar = schedule.Schedule(show=False, n_parts=n_labels)
    bar.plan(100)
    shown = []
    with bar.step(60):
        bar.begin(1)
        report = bar.loop()
        for tenth in range(1, 11):
            now[0] += 18
            report(tenth / 10)
            shown.append((now[0], bar.position()))
    for _ in range(n_labels):
        bar.plan(40)
        bar.next_part()
        for seconds in 10, 20, 10:
            with bar.step(seconds):
                now[0] += 3 * seconds
                shown.append((now[0], bar.position()))
    assert max(abs(share - at / now[0]) for at, share in shown) < 0.15
