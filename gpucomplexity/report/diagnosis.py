"""The page of a diagnosis: the verdict, the findings, and then their evidence."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from gpucomplexity_backends import to_host

from ..data.labels import label_names
from ..data.validation.frames import as_frame
from ..data.validation.names import counted, names_of, unique_names
from ..diagnosis import Diagnosis, Finding
from ..errors import InputError
from ..measures import MEASURES
from ..plots import diagnoses, style
from ..results.markup import element, folded
from . import words
from .page import paragraph, picture, section, table

ROWS, FEATURES, ASIDE = 25, 6, 3
"""How many rows a list shows, with how many features and other columns."""
ALARMS = ("leak", "test leak", "shift", "probabilities")


def diagnosis_sections(d: Diagnosis, X: Any, X_test: Any) -> Iterator[str]:
    """`X` and `X_test`, if given, supply the values of the rows that are listed."""
    train = _Listing(d, d.rows, X, "X")
    yield _verdict(d)
    others = [finding_html(one) for one in d.details if one.topic not in ("verdict", *ALARMS)]
    yield section("What else was found", f'<ol class="findings">{"".join(others)}</ol>' if others else "")
    curve = _drawn(d, "The learning curve and the confused classes", diagnoses.draw_curve, diagnoses.draw_confusion)
    yield section("More rows, and confused classes", curve, folded("Each class", table(_by_class(d))))
    drawn = _drawn(d, "The features' importance", diagnoses.draw_features)
    yield section("Features", drawn, folded("Each feature", paragraph(words.FEATURE_TABLE) + table(_features(d))))
    yield section("Suspect labels", *train.suspects(train))
    yield section("Copies and outliers", *train.oddities(train))
    if d.test_rows is not None:
        test = _Listing(d, d.test_rows, X_test, "X_test")
        yield section("The test rows", *test.oddities(train), *test.suspects(train, "Suspect labels"))
    meanings = [MEASURES[name].meaning if name in MEASURES else "" for name in d.complexity.index]
    measures = table(d.complexity.assign(meaning=meanings), 2)
    yield section("Why it is as hard as it is", paragraph(words.WHY), table(_percentages(d.models)), measures)


def finding_html(finding: Finding, tag: str = "li") -> str:
    told = f"{element('span', finding.evidence)} {element('em', finding.next_step)}"
    return f"<{tag}>{element('strong', finding.headline)}{told}</{tag}>"


def _verdict(d: Diagnosis) -> str:
    """The opening, with the findings that make its figure misleading."""
    low, high = d.error_interval
    tiles = {
        f"error, between {low:.1%} and {high:.1%}": f"{d.error:.1%}",
        "by always naming the largest class": f"{d.baseline_error:.1%}",
        "mean error over classes": f"{d.balanced_error:.1%}",
        "suspect labels": f"{len(d.suspects):,}",
    }
    if d.test_error is not None:
        tiles["error on test rows that are new"] = f"{d.test_error:.1%}"
    figures = "".join(f"<div>{element('dt', name)}{element('dd', value)}</div>" for name, value in tiles.items())
    parts = [element("h2", one.headline) + paragraph(" ".join(one[2:])) for one in d.details if one.topic == "verdict"]
    parts += [
        f'<div class="findings alarm">{finding_html(one, "div")}</div>' for one in d.details if one.topic in ALARMS
    ]
    return f'<section class="verdict">{"".join(parts)}<dl>{figures}</dl></section>'


def _drawn(d: Diagnosis, description: str, *panels: Callable[..., None]) -> str:
    figure, axes = style.panels(style.Sheet(), len(panels), 3.0 if len(panels) > 1 else 2.4)
    for draw, ax in zip(panels, axes):
        draw(d, ax)
    return picture(figure, description)


def _percentages(frame: pd.DataFrame) -> pd.DataFrame:
    shares = frame.select_dtypes(float).columns
    return frame.assign(**{name: frame[name].map("{:.1%}".format, na_action="ignore") for name in shares})


def _by_class(d: Diagnosis) -> pd.DataFrame:
    counts, names = d.confusion.to_numpy(), np.array(list(label_names(d.info.class_counts).values()), dtype=object)
    mistakes = counts * ~np.eye(len(counts), dtype=bool)
    columns = {
        "rows": counts.sum(axis=1),
        "error": mistakes.sum(axis=1) / counts.sum(axis=1),
        "most often taken for": np.where(mistakes.any(axis=1), names[mistakes.argmax(axis=1)], ""),
    }
    frame = pd.DataFrame(columns, pd.Index(names, name="class"))
    return _percentages(frame.sort_values("error", ascending=False, kind="stable"))


def _features(d: Diagnosis) -> pd.DataFrame:
    frame = d.features.sort_values("importance", ascending=False, kind="stable")
    remarks = ("repeats " + frame["copy_of"]).fillna("").mask(frame["constant"], "constant")
    remarks = remarks.mask(frame["leaks"], "gives the label away")
    return _percentages(frame[["importance", "adds", "error_alone"]].assign(remark=remarks))


class _Listing:
    """Lists of some rows of a table, each with its own values and its partner in the training table."""

    def __init__(self, d: Diagnosis, rows: pd.DataFrame, X: Any, argument: str) -> None:
        self.d, self.rows = d, rows
        if not isinstance(X, pd.DataFrame) and (frame := None if X is None else as_frame(X)) is not None:
            X = frame.to_pandas()
        self.X = X if X is None or isinstance(X, pd.DataFrame) else X.tocsr() if issparse(X) else to_host(X)
        if self.X is not None and self.X.shape[0] != len(rows):
            raise InputError(f"{argument} has {self.X.shape[0]:,} rows; pass the {len(rows):,} that were diagnosed")

    def values(self, positions: np.ndarray) -> pd.DataFrame:
        """Some rows' first columns that are no features, such as identifiers; and their leading features."""
        if self.X is None:
            return pd.DataFrame(index=range(len(positions)))
        if isinstance(self.X, pd.DataFrame):
            part = self.X.iloc[positions].set_axis(list(unique_names(self.X.columns)), axis=1)
        else:
            cells = (self.X[positions].toarray() if issparse(self.X) else self.X[positions]).reshape(len(positions), -1)
            part = pd.DataFrame(cells, columns=list(names_of(self.X, cells.shape[1])))
        leading = self.d.features["importance"].nlargest(FEATURES).index.intersection(part.columns, sort=False)
        part = part[[*part.columns.difference(self.d.features.index, sort=False)[:ASIDE], *leading]]
        return part.astype(object).map(_cell).reset_index(drop=True)

    def _table(self, positions: np.ndarray, own: dict[str, Any], train: _Listing, partner: str) -> str:
        """A line for each row, and under it a pale one for the row of `train` in its column `partner`."""
        partners = self.rows[partner].iloc[positions].to_numpy(np.int64)
        upper, lower = (
            pd.DataFrame({"row": source.rows.index[at].tolist(), "label": source.rows["label"].iloc[at].tolist()})
            .astype(object)
            .map(_cell)
            for source, at in ((self, positions), (train, partners))
        )
        lower["row"] = "\N{DOWNWARDS ARROW WITH TIP RIGHTWARDS} " + lower["row"]
        upper = pd.concat([upper.assign(**own), self.values(positions)], axis=1)
        lower = pd.concat([lower.assign(**dict.fromkeys(own, "")), train.values(partners)], axis=1)
        upper, lower = (part.set_axis(list(unique_names(part.columns)), axis=1) for part in (upper, lower))
        lines = pd.concat([upper, lower]).sort_index(kind="stable").fillna("").reset_index(drop=True)
        return f'<div class="paired">{table(lines)}</div>'

    def _ranked(self, flags: pd.Series, by: str) -> np.ndarray:
        """The positions of the flagged rows, by falling values of a column."""
        positions = np.flatnonzero(flags)
        return positions[np.argsort(-self.rows[by].to_numpy()[positions], kind="stable")]

    def suspects(self, train: _Listing, title: str = "") -> Iterator[str]:
        if len(found := self._ranked(self.rows["suspect"], "p_wrong")):
            count, original = len(found), self.rows["duplicate_of"].to_numpy(np.int64, na_value=-1)[found]
            if self is train:  # one of each set of copies
                found = found[~np.isin(original, found)]
            first = self.rows.iloc[found[:ROWS]]
            own = {
                "suggested": [_cell(label) for label in first["suggested_label"]],
                "p_wrong": first["p_wrong"].map("{:.2f}".format).tolist(),
            }
            yield element("h3", title) if title else ""
            yield paragraph(f"{_some(count, len(first), 'suspect')}, the most doubtful first. {words.PARTNERS}")
            yield self._table(found[:ROWS], own, train, "nearest")

    def oddities(self, train: _Listing) -> Iterator[str]:
        """The copies and the outliers, folded."""
        copies, outliers = self.rows["duplicate_of"].notna(), self.rows["outlier"]
        for flags, noun, partner in (copies, "duplicate", "duplicate_of"), (outliers, "outlier", "nearest"):
            if len(found := self._ranked(flags, "distance")):
                own = {"distance": self.rows["distance"].iloc[found[:ROWS]].map("{:.2f}".format).tolist()}
                under = "the row that it copies" if noun == "duplicate" else "its nearest row"
                title = f"{_some(len(found), ROWS, noun)}; under each is {under}"
                yield folded(title, self._table(found[:ROWS], own, train, partner))


def _some(count: int, most: int, noun: str) -> str:
    return f"{most} of the {counted(count, noun)}" if count > most else counted(count, noun)


def _cell(value: Any) -> str:
    if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e16 else f"{value:.4g}"
    return style.short(value, 160)
