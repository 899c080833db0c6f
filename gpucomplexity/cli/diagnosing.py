"""The command `diagnose`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..options import Resources, Settings
from . import cleaned_file
from .checking import exit_status, fail_on, groups_in
from .console import say
from .destination import check_writable
from .flags import FILE, OUTPUT, TABLE, Flag, command, keywords
from .formats import Answer
from .run import Run, announced

if TYPE_CHECKING:
    import pandas as pd

    from ..io import Table


@command(
    FILE,
    *TABLE,
    Flag("--groups", metavar="COLUMN", help="The column of patients, speakers or sites. Whole groups are held out."),
    Flag("--time", metavar="COLUMN", help="The column of dates or times. Later rows are predicted from earlier ones."),
    Flag("--test", metavar="FILE", type=FILE.type, help="Test rows to check for duplicates and a shift."),
    Flag("--cv", metavar="FOLDS", type=int, help="Use so many random folds, in place of the split that is chosen."),
    Flag("--scoring", metavar="METRIC", help="The metric that the verdict goes by, such as roc_auc."),
    Flag(
        "--to-check", metavar="PATH", help="Write a CSV of rows whose labels to check, with a blank column to fill in."
    ),
    Flag("--to-check-rows", metavar="N", type=click.IntRange(1), default=200, help="How many rows that CSV has."),
    Flag("--checked", metavar="FILE", type=FILE.type, multiple=True, help="That CSV, filled in. Repeat it for more."),
    fail_on("never"),
    *cleaned_file.FLAGS,
    *OUTPUT,
    *keywords(Settings, only=["task", "metric", "scale", "random_state"]),
    *keywords(Resources),
)
def diagnose(
    file: str,
    groups: str | None,
    time: str | None,
    test: str | None,
    cv: int | None,
    scoring: str | None,
    to_check: str | None,
    to_check_rows: int,
    checked: tuple[str, ...],
    fail_on: str,
    **flags: Any,
) -> int:
    """What error is within reach, and what stands in the way.

    It prints the findings. The page adds their evidence and the suspect rows, and CSV has a line for every row. Rows
    count from 0, after the header.

    \b
      gpucomplexity diagnose wine.csv --output report.html
      gpucomplexity diagnose texts.csv --to-check sheet.csv
      gpucomplexity diagnose texts.csv --checked sheet.csv --cleaned clean.csv
      gpucomplexity diagnose train.csv --groups patient --test test.csv
    """
    files = [file, *checked, *filter(None, [test, flags["labels"]])]
    if to_check is not None:
        check_writable("--to-check", to_check, files)
        files.append(to_check)
    cleaned = cleaned_file.CleanedFile.take(flags, file, files)
    run = Run.of(flags, [*files, cleaned.path] if cleaned else files)
    from .. import diagnosis
    from ..io.whole_frame import column_choices, whole_frame
    from .label_sheet import read_answers, refuse_filled_sheet, write_sheet
    from .whole_table import as_diagnosed, left_out_said_once

    if (checked or to_check) and run.reading["task"] != "classification":
        raise InputError("--to-check and --checked need one column of classes; leave them out")
    if to_check:
        refuse_filled_sheet(to_check)
    table, group_of = run.read_with_groups(file, groups)
    if cleaned:
        cleaned.read(run, file, table)
    answers = read_answers(checked, table)
    time_of = _time_column(table, time)
    others = None if test is None else run.read_like(test, table)
    X = whole_frame(table)
    X_test, y_test = (whole_frame(others), others.y) if others else (None, None)
    choices = column_choices(table, run.reading.get("categorical"))
    about = "\n".join(announced(each).describe() for each in as_diagnosed(table, others, X, choices))
    with left_out_said_once():
        found = diagnosis.diagnose(
            X,
            table.y,
            group_of,
            X_test,
            y_test,
            groups_test=groups_in(others, group_of),
            time=time_of,
            cv=cv,
            scoring=scoring,
            checked=answers,
            **choices,
            **run.options,
        )
    answer = Answer.of_result(found, about, lambda: _every_row(found, table, others))
    page = {"about": about, "X": _whole(table), "X_test": others and _whole(others)}
    run.destination.deliver(replace(answer, page=page))
    if run.destination.path:
        for line in _headlines(found):
            say(line)
    if cleaned and isinstance(found, diagnosis.Diagnosis):
        cleaned.write(found)
    if to_check and isinstance(found, diagnosis.Diagnosis):
        write_sheet(to_check, found, table, to_check_rows)
    diagnoses = [found] if isinstance(found, diagnosis.Diagnosis) else found.values()
    return exit_status((finding for each in diagnoses for finding in each.details), fail_on)


def _headlines(found: Any) -> list[str]:
    """Those of the findings, or for several labels each one's verdict and alarms."""
    return [each.headline for each in found.details] if hasattr(found, "details") else found.remarks().splitlines()


def _time_column(table: Table, time: str | None) -> pd.Series | None:
    """The column that --time names, whether it is a feature or was left out."""
    from ..data.validation.names import positions, shown

    if time is None:
        return None
    name = table.names[positions(time, table.names, "--time")[0]]
    if table.is_sparse or name not in (columns := _whole(table)):
        raise InputError(f"--time names {shown(name)}, which is the target or cannot be read as a time")
    return columns[name]


def _whole(table: Table) -> Any:
    """The identifiers, and then the features."""
    from ..io.joining import side_by_side

    return table.X if table.is_sparse else side_by_side([table.aside, table.X], [*table.aside, *table.X])


def _every_row(found: Any, train: Table, test: Table | None) -> pd.DataFrame:
    """The rows of both files, with their identifiers."""
    import pandas as pd

    if train.task == "multilabel":
        return pd.concat(
            {label: _every_row(one, replace(train, task="classification"), test) for label, one in found.items()},
            names=["target"],
        )
    taken = {*found.rows, "part", "row"}

    def beside(table: Table, rows: Any) -> pd.DataFrame:
        return table.aside.rename(columns=lambda name: f"{name} in the file" if name in taken else name).join(rows)

    if test is None:
        return beside(train, found.rows).rename_axis("row")
    return pd.concat({"train": beside(train, found.rows), "test": beside(test, found.test_rows)}, names=["part", "row"])
