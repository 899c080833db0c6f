"""What only the caller's own test rows can tell: the names of their new categories, and their groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.validation.cells import factorize
from ..data.validation.convert import raw_columns
from ..data.validation.labels import encode_groups
from ..data.validation.matching import match_names, match_values
from ..errors import InputError
from .inputs import coded, name_of
from .table import InputTable, KnownGroups


def described(
    test: InputTable, X_test: Any, groups_test: Any, table: InputTable, X: Any, groups: Any, keyword: str
) -> InputTable:
    """The test rows with their `new_categories` and `known_groups`. `keyword` is the name of `groups_test`."""
    known_groups = _known_groups(test, X_test, groups_test, table, X, groups, keyword)
    return replace(test, new_categories=_new_categories(test, X_test, table), known_groups=known_groups)


def _new_categories(test: InputTable, X_test: Any, table: InputTable) -> dict[str, tuple[Any, ...]]:
    schema = table.dataset.schema
    found = {}
    for feature, known in schema.categories.items():
        is_new = (test.column(feature) == len(known)) & ~test.is_missing(feature)
        if is_new.any() and (cells := _column(X_test, schema.names, schema.columns[feature])) is not None:
            codes, values = factorize(cells, "X_test")
            counts = np.bincount(codes[test.dataset.rows[is_new]] + 1)[1:]
            found[table.dataset.feature_names[feature]] = tuple(
                values[code] for code in np.argsort(-counts, kind="stable") if counts[code]
            )
    return found


def _known_groups(
    test: InputTable, X_test: Any, groups_test: Any, table: InputTable, X: Any, groups: Any, keyword: str
) -> KnownGroups | None:
    if groups is None:
        if groups_test is not None:
            raise InputError(f"{keyword} is given without groups; pass the groups of X too", argument="groups")
        return None
    if isinstance(groups_test, str):
        raise InputError(f"{keyword} is text; pass the column itself")
    if groups_test is None and (groups_test := _column_of_groups(X, X_test, groups, table)) is None:
        return KnownGroups(keyword, None)
    codes, known = coded("groups", groups, "X", table.dataset, encode_groups)
    test_codes, theirs = coded(keyword, groups_test, "the test set", test.dataset, encode_groups)
    if test_codes.max() < 0:
        return KnownGroups(keyword, None)
    matches = np.array([*match_values(theirs, [known[code] for code in np.unique(codes)]), -1])
    return KnownGroups(keyword, matches[test_codes])


def _column_of_groups(X: Any, X_test: Any, groups: Any, table: InputTable) -> Any:
    """The column of X_test that matches the one of X which holds the groups, or has their name if X has none."""
    schema = table.dataset.schema
    codes, values = encode_groups(groups)
    name = name_of(groups)
    names = raw_columns(X)[0] or ()
    named = [] if name is None else [j for j in match_names([name], names) if j >= 0]
    for j in [*named, *(column.position for column in schema.left_out if column.kind != "text")]:
        try:
            found_codes, found = encode_groups(_column(X, schema.names, j))
        except InputError:  # such as a column of lists
            continue
        if found == values and np.array_equal(found_codes, codes):
            return _column(X_test, schema.names, j)
    return None if name is None or named or raw_columns(X_test)[0] is None else _column(X_test, [name], 0)


def _column(X: Any, names: Sequence[str], j: int) -> Any:
    """The cells of X under the j-th of some `names`: by name in a frame, and otherwise by position. None if absent."""
    theirs, cells_at = raw_columns(X)
    if theirs is not None and (at := match_names(names, theirs)[j]) >= 0:
        return np.asarray(cells_at(at))
    is_by_position = theirs is None or (len(theirs) == len(names) > 1 and max(match_names(names, theirs)) < 0)
    return np.asarray(cells_at(j)) if is_by_position else None
