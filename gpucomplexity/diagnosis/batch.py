"""`check`, which compares new rows with the training rows and trains no model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from gpucomplexity_backends import on_device

from ..data.validation.names import counted
from ..docstrings import documents_keywords
from ..errors import InputError
from ..options import CheckKeywords, sort_keywords
from . import inputs
from .checks.duplicate_rows import DuplicateRows
from .checks.shared_rows import SharedRows
from .checks.shift import CleanTestRows, Shift
from .column_shift import ColumnChange, column_changes
from .columns import read_input, read_test_input
from .duplicates import Duplicates, match_test_rows, repeated_test_rows
from .features import Features
from .finding import SEVERITIES, Finding, findings_html, findings_text
from .groups import Groups
from .limits import MIN_ROWS
from .new_rows import described
from .running import runner_for

MAX_SEARCHED_CELLS = 10**10
"""Pairs of rows times coordinates. Past this, near duplicates are first looked for in a sample of the new rows."""


@dataclass(frozen=True, repr=False, eq=False)
class BatchCheck:
    """What `check` found in a batch of new rows.

    Attributes
    ----------
    ok : bool
        Whether no finding is an alarm.
    details : tuple of Finding
        The findings, each in its parts: the alarms, the warnings, and then the notes.
    findings : list of str
        The same as sentences.
    columns : DataFrame
        A row for each change in a column: the `column`; the `kind`, which is 'missing values', 'categories', 'unit'
        or 'distribution'; the least `share` of the new rows that it affects; and a `sentence`.
    rows : DataFrame
        A row for each row of X_new, with its index: the position in X of the row that it is a `duplicate_of`, and
        whether it is `in_known_group`, if its groups are known.
    n_training_rows : int
        The number of rows of X that were used.
    """

    details: tuple[Finding, ...]
    columns: pd.DataFrame
    rows: pd.DataFrame
    n_training_rows: int

    @property
    def ok(self) -> bool:
        """Whether no finding is an alarm."""
        return all(finding.severity != "alarm" for finding in self.details)

    @property
    def findings(self) -> list[str]:
        """What was found, with its evidence and a next step."""
        return [str(finding) for finding in self.details]

    def _heading(self) -> str:
        sizes = f"{counted(len(self.rows), 'test row')} against {counted(self.n_training_rows, 'training row')}"
        return f"Check of {sizes}: {'no alarm' if self.ok else 'alarm'}"

    def __repr__(self) -> str:
        return findings_text(self._heading(), self.details)

    def _repr_html_(self) -> str:
        return findings_html(self._heading(), self.details)


@documents_keywords(CheckKeywords)
@on_device
def check(
    X: Any, X_new: Any, groups: Any = None, groups_new: Any = None, **options: Unpack[CheckKeywords]
) -> BatchCheck:
    """Check new rows against the training rows for duplicates, shared groups and a shift.

    These are the checks that `diagnose` makes of `X_test`, and the findings call the new rows the test set. No model
    is trained and no label is needed, so it is quick enough for each new batch.

    Parameters
    ----------
    {X}
    X_new : array-like of shape (n_new_rows, n_features)
        The new rows, with the columns of X.
    groups : array-like of shape (n_rows,), default=None
        The patient, speaker, site or the like of each row of X. If it is a column of X, name it in `drop` too.
    groups_new : array-like of shape (n_new_rows,), default=None
        The same for the new rows. By default it is the column of X_new that `groups` came from, if there is one.
    {keywords}

    Returns
    -------
    BatchCheck
        It prints its findings, and `ok` says that none is an alarm.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> check(X[::2], X[1::2]).ok
    True
    >>> found = check(X[::2], X[1::2].assign(proline=X["proline"] / 1000))
    >>> found.ok, found.columns[["column", "kind"]].to_numpy().tolist()
    (False, [['proline', 'unit']])
    """
    cleaning, settings, resources = sort_keywords(options, CheckKeywords)
    table = read_input(X, None, cleaning, need_target=False)
    n_rows = len(table.dataset.rows)
    if n_rows < MIN_ROWS:
        raise InputError(f"X has {counted(n_rows, 'row')}; comparing others with it takes at least {MIN_ROWS}")
    group = inputs.checked_groups(groups, table.dataset)
    try:
        test = read_test_input(X_new, table)
    except InputError as error:
        raise InputError(str(error).replace("X_test", "X_new"), argument=error.argument) from None
    test = described(test, X_new, groups_new, table, X, groups, "groups_new")
    with runner_for([table.dataset], replace(resources, progress=False)) as runner:
        features = Features(table, test, settings, runner)
        return _compare(features, None if group is None else group[features.order])


def _compare(features: Features, group: np.ndarray | None) -> BatchCheck:
    test = features.test
    assert test is not None
    n_rows = features.n_rows
    is_searched = n_rows * (n_rows + len(features.test_rows)) * len(features.feature_of) <= MAX_SEARCHED_CELLS
    duplicates = Duplicates.of(features, is_searched=is_searched)
    matches = match_test_rows(features, duplicates, is_searched=is_searched)
    groups = Groups.of(
        duplicates.duplicate_set if group is None else group, duplicates.duplicate_set, np.zeros(n_rows, np.int64)
    )
    changes = column_changes(features, groups)
    findings = [*SharedRows().duplicates(matches.duplicate_of), *SharedRows().groups(test.known_groups)]
    if shift := Shift().in_features(features, groups, changes):
        findings.append(shift)
    if not findings:
        findings.append(CleanTestRows().all_clear(features, matches.coincides))
    findings += DuplicateRows().among_test_rows(repeated_test_rows(features))
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))

    rows = pd.DataFrame({"duplicate_of": pd.arrays.IntegerArray(matches.duplicate_of, matches.duplicate_of < 0)})
    if test.known_groups is not None and test.known_groups.group is not None:
        rows["in_known_group"] = pd.array(test.known_groups.group >= 0, dtype="boolean")
    rows = rows.set_axis(test.dataset.rows).reindex(range(test.dataset.input_shape[0]))
    if test.dataset.index is not None:
        rows = rows.set_axis(test.dataset.index)
    return BatchCheck(tuple(findings), pd.DataFrame(changes, columns=list(ColumnChange._fields)), rows, n_rows)
