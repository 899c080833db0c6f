"""The command `check`, and the exit status that a finding can cause."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..options import Resources, Settings
from .console import say
from .flags import FILE, OUTPUT, TABLE, Flag, command, keywords
from .formats import Answer, as_json, records
from .run import Run, announced

if TYPE_CHECKING:
    from ..diagnosis import Finding
    from ..io import Table

FOUND_A_FAULT = 3
FAILING = {"alarm": {"alarm"}, "warning": {"alarm", "warning"}, "never": set()}


def fail_on(default: str) -> Flag:
    """The flag --fail-on."""
    help = f"Exit with {FOUND_A_FAULT} if a finding is at least this severe."
    return Flag("--fail-on", type=click.Choice(list(FAILING), case_sensitive=False), default=default, help=help)


def exit_status(findings: Iterable[Finding], least: str) -> int:
    return FOUND_A_FAULT if any(finding.severity in FAILING[least] for finding in findings) else 0


@command(
    FILE,
    click.Argument(["new"], type=FILE.type),
    *TABLE,
    Flag("--groups", metavar="COLUMN", help="The column of patients, speakers or sites, which no two files may share."),
    fail_on("alarm"),
    *OUTPUT,
    *keywords(Settings, only=["metric", "scale"]),
    *keywords(Resources, without=["client", "checkpoint", "progress"]),
)
def check(file: str, new: str, groups: str | None, fail_on: str, **flags: Any) -> int:
    """Whether NEW rows repeat or differ from the training rows in FILE.

    It looks for duplicates, shared groups and a shift, and trains no model. A target is left out, so NEW need not
    have one. CSV has a line for each new row.

    \b
      gpucomplexity check train.csv new.csv
      gpucomplexity check train.csv test.csv --target churn --groups customer
    """
    run = Run.of(flags, [file, new])
    import pandas as pd

    from .. import diagnosis
    from ..io.whole_frame import column_choices, whole_frame
    from .whole_table import as_diagnosed, left_out_said_once

    table, group_of = run.read_with_groups(file, groups, need_target=False)
    try:
        others = run.read_like(new, table)
    except InputError as error:
        if table.target is None and "it lacks" in str(error):
            raise InputError(f"{error}, or name its target with --target") from None
        raise
    if "target" not in run.reading and _is_only_a_guess(table, others):
        table = _without_target(table)
        others = _without_target(others)
    X = whole_frame(table)
    choices = column_choices(table, run.reading.get("categorical"))
    about = "\n".join(announced(each).describe() for each in as_diagnosed(table, others, X, choices))
    with left_out_said_once():
        found = diagnosis.check(X, whole_frame(others), group_of, groups_in(others, group_of), **choices, **run.options)
    details = [asdict(finding) for finding in found.details]
    rows = found.rows.rename_axis("row")

    def document() -> str:
        return as_json("check", ok=found.ok, details=details, columns=records(found.columns))

    page = pd.DataFrame(details).drop(columns="numbers").set_index("topic")
    run.destination.deliver(Answer(page, found.__repr__, document, lambda: rows, {"about": about}))
    if run.destination.path and run.destination.format != "table":
        say(found.details[0].headline)
    return exit_status(found.details, fail_on)


def groups_in(others: Table | None, groups: Any) -> Any:
    """A second file's column of groups, if it has the first one's."""
    return None if others is None or groups is None else others.aside.get(groups.name)


def _is_only_a_guess(table: Table, others: Table) -> bool:
    """Whether both files have a column that was taken for the target only because it could hold classes."""
    from ..data.validation.labels import TARGET_NAMES

    is_in_both = table.target in table.names and others.y is not None
    return is_in_both and not table.is_sparse and str(table.target).lower() not in TARGET_NAMES


def _without_target(table: Table) -> Table:
    """The table with its target as one more feature."""
    return replace(table, X=table.X.join(table.y.astype("category").rename(table.target)), y=None, target=None)
