"""A diagnosis as JSON's types, and back from a file that may be damaged."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..data.labels import decode_label, encode_labels
from ..results import Info
from ..results.storage import expect, numbers
from .result import Finding
from .rows import class_index, row_frame

if TYPE_CHECKING:
    from .result import Diagnosis

FIGURES = ("error", "balanced_error", "baseline_error", "noise_rate", "gain_from_doubling")
TABLES: dict[str, tuple[str | None, dict[str, type]]] = {
    "learning_curve": (None, {"rows": int, "error": float}),
    "models": ("model", {"error": float}),
    "complexity": ("measure", {"value": float, "shuffled": float}),
    "features": (
        "feature",
        {"importance": float, "adds": float, "error_alone": float, "constant": bool, "copy_of": str, "leaks": bool},
    ),
}
"""Each plain table's index and columns."""
ROW_COLUMNS = {"label": int, "suggested_label": int, "nearest": int, "duplicate_of": int}
ROW_COLUMNS |= {"p_wrong": float, "distance": float, "suspect": bool, "outlier": bool}  # type: ignore[dict-item]


def written(diagnosis: Diagnosis) -> dict[str, Any]:
    data = {name: getattr(diagnosis, name) for name in (*FIGURES, "error_interval", "test_error")}
    data["findings"] = [finding._asdict() for finding in diagnosis.details]
    for name, (index, _) in TABLES.items():
        frame = getattr(diagnosis, name).reset_index(drop=index is None)
        data[name] = {column: cells.to_numpy(object, na_value=None).tolist() for column, cells in frame.items()}
    classes = list(diagnosis.info.class_counts)
    for name in ("rows", "test_rows"):
        data[name] = None if (frame := getattr(diagnosis, name)) is None else _written_rows(frame, classes)
    return data | {"confusion": diagnosis.confusion.to_numpy(), "info": diagnosis.info.to_dict()}


def _written_rows(frame: pd.DataFrame, classes: list[Any]) -> dict[str, Any]:
    """Labels and the index are saved as codes into lists of their values. -1 is no label, or no row."""
    place = {label: at for at, label in enumerate(dict.fromkeys([*classes, *frame["label"].dropna().tolist()]))}
    data: dict[str, Any] = {"classes": encode_labels(place), "index": written_index(frame.index)}
    for name, cells in frame.items():
        if name.endswith("label"):
            data[name] = [place.get(label, -1) for label in cells.to_numpy(object, na_value=None)]
        else:
            data[name] = cells.to_numpy(np.int64, na_value=-1) if cells.dtype.kind == "i" else cells.to_numpy()
    return data


def written_index(index: pd.Index) -> dict[str, Any] | None:
    """None for the default index."""
    if index.identical(pd.RangeIndex(len(index))):
        return None
    codes, values = index.factorize(use_na_sentinel=False)
    names = [None if name is None else str(name) for name in index.names]
    return {"names": names, "values": encode_labels(values.tolist()), "codes": codes}


def read_index(saved: dict[str, Any] | None) -> pd.Index | None:
    if saved is None:
        return None
    values = [decode_label(value) for value in expect(saved["values"], list)]
    index = pd.Index(values, tupleize_cols=len(saved["names"]) > 1).take(read_column(saved["codes"], int))
    return index.set_names(saved["names"])


def read(data: dict[str, Any]) -> dict[str, Any]:
    """The fields of a Diagnosis. Raises `ValueError`, `TypeError` or `LookupError` unless they are whole."""
    info = Info.from_dict(data["info"])
    fields: dict[str, Any] = dict(zip(FIGURES, numbers([data[name] for name in FIGURES]).tolist()))
    low, high = numbers(data["error_interval"]).tolist()
    if not 0 <= low <= fields["error"] <= high <= 1:
        raise ValueError("its error is not in its interval")
    for name, (index, kinds) in TABLES.items():
        frame = pd.DataFrame({column: read_column(data[name][column], kind) for column, kind in kinds.items()})
        if frame.empty:
            raise ValueError(f"its table {name!r} is empty")
        if index:
            frame.index = pd.Index([expect(cell, str) for cell in data[name][index]], name=index)
        fields[name] = frame
    counts, classes = np.stack([read_column(line, int) for line in data["confusion"]]), list(info.class_counts)
    details = tuple(Finding(*(expect(one[part], str) for part in Finding._fields)) for one in data["findings"])
    if not details or counts.sum(axis=1).tolist() != list(info.class_counts.values()):
        raise ValueError("it has no findings, or its confusion does not match its classes")
    return fields | {
        "error_interval": (low, high),
        "test_error": expect(data["test_error"], float, type(None)),
        "confusion": pd.DataFrame(counts, class_index(classes, "label"), class_index(classes, "predicted")),
        "rows": _read_rows(data["rows"]),
        "test_rows": None if data["test_rows"] is None else _read_rows(data["test_rows"]),
        "info": info,
        "details": details,
    }


def _read_rows(data: dict[str, Any]) -> pd.DataFrame:
    index = read_index(data["index"])
    columns = {name: read_column(data[name], kind) for name, kind in ROW_COLUMNS.items()}
    if len({len(column) for column in columns.values()}) > 1:
        raise ValueError("the columns of its rows differ in length")
    return row_frame(columns, [decode_label(label) for label in expect(data["classes"], list)], index)


def read_column(cells: Any, kind: type) -> Any:
    if kind is float:
        return numbers(cells)
    if kind is str:
        return pd.array([expect(cell, str, type(None)) for cell in expect(cells, list)], dtype="string")
    return np.array([expect(cell, kind) for cell in expect(cells, list)], dtype=kind)
