"""Tables in a form in which rounding, letter case and punctuation make no difference."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack
from scipy.spatial import KDTree

from .table import InputTable

FLOAT32_ERROR = 2.0**-23
MAX_OFFSET = 1000
"""In units of a column's range. Farther from the origin, float32 would merge values that differ."""
MAX_DIGITS = 9
"""Rounding to more decimals or significant digits than this disappears in float32."""
SCREENED_ROWS = 32
SEARCHED_COLUMNS = 6
CANDIDATES = 4
_WORDS = re.compile(r"[^\W_]+")


def comparable_values(tables: Sequence[InputTable]) -> Any:
    """The rows of one table or two, one below the other, with equal values wherever rows are equal within rounding.

    Missing values are NaN, and each text is a code. A feature that one of the tables lacks throughout is constant.
    """
    if any(table.dataset.is_sparse for table in tables):
        values = csr_array(vstack([csr_array(table.values) for table in tables]), dtype=float)
        return csr_array((_in_float32(values.data), values.indices, values.indptr), values.shape)
    if all(table.values.itemsize <= 4 and table.missing is None and not table.texts for table in tables):
        return _of_short_floats(tables)
    parts = [_numbers_with_gaps(table) for table in tables]
    values = np.concatenate(parts) if len(parts) > 1 else parts[0]
    dataset = tables[0].dataset
    is_number = dataset.levels == 0
    for name in tables[0].texts:
        feature = dataset.feature_names.index(name)
        values[:, feature] = text_codes([table.texts[name] for table in tables])
        is_number[feature] = False
    for table in tables:
        if table.missing is not None:
            values[:, table.missing.all(axis=0)] = 0
    n_first = len(parts[0])
    _round_to_float32(values, n_first)
    return values if len(tables) == 1 else _rounded_alike(values, n_first, is_number)


def _of_short_floats(tables: Sequence[InputTable]) -> np.ndarray:
    """Tables in float32 or float16 need no rounding to float32, and so no copy in float64."""
    if len(tables) == 1:
        return tables[0].values
    values = np.concatenate([table.values for table in tables])
    return _rounded_alike(values, len(tables[0].values), tables[0].dataset.levels == 0)


def _numbers_with_gaps(table: InputTable) -> np.ndarray:
    """(rows, features): a dense table's numbers and codes, with NaN for a missing value."""
    values = table.values.astype(float)
    return values if table.missing is None else np.where(table.missing, np.nan, values)


def text_codes(columns: Sequence[np.ndarray]) -> np.ndarray:
    """For the texts of several columns in turn, a number that those with the same words share; NaN for none."""
    codes, texts = pd.factorize(np.concatenate(columns))
    words = (" ".join(_WORDS.findall(unicodedata.normalize("NFKC", text).casefold())) or text for text in texts)
    return np.where(texts == "", np.nan, pd.factorize(np.fromiter(words, object))[0])[codes]


def _in_float32(values: np.ndarray) -> np.ndarray:
    """The values rounded to the precision of float32, but not to its range."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(fractions.astype(np.float32).astype(float), exponents)


def _round_to_float32(values: np.ndarray, n_first: int) -> None:
    """Round each column to float32, unless both tables need more: for long whole numbers, or far from the origin."""
    low = np.fmin.reduce(values, axis=0)
    high = np.fmax.reduce(values, axis=0)
    size = np.maximum(-low, high)
    is_rounded = (size > 1e-30) & (size < 2**24) & (size < MAX_OFFSET * (high - low))
    for column in np.flatnonzero(~is_rounded & (size > 1e-30) & (size < 1e30)):
        cells = np.nan_to_num(values[:, column])
        is_exact = cells.astype(np.float32) == cells
        is_rounded[column] = is_exact[:n_first].all() or (n_first < len(cells) and is_exact[n_first:].all())
    with np.errstate(over="ignore"):
        np.copyto(values, values.astype(np.float32), where=is_rounded)


def _last_place(values: np.ndarray, digits: Any) -> np.ndarray:
    """The unit of the last of so many significant digits."""
    magnitude = np.where(np.abs(values) > 1e-290, np.abs(values), 1e-290) * (1 + 2 * FLOAT32_ERROR)
    return 10.0 ** (np.floor(np.log10(magnitude)) + 1 - digits)


def _fewest_digits(values: np.ndarray, unit: Callable[[np.ndarray, int], Any], least: int) -> np.ndarray:
    """(columns,): the fewest digits at which all values are multiples of their `unit`, or infinity."""
    found = np.full(values.shape[1], np.inf)
    for digits in range(least, MAX_DIGITS):
        columns = np.flatnonzero(np.isinf(found))
        for rows in (slice(SCREENED_ROWS), slice(None)):
            cells = values[rows, columns].astype(float, copy=False)
            multiples = cells / unit(cells, digits)
            columns = columns[
                ~(np.abs(multiples - np.round(multiples)) > FLOAT32_ERROR * np.abs(multiples)).any(axis=0)
            ]
        found[columns] = digits
    return found


def _precision(values: np.ndarray) -> np.ndarray:
    """(2, columns): the decimals and the significant digits with which a table's columns are written."""
    return np.array(
        [_fewest_digits(values, lambda _, digits: 10.0**-digits, 0), _fewest_digits(values, _last_place, 2)]
    )


def _rounded_alike(values: np.ndarray, n_first: int, is_number: np.ndarray) -> np.ndarray:
    """Round each column to the digits of the table that has fewer.

    Programs round a half in different ways, and rounding twice differs from rounding once. So a row of the second
    table that lies within half a unit of a row of the first, in every column, takes that row's values.
    """
    first = _precision(values[:n_first])
    second = _precision(values[n_first:])
    columns = np.flatnonzero(is_number & (first != second).any(axis=0))
    if not len(columns):
        return values
    values = values.astype(float, copy=False)
    decimals, digits = np.minimum(first, second)[:, columns]
    cells = np.nan_to_num(values[:, columns])
    unit = np.maximum(10.0**-decimals, _last_place(cells, digits))
    reach = unit / 2 + 2 * FLOAT32_ERROR * np.abs(cells)
    is_missing = np.isnan(values[:, columns])
    values[:, columns] = np.where(is_missing, np.nan, 0)
    others = pd.util.hash_pandas_object(pd.DataFrame(values + 0.0), index=False).to_numpy()
    values[:, columns] += _in_float32(np.round(cells / unit) * unit)
    partner = _row_within_reach(cells, reach, pd.factorize(others)[0], n_first)
    values[n_first + np.flatnonzero(partner >= 0)] = values[partner[partner >= 0]]
    return values


def _row_within_reach(cells: np.ndarray, reach: np.ndarray, key: np.ndarray, n_first: int) -> np.ndarray:
    """For each row past the first `n_first`, one of those with its `key` and all `cells` within `reach`; or -1."""
    scaled = cells / (2 * reach.max(axis=0))
    finest = np.argsort(-scaled.std(axis=0), kind="stable")[:SEARCHED_COLUMNS]
    points = np.column_stack([scaled[:, finest], 2.0 * key])
    whole_rows = pd.util.hash_pandas_object(pd.DataFrame(cells[:n_first]).assign(key=key[:n_first]), index=False)
    known = np.flatnonzero(~whole_rows.duplicated().to_numpy() & np.isin(key[:n_first], key[n_first:]))
    partner = np.full(len(cells) - n_first, -1)
    if not len(known):
        return partner
    found = KDTree(points[known]).query(points[n_first:], CANDIDATES, p=np.inf, distance_upper_bound=0.501)[1]
    for candidates in found.T:
        asked = np.flatnonzero((candidates < len(known)) & (partner < 0))
        ours = known[candidates[asked]]
        theirs = n_first + asked
        is_within = (np.abs(cells[ours] - cells[theirs]) <= np.maximum(reach[ours], reach[theirs])).all(axis=1)
        partner[asked[is_within]] = ours[is_within]
    return partner
