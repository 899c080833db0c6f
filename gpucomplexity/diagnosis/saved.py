"""A diagnosis as JSON's types, and back from a file that may be damaged.

Each field is written by its type, so a new field or column needs no code here. A field that a file lacks keeps its
default.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from ..results import Info
from ..results.storage import expect, numbers
from .finding import SEVERITIES, Finding
from .saved_tables import read_integers, read_table, write_table
from .saved_version_1 import migrated
from .splits import Folds, Split

FORMAT_VERSION = 2
REQUIRED_COLUMNS = {
    "rows": {"suspect": "b"},
    "features": {"importance": "f", "leaks": "b"},
    "models": {"error": "f"},
    "scores": {"error": "f"},
}
"""What every diagnosis has, with the kind of each column's dtype."""


def write_fields(result: Any) -> dict[str, Any]:
    """The fields of a dataclass."""
    return {_key(field): _written(getattr(result, field.name)) for field in dataclasses.fields(result)}


def _key(field: dataclasses.Field) -> str:
    return "findings" if field.name == "details" else field.name


def _written(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return write_table(value)
    if isinstance(value, Info):
        return value.to_dict()
    if isinstance(value, Finding):
        return dataclasses.asdict(value)
    if isinstance(value, Folds):
        everything = np.arange(value.n_rows)
        unused = [np.setdiff1d(everything, np.concatenate(split)) for split in value.splits]
        return {"name": value.name, "fold": value.fold, "unused": unused}
    return [_written(part) for part in value] if isinstance(value, tuple) else value


def read_fields(kind: Any, data: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Diagnosis`. Raises `ValueError`, `TypeError` or `LookupError` unless they are whole."""
    if data["format_version"] == 1:
        data = migrated(data)
    fields = {
        field.name: _read(str(field.type), data[_key(field)])
        for field in dataclasses.fields(kind)
        if _key(field) in data
    }
    _check(fields)
    return fields


def _read(annotation: str, saved: Any) -> Any:
    if saved is None and annotation.endswith(" | None"):
        return None
    readers = {
        "str": lambda text: expect(text, str),
        "float": _read_float,
        "tuple[float, float]": _read_interval,
        "tuple[Finding, ...]": lambda findings: tuple(map(_read_finding, expect(findings, list))),
        "tuple[str, ...]": lambda names: tuple(expect(name, str) for name in expect(names, list)),
        "pd.DataFrame": read_table,
        "Folds": _read_folds,
        "Info": Info.from_dict,
    }
    return readers[annotation.removesuffix(" | None")](saved)


def _read_float(saved: Any) -> float:
    return float(numbers([saved])[0])


def _read_interval(saved: Any) -> tuple[float, float]:
    low, high = numbers(saved).tolist()
    return low, high


def _read_finding(saved: dict[str, Any]) -> Finding:
    topic, headline, evidence, step = (
        expect(saved[part], str) for part in ("topic", "headline", "evidence", "next_step")
    )
    if saved["severity"] not in SEVERITIES:
        raise ValueError("a finding has an unknown severity")
    figures = {name: _read_float(value) for name, value in saved["numbers"].items()}
    return Finding(topic, headline, evidence, step, saved["severity"], figures)


def _read_folds(saved: dict[str, Any]) -> Folds:
    """Each split tests the rows of its `fold`, and trains on all others but its `unused` ones."""
    fold = read_integers(saved["fold"])
    splits = []
    for number, unused in enumerate(expect(saved["unused"], list)):
        train = np.setdiff1d(np.flatnonzero(fold != number), read_integers(unused))
        splits.append(Split(train, np.flatnonzero(fold == number)))
    return Folds(splits, len(fold), expect(saved["name"], str))


def _check(fields: dict[str, Any]) -> None:
    low, high = fields["error_interval"]
    if not fields["details"] or not 0 <= low <= fields["error"] <= high:
        raise ValueError("it has no findings, or its error is not in its interval")
    for name, kinds in REQUIRED_COLUMNS.items():
        if fields[name].empty or any(fields[name][column].dtype.kind != kind for column, kind in kinds.items()):
            raise ValueError(f"its table {name!r} is empty, or has a column of another type")
    if fields["split"] not in fields["scores"].index:
        raise ValueError("it has no scores for its split")
    if sizes := list(fields["info"].class_counts.values()):
        counts = fields["confusion"].to_numpy()
        if counts.shape != (len(sizes), len(sizes)) or (counts.sum(axis=1) > sizes).any():
            raise ValueError("its confusion does not match its classes")
