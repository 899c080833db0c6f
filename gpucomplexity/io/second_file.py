"""A second file, such as test rows or queries, read by the first one's columns, types and spellings."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.validation.cells import factorize, marks_among, recode
from ..data.validation.label_lists import label_indicators
from ..data.validation.labels import encode_labels_like
from ..data.validation.left_out import LeftOut, refuse_misread
from ..data.validation.matching import match_names, match_values, normalised
from ..data.validation.names import listed, positions, shown, unique_names
from ..errors import InputError
from .assemble import aside_frame, feature_frame, label_series, put_categories
from .categories import as_categories
from .outcomes import read_outcomes
from .raw_table import RawTable
from .table import Table
from .target import stated_targets


def assemble_like(found: RawTable, first: Table, source: str) -> Table:
    """The file's rows with the features and the target of `first`, under the names that they have there."""
    table = found.columns
    position_of = _matched_columns(found, first)
    features = [position_of[name] for name in first.feature_names]
    y, targets = _target(found, first, position_of)
    categorical = {position_of[name]: name for name in first.categorical}
    refuse_misread(table, {*range(len(table.names))} - {*features}, categorical, found.place, may_keep=False)
    for j, name in categorical.items():
        categories = first.X[name].cat.categories.tolist()
        put_categories(table, j, *_categories(found, j, categories, first.class_names.get(name)))

    renamed = {j: name for name, j in position_of.items()}
    table.names = unique_names(renamed.get(j, name) for j, name in enumerate(table.names))
    known = {column.name: column for column in first.unused}
    left_out = {}
    for j in sorted({*range(len(table.names))} - {*features, *targets}):
        name = table.names[j]
        extra = LeftOut(j, name, "extra", f"no feature of {first.source}")
        left_out[j] = replace(known[name], position=j) if name in known else extra

    X = feature_frame(table, features)
    target = None if y is None else first.target
    aside = aside_frame(found, left_out)
    return Table(X, y, target, (*left_out.values(),), (*found.notes,), source, aside, table.names, first.task)


def _target_names(first: Table) -> list[str]:
    """The names of the columns that the first file's target came from."""
    if first.target is not None:
        return [first.target]
    return list(first.y) if first.task == "multilabel" else []


def _matched_columns(found: RawTable, first: Table) -> dict[str, int]:
    """Where the first file's columns are in this one: by name or, if one of the files has no header, by position."""
    names = list(dict.fromkeys([*first.names, *_target_names(first)]))
    position_of = {name: j for name, j in zip(names, match_names(names, found.columns.names)) if j >= 0}
    lacking = [name for name in first.feature_names if name not in position_of]
    if not lacking:
        return position_of
    if not (found.has_header and first.has_header):
        no_features = {*found.unused, *stated_targets(found, ())}
        theirs = [j for j in range(len(found.columns.names)) if j not in no_features]
        layouts = [first.feature_names]
        if not found.has_header:
            without_target = tuple(name for name in first.names if name not in _target_names(first))
            layouts += [without_target] if found.targets else [without_target, first.names]
        for ours in layouts:
            if len(ours) == len(theirs):
                found.notes.append(f"Matched its columns to those of {first.source} by position.")
                return dict(zip(ours, theirs))
    raise InputError(f"it lacks {listed(lacking)}; give it the columns of {first.source}")


def _target(found: RawTable, first: Table, position_of: dict[str, int]) -> tuple[Any, list[int]]:
    """The file's target, or None if it has none or an empty one; and the columns that hold it."""
    names = _target_names(first)
    chosen = [position_of[name] for name in names if name in position_of]
    if first.task == "multilabel":
        y, chosen = _label_sets(found, first, chosen, [name for name in names if name in position_of])
    else:
        if names and not chosen:  # under another name, as the array y of an npz file is
            chosen = stated_targets(found, set(position_of.values()))
        if len(chosen) != 1:
            return None, []
        refuse_misread(found.columns, {*range(len(found.columns.names))} - {*chosen}, chosen, found.place)
        y = read_outcomes(found, first.task, chosen) if first.task == "regression" else _labels(found, chosen[0], first)
    if y is not None and not y.notna().to_numpy().any():
        found.notes.append(f"Its target {shown(found.columns.names[chosen[0]])} is empty.")
        return None, chosen
    return y, chosen


def _labels(found: RawTable, j: int, first: Table) -> Any:
    """A column of classes, spelled as the first file's. It may hold one class, or a class for each row."""
    classes = factorize(first.y, "y")[1]
    codes, levels = _categories(found, j, classes, first.class_names.get(str(first.target)))
    codes, levels = encode_labels_like(pd.Categorical.from_codes(codes, levels), classes)
    return label_series(codes, levels, str(first.target)) if levels else pd.Series([None] * len(codes))


def _label_sets(found: RawTable, first: Table, chosen: list[int], names: list[str]) -> tuple[Any, list[int]]:
    """Several labels, from the `chosen` columns with these `names` or from a column of lists; and those columns."""
    lists = list(found.lists)
    if first.target is not None and (at := match_names([first.target], lists)[0]) >= 0:
        chosen = positions(lists[at], found.columns.names, "target")
        indicators = label_indicators(found.lists[lists[at]], list(first.y), expect_lists=True)
        if indicators is None:
            raise InputError(f"column {shown(lists[at])} repeats values in a row; list each row's labels once")
        return pd.DataFrame(indicators), chosen
    if not chosen:
        return None, []
    return read_outcomes(found, first.task, chosen).set_axis(names, axis=1), chosen


def _categories(
    found: RawTable, j: int, known: list[Any], class_names: list[Any] | None
) -> tuple[np.ndarray, list[Any]]:
    """As `as_categories`, given the first file's values in this column, and its `class_names` if it has any.

    Text stays text where the first file's is: 250.10 is not 250.1, and NA may be a value. Where only one file names
    its class numbers, this one follows the first.
    """
    name = found.columns.names[j]
    marks = marks_among(known)
    is_text = any(isinstance(value, str) for value in known)
    if is_text and (marks or j not in found.columns.levels) and (cells := found.cells(j)) is not None:
        codes, levels = factorize(cells, f"column {shown(name)}", marks)
    else:
        codes, levels = as_categories(found, j)
    if max(match_values(levels, known), default=0) < 0:
        if class_names is not None:
            name_of: dict[Any, Any] = {-1: None, **dict(enumerate(class_names))}
            return recode(codes, [name_of.get(normalised(level), level) for level in levels], name, marks)
        if name in found.class_names and not is_text:
            return recode(codes, [found.class_names[name].index(level) for level in levels], name)
    return codes, levels
