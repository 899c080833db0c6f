"""The commands that look inside a file: at its rows, and at its reductions."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import click

from ..api.hardness import checked_columns
from ..errors import InputError
from ..measures import task_of, words
from ..options import Resources, Settings, whole_number
from ..results import Info
from ..results.storage import plain
from ..study import STAGES, reduction_study
from ..study.plan import REDUCED, checked_stages
from .console import say
from .flags import (
    FILE,
    MEASURES,
    MEASURING,
    OUTPUT,
    TABLE,
    Flag,
    checked,
    command,
    items,
    keyword,
    keywords,
    number_or_text,
)
from .formats import Answer, as_json, as_text, records
from .run import Run

TOP = 20
LOCAL = keywords(Resources, without=["client", "checkpoint"])


@command(
    FILE,
    *TABLE,
    Flag(
        "--top",
        metavar="N",
        callback=checked(whole_number),
        help=f"Only the N hardest rows.  [default: {TOP} in a table on stdout, otherwise all]",
    ),
    Flag(
        "--columns",
        metavar="NAMES",
        multiple=True,
        callback=checked(lambda _, names: tuple(words(names))),
        help="Only these scores, such as kdn,type. A list of the hardest rows also has rank.  [default: all]",
    ),
    *OUTPUT,
    *keywords(Settings, only=["task", "metric", "scale", "k"]),
    Flag("--per-class", is_flag=True, section=MEASURING, help="For several labels, a line for each label and row."),
    *keywords(Resources),
)
def hardness(file: str, top: int | None, columns: tuple[str, ...] | None, **flags: Any) -> None:
    """Which rows are hard to classify. For wrong labels, use diagnose.

    The table lists the hardest rows. Files, CSV and JSON hold all rows in the input's order. Rows count from 0,
    after the header.

    \b
      gpucomplexity hardness wine.csv --top 10
      gpucomplexity hardness embeddings.npz --metric cosine --output rows.csv
      gpucomplexity hardness emotions.arff --task multilabel
    """
    task = task_of(columns or (), flags["task"])
    checked_columns(columns, task, bool(flags["per_class"]))
    run = Run.of(flags | {"task": task}, [file])
    if flags["per_class"] and run.destination.format == "html":
        raise click.UsageError("a report shows the mean over labels; leave out --per-class, or write .csv or .json")
    if columns and run.destination.format == "html":
        raise click.UsageError("a report shows all the scores; leave out --columns, or write .csv or .json")
    if columns and (top or run.destination.format == "table"):
        columns = (*columns, "rank")
    table = run.read(file)
    from ..api import hardness

    frame = hardness(table.X, table.y, columns=columns, **run.options)
    info, rows = plain(frame.attrs["info"]), frame.rename_axis([*frame.index.names[:-1], "row"])
    if run.destination.format == "table":
        top = top or (len(rows) if run.destination.path else TOP)
    if top:
        rows = rows[rows["rank"].le(top).fillna(False)].sort_values("rank", kind="stable")
        rows = rows.loc[frame.index.unique(0)] if flags["per_class"] else rows
    each = " under each label" if flags["per_class"] else ""
    answer = Answer(
        frame,
        lambda: f"The {rows['rank'].max():,} hardest rows{each}\nof {Info.from_dict(info)}\n{as_text(rows)}",
        lambda: as_json("hardness", rows=records(rows), info=info),
        lambda: rows,
        {"about": table.describe(), "X": table.X},
    )
    run.destination.deliver(answer)


def _dimensions(flag: str, values: Iterable[str]) -> dict[str, int]:
    """The size of each view, from items such as pca=3."""
    sizes = {}
    for item in items(flag, values):
        view, equals, size = (part.strip() for part in item.lower().partition("="))
        if view not in REDUCED or not equals:
            raise InputError(f"{flag} has {item!r}; give VIEW=N, where VIEW is one of {', '.join(REDUCED)}")
        sizes[view] = whole_number(f"{flag} {view}", number_or_text(size))
    return sizes


@command(
    FILE,
    *TABLE,
    Flag(
        "--dimensions",
        metavar="VIEW=N",
        multiple=True,
        callback=checked(_dimensions),
        help=f"The size of any of the views {', '.join(REDUCED)}. The others choose their own.",
    ),
    Flag(
        "--stages",
        metavar="NAMES",
        multiple=True,
        callback=checked(lambda flag, names: checked_stages(items(flag, names), labelled=True)),
        help=f"Some of {', '.join(STAGES)}.  [default: all that can run]",
    ),
    MEASURES,
    *OUTPUT,
    keyword("scale", MEASURING, usual=inspect.signature(reduction_study).parameters["scale"].default),
    *keywords(Settings, without=["scale", "per_class", "task"]),
    *LOCAL,
)
def reduce(file: str, **flags: Any) -> None:
    """Which reduction keeps a table's clusters and classes.

    PCA, ICA, random projection and tree selection; the clusters of each view; a small network on each; and each
    view's complexity. Without a target, the parts that need none run.

    \b
      gpucomplexity reduce wine.csv --output study.html
      gpucomplexity reduce wine.csv --dimensions pca=3,ica=2 --stages clustering
    """
    run = Run.of(flags, [file])
    table = run.read(file, need_target=False)
    if table.y is None:
        say("Only the parts that need no classes run; --target names a column of them.")
    study = reduction_study(table.X, table.y, **run.options)
    answer = Answer.of_result(study, table.describe())
    run.destination.deliver(replace(answer, text=lambda: repr(study).replace("in .tables", "in CSV, JSON and HTML")))


COMMANDS = [hardness, reduce]
