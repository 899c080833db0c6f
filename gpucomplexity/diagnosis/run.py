"""`diagnose`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from gpucomplexity_backends import on_device

from ..data.dataset import Dataset
from ..data.validation import check_dataset
from ..errors import InputError
from ..options import DiagnoseKeywords, Resources, Settings, sort_keywords
from . import evidence, rows
from .estimate import Trial, check_size, gain_from_doubling, runner_for
from .features import feature_table
from .findings import findings
from .inputs import checked_groups, checked_probabilities, checked_test, filled_gaps
from .outcomes import checked_test_outcomes, label_tables, label_tests
from .panel import Scores, logits_of
from .pooling import NoiseModel, fit_pool, suspicion_thresholds
from .result import Diagnosis
from .task_results import MultilabelDiagnosis
from .tasks import diagnose_regression


@on_device
def diagnose(
    X: Any,
    y: Any,
    groups: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    probabilities: Any = None,
    *,
    task: str = "classification",
    **options: Unpack[DiagnoseKeywords],
) -> Any:
    """What error is within reach, what stands in the way, and what to do next.

    Several kinds of model are cross-validated and pooled, with copies and groups kept in one fold.

    Parameters
    ----------
    X, y
        As for `profile`.
    groups : array-like of shape (rows,), optional
        Each row's patient, speaker, site or the like. Nothing is then learned from a row's own group.
    X_test, y_test : optional
        Rows to check against X for copies and for a shift, and their labels, if there are any.
    probabilities : array-like of shape (rows, classes), optional
        Your own model's held-out predictions, with the classes in sorted order. They join the pool.
    task : {"classification", "regression", "multilabel"}
        The last two take no probabilities. See docs/tasks.md.
    **options
        `metric`, `scale`, `random_state`; `categorical`, `missing`, `keep`, `drop`; `backend`, `n_jobs`,
        `memory_limit`, `progress`.

    Returns
    -------
    Diagnosis, or by the task a RegressionDiagnosis or a MultilabelDiagnosis
        It prints its `findings`. `error`, `noise_rate`, `rows`, `features` and the rest are in docs/diagnose.md.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> y[5] = 2
    >>> d = diagnose(X, y)
    >>> d.error < 0.05, d.suspects["suggested_label"].head(1).to_dict()
    (True, {5: 0})
    """
    cleaning, settings, resources = sort_keywords(options, DiagnoseKeywords)
    task = Settings.take({"task": task}).task
    if task != "classification" and probabilities is not None:
        raise InputError(f"probabilities need one column of classes, and the task is {task}; leave them out")
    dataset = check_dataset(X, y, compact=True, task=task, **vars(cleaning))
    check_size(dataset)
    groups = checked_groups(groups, dataset)
    if dataset.outcomes:
        test = checked_test(X_test, y_test if X_test is None else None, dataset)
        outcomes = None if test is None else checked_test_outcomes(y_test, test, y, dataset)
        if task == "regression":
            return diagnose_regression(dataset, groups, test, outcomes, settings, resources)
        return _each_label(dataset, groups, filled_gaps(X, dataset), label_tests(test, outcomes), settings, resources)
    test = checked_test(X_test, y_test, dataset)
    given = checked_probabilities(probabilities, dataset)
    with runner_for([dataset], resources, curve=True) as runner:
        return _diagnosis(Trial.of(dataset, groups, settings, runner), groups, filled_gaps(X, dataset), test, given)


def _each_label(
    dataset: Dataset,
    groups: np.ndarray | None,
    gaps: np.ndarray | None,
    tests: Iterable[Dataset | None],
    settings: Settings,
    resources: Resources,
) -> MultilabelDiagnosis:
    tables = dict(label_tables(dataset))
    with runner_for(list(tables.values()), resources, curve=True) as runner:
        found = {
            label: _diagnosis(Trial.of(table, groups, settings, runner), groups, gaps, test, None)
            for (label, table), test in zip(tables.items(), tests)
        }
    info, counts = next(iter(found.values())).info, {label: one.info.class_counts[1] for label, one in found.items()}
    return MultilabelDiagnosis(
        found, replace(info, settings=info.settings | {"task": "multilabel"}, class_counts=counts)
    )


def _diagnosis(
    trial: Trial, groups: np.ndarray | None, gaps: np.ndarray | None, test: Dataset | None, given: np.ndarray | None
) -> Diagnosis:
    space, labels, classes = trial.space, trial.labels, trial.space.dataset.classes
    scores = ours = trial.panel.held_out(trial.folds)
    outcome = trial.judged(ours.logits)
    curve = trial.learning_curve(outcome)
    if given is not None:
        logits = np.concatenate([ours.logits, logits_of(given[None, space.order])])
        scores = Scores((*ours.members, "yours"), logits, ours.importance)
        outcome = trial.judged(logits)

    noise, posterior = _noise(trial, scores)
    p_wrong = rows.p_wrong_of(posterior, labels)
    thresholds = np.where(outcome.is_learnable, suspicion_thresholds(p_wrong, outcome.is_recognised), np.inf)
    columns = rows.label_columns(trial, posterior, labels, thresholds) | rows.own_neighbour_columns(trial)
    test_rows = test_wrong = None
    if test is not None:
        noise = noise if given is None else _noise(trial, ours)[0]
        test_rows, test_wrong = _test_rows(trial, test, ours, noise, thresholds)

    features, models = feature_table(trial, scores.importance, gaps), trial.member_errors(scores)
    counts = np.bincount(labels * len(classes) + outcome.predicted, minlength=len(classes) ** 2)
    axes = rows.class_index(classes, "label"), rows.class_index(classes, "predicted")
    found = Diagnosis(
        **outcome.figures(),
        noise_rate=float(p_wrong.mean()),
        gain_from_doubling=gain_from_doubling(curve, len(labels), "brier"),
        test_error=None if test_wrong is None else float(test_wrong.mean()),
        learning_curve=curve[["rows", "error"]],
        confusion=pd.DataFrame(counts.reshape(len(classes), -1), *axes),
        models=models,
        complexity=evidence.complexity(trial),
        features=features,
        rows=rows.frame_for(space.dataset, columns, space.order, classes),
        test_rows=test_rows,
        info=space.info,
    )
    leaks = features["leaks"].to_numpy()
    without = evidence.error_without(trial, leaks, groups) if leaks.any() else None
    grounds = evidence.Evidence(trial, outcome, groups is not None, test_wrong, without)
    return replace(found, details=findings(found, grounds))


def _noise(trial: Trial, scores: Scores) -> tuple[NoiseModel, np.ndarray]:
    """`NoiseModel.fit` without copies, which would make one odd row look like a common mistake."""
    distinct, back = trial.copies.distinct(trial.labels)
    if len(distinct) == len(back):
        return NoiseModel.fit(scores.logits, trial.labels, trial.rng(5))
    model, posterior = NoiseModel.fit(scores.logits[:, distinct], trial.labels[distinct], trial.rng(5))
    return model, posterior[back]


def _test_rows(
    trial: Trial, test: Dataset, scores: Scores, noise: NoiseModel, thresholds: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The test rows' table; and which were predicted wrongly, of those that have a label and are new."""
    space, labels = trial.space, test.labels
    points = space.points_of(test)
    nearest = space.search(space.points[space.first], points)
    logits = trial.panel.predict(points, nearest.index).logits
    posterior = noise.posterior(logits, np.where(labels < trial.panel.n_classes, labels, -1))
    columns = rows.label_columns(trial, posterior, labels, thresholds)
    columns |= rows.new_neighbour_columns(space, trial.copies, nearest)
    pool = fit_pool(scores.logits, trial.labels, np.arange(len(trial.labels)), trial.rng(3))
    counted = (labels >= 0) & ((columns["duplicate_of"] < 0) | trial.copies.by_chance)
    wrong = (pool(logits).argmax(axis=1) != labels)[counted]
    return rows.frame_for(test, columns, np.arange(len(labels)), test.classes), wrong if len(wrong) else None
