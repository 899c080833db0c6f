"""The base learners and the stacker, each against scikit-learn or SciPy, and on every kind of array."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import gpucomplexity as gcx
from gpucomplexity.diagnosis import stacking
from gpucomplexity.diagnosis.crossval import base_scores
from gpucomplexity.diagnosis.learners import LEARNERS, boosting, discriminant, kernel, linear_models, tree_inputs, votes
from gpucomplexity.diagnosis.race import chosen_learners
from gpucomplexity.diagnosis.splits import Split, random_folds
from gpucomplexity.diagnosis.tasks import Classification, Regression
from gpucomplexity_backends import to_host
from support.diagnoses import problem_of

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")
ARRAYS = pytest.mark.parametrize("backend", ["numpy", "strict", "cupy"], indirect=True)

RNG = np.random.default_rng(0)
LABELS = np.arange(150) % 3
INPUTS = ((RNG.normal(size=(150, 5)) + np.eye(5)[LABELS]) @ RNG.normal(size=(5, 5)) / 5).astype(np.float32)
NUMBERS = INPUTS[:, 0] + RNG.normal(size=150) / 2
CLASSES = Classification(LABELS, LABELS, (0, 1, 2))
TARGET = Regression.of(NUMBERS, NUMBERS, LABELS)
SPLITS = [Split(np.arange(100), np.arange(100, 150)), Split(np.arange(60, 150), np.arange(40))]
WITH_INTERCEPT = np.column_stack([INPUTS, np.full(150, linear_models.INTERCEPT)]).astype(float)


def out_of_fold(model, y, method):
    fits = (getattr(model.fit(WITH_INTERCEPT[train], y[train]), method)(WITH_INTERCEPT[test]) for train, test in SPLITS)
    return np.concatenate(list(fits))


@ARRAYS
def test_the_linear_models_are_scikit_learns(backend):
    inputs = backend.asarray(INPUTS)
    for penalty, logits in zip([2, 0.1], linear_models.linear_scores(backend, inputs, CLASSES, SPLITS, [2, 0.1])):
        shrunk = FunctionTransformer(lambda X, penalty=penalty: X / np.sqrt(penalty))  # which acts as that penalty
        theirs = make_pipeline(shrunk, LogisticRegression(fit_intercept=False, tol=1e-8, max_iter=999))
        np.testing.assert_allclose(softmax(logits, axis=1), out_of_fold(theirs, LABELS, "predict_proba"), atol=0.03)
    [ours] = linear_models.linear_scores(backend, inputs, TARGET, SPLITS, [2])
    np.testing.assert_allclose(ours[:, 0], out_of_fold(Ridge(2, fit_intercept=False), TARGET.y, "predict"), atol=0.03)


@ARRAYS
@pytest.mark.parametrize("n_splits", [1, 5])
def test_the_discriminant_is_scikit_learns(backend, n_splits):
    splits = [Split(*pair) for pair in KFold(5).split(INPUTS)][:n_splits]
    [ours] = discriminant.discriminant_logits(backend, backend.asarray(INPUTS), CLASSES, splits, [0.3])
    model = LinearDiscriminantAnalysis("lsqr", shrinkage=0.3)
    theirs = [model.fit(INPUTS[train], LABELS[train]).predict_proba(INPUTS[test]) for train, test in splits]
    np.testing.assert_allclose(softmax(ours, axis=1), np.concatenate(theirs), atol=1e-3)


@pytest.mark.parametrize("backend", ["numpy"], indirect=True)
def test_sparse_inputs_give_the_same_linear_model(backend):
    dense, thin = (
        linear_models.linear_scores(backend, inputs, CLASSES, SPLITS, [1])
        for inputs in (INPUTS, sparse.csr_array(INPUTS))
    )
    np.testing.assert_allclose(softmax(thin, axis=2), softmax(dense, axis=2), atol=0.03)


@ARRAYS
def test_the_kernel_features_are_nystroems(backend):
    landmarks = np.arange(0, 150, 10)
    ours = kernel.nystroem_features(backend, backend.asarray(INPUTS), np.arange(150), landmarks, kernel.gaussian)
    theirs = Nystroem(gamma=0.25, n_components=15).fit(INPUTS[landmarks].astype(float)).transform(INPUTS.astype(float))
    theirs -= theirs[landmarks].mean(axis=0)
    np.testing.assert_allclose(to_host(ours) @ to_host(ours).T, theirs @ theirs.T, atol=1e-3)
    assert np.abs(theirs @ theirs.T - rbf_kernel(INPUTS, gamma=0.25)).max() > 0.1  # centring makes a difference


def test_the_votes_are_those_of_the_nearest_training_rows():
    problem = problem_of(INPUTS, LABELS)
    points = problem.features.points
    split = Split(np.arange(10, 150), np.arange(10))
    for width, ours in zip(votes.WIDTHS, votes.Votes().out_of_fold(problem, [split])):
        model = KNeighborsClassifier(32, weights=lambda d, width=width: np.exp(-np.arange(32) / width) + 0 * d)
        theirs = model.fit(points[split.train], problem.task.y[split.train]).predict_proba(points[split.test])
        # Ours leave out the few of the farthest that give way to test rows in the table's one search.
        np.testing.assert_allclose(np.exp(ours) - 0.02, theirs, atol=1e-5 if width < 2 else 0.03)


@ARRAYS
@pytest.mark.parametrize("task", [CLASSES, TARGET], ids=["classes", "numbers"])
def test_the_stackers_weights_are_the_constrained_optimum(backend, task):
    rng = np.random.default_rng(1)
    truth = task.targets(np.arange(150))
    scores = np.array([sign * truth + rng.normal(size=truth.shape) * size for sign, size in [(1, 1), (1, 2), (-1, 1)]])
    stackers = stacking.fit_stackers(backend, task, scores, [split.train for split in SPLITS], rng)
    mean, precision, _ = stacking._prior(3, 1, task is CLASSES)
    baseline = np.log(task.shares + 0.5 / 150) if task is CLASSES else 1
    for (train, _), stacker in zip(SPLITS, stackers):

        def loss(weights, train=train):
            total = np.tensordot(weights[:3], scores[:, train], 1) + weights[3] * baseline
            spread = 1 + scores.mean(axis=0) ** 2
            misfit = (
                np.sum((total - truth[train]) ** 2 / spread[train]) / 2 / np.mean((scores[0] - truth) ** 2 / spread)
            )
            misfit = -np.sum(log_softmax(total, axis=1) * truth[train]) if task is CLASSES else misfit
            return misfit + (weights - mean) @ precision @ (weights - mean) / 2

        best = minimize(loss, mean, bounds=[(0, None)] * 3 + [(None, None)]).x
        np.testing.assert_allclose(stacker.weights, best[:3], atol=0.01)
        assert stacker.weights[2] == 0


def mixed_table(rng, rows):
    return pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "colour": rng.choice(list("rgb"), rows),
            "town": pd.Categorical(rng.integers(0, 60, rows)),
            "code": rng.integers(0, 60, rows) * 7,
        }
    )


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_no_learner_reads_the_targets_of_its_test_rows(task):
    rng = np.random.default_rng(2)
    X = mixed_table(rng, 300)
    y = X["code"] // 7 % 2 if task == "classification" else np.exp(rng.normal(size=300) + X["code"] // 7 % 2)
    problem = problem_of(X, y, task)
    learners = [learner for learner in LEARNERS if learner.applies(problem.features, problem.task)]
    assert len(learners) >= 6
    split = random_folds(problem.groups, 3, rng).splits[0]
    before = base_scores(problem, learners, [split])
    swapped = rng.permutation(split.test)
    for targets in [problem.task.y, problem.task.given] if task == "regression" else [problem.task.y]:
        targets[split.test] = targets[swapped]
    np.testing.assert_allclose(base_scores(problem, learners, [split]).values, before.values, atol=1e-4)


def test_integers_count_as_codes_only_if_their_order_does_not_explain_them():
    rng = np.random.default_rng(3)
    values = rng.integers(0, 200, 4000)
    noise = rng.normal(size=(4000, 1))
    evidence = [
        tree_inputs.code_evidence(values * 1.0, noise + effect[values, None])
        for effect in (rng.normal(size=200) / 2, np.sin(np.arange(200) / 30), np.zeros(200))
    ]
    assert evidence[0] > 2 * tree_inputs.MIN_CODE_Z > 2 * max(evidence[1:])


def test_boosting_in_fewer_and_bolder_rounds_still_matches_scikit_learns_defaults(monkeypatch):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(12_000, 6))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + rng.normal(size=len(X)) / 3 > 0
    problem = problem_of(X, y)
    X, y = X[problem.features.position], y[problem.features.position]
    split = Split(*map(np.sort, np.split(rng.permutation(len(X)), [8000])))
    inputs = tree_inputs.tree_inputs(problem, split)
    leisurely_rounds = boosting._settings(inputs, 2)["max_iter"]
    monkeypatch.setattr(boosting, "MAX_CELL_VISITS", 1)
    assert boosting._settings(inputs, 2)["max_iter"] <= leisurely_rounds / 4
    ours = np.mean(boosting.boosted_scores(problem, split, inputs).argmax(axis=1) == y[split.test])
    with threadpool_limits(1):
        model = HistGradientBoostingClassifier(random_state=0).fit(X[split.train], y[split.train])
        assert ours > model.score(X[split.test], y[split.test]) - 0.01


@pytest.mark.parametrize("seed", [2, 5])
def test_the_largest_values_of_a_skewed_target_do_not_set_the_stacks_weights(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 4))
    y = np.exp(X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=1000))
    d = gcx.diagnose(X, y, task="regression")
    assert d.error < 1.15 * d.models["error"].min()


def test_the_race_drops_trees_on_embeddings_and_keeps_them_for_thresholds():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(4000, 110)).astype(np.float32)
    smooth = X.sum(axis=1) + 3 * rng.normal(size=4000) > 0
    assert not {"forest", "boosting"} & {learner.name for learner in chosen_learners(problem_of(X, smooth))}
    rule = (np.abs(X[:, 107]) > 0.7) & (X[:, 3] > -1)
    assert {"forest", "boosting"} & {learner.name for learner in chosen_learners(problem_of(X, rule))}
