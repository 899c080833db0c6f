"""The page of a diagnosis: the verdict, the findings, and then their evidence."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..data.labels import label_names
from ..diagnosis import Diagnosis, Finding, MultilabelDiagnosis
from ..diagnosis.checks.words import amount, figure
from ..diagnosis.finding import finding_html
from ..measures import MEASURES
from ..plots import diagnoses, style
from ..plots.tasks import plot_label_errors, plot_predictions
from ..results.markup import element, folded
from . import words
from .page import paragraph, picture, section, table
from .row_lists import RowLists


def diagnosis_sections(d: Diagnosis, X: Any, X_test: Any) -> Iterator[str]:
    """`X` and `X_test`, if given, supply the values of the rows that are listed."""
    has_classes = not d.confusion.empty
    suspects = "Suspect labels" if has_classes else "Suspect targets"
    train = RowLists(d, d.rows, X, "X")
    yield _verdict(d)
    others = [finding for finding in d.details if finding.topic != "verdict" and finding.severity != "alarm"]
    yield section("What else was found", _listed(others) if others else "")
    curve = _drawn(d, "The learning curve and any confused classes", diagnoses.draw_curve, diagnoses.draw_confusion)
    if has_classes:
        yield section("More rows, and confused classes", curve, folded("Each class", table(_by_class(d))))
    else:
        drawn = picture(plot_predictions(d, style.Sheet()), "Each row's target against its prediction")
        yield section("Predictions, and more rows", drawn, curve)
    if not d.segments.empty:
        yield section("Where the model fails", paragraph(words.SEGMENTS), table(_segments(d)))
    drawn = _drawn(d, "The features' importance", diagnoses.draw_features)
    yield section("Features", drawn, folded("Each feature", paragraph(words.FEATURE_TABLE) + table(_features(d))))
    yield section(suspects, *train.suspects(train))
    yield section("Duplicates and outliers", *train.duplicates_and_outliers(train))
    if d.test_rows is not None:
        test = RowLists(d, d.test_rows, X_test, "X_test")
        yield section("The test rows", *test.duplicates_and_outliers(train), *test.suspects(train, suspects))
    yield section("Splits and models", paragraph(words.SCORES), table(_figures(d.scores)), table(_figures(d.models)))
    if not d.complexity.empty:
        meanings = [MEASURES[name].meaning if name in MEASURES else "" for name in d.complexity.index]
        yield section("Complexity", paragraph(words.COMPLEXITY), table(d.complexity.assign(meaning=meanings), 2))


def multilabel_sections(d: MultilabelDiagnosis) -> Iterator[str]:
    drawn = picture(plot_label_errors(d, style.Sheet()), "A bar for each label's error")
    yield section("Every label", drawn, table(d.table()))
    for label, name in label_names(d).items():
        yield section(f"Label {name}", _listed(d[label].details))


def _listed(findings: Iterable[Finding]) -> str:
    items = "".join(f'<li class="{finding.severity}">{finding_html(finding)}</li>' for finding in findings)
    return f'<ol class="findings">{items}</ol>'


def _verdict(d: Diagnosis) -> str:
    """The opening: the verdict, the alarms, and the main figures."""
    parts = []
    for finding in sorted(d.details, key=lambda finding: finding.topic != "verdict"):
        if finding.topic == "verdict":
            parts.append(element("h2", finding.headline) + paragraph(f"{finding.evidence} {finding.next_step}"))
        elif finding.severity == "alarm":
            parts.append(f'<div class="findings alarm">{finding_html(finding)}</div>')
    tiles = "".join(f"<div>{element('dt', name)}{element('dd', value)}</div>" for name, value in _tiles(d).items())
    return f'<section class="verdict">{"".join(parts)}<dl>{tiles}</dl></section>'


def _tiles(d: Diagnosis) -> dict[str, str]:
    low, high = d.error_interval
    between = "with the possible leak" if d.features["leaks"].any() else f"between {low:.1%} and {high:.1%}"
    if d.confusion.empty:
        tiles = {f"of the variance unexplained, {between}": f"{d.error:.1%}", "root mean squared error": amount(d.rmse)}
        tiles["suspect targets"] = f"{len(d.suspects):,}"
    else:
        tiles = {
            f"error, {between}": f"{d.error:.1%}",
            "by always naming the largest class": f"{d.baseline_error:.1%}",
            "mean error over classes": f"{d.balanced_error:.1%}",
            "suspect labels": f"{len(d.suspects):,}",
        }
    if not np.isnan(d.noise_rate):
        least, most = d.noise_interval
        tiles[f"of the labels wrong, between {least:.1%} and {most:.1%}"] = f"{d.noise_rate:.1%}"
        tiles["error against the true labels"] = f"{d.true_error:.1%}"
    if d.scoring not in ("error", "balanced_error", "rmse"):
        tiles = {d.scoring.replace("_", " "): figure(d.scoring, d.scores.loc[d.split, d.scoring])} | tiles
    if d.test_error is not None:
        tiles["error on test rows that are new"] = f"{d.test_error:.1%}"
    return tiles


def _drawn(d: Diagnosis, description: str, *panels: Callable[..., None]) -> str:
    if not (drawings := diagnoses.panels_of(d, *panels)):
        return ""
    sheet, axes = style.panels(style.Sheet(), len(drawings), 3.0 if len(drawings) > 1 else 2.4)
    for draw, ax in zip(drawings, axes):
        draw(d, ax)
    return picture(sheet, description)


def _figures(frame: pd.DataFrame) -> pd.DataFrame:
    """A table whose columns are metrics, as text."""
    return frame.apply(lambda column: column.map(lambda value: figure(column.name, value), na_action="ignore"))


def _percentages(frame: pd.DataFrame) -> pd.DataFrame:
    shares = frame.select_dtypes(float).columns
    return frame.assign(**{name: frame[name].map("{:.1%}".format, na_action="ignore") for name in shares})


def _by_class(d: Diagnosis) -> pd.DataFrame:
    counts = d.confusion.to_numpy()
    names = np.array(list(label_names(d.info.class_counts).values()), dtype=object)
    mistakes = counts.copy()
    np.fill_diagonal(mistakes, 0)
    sizes = counts.sum(axis=1)
    columns = {
        "rows": sizes,
        "error": mistakes.sum(axis=1) / np.where(sizes > 0, sizes, np.nan),
        "most often taken for": np.where(mistakes.any(axis=1), names[mistakes.argmax(axis=1)], ""),
    }
    frame = pd.DataFrame(columns, pd.Index(names, name="class"))
    return _percentages(frame.sort_values("error", ascending=False, kind="stable"))


def _segments(d: Diagnosis) -> pd.DataFrame:
    frame = d.segments.set_index("rule").rename(columns=lambda name: name.replace("_", " "))
    return _percentages(frame) if "error" in frame else frame.assign(**frame.select_dtypes(float).map(amount))


def _features(d: Diagnosis) -> pd.DataFrame:
    frame = d.features.sort_values("importance", ascending=False, kind="stable")
    remarks = pd.Series("", frame.index)
    if "copy_of" in frame:  # a regression that release 0.2.0 saved lacks some columns
        remarks = ("repeats " + frame["copy_of"]).fillna("").mask(frame["constant"], "constant")
    remarks = remarks.mask(frame["leaks"], "gives the target away")
    return _percentages(frame.filter(["importance", "adds", "error_alone"]).assign(remark=remarks))
