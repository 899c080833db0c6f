"""Which labels, or numeric targets, are worth checking at their source."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpucomplexity_backends.blas import blas

from .base_scores import BaseScores
from .candidates import Candidates, majority_class
from .checking.conclusions import conclude
from .checking.sample import MIN_SAMPLE, Queue
from .checking.true_classes import Clues
from .crossval import CrossValidation
from .groups import codes_of
from .holdout import Holdout
from .label_noise import NoiseModel
from .metrics import class_errors
from .problem import Problem
from .residuals import suspect_targets
from .shortlist_noise import ShortlistNoise
from .shortlists import Predictions, Shortlist, probability_of
from .tasks import Regression

MIN_EXAMPLES = 5
"""Too little is known of a class with fewer distinct rows for any of them to be suspected."""
MIN_RECALL = 0.05
"""A class is recognised if at least this share of it is predicted rightly."""
MIN_SUSPICION = 0.2
NEAR_CERTAINTY = 0.9
VOTE_ODDS = 4.0
"""Among duplicates whose labels differ, each further vote makes a class so many times as likely."""

Columns = dict[str, np.ndarray]
Model = NoiseModel | ShortlistNoise


class Suspects(NamedTuple):
    """Columns for the public tables. Those whose names end in "label" hold class numbers."""

    rows: Columns
    """For the cross-validation's tested rows."""
    test_rows: Columns
    figures: dict[str, Any]
    """Fields of the `Diagnosis`."""


def find_suspects(
    problem: Problem, validation: CrossValidation, holdout: Holdout | None, checked: np.ndarray | None = None
) -> Suspects:
    """`checked` has the true class of each of the problem's rows, or -1."""
    with blas.at_most(1):
        if isinstance(validation.task, Regression):
            return Suspects(*suspect_targets(problem, validation, holdout), {})
        return _suspect_labels(problem, validation, holdout, checked)


class _Beliefs(NamedTuple):
    """What is known of some rows' true classes. The arrays are (rows, columns) probabilities."""

    candidates: Candidates
    predictions: np.ndarray
    posterior: np.ndarray


def _suspect_labels(
    problem: Problem, validation: CrossValidation, holdout: Holdout | None, checked: np.ndarray | None
) -> Suspects:
    labels = validation.task.y
    duplicate_set = codes_of(validation.groups.duplicate_set)
    # Duplicates count once, or one odd row would look like a common mistake.
    observation = codes_of(duplicate_set * validation.task.n_outputs + labels)
    distinct = np.unique(observation, return_index=True)[1]
    is_plain = len(distinct) == len(labels)

    def fit(base: BaseScores) -> tuple[Model, np.ndarray]:
        """The model of noise, and its posterior for every row."""
        rng = problem.rng("label noise")
        rows = slice(None) if is_plain else distinct
        if base.listed is not None:
            model = ShortlistNoise.fit(base.take(rows), labels[rows], rng)
            return model, model.posterior(base, labels)
        dense_model, posterior = NoiseModel.fit(base.values[:, rows], labels[rows], rng)
        return dense_model, posterior if is_plain else posterior[observation]

    model, posterior = fit(validation.base)
    candidates, predictions, posterior = _beliefs(validation.predictions, posterior, labels, duplicate_set)
    own = candidates.column_of(labels)
    p_wrong = _p_wrong(posterior, own)
    thresholds = _thresholds(validation, p_wrong, labels[distinct])
    test_columns = {}
    if holdout is not None:
        if holdout.validation is not validation:
            model = fit(holdout.validation.base)[0]
        test_columns = _test_columns(model, holdout, thresholds)

    votes = candidates.counts(labels, duplicate_set)
    is_contested = np.count_nonzero(votes, axis=1) > 1
    posterior[is_contested] = _by_vote(votes[is_contested], predictions[is_contested])
    is_outvoted = candidates.likeliest(posterior) != labels
    suspect = np.where(is_contested, is_outvoted, p_wrong >= thresholds[labels])
    columns = _label_columns(candidates, posterior, labels, own, suspect)
    # The model's figures are far too low where mistakes are not random. Beside them, even a vote's winner would be
    # among the most doubtful rows.
    np.minimum(columns["p_wrong"], p_wrong, out=columns["p_wrong"], where=~is_outvoted)
    figures: dict[str, Any] = {}
    if checked is not None and (checked[validation.rows] >= 0).any():
        checked = checked[validation.rows]
        settled = _settled_columns(candidates, labels, checked, duplicate_set)
        is_settled = settled["suggested_label"] >= 0
        if np.count_nonzero(checked >= 0) >= min(MIN_SAMPLE, len(labels)):  # fewer say too little of the other rows
            beliefs = _Beliefs(candidates, predictions, posterior)
            columns, figures = _after_checking(problem, validation, beliefs, votes, checked, is_settled)
        columns = {name: np.where(is_settled, settled[name], columns[name]) for name in columns}
    columns["disputed"] = labels != validation.decisions.argmax(axis=1)
    return Suspects(columns, test_columns, figures)


def _beliefs(
    predictions: Predictions, posterior: np.ndarray, labels: np.ndarray, duplicate_set: np.ndarray | None = None
) -> _Beliefs:
    """From the stack's predictions, and the model of noise's posterior in the same form."""
    if not isinstance(predictions, Shortlist):
        return _Beliefs(Candidates(posterior.shape[1]), predictions, posterior)
    listed = predictions.listed
    majority = None if duplicate_set is None else majority_class(labels, duplicate_set)
    candidates = Candidates.of_shortlists(listed, labels, majority)
    return _Beliefs(
        candidates,
        candidates.gathered(listed, predictions.probabilities, probability_of(predictions, labels)),
        candidates.gathered(listed, posterior, posterior[:, -1] * (labels >= 0)),
    )


def _thresholds(validation: CrossValidation, p_wrong: np.ndarray, distinct_labels: np.ndarray) -> np.ndarray:
    """(classes,): from which `p_wrong` on a label is suspect, if no row was checked.

    In a class that is never recognised all labels look doubtful, so there it takes near certainty.
    """
    n_classes = validation.task.n_outputs
    recall = np.zeros(n_classes)
    errors = class_errors(validation.task.y, validation.decisions.argmax(axis=1))
    recall[: len(errors)] = 1 - errors
    thresholds = np.where(recall >= MIN_RECALL, best_cut(p_wrong), NEAR_CERTAINTY)
    has_examples = np.bincount(distinct_labels, minlength=n_classes) >= MIN_EXAMPLES
    return np.where(has_examples & validation.is_learned, thresholds, np.inf)


def best_cut(p_wrong: np.ndarray) -> float:
    """The cut that gives the greatest expected F1, which is half of that F1 (Lipton et al.); or `MIN_SUSPICION`."""
    falling = np.sort(p_wrong)[::-1]
    half_f1 = falling.cumsum() / (np.arange(1, len(falling) + 1) + falling.sum())
    return float(half_f1.max(initial=MIN_SUSPICION))


def _by_vote(votes: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The (rows, classes) posterior of duplicates whose labels differ. The prediction is worth less than one vote."""
    lead = votes - votes.max(axis=1, keepdims=True) + 0.99 * predictions
    odds = np.where(votes > 0, VOTE_ODDS**lead, 0)
    return odds / odds.sum(axis=1, keepdims=True)


def _settled_columns(
    candidates: Candidates, labels: np.ndarray, checked: np.ndarray, duplicate_set: np.ndarray
) -> Columns:
    """The columns of the checked rows and of their duplicates. In all other rows, the suggested label is -1."""
    is_checked = checked >= 0
    answers = candidates.counts(checked, duplicate_set)
    answers[is_checked] = candidates.column_of(checked)[is_checked, None] == np.arange(candidates.n_columns)
    n_answers = answers.sum(axis=1, keepdims=True)
    p_wrong = _p_wrong(answers / np.maximum(n_answers, 1), candidates.column_of(labels))
    suspect = p_wrong >= 0.5
    answer = np.where(is_checked, checked, majority_class(checked, duplicate_set))
    suggested = np.where(n_answers[:, 0] > 0, np.where(suspect, answer, labels), -1)
    return {"suggested_label": suggested, "p_wrong": p_wrong, "suspect": suspect}


def _after_checking(
    problem: Problem,
    validation: CrossValidation,
    beliefs: _Beliefs,
    votes: np.ndarray,
    checked: np.ndarray,
    is_settled: np.ndarray,
) -> tuple[Columns, dict[str, Any]]:
    """The figures, and the columns of the rows that are not settled, from the tested rows' `checked` classes."""
    features = problem.features
    labels = validation.task.y
    candidates = beliefs.candidates
    p_label = probability_of(validation.predictions, labels)
    queue = Queue.of(p_label, features.position[validation.rows], features.settings.random_state)
    inputs = features.inputs[: len(labels)] if len(labels) == features.n_rows else features.inputs[validation.rows]
    neighbours = features.graph.nearest_among(validation.rows) if candidates.classes is None else None
    clues = Clues(inputs, votes / votes.sum(axis=1, keepdims=True), beliefs.predictions, beliefs.posterior, neighbours)
    own, predicted, answer = map(candidates.column_of, (labels, validation.decisions.argmax(axis=1), checked))
    posterior, figures = conclude(clues, own, predicted, answer, queue.sample(checked >= 0), problem.rng("checking"))
    p_wrong = _p_wrong(posterior, own)
    suspect = p_wrong >= best_cut(p_wrong[~is_settled])
    # A suspect's own label may still be its likeliest class, and replacing it would then add mistakes.
    suggested = np.where(suspect, candidates.likeliest(posterior), labels)
    return {"suggested_label": suggested, "p_wrong": p_wrong, "suspect": suspect}, figures


def _test_columns(model: Model, holdout: Holdout, thresholds: np.ndarray) -> Columns:
    labels = holdout.target.y
    known = np.where(labels < len(thresholds), labels, -1)
    if isinstance(model, ShortlistNoise):
        posterior = model.posterior(holdout.base, known)
    else:
        posterior = model.posterior(holdout.base.values, known)
    candidates, _, posterior = _beliefs(holdout.predictions, posterior, known)
    own = candidates.column_of(known)
    columns = _label_columns(candidates, posterior, labels, own, _p_wrong(posterior, own) >= thresholds[known])
    return columns | {"disputed": (labels >= 0) & (labels != holdout.predictions.argmax(axis=1))}


def _p_wrong(posterior: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The posterior's mass outside each row's `own` column; NaN where that is -1."""
    is_own = own[:, None] == np.arange(posterior.shape[1])
    return np.where(own >= 0, np.where(is_own, 0, posterior).sum(axis=1).clip(0, 1), np.nan)


def _label_columns(
    candidates: Candidates, posterior: np.ndarray, labels: np.ndarray, own: np.ndarray, suspect: np.ndarray
) -> Columns:
    """What the `posterior` says of `labels`, which are in the columns `own`. Unless suspect, a label is kept."""
    p_wrong = _p_wrong(posterior, own)
    is_own = own[:, None] == np.arange(posterior.shape[1])
    likeliest_other = candidates.likeliest(np.where(is_own, -1, posterior))
    suggested = np.where(suspect | np.isnan(p_wrong), likeliest_other, labels)
    return {"suggested_label": suggested, "p_wrong": p_wrong, "suspect": suspect}
