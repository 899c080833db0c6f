"""What `diagnose` returns."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd

from ..results import Info, Result
from ..results.base import NOTEBOOK_ROWS
from ..results.markup import element, folded, table_html

SCREEN_LINES, SCREEN_WIDTH = 21, 110


class Finding(NamedTuple):
    """One thing that was found, in sentences."""

    topic: str
    """A word for programs to test, such as "leak". docs/diagnose.md lists them."""
    headline: str
    evidence: str
    next_step: str

    def __str__(self) -> str:
        return " ".join(self[1:])


class Findings(Result):
    """A result that prints as a list of findings."""

    info: Info
    details: tuple[Finding, ...]

    @property
    def findings(self) -> list[str]:
        """What was found, with its evidence and a next step; the weightiest first."""
        return [str(finding) for finding in self.details]

    def heading(self) -> str:
        return f"Diagnosis of {self.info}"

    def __repr__(self) -> str:
        """The findings on one screen: when room runs out, the last ones keep only their headlines."""
        wrapper = textwrap.TextWrapper(SCREEN_WIDTH, subsequent_indent="   ", break_on_hyphens=False)
        lines, fits = self.heading().splitlines()[:1], True
        for at, finding in enumerate(self.details, start=1):
            whole = wrapper.wrap(f"{at}. {finding}")
            fits = fits and len(lines) + len(whole) + len(self.details) - at <= SCREEN_LINES
            lines += whole if fits else wrapper.wrap(f"{at}. {finding.headline}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        items = (f"<li>{element('b', one.headline)} {element('span', ' '.join(one[2:]))}</li>" for one in self.details)
        parts = [element("p", self.heading(), 'style="white-space:pre-line"'), f"<ol>{''.join(items)}</ol>"]
        parts.append(folded("The figures", table_html(self.summary(), NOTEBOOK_ROWS)))
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Findings):
    """The error within reach on a table, and what stands in the way. docs/diagnose.md defines the tables' columns."""

    kind = "diagnosis"
    error: float
    """The held-out error of a pool of good models."""
    error_interval: tuple[float, float]
    """A 95 % interval for it."""
    balanced_error: float
    """The mean of the classes' errors."""
    baseline_error: float
    """That of always naming the largest class."""
    noise_rate: float
    """The estimated share of labels that are wrong."""
    gain_from_doubling: float
    """By how much twice the rows should lower the error; NaN for too few rows to tell."""
    test_error: float | None
    """The error on the labelled rows of X_test that copy no row of X."""
    learning_curve: pd.DataFrame
    confusion: pd.DataFrame
    """How many rows with each label (down) were predicted as each class (across)."""
    models: pd.DataFrame
    """The held-out error of each kind of model in the pool."""
    complexity: pd.DataFrame
    """Some complexity measures of the distinct rows, beside their values with shuffled labels."""
    features: pd.DataFrame
    rows: pd.DataFrame
    test_rows: pd.DataFrame | None
    info: Info
    details: tuple[Finding, ...] = ()
    """The findings, each in its parts."""

    @property
    def suspects(self) -> pd.DataFrame:
        """The part of `rows` whose labels are worth checking, the most doubtful first."""
        rows = self.rows[self.rows["suspect"].to_numpy()]
        return rows.iloc[(-rows["p_wrong"].to_numpy()).argsort(kind="stable")]

    def to_frame(self) -> pd.DataFrame:
        """`rows`."""
        return self.rows

    def summary(self) -> pd.DataFrame:
        """The main figures."""
        figures = {"error": self.error, **dict(zip(("error_low", "error_high"), self.error_interval))}
        for name in ("balanced_error", "baseline_error", "test_error", "noise_rate", "gain_from_doubling"):
            if (value := getattr(self, name)) is not None:
                figures[name] = value
        return pd.Series(figures).rename_axis("figure").to_frame("value")

    def to_dict(self) -> dict[str, Any]:
        from .saved import written

        return written(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        from .saved import read

        return cls(**read(data))
