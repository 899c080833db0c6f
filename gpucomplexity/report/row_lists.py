"""The lists of rows on the page of a diagnosis: suspects, duplicates and outliers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from gpucomplexity_backends import to_host

from ..data.validation.arrays import as_array
from ..data.validation.frames import as_frame
from ..data.validation.names import counted, names_of, unique_names
from ..data.validation.words import usual_word_count
from ..diagnosis import Diagnosis
from ..diagnosis.columns import MIN_WORDS_OF_NAMES
from ..diagnosis.result import ranked_suspects
from ..errors import InputError
from ..plots import style
from ..results.markup import element, folded
from . import words
from .page import paragraph, table

MAX_ROWS = 25
MAX_FEATURES = 6
MAX_OTHER_COLUMNS = 3


class RowLists:
    """Lists of some rows of a table, each with its own values and its partner in the training table."""

    def __init__(self, d: Diagnosis, rows: pd.DataFrame, X: Any, argument: str) -> None:
        self.d = d
        self.rows = rows
        if not isinstance(X, pd.DataFrame) and (frame := None if X is None else as_frame(X)) is not None:
            X = frame.to_pandas()
        if isinstance(X, list | tuple):
            X = as_array(X, argument)
        self.X = X if X is None or isinstance(X, pd.DataFrame) else X.tocsr() if issparse(X) else to_host(X)
        if self.X is not None and self.X.shape[0] != len(rows):
            raise InputError(f"{argument} has {self.X.shape[0]:,} rows; pass the {len(rows):,} that were diagnosed")

    def values(self, positions: np.ndarray) -> pd.DataFrame:
        """Some rows' first columns that are no features, such as identifiers; their text; their leading features."""
        if self.X is None:
            return pd.DataFrame(index=range(len(positions)))
        if isinstance(self.X, pd.DataFrame):
            part = self.X.iloc[positions].set_axis(list(unique_names(self.X.columns)), axis=1)
        else:
            cells = (self.X[positions].toarray() if issparse(self.X) else self.X[positions]).reshape(len(positions), -1)
            part = pd.DataFrame(cells, columns=list(names_of(self.X, cells.shape[1])))
        others = part.columns.difference(self.d.features.index, sort=False)[:MAX_OTHER_COLUMNS]
        texts = [name for name in part.select_dtypes(exclude="number") if name in self.d.features.index]
        texts = [name for name in texts if _is_text(part[name])][:MAX_OTHER_COLUMNS]
        ranked = self.d.features["importance"].nlargest(MAX_FEATURES).index
        leading = [name if name in part else name.rpartition(" (")[0] for name in ranked]  # a date for its parts
        part = part[[name for name in dict.fromkeys([*others, *texts, *leading]) if name in part]]
        return part.astype(object).map(_cell).reset_index(drop=True)

    def _lines(self, positions: np.ndarray, figures: dict[str, Any]) -> pd.DataFrame:
        """A line for each row: its index, its label or target, some `figures`, and its values."""
        given = "label" if "label" in self.rows else "target"
        cells = {"row": self.rows.index[positions].tolist(), given: self.rows[given].iloc[positions].tolist()}
        lines = pd.concat(
            [pd.DataFrame(cells).astype(object).map(_cell).assign(**figures), self.values(positions)], axis=1
        )
        return lines.set_axis(list(unique_names(lines.columns)), axis=1)

    def _table(self, positions: np.ndarray, figures: dict[str, Any], train: RowLists, partner: str) -> str:
        """A line for each row, and under it a pale one for the row of `train` in its column `partner`."""
        upper = self._lines(positions, figures)
        if partner not in self.rows:
            return table(upper)
        lower = train._lines(self.rows[partner].iloc[positions].to_numpy(np.int64), dict.fromkeys(figures, ""))
        lower["row"] = "\N{DOWNWARDS ARROW WITH TIP RIGHTWARDS} " + lower["row"]
        lines = pd.concat([upper, lower]).sort_index(kind="stable").fillna("").reset_index(drop=True)
        return f'<div class="paired">{table(lines)}</div>'

    def suspects(self, train: RowLists, title: str = "") -> Iterator[str]:
        found = ranked_suspects(self.rows)
        if not (count := len(found)):
            return
        if self is train and "duplicate_of" in self.rows:  # one of each set of duplicates
            found = found[~np.isin(self.rows["duplicate_of"].to_numpy(np.int64, na_value=-1)[found], found)]
        first = self.rows.iloc[found[:MAX_ROWS]]
        if "p_wrong" in first:
            figures = {
                "suggested": [_cell(label) for label in first["suggested_label"]],
                "p_wrong": first["p_wrong"].map("{:.2f}".format).tolist(),
            }
        else:
            figures = {"predicted": [_cell(value) for value in first["predicted"]]}
        partners = words.PARTNERS if "nearest" in first else ""
        yield element("h3", title) if title else ""
        yield paragraph(f"{_some(count, len(first), 'suspect')}, the most doubtful first. {partners}")
        yield self._table(found[:MAX_ROWS], figures, train, "nearest")

    def duplicates_and_outliers(self, train: RowLists) -> Iterator[str]:
        """Both lists, folded, with the farthest rows first."""
        if "distance" not in self.rows:
            return
        distance = self.rows["distance"].to_numpy()
        lists = [
            (self.rows["duplicate_of"].notna(), "duplicate", "duplicate_of", "the row that it repeats"),
            (self.rows["outlier"], "outlier", "nearest", "its nearest row"),
        ]
        for flags, noun, partner, under in lists:
            if len(found := np.flatnonzero(flags)):
                first = found[np.argsort(-distance[found], kind="stable")][:MAX_ROWS]
                figures = {"distance": [f"{each:.2f}" for each in distance[first]]}
                title = f"{_some(len(found), MAX_ROWS, noun)}; under each is {under}"
                yield folded(title, self._table(first, figures, train, partner))


def _is_text(cells: pd.Series) -> bool:
    texts = [cell for cell in cells if isinstance(cell, str)]
    return bool(texts) and usual_word_count(texts) >= MIN_WORDS_OF_NAMES


def _some(count: int, most: int, noun: str) -> str:
    return f"{most} of the {counted(count, noun)}" if count > most else counted(count, noun)


def _cell(value: Any) -> str:
    if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e16 else f"{value:.4g}"
    return style.short(value, 160)
