"""Whether identical rows are duplicates of one observation, or different observations that coincide.

Each row's chance of having an identical row is estimated in two ways. One takes the columns as independent. The other
counts *near misses*, the rows that differ from it in one column alone: where rows coincide by chance, those are about
as common as identical ones, however the columns depend on each other.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from scipy.special import betainc

from .validation.labels import few

MAX_COLUMNS = 64
"""A wider table's columns are bundled into so many runs, each of which counts as one column."""
STRIP_CELLS = 1 << 15
SCREENED_ROWS = 64
MAX_CHANCE_SHARE = 1 / 3
"""Of the rows that are called duplicates, chance may explain this share at most."""
MIN_OWN_VALUES = 3
"""Two may be one value twice, as a first month's charge and the total so far are."""
MIN_UNIQUE_SHARE = 0.9
LEVEL = 0.01
LEVEL_OF_A_PART = 0.001
"""Many parts of a table are tried, so each must pass a stricter test than the whole."""


class Cells(NamedTuple):
    """A table as hashes, which are equal where its cells are. Both arrays have shape (rows, columns)."""

    hashes: np.ndarray
    is_missing: np.ndarray

    @classmethod
    def of(cls, values: Any, rows: np.ndarray | None = None) -> Cells:
        """Those of some `rows`, or of all. `values` is an array with NaN for a missing value, or a CSR matrix."""
        rows = np.arange(values.shape[0]) if rows is None else rows
        if issparse(values) and values.shape[1] <= MAX_COLUMNS:
            values = values.toarray()
        if not issparse(values):
            values = _without_indicators(values)
        width = values.shape[1]
        weights = pd.util.hash_array(np.arange(width)) | np.uint64(1)
        if width <= MAX_COLUMNS:
            values = values[rows]
            return cls(np.asfortranarray(_hashed(values) * weights), np.isnan(values))
        bundle = np.arange(width) * MAX_COLUMNS // width
        if issparse(values):
            values = values[rows]
            hashes = csr_array((_hashed(values.data), values.indices, values.indptr), values.shape)
            sums = (hashes @ csr_array((weights, (np.arange(width), bundle)))).toarray(order="F")
        else:
            sums = np.empty((len(rows), MAX_COLUMNS), np.uint64, order="F")
            starts = np.searchsorted(bundle, np.arange(MAX_COLUMNS))
            step = max(STRIP_CELLS // width, 1)
            for strip in (slice(start, start + step) for start in range(0, len(rows), step)):
                sums[strip] = np.add.reduceat(_hashed(values[rows[strip]]) * weights, starts, axis=1)
        return cls(sums, np.broadcast_to(False, sums.shape))

    def beside(self, column: np.ndarray) -> Cells:
        """These cells and one more column of numbers."""
        hashes = pd.util.hash_array(_hashed(column))
        return Cells(np.column_stack([self.hashes, hashes]), np.column_stack([self.is_missing, np.isnan(column)]))


def _hashed(values: np.ndarray) -> np.ndarray:
    """Zero has the hash 0, so that a sparse table stays sparse."""
    canonical = np.add(values, 0.0, dtype=float, order="C")  # which turns -0.0 into 0.0
    canonical[np.isnan(canonical)] = np.inf
    return pd.util.hash_array(canonical.ravel()).reshape(values.shape)


def _without_indicators(values: np.ndarray) -> np.ndarray:
    """The table with each run of one-hot columns as the single column of categories that it stands for."""
    is_binary = np.all(np.isin(values[:SCREENED_ROWS], [0, 1]), axis=0)
    cells = values[:, is_binary]
    is_binary[is_binary] = ((cells == 0) | (cells == 1)).all(axis=0)
    candidates = np.flatnonzero(is_binary[1:] & is_binary[:-1]) + 1
    if not len(candidates):
        return values
    values = np.array(values, float, order="F")
    is_kept = np.ones(values.shape[1], bool)
    for column in candidates:
        if not (values[:, column - 1] * values[:, column]).any():
            values[:, column] = values[:, column - 1] + (column + 1) * values[:, column]
            is_kept[column - 1] = False
    return values[:, is_kept]


class Repeats(NamedTuple):
    """Both arrays have shape (rows,)."""

    identical: np.ndarray
    """A number from 0 that identical rows share."""
    is_duplicate: np.ndarray
    """Which rows have an identical row that chance does not explain."""


def find_repeats(cells: Cells, n_known: int | None = None, target: np.ndarray | None = None) -> Repeats:
    """Compare a table's rows with each other or, given `n_known`, its later rows with the first so many.

    Rows that only coincide are duplicates after all if a numeric `target` agrees too, and chance does not explain that.
    """
    identical = pd.factorize(cells.hashes.sum(axis=1))[0]
    is_within = n_known is None
    n_known = n_known or len(identical)
    asked = np.arange(0 if is_within else n_known, len(identical))
    is_repeat = _counts(identical, slice(n_known))[asked] > is_within
    is_duplicate = np.zeros(len(identical), bool)
    if is_repeat.any():
        is_duplicate[asked] = _are_beyond_chance(cells, identical, n_known, asked, is_repeat)
        if (is_repeat & ~is_duplicate[asked]).any():
            is_duplicate[asked] |= is_repeat & _have_own_values(cells, identical, n_known)[asked]
    if target is None or is_duplicate[asked][is_repeat].all():
        return Repeats(identical, is_duplicate)
    finer = find_repeats(cells.beside(target), None if is_within else n_known)
    is_settled = np.isin(identical, identical[is_duplicate])
    identical = pd.factorize(np.where(is_settled, -1 - identical, finer.identical))[0]
    return Repeats(identical, is_duplicate | finer.is_duplicate)


def _counts(codes: np.ndarray, among: Any) -> np.ndarray:
    """(rows,): how many of the rows `among` have each row's code."""
    return np.bincount(codes[among], minlength=codes.max() + 1)[codes]


def _chances(cells: Cells, identical: np.ndarray, n_known: int) -> np.ndarray:
    """(1 + columns, rows): how many of the known rows should be identical to each row by chance.

    The first estimate takes the columns as independent. Each further one rests on the near misses in one column.
    """
    known = slice(n_known)
    unique = np.unique(identical[known], return_index=True)[1]
    n_identical = _counts(identical, known)
    keys = cells.hashes.sum(axis=1)
    chances = np.full((1 + cells.hashes.shape[1], len(keys)), float(n_known))
    for column, hashes in enumerate(cells.hashes.T):
        codes = pd.factorize(hashes)[0]
        # A value that is not on a grid is common only if other rows have it too.
        is_grid = codes[known].max() < max(few(n_known), len(unique) / 2)
        share = (_counts(codes, known) - (0 if is_grid else n_identical)) / n_known
        chances[0] *= np.where(cells.is_missing[:, column], 1, share)
        near_misses = _counts(pd.factorize(keys - hashes)[0], unique) - (n_identical > 0)
        chances[1 + column] = near_misses * share / np.maximum(1 - share, 1 / n_known)
    return chances


def _have_own_values(cells: Cells, identical: np.ndarray, n_known: int) -> np.ndarray:
    """(rows,): which have several values that no other row has, in a table where few rows repeat.

    Chance does not repeat such a row, even if it repeats others, such as the nearly empty rows of a sparse table.
    """
    known = slice(n_known)
    if len(np.unique(identical[known])) < MIN_UNIQUE_SHARE * n_known:
        return np.zeros(len(identical), bool)
    n_identical = _counts(identical, known)
    is_own = np.column_stack([_counts(pd.factorize(hashes)[0], known) == n_identical for hashes in cells.hashes.T])
    return np.count_nonzero(is_own & ~cells.is_missing, axis=1) >= MIN_OWN_VALUES


def _are_beyond_chance(
    cells: Cells, identical: np.ndarray, n_known: int, asked: np.ndarray, is_repeat: np.ndarray
) -> np.ndarray:
    """(asked rows,): all repeats if they are clearly more than chance gives; else those of the rarest rows, if so."""
    chances = _chances(cells, identical, n_known)
    commonness = chances[0, asked]
    order = np.argsort(commonness, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(commonness[order])), len(order) - 1)
    np.minimum(chances, 1, out=chances)
    expected = np.max([np.cumsum(estimate[asked[order]])[ends] for estimate in chances], axis=0)
    is_new_set = is_repeat[order] & ~pd.Series(identical[asked[order]]).duplicated().to_numpy()
    n_rows = np.cumsum(is_repeat[order])[ends]
    n_sets = np.cumsum(is_new_set)[ends]
    # In a table that has coincidences, an estimate of none may be luck.
    doubt = min(1, max(expected[-1], chances[:, :n_known].mean(axis=1).max() * len(asked)))
    # The estimate is itself a count, so this is the binomial test of two counts.
    p_values = betainc(n_sets, expected * n_sets / np.maximum(n_rows, 1) + doubt + 1e-300, 0.5)
    level = np.where(ends == ends[-1], LEVEL, LEVEL_OF_A_PART)
    is_clear = (n_rows > 0) & (expected <= MAX_CHANCE_SHARE * n_rows) & (p_values < level)
    if is_clear[-1] or not is_clear.any():
        return is_repeat & is_clear[-1]
    # The part ends where chance begins to explain half of the repeats.
    end = ends[np.argmax(np.where(is_clear, n_rows - 2 * expected, -np.inf))]
    return is_repeat & (commonness <= commonness[order[end]])


def are_tight_classes(duplicate_set: np.ndarray, strata: np.ndarray) -> bool:
    """Whether each stratum is one set, but for strays. As duplicates, they would leave no class a row to test on."""
    pairs, counts = np.unique(duplicate_set * len(strata) + strata, return_counts=True)
    of_set, of_stratum = np.divmod(pairs, len(strata))
    is_main = counts > np.bincount(strata)[of_stratum] / 2
    is_second = ~is_main & (counts > np.maximum(np.bincount(duplicate_set)[of_set] / 2, 1))
    return is_main.sum() == len(np.unique(strata)) and not is_second.any()


def observations(values: np.ndarray, labels: np.ndarray, is_numeric: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """One row for each observation of a table on the host, in the order of their content; and each row's place there.

    Rows with the same features and label are one observation, unless they repeat by chance. `is_numeric` says that
    the labels are the ranks of a numeric target.
    """
    unique_id = np.unique(values, axis=0, return_inverse=True)[1].ravel()
    is_duplicate = find_repeats(Cells.of(values), target=labels if is_numeric else None).is_duplicate
    is_duplicate &= is_numeric or not are_tight_classes(unique_id, labels)
    keys = np.column_stack([unique_id, labels, np.where(is_duplicate, 0, np.arange(len(labels)))])
    first_row, place = np.unique(keys, axis=0, return_index=True, return_inverse=True)[1:]
    return first_row, place.ravel()
