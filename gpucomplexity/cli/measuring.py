"""The commands `survey`, `compare` and `nearest`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpucomplexity_backends.selector import expect_job

from .. import api
from ..api import verbs
from ..data.class_splits import PROBLEMS
from ..options import Resources, Settings, whole_number
from ..results import Comparison, Survey
from .flags import BASELINE, FILE, MEASURES, OUTPUT, TABLE, Flag, checked, command, keywords
from .formats import Answer
from .methods import METHODS, method_flags, take_methods
from .run import Run, announced

if TYPE_CHECKING:
    import pandas as pd

SHARED = [*TABLE, MEASURES, BASELINE, *OUTPUT, *keywords(Settings), *keywords(Resources)]
LARGE_FILE_BYTES = 1_000_000
"""A survey of a file of this size is long enough to need the compiled kernels."""


def _compile_while_reading(file: str, run: Run) -> None:
    """Start on the kernels of the default measures, which are a search and k-means, if they are not on disk yet."""
    is_default = not run.options.keys() & {"measures", "client"} and run.reading["task"] == "classification"
    if is_default and Path(file).is_file() and Path(file).stat().st_size >= LARGE_FILE_BYTES:
        backend = run.options.get("backend", "auto")
        expect_job(frozenset({"neighbour_index", "lloyd"}), backend, run.options.get("n_jobs"))


@command(FILE, *method_flags(several=False), *SHARED)
def survey(file: str, method: str, **flags: Any) -> None:
    """Every measure on many subsets of the features or rows.

    The table is a summary. CSV and JSON hold every subset.

    \b
      gpucomplexity survey wine.csv --features 5 --subsets 50
      gpucomplexity survey wine.csv --method bootstrap --output run.json
    """
    subsets, *others = take_methods([method], flags).values()
    if others:
        raise click.UsageError("a survey takes one size in --features; the command 'compare' takes several")
    run = Run.of(flags, [file])
    _compile_while_reading(file, run)
    table = run.read(file)
    result = verbs.survey(table.X, table.y, subsets, **run.options)
    run.destination.deliver(Answer.of_result(result, table.describe(), lambda: _every_subset(result)))


@command(
    FILE,
    *method_flags(several=True),
    Flag("--problems", type=click.Choice(PROBLEMS), default=PROBLEMS[0], help="How to split the classes."),
    *SHARED,
)
def compare(file: str, methods: list[str] | None, **flags: Any) -> None:
    """A survey by each method, for each split of the classes.

    \b
      gpucomplexity compare wine.csv --problems all --features 5
      gpucomplexity compare wine.csv --methods subspace --features 5,7,9,11
    """
    ways = take_methods(methods or METHODS, flags)
    run = Run.of(flags, [file])
    table = run.read(file)
    result = verbs.compare(table.X, table.y, ways, **run.options)
    run.destination.deliver(Answer.of_result(result, table.describe(), lambda: _every_survey(result)))


def _every_subset(result: Survey) -> pd.DataFrame:
    """The values with their baselines, and the names of each subspace's features."""
    frame, names = result.to_frame(), result.info.feature_names
    if result.baseline is not None:
        frame = frame.join(result.baseline.to_frame().add_suffix(" baseline"))
    if result.features.shape[1] < len(names):
        frame["features"] = [", ".join(map(names.__getitem__, chosen)) for chosen in result.features.tolist()]
    return frame


def _every_survey(result: Comparison) -> pd.DataFrame:
    """The subsets of all a comparison's surveys, by method and problem."""
    import pandas as pd

    return pd.concat({key: _every_subset(one) for key, one in result.items()}, names=["method", "problem"])


@command(
    FILE,
    *(flag for flag in TABLE if flag.name != "labels"),
    Flag("--k", metavar="N", callback=checked(whole_number), help="Neighbours of each row.  [default: 10]"),
    Flag("--queries", metavar="FILE", type=FILE.type, help="Find the neighbours of this file's rows instead."),
    *OUTPUT,
    *keywords(Settings, only=["metric", "scale"]),
    *keywords(Resources),
)
def nearest(file: str, queries: str | None, **flags: Any) -> None:
    """The exact nearest neighbours of each row.

    A line for each row and neighbour. Rows count from 0, after the header. A column of classes is no feature.

    \b
      gpucomplexity nearest embeddings.npy --metric cosine --output pairs.csv
      gpucomplexity nearest train.csv --queries test.csv --k 1
    """
    run = Run.of(flags, [file, *filter(None, [queries])])
    table = run.read(file, need_target=False)
    others = None if queries is None else announced(run.read_like(queries, replace(table, target=None))).X
    run.destination.deliver(Answer.of_frame(api.nearest(table.X, queries=others, **run.options).to_frame(), "nearest"))


COMMANDS = [survey, compare, nearest]
