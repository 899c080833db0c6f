"""A study's tables from a file, which may be damaged."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..results.storage import expect, numbers
from .network import CLUSTERS_ALONE, WITH_CLUSTERS
from .plan import VIEWS
from .result import CURVES
from .views import METHODS

TEXT = ("view", "method", "chosen by", "feature")
NEEDED = {
    "Views": ("dimensions", "chosen by", "error"),
    "PCA": ("variance", "cumulative", "error"),
    "ICA": ("mean kurtosis", "kurtosis", "error"),
    "Random projection": ("mean error", "trial 1"),
    "Tree selection": ("feature", "importance", "error"),
    "Silhouettes": ("k=2",),
    "Clusters": ("k", "silhouette", "Rand v original", "adjusted v original"),
    "Network": ("inputs", "train loss", "test loss", "train accuracy", "test accuracy"),
    "Complexity": (),
}
"""The columns that each table always has."""


def read_tables(saved: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """The saved tables. Raises `ValueError`, `TypeError` or `LookupError` unless they are whole and fit together."""
    tables = {title: _table(title, **parts) for title, parts in saved.items()}
    sizes = tables["Views"]["dimensions"]
    views = VIEWS if "tree" in sizes else VIEWS[:-1]
    _expect_rows(tables, "Views", ["view"], views)
    if min(expect(size, int) for size in sizes) < 1:
        raise ValueError("a view has no dimensions")
    for view in views[1:] if tables.keys() & CURVES.values() else ():
        length = len(tables[CURVES[view]])
        _expect_rows(tables, CURVES[view], ["k"], range(1, length + 1))
        if sizes[view] > length:
            raise ValueError(f"the table {CURVES[view]!r} ends before its view's dimension")
    if "Tree selection" in tables and "tree" not in views:
        raise ValueError("it has a tree selection but no tree view")
    if tables.keys() & {"Silhouettes", "Clusters"}:
        for title in ("Silhouettes", "Clusters"):
            _expect_rows(tables, title, ["view", "method"], [(view, method) for view in views for method in METHODS])
        scored = [f"k={k}" for k in range(2, 2 + tables["Silhouettes"].shape[1])]
        if list(tables["Silhouettes"]) != scored or not all(f"k={k}" in scored for k in tables["Clusters"]["k"]):
            raise ValueError("its silhouettes do not match its clusters")
    for title, rows in (("Network", (*views, CLUSTERS_ALONE, WITH_CLUSTERS)), ("Complexity", views)):
        if title in tables:
            _expect_rows(tables, title, ["view"], rows)
    return tables


def _table(title: str, index: list[str], columns: dict[str, list[Any]]) -> pd.DataFrame:
    table = pd.DataFrame({name: _column(name, cells) for name, cells in columns.items()}).set_index(index)
    if table.empty or not all(name in table for name in NEEDED[title]):
        raise ValueError(f"the table {title!r} lacks a column")
    return table


def _column(name: str, cells: list[Any]) -> Any:
    if name in TEXT:
        return [expect(cell, str) for cell in expect(cells, list)]
    return np.array(cells, np.int64) if all(type(cell) is int for cell in cells) else numbers(cells)


def _expect_rows(tables: dict[str, pd.DataFrame], title: str, names: list[str], rows: Iterable[Any]) -> None:
    index = tables[title].index
    if list(index.names) != names or index.tolist() != list(rows):
        raise ValueError(f"the table {title!r} does not have a study's rows")
