"""What cleaning learns from a table (its features, categories and medians), and putting other rows through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucomplexity_backends import to_host
from gpucomplexity_backends.selector import namespace

from ...errors import InputError
from ..dataset import Dataset
from .arrays import take, with_columns
from .cells import marks_among, stray_text, to_boolean, to_number
from .columns import Columns
from .convert import convert
from .matching import match_names, match_values
from .names import counted, listed
from .spelling import spelled
from .values import check_magnitudes, column_medians, fill_gaps, is_clean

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

    def queries(self, X: Any, values: Any, name: str = "queries") -> Dataset:
        """``fitted(values).transform(X)`` as a compact table, without a sort of every column of `values`.

        Errors call the table `name`, since to the caller X is the other one.
        """
        return self.transform(X, lambda features: column_medians(take(values, features, axis=1)), True, name)

    def fitted(self, values: Any) -> FittedCleaning:
        """This schema with the medians of (rows, features) `values`."""
        return FittedCleaning(self, column_medians(values))

    def transform(
        self, X: Any, medians: Callable[[np.ndarray], np.ndarray], compact: bool = False, name: str = "X"
    ) -> Dataset:
        """`FittedCleaning.transform`, which asks for the `medians` of those features that have gaps."""
        values, table = self.read(X, compact, name)
        names, levels, rows = self.feature_names, self.levels, np.arange(values.shape[0])
        if not table.is_compact and not is_clean(values):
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
        return Dataset(values, labels, (), names, levels, rows, self.columns, shape, table.index, schema=self)

    def read(self, X: Any, compact: bool = False, name: str = "X") -> tuple[Any, Columns]:
        """The (rows, features) numbers and codes of other rows, with NaN for a gap; and all their columns.

        A missing category is a gap only if the fitted table had no such category.
        """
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
        values = take(table.values, found, axis=1) if ascending else table.values[:, found]
        if coded := [at for at, j in enumerate(found) if j in table.levels]:
            block = to_host(take(values, coded, axis=1))
            block = np.column_stack([self._decode(table, found[at], at, codes) for at, codes in zip(coded, block.T)])
            values = with_columns(values, coded, block)
        return values, table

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
        parsed = [_number(level, decimal) for level in levels]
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


def _number(cell: Any, decimal: str) -> float | None:
    """The number that a cell of a numeric feature is or spells, or None."""
    if (flag := to_boolean(cell)) is not None:
        return flag
    return spelled(cell, decimal) if isinstance(cell, str) else to_number(cell)


def _text(value: Any) -> str:
    """A category as the name of its indicator column shows it."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)
