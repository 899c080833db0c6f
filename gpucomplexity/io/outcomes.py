"""A file's target where it is no column of classes: a column of numbers, or several columns of labels."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from ..data.validation.label_lists import label_indicators
from ..data.validation.labels import TARGET_NAMES
from ..data.validation.names import listed, positions, shown
from ..data.validation.outcomes import label_flags
from ..errors import InputError
from .categories import as_categories
from .raw_table import RawTable, parsing
from .source import Source
from .target import stated_targets

LABEL_LIST_NAMES = ("labels", "classes", "targets", "tags", *TARGET_NAMES)


def mulan_labels(path: str | os.PathLike[str]) -> list[str]:
    """The names of the labels that MULAN's XML file lists, at any depth of its hierarchy."""
    content = Source.of(Path(path).expanduser()).read()
    with parsing("MULAN's list of labels"):
        tags = ElementTree.fromstring(content).iterfind(".//{*}label")
        if not (names := [tag.attrib["name"] for tag in tags]):
            raise InputError("it lists no <label>; give MULAN's XML file, or name the labels (target=)")
    return names


def named_targets(target: Any, names: Sequence[str], task: str) -> Any:
    """`target`, or the list that it spells with commas. Only several labels take such a list."""
    if not isinstance(target, str) or target in names:
        return target
    items = [item.strip() for item in target.split(",")]
    if task == "multilabel":
        return items
    if len(items) > 1 and set(items) <= set(names):
        raise InputError("target= names several columns; give one, or measure them as labels (task='multilabel')")
    return target


def chosen_columns(found: RawTable, task: str, target: Any, dropped: list[int]) -> list[int]:
    """The columns that are named, or that the file states, as the target. None is guessed from its values."""
    names = found.columns.names
    if target is not None:
        chosen = positions(named_targets(target, names, task), names, "target")
        if both := [names[j] for j in chosen if j in dropped]:
            raise InputError(f"target= and drop= both name {listed(both)}; choose one")
    elif task == "multilabel" and (named := [name for name in found.lists if name.lower() in LABEL_LIST_NAMES]):
        chosen = positions(named[0], names, "target")
    else:
        declared = [j for j in found.targets if j not in dropped]
        chosen = stated_targets(found, dropped) if task == "regression" else declared
    if task == "regression" and len(chosen) != 1:
        raise InputError("which one column is the target? give its name or position (target=)")
    if not chosen:
        last = [names[j] for j in found.usual_targets]
        raise InputError(
            f"which columns are the labels?{f' they could be {listed(last, 20)};' if len(last) > 1 else ''} "
            "name them, with commas between (target=), or give MULAN's XML file (labels=)"
        )
    return chosen


def list_column(found: RawTable, chosen: list[int]) -> str | None:
    """The name of the column of lists that these positions stand for, if they do."""
    return next((name for name in found.lists if positions(name, found.columns.names, "target") == chosen), None)


def read_outcomes(found: RawTable, task: str, chosen: list[int]) -> Any:
    """A pandas Series of numbers, or a frame of 0 and 1 with a column for each label. A gap is NaN."""
    table = found.columns
    if task == "regression":
        name = table.names[j := chosen[0]]
        if j not in table.levels:
            return pd.Series(table.values[:, j].copy(), name=name)
        numbers = pd.to_numeric(pd.Series(table.levels[j]), errors="coerce")
        if numbers.isna().any():
            text = table.levels[j][int(numbers.isna().argmax())]
            raise InputError(f"the target {shown(name)} holds {shown(text)}, but regression needs numbers")
        return numbers.reindex(table.values[:, j]).reset_index(drop=True).rename(name)
    if (column := list_column(found, chosen)) and (indicators := label_indicators(found.lists[column])):
        return pd.DataFrame(indicators)
    flags = {
        table.names[j]: label_flags(table.names[j], pd.Categorical.from_codes(*as_categories(found, j))) for j in chosen
    }
    return pd.DataFrame({name: np.where(has < 0, np.nan, has) if has.min() < 0 else has for name, has in flags.items()})
