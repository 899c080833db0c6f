"""What `diagnose` returns for a numeric target, and for several labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from ..data.labels import decode_label, encode_labels, label_names
from ..results import Info, Result
from ..results.storage import expect, numbers
from .correlations import LEAK
from .result import Diagnosis, Finding, Findings
from .saved import read_column, read_index, written_index

ROWS: dict[str, type] = {"target": float, "predicted": float, "residual": float, "suspect": bool}
TABLES: dict[str, dict[str, type]] = {
    "models": {"error": float},
    "features": {"importance": float, "correlation": float, "leaks": bool},
    "rows": ROWS,
    "test_rows": ROWS | {"nearest": int, "distance": float, "duplicate_of": int, "outlier": bool},
}
"""The whole numbers are positions of rows, saved with -1 for none."""
ALARMS = ("leak", "test leak", "shift")


@dataclass(frozen=True, repr=False, eq=False)
class RegressionDiagnosis(Findings):
    """The share of a numeric target's variance that is beyond reach. docs/tasks.md defines the tables' columns."""

    kind = "regression_diagnosis"
    error: float
    """The held-out 1 - R^2 of a pool of good models."""
    error_interval: tuple[float, float]
    """A 95 % interval for it."""
    rmse: float
    """The pool's root mean squared error, in the target's units."""
    gain_from_doubling: float
    """By how much twice the rows should lower the error."""
    models: pd.DataFrame
    features: pd.DataFrame
    rows: pd.DataFrame
    info: Info
    details: tuple[Finding, ...] = ()
    test_error: float | None = None
    """The mean squared error on the rows of X_test that have a target and copy no row of X, over y's variance."""
    test_rows: pd.DataFrame | None = None

    @property
    def suspects(self) -> pd.DataFrame:
        """The part of `rows` whose targets are worth checking, the farthest from its prediction first."""
        rows = self.rows[self.rows["suspect"].to_numpy()]
        return rows.iloc[(-rows["residual"].abs().to_numpy()).argsort(kind="stable")]

    def to_frame(self) -> pd.DataFrame:
        """`rows`."""
        return self.rows

    def summary(self) -> pd.DataFrame:
        """The main figures."""
        figures = {"error": self.error, **dict(zip(("error_low", "error_high"), self.error_interval))}
        figures |= {"rmse": self.rmse, "gain_from_doubling": self.gain_from_doubling}
        figures |= {} if self.test_error is None else {"test_error": self.test_error}
        return pd.Series(figures).rename_axis("figure").to_frame("value")

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = {name: float(value) for name, value in self.summary()["value"].items()}
        for name, kinds in TABLES.items():
            if (frame := getattr(self, name)) is not None:
                filled = frame.fillna({column: -1 for column, kind in kinds.items() if kind is int})
                data[name] = filled.to_dict("list") | {"index": written_index(frame.index)}
        return data | {"findings": [one._asdict() for one in self.details], "info": self.info.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        names = "error", "error_low", "error_high", "rmse", "gain_from_doubling"
        error, low, high, rmse, gain = numbers([data[name] for name in names]).tolist()
        details = tuple(Finding(*(expect(one[part], str) for part in Finding._fields)) for one in data["findings"])
        if not details or not 0 <= low <= error <= high:
            raise ValueError("it has no findings, or its error is not in its interval")

        def table(name: str) -> Any:
            frame = pd.DataFrame(
                {column: read_column(data[name][column], kind) for column, kind in TABLES[name].items()},
                read_index(data[name]["index"]),
            )
            positions = frame.select_dtypes(int).astype("Int64")
            return frame.assign(**{column: cells.mask(cells < 0) for column, cells in positions.items()})

        by_correlation = (abs(numbers(data["features"]["correlation"])) >= LEAK).tolist()  # as release 0.2.0 told them
        data = data | {"features": {"leaks": by_correlation} | data["features"]}
        models, features, rows = map(table, ("models", "features", "rows"))
        test = expect(data.get("test_error"), float, type(None)), table("test_rows") if "test_rows" in data else None
        return cls(error, (low, high), rmse, gain, models, features, rows, Info.from_dict(data["info"]), details, *test)


@dataclass(frozen=True, repr=False, eq=False)
class MultilabelDiagnosis(Result, Mapping[Any, Diagnosis]):
    """A mapping from each label to its own `Diagnosis`."""

    kind = "multilabel_diagnosis"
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
        return pd.concat([one.rows for one in self.values()], keys=list(self), names=["target"])

    def summary(self) -> pd.DataFrame:
        """The main figures of each label."""
        figures = [one.summary()["value"] for one in self.values()]
        return pd.DataFrame(figures, pd.Index(list(self), name="label"))

    def remarks(self) -> str:
        """Each label's verdict, and any leak or shift. What is found for every label is said once."""
        alarms = [[one.headline for one in found.details if one.topic in ALARMS] for found in self.values()]
        common = [line for line in alarms[0] if len(self) > 1 and all(line in own for own in alarms)]
        lines = (
            f"{name}: {finding.headline}"
            for label, name in label_names(self).items()
            for finding in self[label].details
            if finding.topic in ("verdict", *ALARMS) and finding.headline not in common
        )
        return "\n".join([*common, *lines])

    def to_dict(self) -> dict[str, Any]:
        diagnoses = [one.to_dict() for one in self.values()]
        return {"labels": encode_labels(self), "diagnoses": diagnoses, "info": self.info.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        labels, info = map(decode_label, expect(data["labels"], list)), Info.from_dict(data["info"])
        diagnoses = dict(zip(labels, map(Diagnosis.from_dict, data["diagnoses"]), strict=True))
        if not diagnoses or list(diagnoses) != list(info.class_counts):
            raise ValueError("it does not hold one diagnosis for each label")
        return cls(diagnoses, info)
