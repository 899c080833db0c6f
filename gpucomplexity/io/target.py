"""Which column holds the classes. It is guessed only where one answer is plain."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pandas as pd

from ..data.validation.columns import Columns
from ..data.validation.labels import TARGET_NAMES, few
from ..data.validation.names import listed, shown
from ..errors import InputError
from .raw_table import RawTable

MAX_FRACTIONAL_CLASSES = 10
"""Numbers with fractions are taken for classes, unasked, only if there are no more than this."""


def stated_targets(found: RawTable, dropped: Collection[int]) -> list[int]:
    """The columns that the format declares as targets, else those named as one, else the format's usual ones."""
    table = found.columns
    names = [name.strip().lower() for name in table.names]
    named = [[j for j, name in enumerate(names) if name == wanted] for wanted in TARGET_NAMES]
    if "x" in names and table.levels:  # then a numeric y may be a coordinate
        named = [[j for j in group if names[j] != "y" or j in table.levels] for group in named]
    if found.usual_targets and (last := found.usual_targets[-1]) in table.levels:
        # In a bag of words, "class" is a word. A name outranks a nominal last attribute only on a nominal one.
        is_named = any(word in names[last] for word in ("class", "label", "target"))
        named = [[j for j in group if (j == last if is_named else j in table.levels)] for group in named]
    if found.targets:
        return [j for j in found.targets if j not in dropped]
    targets = [j for group in named for j in group if j not in dropped]
    # A later name is a rival if it could hold classes, and other ones than the first.
    rivals = [j for j in targets[1:] if _could_hold_classes(table, j) and not _are_alike(table, targets[0], j)]
    return targets[:1] + rivals or [j for j in found.usual_targets if j not in dropped]


def _are_alike(table: Columns, j: int, k: int) -> bool:
    """Whether two columns group the rows in the same way."""
    return np.array_equal(pd.factorize(table.values[:, j])[0], pd.factorize(table.values[:, k])[0])


def likely_targets(found: RawTable, left_out: Collection[int]) -> list[int]:
    """The columns that could hold classes; just the last if the file has no header and follows that convention."""
    table = found.columns
    used = [j for j in range(len(table.names)) if j not in left_out]
    head = table.values[:50]
    whole = ((head == np.floor(head)) | np.isnan(head)).all(axis=0)
    candidates = [j for j in used if whole[j] and _could_hold_classes(table, j)]
    last = len(table.names) - 1
    is_plain = last in candidates and 0 not in candidates and not any(j in table.levels for j in used[:-1])
    return [last] if is_plain and not found.has_header else candidates


def _class_sizes(table: Columns, j: int) -> pd.Series:
    return pd.Series(table.values[:, j], copy=False).value_counts(sort=False)


def _are_whole(sizes: pd.Series) -> bool:
    values = sizes.index.to_numpy()
    return bool((values == np.floor(values)).all())


def _could_hold_classes(table: Columns, j: int) -> bool:
    """Whether a column holds text, a few whole numbers, or many that nearly all rows share with another."""
    sizes = _class_sizes(table, j)
    if len(sizes) < 2 or not _are_whole(sizes):
        return False
    return j in table.levels or len(sizes) <= few(len(table.values)) or (sizes == 1).sum() <= sizes.sum() / 10


def question(found: RawTable, candidates: list[int], is_stated: bool) -> InputError | None:
    """What to ask the user, unless there is one candidate and it plainly holds classes."""
    table = found.columns
    if len(candidates) == 1:
        sizes = _class_sizes(table, candidates[0])
        if is_stated and (_are_whole(sizes) or len(sizes) <= MAX_FRACTIONAL_CLASSES):
            return None
        if not is_stated and len(sizes) <= few(len(table.values)):
            return None
        seen = f"it could be {shown(table.names[candidates[0]])}, but that has {len(sizes):,} values"
        seen += "" if _are_whole(sizes) else " and looks continuous (task='regression')"
    elif candidates:
        seen = f"it could be {listed((table.names[j] for j in candidates), 20)}"
        if candidates == found.usual_targets or all(len(_class_sizes(table, j)) == 2 for j in candidates):
            seen += ", and if those are all labels, measure all (task='multilabel') or leave the others out (drop=)"
    else:
        seen = f"none of {listed(table.names)} looks like classes"
    advice = "give its name or position (target=)" + ("" if candidates else ", or a file of labels (labels=)")
    return InputError(f"which column is the target? {seen}; {advice}")
