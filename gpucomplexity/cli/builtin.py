"""The commands that need no file."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..measures import GROUPS, MEASURES, resolve
from ..options import Resources, Settings
from ..results.storage import write_whole
from .console import say
from .destination import STDOUT, SUFFIXES, Destination, check_writable
from .flags import FORMAT, OUTPUT, command, keywords, output
from .formats import Answer, as_json, listing, records
from .run import Run

if TYPE_CHECKING:
    import pandas as pd

    from ..paper import Reproduction

FACTS = ("title", "meaning", "formula", "range", "direction", "metric", "cost", "source")


@command(
    FORMAT,
    output(" A path without a suffix is a folder, which gets every table and figure."),
    *keywords(Settings, only=["random_state"]),
    *keywords(Resources, without=["checkpoint"]),
)
def paper(**flags: Any) -> None:
    """Repeat the experiments of Kuncheva et al. on the Wine data.

    Tables 2 to 4 and the data of Figures 2 to 7, beside the published values, and which findings reproduce. As in
    the paper, the features are not scaled. It needs no file and no network.
    """
    folder = _made_folder(flags["output"])
    run = Run.of(flags | {"output": None} if folder else flags, [])
    from ..paper import reproduce

    result = reproduce(**run.options)
    if folder:
        _fill(folder, result, flags["format"] or "csv")
        return

    def document() -> str:
        tables = {title: records(table) for title, table in result.tables.items()}
        settings = result.comparison.info.settings
        return as_json("paper", tables=tables, findings=records(result.findings), settings=settings)

    run.destination.deliver(Answer(result, result.__repr__, document, lambda: _cells(result)))


def _made_folder(output: str | None) -> Path | None:
    """The folder that --output names, made if need be; None if it names a file or stdout."""
    if not output or output in STDOUT:
        return None
    path = Path(output).expanduser()
    if not path.is_dir() and (path.exists() or (path.suffix[1:].isalpha() and not output.endswith("/"))):
        return None
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--output {output} cannot be made: {error.strerror}") from None
    check_writable("--output", str(path / "findings.csv"))
    return path


def _fill(folder: Path, result: Reproduction, format: str) -> None:
    """Write each table and figure to a file of its own."""
    from ..plots.paper import figures

    suffix = next(suffix for suffix, name in SUFFIXES.items() if name == format)
    tables = {re.sub(r":.*| ", "", title).lower(): table for title, table in result.tables.items()}
    for stem, table in (tables | {"findings": result.findings}).items():
        write_whole(folder / f"{stem}{suffix}", Answer.of_frame(table, f"paper_{stem}").encoded(format))
    drawn = figures(result)
    for stem, figure in drawn.items():
        figure.savefig(image := io.BytesIO(), format="png", dpi=150)
        write_whole(folder / f"{stem}.png", image.getvalue())
    say(f'Wrote {len(tables)} tables, the findings and {len(drawn)} figures to {folder}; all with scale="none"')


def _cells(result: Reproduction) -> pd.DataFrame:
    """All the tables as one, with a row for each cell."""
    import pandas as pd

    tables = result.tables | {"Findings": result.findings.set_index("finding")}
    rows = [
        (title, " ".join(key) if isinstance(key, tuple) else key, column, value)
        for title, table in tables.items()
        for key, row in table.to_dict("index").items()
        for column, value in row.items()
    ]
    return pd.DataFrame(rows, columns=["table", "row", "column", "value"])


@command(click.Argument(["names"], nargs=-1), *OUTPUT)
def measures(names: tuple[str, ...], output: str | None, format: str | None) -> None:
    """List the measures, or explain the named ones.

    \b
      gpucomplexity measures
      gpucomplexity measures mst n1
    """
    destination = Destination.checked(output, format)
    import pandas as pd

    rows = {
        name: {"group": next(group for group, members in GROUPS.items() if name in members)}
        | {fact: getattr(MEASURES[name], fact) for fact in FACTS}
        for name in resolve(names or MEASURES)
    }
    if names:
        text = "\n\n".join(listing({"measure": name} | row) for name, row in rows.items())
    else:
        lines = [f"{name:<17}{row['group']:<12}{row['title']}" for name, row in rows.items()]
        text = "\n".join([f"{'measure':<17}{'group':<12}title", *lines])
    frame = pd.DataFrame(rows.values(), index=pd.Index(list(rows), name="measure"))
    destination.deliver(Answer.of_frame(frame, "measures", text))


COMMANDS = [paper, measures]
