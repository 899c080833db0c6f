"""Whether the test rows differ from the training rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import stdtrit

from ...data.validation.names import counted, listed
from ..column_shift import ColumnChange, column_changes
from ..features import Features
from ..finding import Finding
from ..groups import Groups
from ..holdout import Holdout
from ..intervals import wilson
from ..row_shift import row_shift
from ..tasks import Classification, Regression
from .base import Check, Evidence
from .words import amount, percent

MIN_ALARMING_SHARE = 0.05
MAX_SENTENCES = 5
MAX_NAMED_COLUMNS = 100
FEW_ROWS = 100


class Shift(Check):
    """The test rows differ from the training rows."""

    topic = "shift"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        if evidence.holdout is None:
            return
        error = _more_error(evidence.holdout, evidence.problem.groups)
        features = evidence.problem.features
        groups = evidence.problem.groups
        if found := self.in_features(features, groups, column_changes(features, groups), error):
            yield found
        elif error:
            noun = "labels" if isinstance(evidence.problem.task, Classification) else "targets"
            yield self.finding(
                "alarm",
                f"The test set's {noun} seem to differ from those in training.",
                f"{error} No shift was found in its features.",
                f"Check that its {noun} are in the order of its rows, and were made in the same way.",
            )

    def in_features(
        self, features: Features, groups: Groups, changes: Sequence[ColumnChange], error: str = ""
    ) -> Finding | None:
        """The finding on the `changes` in columns, and on whole rows. `error` is a further sentence."""
        vector_of = {features.names[at]: name for name, parts in features.dataset.vectors.items() for at in parts}
        names = list(dict.fromkeys(vector_of.get(change.column, change.column) for change in changes))
        sentences = [change.sentence for change in changes[:MAX_SENTENCES]]
        is_large = any(change.share >= MIN_ALARMING_SHARE for change in changes)
        has_faults = any(change.kind != "distribution" for change in changes)
        # One coordinate of an embedding means nothing to a reader.
        is_wide = len(features.names) > MAX_NAMED_COLUMNS and len(changes) > MAX_SENTENCES
        are_coordinates = not has_faults and (is_wide or all(change.column in vector_of for change in changes))
        in_rows = row_shift(features, groups) if are_coordinates or not is_large else ""
        if not changes and not in_rows:
            return None
        where = f" in {listed(names)}" if names else ", though in no single column"
        step = "Check how the test rows were exported. If they are right, train on rows like them."
        if are_coordinates and in_rows:
            step = "Train on rows like the test set's; if it holds new subjects or sites, pass those as groups."
            sentences = [f"At least {counted(len(changes), 'feature')} moved."] if changes else []
            where = "" if len(names) > MAX_SENTENCES else where
        elif all(change.kind != "distribution" for change in changes):
            step = "Check how the test rows were exported, and write them as the training rows are written."
        return self.finding(
            "alarm" if is_large or in_rows or error else "warning",
            f"The test set differs from the training rows{where}.",
            " ".join(filter(None, [*sentences, in_rows, error])),
            step,
            columns=len(names),
        )


class CleanTestRows(Check):
    """No leak and no shift was found in the test rows."""

    topic = "test"

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        holdout = evidence.holdout
        if holdout is not None and not evidence.found("test leak") and not evidence.found("shift"):
            labels = "It has no targets, so its error is unknown."
            if holdout.error is not None:
                labels = f"Its error is {percent(holdout.error)}."
            elif holdout.is_scored.any():
                labels = ""
            yield self.all_clear(evidence.problem.features, holdout.coincides, labels, "Keep it for the final score.")

    def all_clear(self, features: Features, coincides: np.ndarray, labels: str = "", step: str = "") -> Finding:
        """What was checked, and what was not."""
        assert features.test is not None
        known = features.test.known_groups
        told = ["No row duplicates a training row"]
        if coincides.any():
            told = [f"Chance explains the {counted(int(coincides.sum()), 'row')} with an equal in training"]
        if known is not None and known.group is not None:
            told.append("no group is in both")
        told.append("no column differs clearly" + (", apart from dates" if features.table.dates else ""))
        sentences = [f"{', '.join(told[:-1])}, and {told[-1]}.", labels]
        if known is not None and known.group is None:
            sentences.append(f"Its groups may be those of training: give it their column, or pass {known.keyword}.")
        if len(coincides) < FEW_ROWS:
            sentences.append(f"With only {counted(len(coincides), 'row')}, all but a large shift would be missed.")
        headline = "No duplicates of training rows and no shift were found in the test set."
        return self.finding("note", headline, " ".join(filter(None, sentences)), step)


def _more_error(holdout: Holdout, groups: Groups) -> str:
    """A sentence, if the interval of the test error lies above that of the same learners in cross-validation.

    The test rows count as if their groups were as large as the table's.
    """
    if holdout.error is None:
        return ""
    validation = holdout.validation
    task = validation.task
    losses = holdout.losses
    n = max(len(losses) * groups.count / len(groups.group), 1)
    if not isinstance(task, Regression):
        is_higher = wilson(losses.mean(), n)[0] > validation.error_interval[1]
        told = f"Its error is {percent(holdout.error)}, against {percent(validation.error)} in cross-validation."
        return told if is_higher else ""
    low = losses.mean() - stdtrit(max(n - 1, 1), 0.975) * losses.std(ddof=1) / np.sqrt(n)
    if low <= validation.error_interval[1] * task.y.var():
        return ""
    own = amount(task.deviation * np.sqrt(losses.mean()))
    return f"Its root mean squared error is {own}, against {amount(validation.score('rmse'))} in cross-validation."
