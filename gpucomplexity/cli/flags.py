"""The flags. Those that stand for a keyword derive from its declaration in `options`."""

from __future__ import annotations

import csv
import dataclasses
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import click

from ..errors import InputError
from ..measures import GROUPS, resolve
from ..options import Cleaning, Resources, Settings

SECTIONS = MAIN, READING, MEASURING, RUNNING = "Options", "Reading", "Measuring", "Running"
FORMATS = ("table", "json", "csv")
FIELDS = {field.name: field for group in (Cleaning, Settings, Resources) for field in dataclasses.fields(group)}
RENAMED = {
    "random_state": "--seed",
    "client": "--scheduler",
    "n_subsets": "--subsets",
    "n_parts": "--parts",
    "n_features": "--features",
}
REWORDED = {
    "client": "A Dask scheduler, whose workers share the subsets, or blocks of rows.",
}


class Flag(click.Option):
    """An option under a heading of the help. It is None unless it is given or has a default."""

    def __init__(self, *names: str, section: str = MAIN, default: Any = None, **about: Any) -> None:
        super().__init__(names, default=default, show_default=default is not None, **about)
        self.section = section


class Command(click.Command):
    """A command whose help groups its flags under the `SECTIONS`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        for section in SECTIONS:
            flags = [flag for flag in options if getattr(flag, "section", MAIN) == section]
            if records := [record for flag in flags if (record := flag.get_help_record(ctx))]:
                with formatter.section(section):
                    formatter.write_dl(records, col_max=28)


def command(*params: click.Parameter) -> Callable[[Callable[..., Any]], click.Command]:
    """A decorator that makes a function a command with these arguments and flags."""
    return click.command(cls=Command, params=list(params))


def number_or_text(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def checked(check: Callable[[str, Any], Any]) -> Callable[..., Any]:
    """A flag's callback that applies the library's own check, under the flag's name and before any work."""

    def callback(ctx: click.Context, flag: click.Parameter, value: Any) -> Any:
        try:
            if value is None or value == ():
                return None
            return check(flag.opts[0], number_or_text(value) if isinstance(value, str) else value)
        except InputError as error:
            raise click.UsageError(str(error)) from None

    return callback


def items(_: str, values: Iterable[str]) -> list[str]:
    """The items of a list, given with commas or by repeating the flag. One with a comma goes in double quotes."""
    lines = (line for value in values for line in csv.reader(value.splitlines(keepends=True), skipinitialspace=True))
    return [item for line in lines for item in line if item]


def flag_for(keyword: str) -> str:
    """The flag that stands for a keyword of the library."""
    return RENAMED.get(keyword, f"--{keyword.replace('_', '-')}")


def keyword(name: str, section: str, usual: Any = None) -> Flag:
    """The flag for a keyword of `options`.

    The help shows its default, or `usual` where a call has its own. The library applies it, since the flag is None.
    """
    field = FIELDS[name]
    about, kind, default = field.metadata, str(field.type), usual or field.default
    flag = flag_for(name)
    shown = "" if default is None or isinstance(default, bool | tuple) else f"  [default: {default}]"
    how: dict[str, Any] = {"help": REWORDED.get(name, about["help"]) + shown, "section": section}
    if name in ("client", "checkpoint"):
        return Flag(flag, name, metavar="ADDRESS" if name == "client" else "PATH", **how)
    if kind.startswith("bool"):
        return Flag(flag if default is False else f"{flag}/--no-{flag[2:]}", is_flag=True, **how)
    if about["choices"]:
        return Flag(flag, type=click.Choice(about["choices"], case_sensitive=False), **how)
    if not about["check"]:
        return Flag(flag, metavar="COLUMNS", multiple=True, callback=checked(items), **how)
    return Flag(flag, name, metavar="N" if kind.startswith("int") else "VALUE", callback=checked(about["check"]), **how)


def keywords(group: Any, *, only: Iterable[str] | None = None, without: Iterable[str] = ()) -> list[Flag]:
    """The flags of `Cleaning`, `Settings` or `Resources`."""
    section = {Cleaning: READING, Settings: MEASURING, Resources: RUNNING}[group]
    return [keyword(name, section) for name in only or group.__dataclass_fields__ if name not in without]


def _reading(*names: str, **about: Any) -> Flag:
    return Flag(*names, section=READING, **about)


FILE = click.Argument(["file"], type=click.Path(readable=False))
TABLE = [
    Flag(
        "--target", "-t", metavar="COLUMN", help="The target: a name, or a position from 0 or -1; several with commas."
    ),
    Flag("--labels", metavar="FILE", type=FILE.type, help="A second file, with a label for each row; or MULAN's XML."),
    *keywords(Cleaning),
    _reading("--delimiter", metavar="CHARACTER", help="What separates the columns; also 'tab' or 'space'."),
    _reading("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    _reading("--header/--no-header", help="Whether the table starts with column names."),
    _reading("--encoding", metavar="NAME", help="For text other than UTF-8, UTF-16 or Windows-1252."),
    _reading("--sheet", metavar="NAME", help="The worksheet of an xlsx file, by name or position."),
]
MEASURES = Flag(
    "--measures",
    "-m",
    metavar="NAMES",
    multiple=True,
    callback=checked(lambda _, names: resolve(names) and names),
    help=f"Measures, or the groups {', '.join(GROUPS)}; the command 'measures' lists them.  [default: paper]",
)
BASELINE = Flag("--baseline", is_flag=True, help="Also measure with the labels shuffled, to give each number a scale.")
FORMAT = Flag("--format", "-f", type=click.Choice(FORMATS, case_sensitive=False), help="By default a table.")


def output(extra: str = "") -> Flag:
    """The flag --output, with `extra` added to its help."""
    help = f"Write a file instead: .json, .csv, .txt, or .html for a report with plots.{extra}"
    return Flag("--output", "-o", metavar="PATH", type=click.Path(readable=False), help=help)


OUTPUT = [FORMAT, output()]
