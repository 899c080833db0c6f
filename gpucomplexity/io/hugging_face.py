"""The conventions of Hugging Face's data sets: class names in Arrow's metadata, and several splits in one folder."""

from __future__ import annotations

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.validation.cells import DECLARABLE, MISSING
from ..data.validation.names import counted, listed, shown, unique_names
from ..errors import InputError

_SPLIT = re.compile(r"(?<![a-z=])(train|test|val|dev|eval|unsupervised)(ing|id|idation)?(?![a-z])", re.IGNORECASE)
"""Hive's split=train is not meant: it gives a column."""


def name_classes(frame: pd.DataFrame, metadata: dict[bytes, bytes] | None) -> dict[str, list[Any]]:
    """Put the names in place of the numbers in each ClassLabel column, or list of them, where -1 means no label.

    Returns the classes of each column that holds one for each row, in the order of their numbers.
    """
    about = json.loads((metadata or {}).get(b"huggingface", "{}"))
    named = {}
    for name, feature in (about.get("info", {}).get("features") or {}).items():
        item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if name not in frame or not isinstance(item, dict) or item.get("_type") != "ClassLabel":
            continue
        classes = _classes(item)
        if item is not feature:
            frame[name] = frame[name].map(partial(_named, classes=classes, column=name), na_action="ignore")
        elif frame[name].dtype.kind in "iuf":  # the metadata outlast a change of the column
            frame[name] = pd.Categorical(_named(frame[name].fillna(-1), classes, name))
            named[name] = classes[:-1].tolist()
    return named


def _classes(feature: dict[str, Any]) -> np.ndarray:
    """A ClassLabel's classes, and then None. Two with one name stay two, and names that only count stay numbers."""
    names = [str(name).strip() for name in feature.get("names") or range(feature.get("num_classes", 0))]
    if names == [str(number) for number in range(len(names))]:
        return np.array([*range(len(names)), None])
    quoted = (f'"{name}"' if name in MISSING - DECLARABLE else name for name in names)
    return np.array([*unique_names(quoted), None])


def _named(numbers: Any, classes: np.ndarray, column: str) -> np.ndarray:
    numbers = np.asarray(numbers, dtype=np.int64)
    if (unknown := numbers[(numbers < -1) | (numbers >= len(classes) - 1)]).size:
        raise InputError(
            f"column {shown(column)} holds {unknown[0]}, but its ClassLabel has {counted(len(classes) - 1, 'name')}; "
            "correct the one or the other"
        )
    return classes[numbers]


def one_split(files: list[str], folder: Path, wanted: str) -> tuple[list[str], list[str]]:
    """The files of the `wanted` split if the folder holds several splits, with a note that says so; else all."""
    splits: dict[str, list[str]] = {}
    for file in files:
        found = _SPLIT.findall(Path(file).relative_to(folder.absolute()).as_posix())
        splits.setdefault(found[-1][0].lower() if found else "", []).append(file)
    if len(splits) == 1:
        return files, []
    if wanted not in splits:
        firsts = listed(Path(parts[0]).name for parts in splits.values())
        raise InputError(f"it holds several splits, in {firsts}, and none is {wanted!r}; name one file")
    chosen = splits.pop(wanted)
    others = (Path(file).relative_to(folder.absolute()).as_posix() for parts in splits.values() for file in parts)
    return chosen, [f"Read the {counted(len(chosen), 'part')} of the split {wanted!r}, and not {listed(others, 3)}."]
