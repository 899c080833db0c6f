"""What `diagnose` returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.labels import decode_label, encode_labels, label_names
from ..results import Info, Result
from ..results.base import NOTEBOOK_ROWS
from ..results.markup import folded, table_html
from ..results.storage import expect
from . import saved
from .checking.sample import rows_to_check
from .cleaning import Cleaned, cleaned, planned_changes
from .finding import Finding, findings_html, findings_text
from .splits import Folds


def _table() -> Any:
    return field(default_factory=pd.DataFrame)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Diagnosis(Result):
    """The error within reach on a table, and what stands in the way.

    A figure that the task does not have is NaN, and such a table is empty.

    Attributes
    ----------
    details : tuple of Finding
        The findings, each in its parts: the alarms, the verdict, the warnings, and then the notes.
    findings : list of str
        The same as sentences.
    error : float
        The stack's out-of-fold error against the labels as given. For regression it is the share of the target's
        variance that is unexplained, 1 - R^2, which can pass 1.
    error_interval : (float, float)
        A 95 % interval for it.
    split : str
        The split that `error` and every finding rest on, which is a row of `scores`: "random", "groups", "blocks",
        "forward", "originals" (without interpolated rows), or "custom" for the caller's splitter.
    scores : DataFrame
        A row for each split that was run, always with "random", and a column for each of the task's metrics.
    scoring : str
        The column of `scores` that the verdict and the advice go by.
    cv : Folds or None
        A scikit-learn splitter with the folds of `split`, for your own `cross_val_score`. A diagnosis that release
        0.2.0 saved has none.
    balanced_error : float
        The mean of the classes' errors.
    baseline_error : float
        The error of always naming the largest class.
    rmse : float
        For regression, the root mean squared error, in the target's units.
    noise_rate : float
        The estimated share of labels that are wrong. It is NaN unless the rows of `to_check` were checked, since X
        and y cannot tell it.
    noise_interval : (float, float)
        A 95 % interval for it.
    true_error : float
        The error of the same predictions against the true labels, as estimated from those checked rows.
    true_error_interval : (float, float)
        A 95 % interval for it.
    gain_from_doubling : float
        By how much twice the rows should lower `error`; NaN for too few rows to tell.
    learning_curve : DataFrame
        The `error`, and the metric `scoring`, by the number of training `rows`.
    models : DataFrame
        The same two figures for each base learner on its own, the best first.
    confusion : DataFrame
        How many rows with each label (down) were predicted as each class (across).
    probabilities : DataFrame of shape (n_rows, n_classes)
        The stack's out-of-fold probabilities, in the order of X. Past 30,000,000 cells and 47 classes its columns are
        sparse, with 0 for all but each row's 16 likeliest classes.
    complexity : DataFrame
        Four complexity measures of up to 2,000 distinct rows, beside their values with shuffled labels.
    features : DataFrame
        A row for each feature: its `importance` to a forest; what it `adds`, which is the rise in that forest's
        error when it is shuffled; the `error_alone` of a small tree on it; whether it is `constant`, is a `copy_of`
        an earlier feature, or `leaks`; and for regression its rank `correlation` with the target.
    left_out_leaks : tuple of str
        The columns that are no features, such as a row counter, and would leak if they were.
    segments : DataFrame
        Where the model fails: up to three rules on one or two columns, each with its `rule` and its number of `rows`.
        A rule is found on half of the groups. It has `held_out` rows in the other half, whose `error` stands beside
        the `error_elsewhere` in that half; for regression, `rmse` and `rmse_elsewhere`. ``rows["segment"]`` is the
        first rule that each row meets.
    rows : DataFrame
        A row for each row of X, with its index: the `label`, its `suggested_label`, the chance `p_wrong` that it is
        wrong, whether it is `suspect`, and whether it is `disputed`, that is, not the predicted class; what was
        `predicted`, and in which `fold`; the `nearest` other row, the `distance` to it, the first row that it is a
        `duplicate_of`, and whether it is an `outlier`, or `synthetic`, that is, interpolated. If rows were checked,
        `checked_label` has their right labels. For regression, `target`, `residual` and `standardised_residual` take
        the place of the first three, and nothing is `disputed`. A row that the split does not test has no prediction.
    suspects : DataFrame
        The part of `rows` that is worth checking, the most doubtful first.
    test_error : float or None
        The error on the rows of X_test that have a target and duplicate no row of X.
    test_rows : DataFrame or None
        As `rows`, for X_test. `nearest` and `duplicate_of` are rows of X.
    info : Info
        What was read, and the settings.
    """

    kind = "diagnosis"
    format_version = saved.FORMAT_VERSION
    details: tuple[Finding, ...] = ()
    error: float
    error_interval: tuple[float, float]
    split: str
    scores: pd.DataFrame
    scoring: str = "error"
    cv: Folds | None = None
    balanced_error: float = np.nan
    baseline_error: float = np.nan
    rmse: float = np.nan
    noise_rate: float = np.nan
    noise_interval: tuple[float, float] = (np.nan, np.nan)
    true_error: float = np.nan
    true_error_interval: tuple[float, float] = (np.nan, np.nan)
    gain_from_doubling: float
    learning_curve: pd.DataFrame = _table()
    models: pd.DataFrame
    confusion: pd.DataFrame = _table()
    probabilities: pd.DataFrame = _table()
    complexity: pd.DataFrame = _table()
    features: pd.DataFrame
    left_out_leaks: tuple[str, ...] = ()
    segments: pd.DataFrame = _table()
    rows: pd.DataFrame
    test_error: float | None = None
    test_rows: pd.DataFrame | None = None
    info: Info

    @property
    def findings(self) -> list[str]:
        """What was found, with its evidence and a next step."""
        return [str(finding) for finding in self.details]

    @property
    def suspects(self) -> pd.DataFrame:
        """The part of `rows` that is worth checking, the most doubtful first."""
        return self.rows.iloc[ranked_suspects(self.rows)]

    def to_check(self, count: int = 200) -> pd.DataFrame:
        """The rows whose labels to check next. Pass their right labels to `diagnose` as `checked`.

        They are a random sample that favours doubtful rows, and so is any start of the list. Once 200 of those are
        checked, half of the next rows extend the sample, and the others have the highest `p_wrong`.

        Parameters
        ----------
        count : int, default=200
            How many rows, at most.

        Returns
        -------
        DataFrame
            That part of `rows`, in the order in which to check it.
        """
        return rows_to_check(self, count)

    def clean(
        self,
        X: Any,
        y: Any,
        *,
        duplicates: bool = True,
        synthetic: bool = True,
        leaks: bool = True,
        checked: bool = True,
        suspects: str = "keep",
    ) -> Cleaned:
        """X and y without the faults that were found. A `DataWarning` says what was changed.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The table that was diagnosed, with its rows in the same order. It is not modified.
        y : array-like of shape (n_rows,)
            Its target.
        duplicates : bool, default=True
            Keep one row of each set of duplicates: one with the label that most of them have, or with the median
            target. Rows that only repeat by chance stay.
        synthetic : bool, default=True
            Drop the rows that were interpolated between others.
        leaks : bool, default=True
            Drop the columns that give the target away. Turn this off if they are known when you predict.
        checked : bool, default=True
            Put the labels that were checked in place of the given ones.
        suspects : {"keep", "drop", "relabel"}, default="keep"
            What to do with the `suspects` that were not checked. Many are only hard rows, without which a model grows
            overconfident. 'relabel' gives them their `suggested_label`, and needs classes.

        Returns
        -------
        Cleaned
            The pair (X, y), each of the type that was given. Its `kept` are the positions of the rows that stay,
            `dropped_columns` the names of the columns that went, and `changes` the sentences of the warning.
        """
        changes = planned_changes(
            self, duplicates=duplicates, synthetic=synthetic, leaks=leaks, checked=checked, suspects=suspects
        )
        return cleaned(self, X, y, changes)

    def to_frame(self) -> pd.DataFrame:
        """`rows`."""
        return self.rows

    def summary(self) -> pd.DataFrame:
        """The main figures."""
        figures = {"error": self.error, "error_low": self.error_interval[0], "error_high": self.error_interval[1]}
        if isinstance(self, RegressionDiagnosis):
            names = ["rmse", "gain_from_doubling", "test_error"]
        else:
            names = ["balanced_error", "baseline_error", "test_error", "noise_rate", "gain_from_doubling"]
            if not np.isnan(self.true_error):
                names.append("true_error")
        figures |= {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return pd.Series(figures).rename_axis("figure").to_frame("value")

    def heading(self) -> str:
        return f"Diagnosis of {self.info}"

    def __repr__(self) -> str:
        return findings_text(self.heading(), self.details)

    def _repr_html_(self) -> str:
        figures = folded("The figures", table_html(self.summary(), NOTEBOOK_ROWS))
        return findings_html(self.heading(), self.details, figures)

    def to_dict(self) -> dict[str, Any]:
        return saved.write_fields(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**saved.read_fields(cls, data))


class RegressionDiagnosis(Diagnosis):
    """The `Diagnosis` of a numeric target, which has the same attributes."""

    kind = "regression_diagnosis"


def ranked_suspects(rows: pd.DataFrame) -> np.ndarray:
    """The positions of the suspects in `rows` or `test_rows`: by falling `p_wrong`, or by the size of the residual."""
    doubt = rows["p_wrong"] if "p_wrong" in rows else rows.get("standardised_residual", rows["residual"]).abs()
    positions = np.flatnonzero(rows["suspect"])
    return positions[np.argsort(-doubt.to_numpy()[positions], kind="stable")]


@dataclass(frozen=True, repr=False, eq=False)
class MultilabelDiagnosis(Result, Mapping[Any, Diagnosis]):
    """A mapping from each label to its own `Diagnosis`.

    Attributes
    ----------
    info : Info
        What was read, and the settings.
    """

    kind = "multilabel_diagnosis"
    format_version = saved.FORMAT_VERSION
    _diagnoses: dict[Any, Diagnosis]
    info: Info

    def __getitem__(self, label: Any) -> Diagnosis:
        return self._diagnoses[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._diagnoses)

    def __len__(self) -> int:
        return len(self._diagnoses)

    def heading(self) -> str:
        return f"Diagnosis of {self.info}"

    def to_frame(self) -> pd.DataFrame:
        """Each label's `rows`, one after another."""
        return pd.concat([each.rows for each in self.values()], keys=list(self), names=["target"])

    def summary(self) -> pd.DataFrame:
        """The main figures of each label."""
        figures = [each.summary()["value"] for each in self.values()]
        return pd.DataFrame(figures, pd.Index(list(self), name="label"))

    def table(self) -> pd.DataFrame:
        """What is shown when it is printed: the `summary`, without the figures that no label has."""
        return self.summary().dropna(axis=1, how="all")

    def remarks(self) -> str:
        """Each label's verdict and alarms. An alarm that every label has is said once."""
        alarms = {
            label: [finding for finding in each.details if finding.severity == "alarm" and finding.topic != "verdict"]
            for label, each in self.items()
        }
        headlines = [[finding.headline for finding in own] for own in alarms.values()]
        common = [line for line in headlines[0] if len(self) > 1 and all(line in own for own in headlines)]
        lines = [
            f"{name}: {finding.headline}"
            for label, name in label_names(self).items()
            for finding in self[label].details
            if finding.topic == "verdict" or (finding in alarms[label] and finding.headline not in common)
        ]
        return "\n".join([*common, *lines])

    def to_dict(self) -> dict[str, Any]:
        diagnoses = [each.to_dict() for each in self.values()]
        return {"labels": encode_labels(self), "diagnoses": diagnoses, "info": self.info.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        labels = map(decode_label, expect(data["labels"], list))
        version = {"format_version": data["format_version"]}
        diagnoses = [Diagnosis.from_dict(expect(each, dict) | version) for each in data["diagnoses"]]
        by_label = dict(zip(labels, diagnoses, strict=True))
        info = Info.from_dict(data["info"])
        if not by_label or list(by_label) != list(info.class_counts):
            raise ValueError("it does not hold one diagnosis for each label")
        return cls(by_label, info)
