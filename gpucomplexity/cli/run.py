"""What a command does before its work: sorting its flags, checking them, and reading its file."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click

from gpucomplexity_backends import select_backend

from ..data.validation.names import positions, shown
from ..errors import InputError
from ..measures import task_of, words
from .console import say
from .destination import Destination, check_writable
from .wording import reworded, with_flags

if TYPE_CHECKING:
    from ..io import Table
    from ..io.raw_table import ReadOptions

READER = ("target", "labels", "keep", "drop", "categorical", "delimiter", "decimal", "header", "encoding", "sheet")
CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Run:
    """A command's checked flags, sorted by who takes them."""

    destination: Destination
    reading: dict[str, Any]
    """The keywords of `read_table`."""
    options: dict[str, Any]
    """The keywords of the library's call."""

    @classmethod
    def of(cls, flags: dict[str, Any], files: Sequence[str]) -> Run:
        """Sort the flags, and refuse an output that cannot be written or would replace one of the `files`."""
        options = {name: value for name, value in flags.items() if value is not None}
        in_use = [*files, *filter(None, [options.get("labels")])]
        if "checkpoint" in options:
            check_writable("--checkpoint", options["checkpoint"], in_use)
            in_use.append(options["checkpoint"])
        destination = Destination.checked(options.pop("output", None), options.pop("format", None), in_use)
        if destination.format == "html" and "baseline" in flags:
            options["baseline"] = True
        reading = {name: options.pop(name) for name in READER if name in options}
        if "task" in flags:
            reading["task"] = task_of(words(options.get("measures", ())), options.get("task"))
        return cls(destination, reading, with_resources(options))

    def read(self, file: str, need_target: bool = True) -> Table:
        """Read a file, and say on stderr what it holds."""
        from ..io import read_table

        return announced(read_table(file, need_target=need_target, sparse=True, **self.reading))

    def read_with_groups(self, file: str, groups: str | None, need_target: bool = True) -> tuple[Table, Any]:
        """A file's table, with the left-out columns in `aside`; and the column of `groups`, which is no feature."""
        from ..io import read_table

        if groups is None:
            return read_table(file, need_target=need_target, aside=True, sparse=True, **self.reading), None
        reading: dict[str, Any] = self.reading | {"drop": [*self.reading.get("drop", ()), groups]}
        try:
            table = read_table(file, need_target=need_target, aside=True, sparse=True, **reading)
        except InputError as error:
            raise InputError(with_flags(error).replace("--drop:", "--drop or --groups:")) from None
        at = positions(groups, table.names, "--groups")[0]
        if (name := table.names[at]) not in table.aside:
            raise InputError(
                f"--groups names {shown(name)}, whose values cannot be told apart; write them as plain text"
            )
        unused = [replace(column, reason="the groups") if column.name == name else column for column in table.unused]
        return replace(table, unused=tuple(unused)), table.aside[name]

    def read_like(self, file: str, table: Table) -> Table:
        """Further rows, whose columns have the roles that they have in `table`."""
        from ..io.read import read_like

        return read_like(file, table, self.read_options())

    def read_options(self) -> ReadOptions:
        """The flags that say how an ambiguous file is read."""
        from ..io.raw_table import ReadOptions

        return ReadOptions(**{name: value for name, value in self.reading.items() if hasattr(ReadOptions, name)})


def announced(table: Table) -> Table:
    """The table with flags in its notes, once it is described on stderr."""
    table = replace(table, notes=tuple(reworded(note, READER) for note in table.notes))
    for line in table.describe().splitlines():
        say(line)
    return table


def with_resources(options: dict[str, Any]) -> dict[str, Any]:
    """Connect to the scheduler until the command ends, or make sure that the backend can run here."""
    if "client" in options:
        return options | {"client": click.get_current_context().with_resource(_connect(options["client"]))}
    select_backend(options.get("backend", "auto"), seconds=0)
    return options


def _connect(address: str) -> Any:
    """A Dask client of the scheduler at this address."""
    import asyncio

    if not address.strip():
        raise click.UsageError("--scheduler is empty; give an address such as tcp://127.0.0.1:8786")
    try:
        from distributed import Client, Security, connect
    except ImportError:
        raise InputError("--scheduler needs Dask; run pip install 'dask[distributed]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)  # it logs tracebacks of what it also raises

    async def knock() -> None:
        """Try the address first: a client that fails to start is slow to close, and prints a traceback."""
        channel = await connect(address, **Security().get_connection_args("client"))
        await channel.close()

    try:
        asyncio.run(asyncio.wait_for(knock(), CONNECT_SECONDS))
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # each transport fails in its own way
        cause = str(error) or f"waited {CONNECT_SECONDS} s"
        raise InputError(
            f"no Dask scheduler answers at {address} ({cause}); check the address, and that it runs"
        ) from None
