"""The command `profile`, for one file or many."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from ..api import verbs
from ..errors import InputError
from .console import cause_of, complain, printable, say
from .flags import FILE, Flag, checked, command
from .formats import Answer, as_json, as_text
from .measuring import SHARED
from .run import READER, Run
from .wording import reworded

if TYPE_CHECKING:
    from ..many.run import Outcome
    from ..many.sources import Source


def _pairs(flag: str, values: Iterable[str]) -> dict[str, str]:
    """The column for each file, from texts such as wine.csv=quality."""
    pairs = [value.partition("=") for value in values]
    for file, sign, column in pairs:
        if not file or not column:
            raise InputError(f"{flag} is {file + sign + column!r}; write FILE=COLUMN, such as wine.csv=quality")
    return {file: column for file, _, column in pairs}


@command(
    click.Argument(["files"], nargs=-1, required=True, metavar="FILE_OR_FOLDER...", type=FILE.type),
    Flag(
        "--targets",
        metavar="FILE=COLUMN",
        multiple=True,
        callback=checked(_pairs),
        help="The target of one file among several. Repeat the flag for others.",
    ),
    Flag("--with-error", is_flag=True, help="Give a row for each file, with the error that 'diagnose' finds."),
    *SHARED,
)
def profile(files: tuple[str, ...], targets: dict[str, str] | None, with_error: bool | None, **flags: Any) -> int:
    """How hard a data set is, by each measure.

    Several files, or a folder, give a row each. The row of one that cannot be used says why, and the others are still
    measured. With --checkpoint, the same command goes on after Ctrl-C, and measures only what is new or has changed.

    \b
      gpucomplexity profile wine.csv --measures all --baseline
      gpucomplexity profile data --checkpoint run.checkpoint --output profiles.csv
    """
    if len(files) > 1 or targets or with_error or os.path.isdir(os.path.expanduser(files[0])):
        from ..many.sources import list_sources

        sources = list_sources(files, targets)
        if len(files) > 1 or targets or with_error or sources[0].path != files[0]:  # a folder may be one table
            return _profile_many(sources, bool(with_error), flags)
    run = Run.of(flags, files)
    try:
        table = run.read(files[0])
        result = verbs.profile(table.X, table.y, **run.options)
    except Exception as error:
        complain(error, about=_prefix(files[0]))
        return 1
    run.destination.deliver(Answer.of_result(result, table.describe()))
    return 0


def _profile_many(sources: list[Source], with_error: bool, flags: dict[str, Any]) -> int:
    from ..many.api import outcome_table
    from ..many.run import ManyProfiles

    run = Run.of(flags, [str(source.path) for source in sources])
    call = ManyProfiles(run.options, run.reading, with_error, _report)
    outcomes = call.run(sources)
    frame = outcome_table(call, outcomes, lambda error: printable(cause_of(error)))
    frame = frame.rename(index=printable).rename_axis("file")
    profiles = {file: each.measured.profile for file, each in zip(frame.index, outcomes) if each.measured.profile}
    failures = frame["failure"].dropna().to_dict()

    def document() -> str:
        content = {"profiles": {file: each.to_dict() for file, each in profiles.items()}, "failed": list(failures)}
        content |= {"failures": failures, "targets": frame["target"].dropna().to_dict()}
        return as_json("profiles", **content, **({"errors": frame["error"].dropna().to_dict()} if with_error else {}))

    def text() -> str:
        """The causes of failures are too long for a column, and have been printed."""
        return as_text(frame.loc[list(profiles)].drop(columns="failure"))

    lines = [line for each in outcomes for line in _about(each)]
    lines += [
        f"{file}: 'diagnose' finds an error of {error:.1%}."
        for file, error in frame.get("error", {}).items()
        if error >= 0
    ]
    lines += [f"{file} could not be {'diagnosed' if file in profiles else 'used'}." for file in failures]
    if profiles:  # a run in which all fails replaces no earlier output
        run.destination.deliver(Answer(profiles, text, document, lambda: frame, {"about": "\n".join(lines)}))
    return 1 if failures else 0


def _report(outcome: Outcome) -> None:
    """Say on stderr what was read, and what went wrong."""
    prefix = _prefix(str(outcome.source.path))
    for line in _about(outcome):
        say(line)
    for message in outcome.measured.warnings:
        say(f"warning: {prefix}{message}")
    if outcome.measured.failure:
        complain(outcome.measured.failure, about=prefix)


def _about(outcome: Outcome) -> list[str]:
    return [reworded(line, READER) if at else line for at, line in enumerate(outcome.about.splitlines())]


def _prefix(file: str) -> str:
    return "standard input: " if file == "-" else f"{file}: "
