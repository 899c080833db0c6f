"""From every column of a file to its features and target."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ..data.validation.arrays import check_dense_size
from ..data.validation.blocks import ColumnBlocks
from ..data.validation.cells import DECLARABLE, factorize
from ..data.validation.check import target_columns
from ..data.validation.columns import Columns
from ..data.validation.identifiers import copies_of_target
from ..data.validation.labels import check_classes, marks_in
from ..data.validation.left_out import LeftOut, columns_to_leave_out, mark_as_accepted, reasons_text
from ..data.validation.names import counted, listed, positions, shown
from ..data.validation.outcomes import encode_outcomes, outcome_columns
from ..errors import InputError
from .categories import as_categories, refuse_mixed_encodings, two_spellings
from .joining import side_by_side
from .outcomes import chosen_columns, list_column, named_targets, read_outcomes
from .raw_table import RawTable
from .source import MIN_MAPPED_BYTES
from .sparse import SparseCells
from .table import Table
from .target import likely_targets, question, stated_targets


@dataclass(frozen=True)
class Roles:
    """What the caller said about the columns, each by name or position."""

    target: Any = None
    keep: Any = ()
    drop: Any = ()
    categorical: Any = ()
    need_target: bool = True
    aside: bool = False
    task: str = "classification"


def assemble(found: RawTable, source: str, roles: Roles, y: Any = None) -> Table:
    """Choose the target unless `y` is given, leave out identifiers, and refuse columns that would be misread."""
    table = found.columns
    names = table.names
    kept = positions(roles.keep, names, "keep")
    dropped = positions(roles.drop, names, "drop")
    table.asked = sorted({*table.asked, *positions(roles.categorical, names, "categorical")})
    for j in table.asked:
        if j not in table.levels and j not in table.faults:
            put_categories(table, j, *as_categories(found, j))
    chosen: list[int] = []
    if y is None:
        chosen, y = _find_target(found, roles, kept, dropped)
    codes = None if y is None or roles.task != "classification" else y.factorize()[0]
    copies: list[int] = []
    if codes is not None:
        copies = target_columns(table, y, codes)
    elif y is not None:
        copies = outcome_columns(table, y, *encode_outcomes(y, roles.task))
    left_out = _left_out(found, kept, dropped, chosen, copies)
    features = sorted({*range(len(names))} - {*chosen, *left_out})
    if not features and not (roles.aside and any(column.kind in ("date", "text") for column in left_out.values())):
        others = f" and {reasons_text(left_out.values())}; keep= overrides that" if left_out else "; check delimiter="
        raise InputError(f"it has no features besides the target{others}")
    notes = [
        f"{twins} in column {shown(names[j])} count as two categories."
        for j in features
        if j in table.levels and j not in kept and j not in table.asked
        if (twins := two_spellings(found, j, table.values[:, j], table.levels[j]))
    ]
    if codes is not None:
        echoes = [names[j] for j in copies_of_target(table, codes) if j in features and j not in kept]
        if echoes:
            notes.insert(0, f"The target can be read off {listed(echoes)}; drop= leaves a column out.")
    target = y.name if isinstance(y, pd.Series) else list_column(found, chosen)
    return Table(
        feature_frame(table, features),
        y,
        target,
        tuple(left_out.values()),
        (*found.notes, *notes[:3]),
        source,
        aside_frame(found, left_out) if roles.aside else None,
        names,
        roles.task,
        found.has_header,
        found.class_names,
    )


def put_categories(table: Columns, j: int, codes: np.ndarray, levels: list[Any]) -> None:
    """Make column `j` these categories."""
    if isinstance(table.values, SparseCells):
        check_dense_size(len(table.values), len(table.names), "with categories, the table")
        table.values = table.values[:]
    if isinstance(table.values, np.ndarray):
        table.values = np.require(table.values, requirements=["W", "O"])  # it may be a view of a frame
    table.put_coded(j, codes, levels, is_category=True)


def aside_frame(found: RawTable, columns: Iterable[int]) -> Any:
    """These columns as categories, less any that cannot be read."""
    readable = {}
    for j in columns:
        if j not in found.columns.faults:
            with suppress(InputError):
                codes, levels = as_categories(found, j)
                if not found.is_typed and j not in found.columns.levels and (cells := found.original(j)) is not None:
                    used, first = np.unique(codes, return_index=True)
                    levels = np.asarray(cells, dtype=object)[first[used >= 0]].tolist()  # 007 stays 007
                readable[found.columns.names[j]] = pd.Categorical.from_codes(codes, levels)
    return pd.DataFrame(readable, index=pd.RangeIndex(found.columns.values.shape[0]))


def labels_from(found: RawTable, target: Any, rows: RawTable, task: str) -> Any:
    """The labels that a file of their own holds for the table `rows`, matched by position."""
    table, other = found.columns, rows.columns
    if len(table.values) != len(other.values):
        under = f" under the header {listed(table.names)}" if found.has_header else ""
        raise InputError(
            f"it has {counted(len(table.values), 'label')}{under} for {counted(len(other.values), 'row')}; "
            "give one label for each row"
        )
    if target is None and task == "multilabel":
        target = [j for j, name in enumerate(table.names) if not (found.has_header and name in other.names)]
    chosen, y = _find_target(found, Roles(0 if target is None and len(table.names) == 1 else target, task=task), [], [])
    for j, name in enumerate(table.names):  # such as an id, which shows whether the rows are in one order
        is_shared = j not in chosen and found.has_header and rows.has_header and name in other.names
        if is_shared and not np.array_equal(table.values[:, j], other.values[:, other.names.index(name)], True):
            raise InputError(f"its column {shown(name)} differs from the features'; sort both files alike")
    rows.notes.extend(found.notes)
    return y if found.has_header or found.targets or y.ndim > 1 else y.rename("label")


def _left_out(
    found: RawTable, kept: list[int], dropped: list[int], targets: list[int], copies: Collection[int] = ()
) -> dict[int, LeftOut]:
    """The columns that are neither features nor `targets`. A fault in any other is refused."""
    left_out = columns_to_leave_out(
        found.columns, kept, dropped, targets=targets, copies=copies, declared=found.unused, place=found.place
    )
    for j in found.columns.levels.keys() - left_out.keys():
        refuse_mixed_encodings(found, j)
    return left_out


def _find_target(found: RawTable, roles: Roles, kept: list[int], dropped: list[int]) -> tuple[list[int], Any]:
    """The target's columns and its labels; neither if none is evident and none is needed."""
    if roles.task != "classification":
        chosen = chosen_columns(found, roles.task, roles.target, dropped)
        if roles.task == "multilabel" and list_column(found, chosen):
            found.columns.faults.pop(chosen[0], None)  # lists of labels need not be equally long
        _left_out(found, kept, dropped, chosen)
        return chosen, read_outcomes(found, roles.task, chosen)
    names, is_given = found.columns.names, roles.target is not None
    target = named_targets(roles.target, names, roles.task)
    stated = positions([target], names, "target") if is_given else stated_targets(found, dropped)
    if is_given and stated[0] in dropped:
        raise InputError(f"target= and drop= both name {shown(names[stated[0]])}; choose one")
    left_out = _left_out(found, kept, dropped, stated[:1])
    candidates = stated or likely_targets(found, left_out)
    try:
        if not is_given and (error := question(found, candidates, bool(stated))):
            raise error
        j = candidates[0]
        y = _labels(found, j, roles.need_target, j in kept)
    except InputError:
        if roles.need_target or is_given:
            raise
        return [], None
    if not is_given and not found.targets and j not in found.usual_targets and found.usual_targets:
        found.notes.append(
            f"Took {shown(names[j])} for the target, and not the last attribute; target= overrides that."
        )
    return [j], y


def _labels(found: RawTable, j: int, need_two: bool, is_kept: bool) -> Any:
    """A column as a pandas Series of checked class labels. One that `is_kept` is taken as it is spelled."""
    name = found.columns.names[j]
    what, (codes, classes) = f"the target {shown(name)}", as_categories(found, j)
    if codes.min() < 0 and (cells := found.cells(j)) is not None and (marks := marks_in(cells, codes < 0)):
        may_be_class = DECLARABLE.intersection(marks) and all(isinstance(label, str) for label in classes)
        if may_be_class and is_kept:
            codes, classes = factorize(cells, what, DECLARABLE)
        else:
            remedy = "; if it is a class, name the target in keep=" if may_be_class else ""
            found.notes.append(f"Took {listed(marks)} in {what} for a missing label{remedy}.")
    if not classes:
        raise InputError(f"{what} is empty; name another column (target=)")
    if not is_kept and j not in found.columns.asked and (twins := two_spellings(found, j, codes, classes)):
        if not found.is_typed and not all(str(label).isdigit() for label in classes):
            raise InputError(f"{what} holds both {twins}; spell them alike, or count both as classes (keep=)")
        found.notes.append(f"{twins} count as two classes.")
    check_classes(np.bincount(codes[codes >= 0]), classes, what, need_two)
    return label_series(codes, classes, name)


def label_series(codes: np.ndarray, classes: list[Any], name: str) -> Any:
    """Each row's class as a pandas Series, with a missing value for the code -1."""
    if DECLARABLE.intersection(classes):  # as plain text, NA would be a missing label again
        return pd.Series(pd.Categorical.from_codes(codes, classes), name=name)
    labels = pd.Series(classes)
    if codes.min() < 0 and labels.dtype.kind in "iu":
        labels = labels.convert_dtypes()
    return labels.reindex(codes).reset_index(drop=True).rename(name)


def feature_frame(table: Columns, features: list[int]) -> Any:
    """The features as a pandas frame, marked so that no call looks for identifiers in it again."""
    if isinstance(table.values, SparseCells):
        return table.values.named(features, table.names)
    numeric = [j for j in features if j not in table.levels]
    frames = []
    for columns, block in _number_blocks(table.values, numeric):
        # A table can be written to, unless that would take a large copy.
        copy = not block.flags.writeable and block.nbytes < MIN_MAPPED_BYTES
        frames.append(
            pd.DataFrame(block.copy("K") if copy else block, columns=[table.names[j] for j in columns], copy=False)
        )
    categories = {
        table.names[j]: pd.Categorical.from_codes(
            np.nan_to_num(table.values[:, j], nan=-1).astype(np.int64), table.levels[j]
        )
        for j in features
        if j in table.levels
    }
    frames.append(pd.DataFrame(categories, pd.RangeIndex(len(table.values))))
    X = side_by_side(frames, (table.names[j] for j in features))
    mark_as_accepted(X)
    return X


def _number_blocks(values: Any, columns: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
    """These columns in as few matrices as need no large copy, each with its positions."""
    if isinstance(values, ColumnBlocks):
        waiting = iter(columns)
        for view in values.views(columns):
            yield list(islice(waiting, view.shape[1])), view
    elif columns:
        is_adjacent = columns == list(range(columns[0], columns[-1] + 1))
        yield columns, values[:, slice(columns[0], columns[-1] + 1) if is_adjacent else columns]
