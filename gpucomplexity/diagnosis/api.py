"""`diagnose`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Unpack

from gpucomplexity_backends import on_device

from ..docstrings import documents_keywords
from ..errors import InputError
from ..options import DiagnoseKeywords, Settings, sort_keywords
from . import inputs
from .checking.answers import read_checked
from .columns import read_input
from .driver import Plan, run_diagnosis
from .features import Features
from .learners import LEARNERS
from .learners.user import UserProbabilities
from .limits import check_size
from .new_rows import described
from .problem import Problem, tasks_of
from .result import Diagnosis, MultilabelDiagnosis
from .running import runner_for
from .structure.choice import Declared
from .structure.names import unquoted
from .timing import first_guess


@documents_keywords(DiagnoseKeywords)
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
    groups_test: Any = None,
    time: Any = None,
    cv: Any = None,
    scoring: str | None = None,
    estimators: Any = None,
    checked: Any = None,
    **options: Unpack[DiagnoseKeywords],
) -> Diagnosis | MultilabelDiagnosis:
    """Estimate the error that is within reach on a table, and find what stands in the way.

    Several base learners are cross-validated and stacked, with duplicates and groups kept in one fold. Checks then
    look for wrong labels, leaks and the like, and say what to do next. Unlike the measures, it uses dates, free text
    and which values are missing. X may also be a list of texts.

    Parameters
    ----------
    {X}
    {y}
    groups : array-like of shape (n_rows,), default=None
        Each row's patient, speaker, site or the like. Nothing is then learned from a row's own group. If it is a
        column of X, name it in `drop` too.
    X_test : array-like of shape (n_test_rows, n_features), default=None
        Test rows, to check against X for duplicates and for a shift. Nothing is learned from them.
    y_test : array-like of shape (n_test_rows,), default=None
        Their targets, if there are any.
    probabilities : array-like of shape (n_rows, n_classes), default=None
        Your own model's out-of-fold probabilities, with the classes in sorted order or as a frame's columns. They
        join the stack, but not the learning curve or the predictions of the test rows. For classification only.
        They stay out of a harder split that `diagnose` finds by itself.
    {task}
    groups_test : array-like of shape (n_test_rows,), default=None
        The groups of the test rows. Any that X has too are a leak. By default it is the column of X_test that
        `groups` came from, if there is one.
    time : array-like of shape (n_rows,), default=None
        When each row was recorded, as dates or numbers. Later rows are then predicted from earlier ones alone.
    cv : int, scikit-learn splitter or iterable of (train, test) pairs, default=None
        A number of stratified random folds, which keep `groups` whole, or your own splits, as for `cross_val_score`.
        A row that several splits test counts in the first, and no split trains on a duplicate of its test rows. By
        default the split follows `time` and `groups`. Without them it is 5 random folds, or 10 under 500 rows, unless
        hidden groups, a date, the order of the rows or interpolated rows make another split clearly harder.
    scoring : str, default=None
        The metric that the verdict, the learning curve and the ranking of learners go by: 'error', 'balanced_error',
        'roc_auc', 'average_precision' or 'log_loss'; for regression 'error', 'rmse' or 'mae'. By default 'error',
        or 'average_precision' for two classes of which one has under a tenth of the rows.
    estimators : estimator, list or dict of estimators, default=None
        Your own scikit-learn estimators or pipelines, which join the stack. They are fitted on the rows of X as you
        gave them, without the columns that were left out.
    checked : Series or dict, default=None
        The right labels of rows that you have checked, indexed as `Diagnosis.rows`; a missing value is no answer. They
        improve `p_wrong` and the suspects. Those of `Diagnosis.to_check` also give the `noise_rate`. For several
        labels, pass a frame with a column for each.
    {keywords}

    Returns
    -------
    Diagnosis
        It prints its findings. For regression it is a `RegressionDiagnosis`. For several labels it is a
        `MultilabelDiagnosis`, which maps each label to its own.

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
    scoring = inputs.checked_scoring(scoring, task)
    table = read_input(X, y, cleaning, task=task)
    dataset = table.dataset
    check_size(table, scoring)
    noun = None if groups is None else unquoted(inputs.name_of(groups) or "group")
    test = inputs.checked_test_table(X_test, y_test, table)
    group_codes = inputs.checked_groups(groups, dataset)
    if test is not None:
        test = described(test, X_test, groups_test, table, X, groups, "groups_test")
    elif groups_test is not None:
        raise InputError("groups_test is given without X_test; pass the test rows too")
    test_targets = [] if test is None else inputs.checked_test_targets(y_test, test.dataset, y, dataset)
    taken = {learner.name for learner in LEARNERS} | {UserProbabilities.name}
    own_learners = inputs.checked_estimators(estimators, X, X_test, table, taken)
    if (given := inputs.checked_probabilities(probabilities, dataset)) is not None:
        own_learners.append(UserProbabilities(given))
    answers = read_checked(checked, dataset)
    cv = inputs.checked_cv(cv, X, dataset, group_codes)
    time = inputs.checked_time(time, dataset)

    labels = dataset.outcomes.labels if dataset.outcomes else ()
    with runner_for([dataset] * max(len(labels), 1), resources) as runner:
        features = Features(table, test, settings, runner)
        group = None if group_codes is None else group_codes[features.order]
        time = None if time is None else time._replace(values=time.values[features.order])
        plan = Plan(Declared(cv, noun, time), scoring, own_learners)
        answers = [None if each is None else each[features.order] for each in answers]
        diagnoses = []
        for at, each in enumerate(tasks_of(features, scoring)):
            runner.progress.plan(first_guess(features, each))
            problem = Problem.of(features, each, group)
            runner.progress.next_part()
            diagnoses.append(run_diagnosis(problem, plan, test_targets[at] if test_targets else None, answers[at]))
    if not labels:
        return diagnoses[0]
    counts = {label: each.info.class_counts[1] for label, each in zip(labels, diagnoses)}
    info = replace(features.info, settings=features.info.settings | {"task": task}, class_counts=counts)
    return MultilabelDiagnosis(dict(zip(labels, diagnoses)), info)
