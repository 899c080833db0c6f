"""The steps from one problem to its diagnosis, for every task."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .checks import Evidence, run_checks
from .complexity import complexity_table
from .crossval import CrossValidation, refittable_part
from .feature_table import feature_table
from .holdout import Holdout
from .inputs import HoldoutTarget
from .leakage.search import names_of
from .learners import Learner
from .learning_curve import learning_curve, share_saved_by_doubling
from .probability_table import probability_table
from .problem import Problem
from .race import chosen_learners
from .result import Diagnosis, RegressionDiagnosis
from .row_tables import class_index, holdout_table, row_table
from .segments import find_segments
from .structure.choice import Declared, choose_split
from .suspects import find_suspects
from .tasks import Classification, Task
from .timing import checks_seconds, remaining_seconds

MAX_RARE_SHARE = 0.1
"""Of two classes, one with a smaller share is rare. The error then says little, so average precision is the default."""
MIN_RARE_ROWS = 5
"""Fewer rows have no average precision worth giving."""


@dataclass(frozen=True)
class Plan:
    """The caller's choices, checked."""

    split: Declared
    scoring: str | None
    own_learners: Sequence[Learner]


def run_diagnosis(
    problem: Problem, plan: Plan, test_target: HoldoutTarget | None, checked: np.ndarray | None = None
) -> Diagnosis:
    """Cross-validate, make the tables, and run the checks on all that. `checked` has true classes, or -1."""
    features = problem.features
    task = problem.task
    learners = [*chosen_learners(problem), *plan.own_learners]
    problem.schedule.plan(remaining_seconds(features, task, learners))
    choice = choose_split(problem, learners, plan.split)
    problem = choice.chosen.proposal.problem
    validation = choice.chosen.validation
    scoring = plan.scoring or _default_scoring(validation.task)
    refittable = refittable_part(problem, validation)
    curve = learning_curve(problem, refittable, scoring)
    problem.schedule.plan(checks_seconds(features, task))
    holdout = None if test_target is None else Holdout.of(problem, refittable, test_target)
    suspects = find_suspects(problem, validation, holdout, checked)
    scores = _score_table([trial.validation for trial in choice.trials.values()])
    by_feature, leakage = feature_table(problem, validation)
    segments = find_segments(problem, validation)
    fields = {
        "error": validation.error,
        "error_interval": validation.error_interval,
        "split": validation.folds.name,
        "scoring": scoring,
        "scores": scores,
        "cv": validation.folds.renumbered(features.position, features.dataset.input_shape[0]),
        "learning_curve": curve.drop(columns="smooth_loss"),
        "gain_from_doubling": share_saved_by_doubling(curve, features.n_rows) * refittable.error,
        "models": _model_table(validation, scoring),
        "features": by_feature,
        "left_out_leaks": tuple(names_of(leakage.left_out)),
        "rows": row_table(problem, validation, suspects.rows, choice.synthetic, checked, segments.of_row),
        "segments": segments.table,
        **suspects.figures,
    }
    if holdout is not None:
        fields["test_error"] = holdout.error
        fields["test_rows"] = holdout_table(problem, holdout, suspects.test_rows)
    if isinstance(task, Classification):
        diagnosis = Diagnosis(**fields, **_class_fields(problem, validation))
    else:
        info = replace(features.info, settings=features.info.settings | {"task": task.name})
        diagnosis = RegressionDiagnosis(**fields, rmse=validation.score("rmse"), info=info)
    return replace(
        diagnosis, details=run_checks(Evidence(problem, validation, choice, curve, holdout, leakage, diagnosis))
    )


def _default_scoring(task: Task) -> str:
    if not isinstance(task, Classification) or task.n_outputs > 2:
        return "error"
    rare_rows = np.bincount(task.y, minlength=2).min()
    return "average_precision" if MIN_RARE_ROWS <= rare_rows < MAX_RARE_SHARE * len(task.y) else "error"


def _score_table(validations: Sequence[CrossValidation]) -> pd.DataFrame:
    rows = [{metric: each.score(metric) for metric in each.task.metrics} for each in validations]
    return pd.DataFrame(rows, pd.Index([each.folds.name for each in validations], name="split"))


def _model_table(validation: CrossValidation, scoring: str) -> pd.DataFrame:
    """Each base learner's own error and `scoring`, the best first."""
    task = validation.task
    names = list(dict.fromkeys(validation.base.names))
    rows = []
    for name in names:
        predictions = validation.predictions_of(name)
        rows.append({"error": task.losses(predictions).mean(), scoring: task.score(scoring, predictions)})
    table = pd.DataFrame(rows, pd.Index(names, name="model"))
    return table.sort_values(scoring, ascending=not task.metrics[scoring].greater_is_better, kind="stable")


def _class_fields(problem: Problem, validation: CrossValidation) -> dict[str, Any]:
    """The fields of a `Diagnosis` that only classes have."""
    task = problem.task
    assert isinstance(task, Classification)
    tested = validation.task
    dataset = problem.features.dataset
    pairs = tested.y * task.n_outputs + validation.decisions.argmax(axis=1)
    counts = np.bincount(pairs, minlength=task.n_outputs**2).reshape(task.n_outputs, -1)
    positions = problem.features.position[validation.rows]
    labels, predicted, classes = (class_index(task.classes, name) for name in ("label", "predicted", "class"))
    probabilities = probability_table(validation.predictions, positions, dataset.input_shape[0], dataset.index, classes)
    class_counts = dict(zip(task.classes, np.bincount(task.y).tolist()))
    return {
        "balanced_error": validation.score("balanced_error"),
        "baseline_error": tested.score("error", tested.baseline()),
        "confusion": pd.DataFrame(counts, labels, predicted, copy=False),
        "probabilities": probabilities,
        "complexity": complexity_table(problem),
        "info": replace(problem.features.info, class_counts=class_counts),
    }
