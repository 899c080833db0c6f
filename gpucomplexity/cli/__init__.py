"""The command line. Results go to stdout, and everything else to stderr."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence

import click

from .._version import __version__
from ..errors import DataWarning
from . import builtin, checking, diagnosing, info, measuring, profiling, studies
from .console import complain, say


class _InOrder(click.Group):
    """A group whose help lists its commands as given, and not by alphabet."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=[
        diagnosing.diagnose,
        checking.check,
        profiling.profile,
        *measuring.COMMANDS,
        *studies.COMMANDS,
        *builtin.COMMANDS,
        info.info,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def gpucomplexity() -> None:
    """How hard is a classification data set, and how does that vary over an ensemble's subsets?

    \b
      gpucomplexity diagnose wine.csv --output report.html
      gpucomplexity profile wine.csv
      gpucomplexity survey wine.csv --features 5 --subsets 50

    Files are delimited text, ARFF, KEEL, LIBSVM, JSON Lines, xlsx, Parquet, Feather, npy, npz, MATLAB, Stata or SAS,
    and may be compressed; - is standard input. Each command has its own --help.
    """


def main(args: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status.

    That is 0, or 1 for a failure, 2 for a wrong command line, 3 for a finding under --fail-on, and 130 after Ctrl-C.
    """
    if not (sys.argv[1:] if args is None else args):
        args = ["--help"]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            return gpucomplexity.main(args, prog_name="gpucomplexity", standalone_mode=False) or 0
    except (click.Abort, KeyboardInterrupt):
        say("interrupted")
        return 130
    except Exception as error:
        complain(error)
        return 2 if isinstance(error, click.UsageError) else 1
