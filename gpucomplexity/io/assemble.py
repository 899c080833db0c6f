"""From every column of a file to its features and target."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from ..data.validation.cells import factorize, stray_text
from ..data.validation.columns import Columns
from ..data.validation.identifiers import SETTLED, copies_of_target, leave_out, reasons_text
from ..data.validation.labels import check_classes
from ..data.validation.names import listed, positions, shown
from ..errors import InputError
from .source import Sheet
from .table import Table
from .target import ask_for_target, likely_targets, stated_targets


def assemble(sheet: Sheet, source: str, target: Any, keep: Any, drop: Any, need_target: bool) -> Table:
    """Choose the target, leave out identifiers, and refuse columns that would be misread."""
    table, names = sheet.columns, sheet.columns.names
    kept, dropped = positions(keep, names, "--keep"), positions(drop, names, "--drop")
    targets = stated_targets(sheet, dropped) if target is None else positions([target], names, "--target")
    if target is not None and targets[0] in dropped:
        raise InputError(f"--target and --drop both name {shown(names[targets[0]])}; choose one")
    reasons = {j: why for j, why in sheet.unused.items() if j not in kept and [j] != targets}
    reasons |= leave_out(table, kept, dropped, spared=targets)
    _refuse_faults(sheet, reasons, kept)
    targets = targets or likely_targets(sheet, reasons)
    if len(targets) != 1 and need_target:
        raise ask_for_target(sheet, targets)
    chosen = targets[0] if len(targets) == 1 else None
    y = None
    if chosen is not None:
        try:
            y = _labels(sheet, chosen, need_target, chosen in kept)
        except InputError:
            if need_target or target is not None:
                raise
            chosen, reasons = None, sheet.unused | leave_out(table, kept, dropped)
    features = [j for j in range(len(names)) if j != chosen and j not in reasons]
    left_out = {names[j]: reasons[j] for j in sorted(reasons)}
    if not features:
        others = f" and {reasons_text(left_out)}; --keep overrides that" if left_out else "; check --delimiter"
        raise InputError(f"it has no features besides the target{others}")
    notes = [
        f"{twins} in column {shown(names[j])} count as two categories."
        for j in features
        if j in table.levels and j not in kept and (twins := _twins(sheet, j))
    ]
    if y is not None:
        echoes = [names[j] for j in copies_of_target(table, y.factorize()[0]) if j in features and j not in kept]
        if echoes:
            notes.insert(0, f"The target can be read off {listed(echoes)}; --drop leaves a column out.")
    name = None if chosen is None else names[chosen]
    return Table(_frame(table, features), y, name, left_out, (*sheet.notes, *notes[:3]), source)


def _refuse_faults(sheet: Sheet, left_out: dict[int, str], kept: list[int]) -> None:
    table = sheet.columns
    for j, fault in table.faults.items():
        if j not in left_out:
            raise InputError(f"{fault}, or leave the column out (--drop)")
    for j in sorted({*table.stray, *table.doubts} - {*left_out, *kept}):
        if j in table.doubts:
            cause = table.doubts[j]
        else:
            row = table.stray[j]
            cell = table.levels[j][int(table.values[row, j])]
            cause = f"{stray_text(table.names[j], cell, f'in {sheet.place(row)}')}; correct it"
        raise InputError(f"{cause}, leave the column out (--drop), or take it as categories (--keep)")


def _twins(sheet: Sheet, j: int) -> str | None:
    """Two spellings of one word in a column. 'a' and 'A' are two codes."""
    levels = sheet.columns.levels[j]
    words = [unicodedata.normalize("NFKC", str(level)).casefold().rstrip(".") for level in levels]
    keys = [word if len(word) > 2 else code for code, word in enumerate(words)]
    return _first_twins(sheet, sheet.columns.values[:, j], levels, keys)


def _first_twins(sheet: Sheet, codes: np.ndarray, levels: list[Any], keys: list[Any]) -> str | None:
    """The first two levels with one key, and where the rarer is."""
    seen: dict[Any, int] = {}
    for code, key in enumerate(keys):
        if (other := seen.setdefault(key, code)) != code:
            rare, usual = sorted((code, other), key=lambda k: np.count_nonzero(codes == k))
            return f"{shown(levels[rare])} ({sheet.place(int(np.argmax(codes == rare)))}) and {shown(levels[usual])}"
    return None


def _labels(sheet: Sheet, j: int, need_two: bool, as_spelled: bool) -> Any:
    table = sheet.columns
    what, column = f"the target {shown(table.names[j])}", table.values[:, j]
    codes, classes = factorize(pd.Series(column, copy=False), what)
    if not classes:
        raise InputError(f"{what} is empty; name another column (--target)")
    twins = _twins(sheet, j) if j in table.levels else None
    if j not in table.levels and (cells := sheet.spelling(j)) is not None:
        spelt, texts = factorize(cells.to_pandas().where(codes >= 0), what)
        if len(texts) > len(classes):  # as 1.1 and 1.10
            numbers = dict(zip(spelt.tolist(), codes.tolist()))
            twins = _first_twins(sheet, spelt, texts, [numbers[code] for code in range(len(texts))])
            codes, classes = spelt, texts
    if twins and not as_spelled:
        raise InputError(f"{what} holds both {twins}; spell them alike, or count both as classes (--keep)")
    if j in table.levels:
        classes = [table.levels[j][int(code)] for code in classes]
    elif not twins and all(label.is_integer() for label in classes):
        if max(map(abs, classes)) >= 2**53:
            raise InputError(f"{what} holds numbers too long to tell apart; write the labels as text")
        classes = [int(label) for label in classes]
    check_classes(np.bincount(codes[codes >= 0]), classes, what, need_two)
    labels = pd.Series(classes)
    if codes.min() < 0 and labels.dtype == np.int64:
        labels = labels.astype("Int64")
    return labels.reindex(codes).reset_index(drop=True).rename(table.names[j])


def _frame(table: Columns, features: list[int]) -> Any:
    numeric = [j for j in features if j not in table.levels]
    adjacent = numeric and numeric[-1] - numeric[0] < len(numeric)
    block = table.values[:, slice(numeric[0], numeric[-1] + 1) if adjacent else numeric]
    X = pd.DataFrame(block, columns=[table.names[j] for j in numeric], copy=not block.flags.writeable)
    names = [table.names[j] for j in features]
    if len(numeric) < len(features):
        categories = {
            table.names[j]: pd.Categorical.from_codes(
                np.nan_to_num(table.values[:, j], nan=-1).astype(np.int64), table.levels[j]
            )
            for j in features
            if j in table.levels
        }
        X = pd.concat([X, pd.DataFrame(categories)], axis=1)[names]
    X.attrs[SETTLED] = "\0".join(names)
    return X
