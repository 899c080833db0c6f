"""The migration of a saved diagnosis from format version 1, which release 0.2.0 wrote."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..data.labels import decode_label
from ..results.storage import expect, numbers, plain
from .row_tables import class_index, label_array
from .saved_tables import read_index, read_integers, write_table

SEVERITY = dict.fromkeys(["leak", "test leak", "shift", "probabilities"], "alarm")
SEVERITY |= dict.fromkeys(["new classes", "copies", "few originals", "groups", "imbalance", "targets"], "warning")
"""By topic. The others are notes."""
FLAGS = ("suspect", "outlier", "constant", "leaks")
INDEX_COLUMNS = {"models": "model", "complexity": "measure", "features": "feature", "learning_curve": None}
ROW_COLUMNS = ("label", "suggested_label", "p_wrong", "suspect", "nearest", "distance", "duplicate_of", "outlier")


def migrated(old: dict[str, Any]) -> dict[str, Any]:
    """The same diagnosis in the present format."""
    has_classes = "confusion" in old
    tables = _class_tables(old) if has_classes else _regression_tables(old)
    details = [each | {"severity": SEVERITY.get(each["topic"], "note"), "numbers": {}} for each in old["findings"]]
    split = "groups" if any(" new groups" in each["headline"] + each["evidence"] for each in details) else "random"
    scores = {name: numbers([old[name]]) for name in ("error", "balanced_error" if has_classes else "rmse")}
    tables["scores"] = pd.DataFrame(scores, pd.Index([split], name="split"))
    interval = old["error_interval"] if has_classes else [old["error_low"], old["error_high"]]
    written = plain({name: write_table(table) for name, table in tables.items()})
    return old | written | {"findings": details, "split": split, "error_interval": interval}


def _column(name: str, cells: Any) -> Any:
    if name in FLAGS:
        return np.array([expect(cell, bool) for cell in expect(cells, list)], dtype=bool)
    if name in ("nearest", "duplicate_of"):
        positions = read_integers(cells)
        return pd.arrays.IntegerArray(positions, positions < 0)
    if name == "copy_of":
        return pd.array([expect(cell, str, type(None)) for cell in expect(cells, list)], dtype="string")
    return read_integers(cells) if name == "rows" else numbers(cells)


def _regression_tables(old: dict[str, Any]) -> dict[str, pd.DataFrame]:
    tables = {}
    for name in old.keys() & {"models", "features", "rows", "test_rows"}:
        columns = {column: _column(column, cells) for column, cells in old[name].items() if column != "index"}
        tables[name] = pd.DataFrame(columns, read_index(old[name]["index"]))
    return tables


def _class_tables(old: dict[str, Any]) -> dict[str, pd.DataFrame]:
    tables = {}
    for name, index in INDEX_COLUMNS.items():
        columns = {column: _column(column, cells) for column, cells in old[name].items() if column != index}
        names = None if index is None else pd.Index([expect(cell, str) for cell in old[name][index]], name=index)
        tables[name] = pd.DataFrame(columns, names)
    for name in ("rows", "test_rows"):
        if (saved := old[name]) is not None:
            labels = label_array([decode_label(label) for label in expect(saved["classes"], list)])
            columns = {column: _column(column, saved[column]) for column in ROW_COLUMNS}
            for column in ("label", "suggested_label"):
                columns[column] = labels.take(read_integers(saved[column]), allow_fill=True)
            tables[name] = pd.DataFrame(columns, read_index(saved["index"]))
    classes = [decode_label(label) for label, _ in old["info"]["class_counts"]]
    counts = np.stack([read_integers(line) for line in old["confusion"]])
    tables["confusion"] = pd.DataFrame(counts, class_index(classes, "label"), class_index(classes, "predicted"))
    return tables
