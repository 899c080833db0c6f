"""What cleaning learns from a table (its features, categories and medians), and putting other rows through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucomplexity_backends import to_host
from gpucomplexity_backends.selector import namespace

from ...errors import InputError, warn
from ..dataset import Dataset
from .arrays import take, with_columns
from .blocks import ColumnBlocks
from .cells import marks_among, stray_text, to_boolean, to_number
from .columns import Columns
from .convert import convert, raw_columns
from .left_out import LeftOut
from .matching import match_names, match_values
from .names import counted, listed
from .spelling import spelled_column
from .values import check_magnitudes, column_medians, fill_gaps, is_clean, without_empty_rows

Categories = dict[int, tuple[Any, ...]]
"""By feature, the values that its codes 0, 1, ... stand for. A gap that counts as a category is None, and last."""


@dataclass(frozen=True, eq=False)
class Schema:
    """Which columns of an input are features, and how their cells become numbers."""

    names: tuple[str, ...]
    """Of all the input's columns."""
    is_frame: bool
    columns: np.ndarray
    """(features,): each feature's position in the input."""
    categories: Categories
    decimal_commas: frozenset[int]
    """The input's columns whose text has a decimal comma."""
    missing: str
    has_booleans: bool
    left_out: tuple[LeftOut, ...] = ()
    """The input's other columns, without their values."""

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self.names[j] for j in self.columns.tolist())

    @property
    def levels(self) -> np.ndarray:
        """(features,): how many categories each has, or 0 for a number."""
        levels = np.zeros(len(self.columns), dtype=np.int64)
        levels[list(self.categories)] = [len(values) for values in self.categories.values()]
        return levels

    def coordinate_names(self) -> list[str]:
        """A name for each numeric feature, and "name=category" for each indicator column."""
        return [
            name if at not in self.categories else f"{name}={'missing' if value is None else _text(value)}"
            for at, name in enumerate(self.feature_names)
            for value in self.categories.get(at, (None,))
        ]

    def left_out_columns(self, X: Any) -> list[LeftOut]:
        """`left_out`, each with its `values` in X, which is the input or other rows. Those that X lacks are absent.

        Examples
        --------
        >>> import pandas as pd
        >>> from gpucomplexity.data.validation import check_dataset
        >>> X = pd.DataFrame({"note": ["a", "b"], "size": [1.5, 2.5]})
        >>> [column] = check_dataset(X, [0, 1], drop="note").schema.left_out_columns(X)
        >>> column.name, column.kind, column.values.tolist()
        ('note', 'asked', ['a', 'b'])
        """
        import pandas as pd

        if not self.left_out:
            return []
        names, cells_at = raw_columns(X)
        if self.is_frame and names is not None:
            matches = match_names(self.names, names)
        else:
            matches = list(range(len(self.names)))
        return [
            replace(column, values=pd.Series(cells_at(j), name=column.name).reset_index(drop=True).infer_objects())
            for column in self.left_out
            if (j := matches[column.position]) >= 0
        ]

    def queries(self, X: Any, values: Any, name: str = "queries") -> Dataset:
        """``fitted(values).transform(X)`` as a compact table, without a sort of every column of `values`.

        Rows without any value are left out, with a warning. Errors call the table `name`, since to the caller X is
        the other one.
        """

        def medians(features: np.ndarray) -> np.ndarray:
            return column_medians(take(values, features, axis=1))

        return self.transform(X, medians, compact=True, name=name, every_row=False)

    def fitted(self, values: Any) -> FittedCleaning:
        """This schema with the medians of (rows, features) `values`."""
        return FittedCleaning(self, column_medians(values))

    def transform(
        self,
        X: Any,
        medians: Callable[[np.ndarray], np.ndarray],
        compact: bool = False,
        name: str = "X",
        every_row: bool = True,
    ) -> Dataset:
        """`FittedCleaning.transform`, which asks for the `medians` of those features that have gaps."""
        values, table, found = self._read(X, compact, name)
        names = self.feature_names
        levels = self.levels
        rows = np.arange(values.shape[0])
        notes: list[str] = []
        if self.missing == "impute" and not every_row:
            # In `values`, a missing category has a code.
            cells = take(table.values, sorted(found), axis=1) if table.levels else values
            if not is_clean(cells):
                _, rows = without_empty_rows(cells, rows, name, notes)
                values = take(values, rows, axis=0)
        if notes:
            warn(" ".join(notes))
        has_missing = not is_clean(values)
        if has_missing:
            check_magnitudes(values, names)
            xp = namespace(values)
            gappy = np.flatnonzero(to_host(xp.any(xp.isnan(values), axis=0)))
            if self.missing == "impute":
                values = fill_gaps(values, gappy, np.where(levels[gappy] > 0, levels[gappy], medians(gappy)))
            else:
                rows = np.flatnonzero(~to_host(xp.any(xp.isnan(values), axis=1)))
                if self.missing == "raise" or not len(rows):
                    raise InputError(
                        f"the new rows have missing values in {listed(names[at] for at in gappy)}; "
                        "use missing='impute' to fill them in",
                        argument="missing",
                    )
                values = take(values, rows, axis=0)
        labels, shape = np.zeros(len(rows), dtype=np.int64), (table.values.shape[0], len(self.names))
        return Dataset(
            values,
            labels,
            (),
            names,
            levels,
            rows,
            self.columns,
            shape,
            table.index,
            (*notes,),
            schema=self,
            has_missing=has_missing and self.missing == "impute",
        )

    def read(self, X: Any, compact: bool = False, name: str = "X") -> tuple[Any, Columns]:
        """The (rows, features) numbers and codes of other rows, with NaN for a gap; and all their columns.

        A missing category is a gap only if the fitted table had no such category.
        """
        return self._read(X, compact, name)[:2]

    def _read(self, X: Any, compact: bool, name: str) -> tuple[Any, Columns, list[int]]:
        """As `read`, and where each feature is among the columns."""
        found: list[int] = []

        def declare(table: Columns) -> None:
            found[:] = self._find(table)
            table.asked, table.verbatim = sorted(found[at] for at in self.categories), True
            table.compact = compact
            table.declared = {found[at]: marks_among(known) for at, known in self.categories.items()}

        table = convert(X, declare, name)
        for j in table.faults.keys() & found:
            raise InputError(table.faults[j])
        ascending = found == sorted(found)  # a frame may have its columns in another order, and is on the host
        can_take = ascending or isinstance(table.values, ColumnBlocks)
        values = take(table.values, found, axis=1) if can_take else table.values[:, found]
        if coded := [at for at, j in enumerate(found) if j in table.levels]:
            block = to_host(take(values, coded, axis=1))
            block = np.column_stack([self._decode(table, found[at], at, codes) for at, codes in zip(coded, block.T)])
            values = with_columns(values, coded, block)
        return values, table, found

    def _find(self, table: Columns) -> list[int]:
        """Where the features are in `table`: by name between two frames, and otherwise by position."""
        if self.is_frame and table.is_frame:
            matches = match_names(self.names, table.names)
            found = [matches[j] for j in self.columns.tolist()]
            if lacking := [name for name, j in zip(self.feature_names, found) if j < 0]:
                raise InputError(f"the new rows lack {listed(lacking)}; give them the columns of the fitted table")
            return found
        if len(table.names) != len(self.names):
            raise InputError(
                f"the new rows have {counted(len(table.names), 'column')}, but the fitted table has "
                f"{len(self.names):,}; give them the same columns"
            )
        return self.columns.tolist()

    def _decode(self, table: Columns, j: int, at: int, codes: np.ndarray) -> np.ndarray:
        """Column `j` of `table`, given as `codes` into its own levels, as values of the feature `at`."""
        levels = table.levels[j]
        if at in self.categories:
            known = self.categories[at]
            found = [len(known) if code < 0 else code for code in match_values(levels, known)]
            return _looked_up(codes, found, len(known) - 1 if known[-1] is None else np.nan)
        decimal = "," if int(self.columns[at]) in self.decimal_commas else "."
        parsed = _numbers(levels, decimal)
        if None in parsed:
            where = f"in row {int(np.argmax(codes == parsed.index(None)))} of the new rows"
            raise InputError(f"{stray_text(table.names[j], levels[parsed.index(None)], where)}; correct it")
        return _looked_up(codes, parsed, np.nan)


@dataclass(frozen=True, eq=False)
class FittedCleaning:
    """A table's schema and medians. It holds none of the table's rows.

    Examples
    --------
    >>> from gpucomplexity.data.validation import check_dataset
    >>> table = check_dataset([[1.0, "red"], [2.0, "blue"], [6.0, "red"]], ["b", "a", "b"])
    >>> table.cleaning.transform([[None, "red"], [9.0, "green"]]).values.tolist()
    [[2.0, 1.0], [9.0, 2.0]]
    """

    schema: Schema
    medians: np.ndarray
    """(features,), on the host."""

    def transform(self, X: Any) -> Dataset:
        """Other rows, without labels, in the form of the fitted table. Nothing is learned from them.

        A category that the table lacks gets the code after its last, which matches none of its rows. Gaps are
        filled, dropped or refused as the table's were; `rows` of the result says which rows are left.
        """
        return self.schema.transform(X, self.medians.__getitem__)


def read_booleans(table: Columns) -> bool:
    """Make 0 and 1 of each column of true and false that was not declared categorical; say if `table` has any."""
    found = table.is_boolean
    for j, levels in list(table.levels.items()):
        if j not in table.asked and levels and all(to_boolean(level) is not None for level in levels):
            table.values[:, j] = _looked_up(table.values[:, j], list(map(to_boolean, table.levels.pop(j))), np.nan)
            found = True
    return found


def code_categories(values: Any, levels: Mapping[int, list[Any]]) -> tuple[Any, Categories]:
    """The table with the categories that occur numbered from 0, given what the codes in some columns stand for.

    Codes that all spell numbers are ordered as numbers, so that it does not matter whether they came as text.
    """
    if not levels:
        return values, {}
    chosen, categories = list(levels), {}
    block = np.array(to_host(take(values, chosen, axis=1)), order="F")
    for at, codes in zip(chosen, block.T):
        gaps, known = np.isnan(codes), levels[at]
        used = np.flatnonzero(np.bincount(codes[~gaps].astype(np.int64)))
        sizes = np.array([to_number(known[code]) if isinstance(known[code], str) else None for code in used], float)
        if np.isfinite(sizes).all():
            used = used[np.argsort(sizes, kind="stable")]
        rank = np.zeros(len(known))
        rank[used] = np.arange(len(used))
        codes[:] = _looked_up(codes, rank, len(used))
        categories[at] = tuple(known[code] for code in used) + (None,) * bool(gaps.any())
    return with_columns(values, chosen, block), categories


def _looked_up(codes: np.ndarray, found: Any, gap: float) -> np.ndarray:
    """``found[code]`` for each of the float `codes`, and `gap` for NaN."""
    return np.append(np.asarray(found, dtype=np.float64), gap)[np.nan_to_num(codes, nan=-1).astype(np.int64)]


def _numbers(cells: list[Any], decimal: str) -> list[float | None]:
    """The number that each cell of a numeric feature is or spells, or None."""
    flags = map(to_boolean, cells)
    return [number if flag is None else flag for number, flag in zip(spelled_column(cells, decimal), flags)]


def _text(value: Any) -> str:
    """A category as the name of its indicator column shows it."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)
