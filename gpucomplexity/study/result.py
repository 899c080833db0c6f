"""What a study found, as tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..results.base import Info, Result
from ..results.markup import format_number
from ..results.storage import expect

if TYPE_CHECKING:
    import pandas as pd

CURVES = {"pca": "PCA", "ica": "ICA", "projection": "Random projection", "tree": "Tree selection"}
"""The title of each reduction's table."""


@dataclass(frozen=True, repr=False, eq=False)
class ReductionStudy(Result):
    """The result of `reduction_study`. Printing it shows the main tables.

    Attributes
    ----------
    tables : dict of str to pandas.DataFrame
        The tables of the stages that ran, by title. The main ones are "Views", "Clusters", "Network" and "Complexity".
    dimensions : dict of str to int
        The number of columns of each view.
    info : Info
        What was measured, and how.
    test_rows : ndarray of shape (n_test_rows,)
        The positions in X of the rows on which the network was tested.
    """

    kind = "reduction_study"
    tables: dict[str, pd.DataFrame]
    info: Info
    test_rows: np.ndarray

    @property
    def dimensions(self) -> dict[str, int]:
        """The number of columns of each view."""
        return {view: int(size) for view, size in self.tables["Views"]["dimensions"].items()}

    def heading(self) -> str:
        return f"Reduction study of {self.info}".replace(", 0 classes", ", no labels")

    def summary(self) -> pd.DataFrame:
        """A row for each view, with the main figures of each stage."""
        tables = self.tables
        summary = tables["Views"][["dimensions", "error"]]
        if "Clusters" in tables:
            for method, part in tables["Clusters"].groupby("method", sort=False):
                summary = summary.join(part.droplevel("method")[["k", "silhouette"]].add_prefix(f"{method} "))
        if "Network" in tables:
            summary = summary.join(tables["Network"][["inputs", "test loss", "test accuracy"]])
        if "Complexity" in tables:
            summary = summary.join(tables["Complexity"].drop(columns=["inputs", "test loss"], errors="ignore"))
        return summary

    def to_frame(self) -> pd.DataFrame:
        """Every number of every table in long form, with the columns table, row, column and value."""
        import pandas as pd

        cells = [
            (title, ", ".join(map(str, row)) if isinstance(row, tuple) else str(row), column, float(value))
            for title, table in self.tables.items()
            for column, values in table.select_dtypes("number").items()
            for row, value in values.items()
        ]
        return pd.DataFrame(cells, columns=["table", "row", "column", "value"])

    def __repr__(self) -> str:
        main = [title for title in ("Views", "Clusters", "Network", "Complexity") if title in self.tables]
        shown = [f"{title}\n{self.tables[title].to_string(float_format=format_number, na_rep='')}" for title in main]
        others = [title for title in self.tables if title not in main]
        return "\n\n".join([self.heading(), *shown, *([f"Also in .tables: {', '.join(others)}"] if others else [])])

    def to_dict(self) -> dict[str, Any]:
        tables = {
            title: {"index": list(table.index.names), "columns": table.reset_index().to_dict("list")}
            for title, table in self.tables.items()
        }
        return {"tables": tables, "test_rows": self.test_rows, "info": self.info.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        from .saved import read_tables

        test_rows = np.array([expect(row, int) for row in expect(data["test_rows"], list)], dtype=np.int64)
        study = cls(read_tables(data["tables"]), Info.from_dict(data["info"]), test_rows)
        study.summary()  # fails if two tables claim one column
        return study
