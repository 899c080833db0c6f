"""`profile_many`, and its table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Unpack

import pandas as pd

from ..data.validation.names import listed
from ..docstrings import documents_keywords
from ..errors import InputError, warn
from ..options import TaskKeywords
from ..results import Profile
from .run import ManyProfiles, Outcome
from .sources import list_sources

SHAPE = ("rows", "features", "classes")


@documents_keywords(TaskKeywords)
def profile_many(
    sources: Any,
    measures: str | Iterable[str] | None = None,
    *,
    target: Any = None,
    targets: Mapping[Any, Any] | None = None,
    baseline: bool = False,
    with_error: bool = False,
    **options: Unpack[TaskKeywords],
) -> pd.DataFrame:
    """Measure many data sets, as one table with a row for each.

    A data set that cannot be used gets a row that says why, and the others are still measured. Small tables are shared
    among the cores, and a large one gets them all.

    Parameters
    ----------
    sources : path, list of paths, or dict
        A folder, or files and folders. A dict gives each data set a name, and holds a path, a `Table` or a pair
        (X, y) for it. A folder's subfolders, hidden files and descriptions such as a README are skipped.
    {measures}
    target : name or position, default=None
        The column of classes in every file that `targets` does not list. By default it is found as in `read_table`.
    targets : dict, default=None
        The column of classes in some files, by the data set's name or the file's, such as ``{"wine.csv": "quality"}``.
    {baseline}
    with_error : bool, default=False
        Also run `diagnose` on each data set, so that the measures can be related to the error that is within reach.
    {keywords}
    n_jobs : int, default=None
        The number of cores to use; by default all. A negative number counts back from that, as in joblib.
    client : distributed.Client, default=None
        A Dask client, whose workers share the data sets. They need no access to the files.
    checkpoint : str or path, default=None
        A file that keeps each finished data set. A later call measures only those that are new, have changed or had
        failed. With other settings, or under another release, it measures them all again.

    Returns
    -------
    DataFrame
        A row for each data set, in the order of `sources`: the `rows`, `features` and `classes` that were used; a
        column for each measure, its baseline and its classes; with `with_error`, the `error` of `diagnose`, or its mean
        over several labels; the name of the `target`; and the cause of any `failure`. What is not known is missing.

    See Also
    --------
    profile : The measures of one data set.

    Examples
    --------
    >>> from sklearn.datasets import load_iris, load_wine
    >>> sources = {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}
    >>> profile_many(sources, "mst", scale="none")["rows"].tolist()
    [150, 178]
    """
    listing = list_sources(sources, targets)
    keywords = {"measures": measures, "baseline": baseline, **options}
    call = ManyProfiles(keywords, {"target": target}, bool(with_error), lambda _: None)
    outcomes = call.run(listing)
    for outcome in outcomes:
        for message in outcome.measured.warnings:
            warn(f"{outcome.source.name}: {message}")
    if failed := [outcome.source.name for outcome in outcomes if outcome.measured.failure]:
        warn(f"{len(failed)} of {len(outcomes)} data sets failed ({listed(failed)}); the column 'failure' says why")
    return outcome_table(call, outcomes, _cause).rename_axis("name")


def outcome_table(
    call: ManyProfiles, outcomes: Sequence[Outcome], cause_of: Callable[[Exception], str]
) -> pd.DataFrame:
    """A row for each data set. `cause_of` puts a failure into words."""
    rows = [_figures(each.measured.profile) for each in outcomes]
    columns = dict.fromkeys([*SHAPE, *call.measures, *(name for row in rows for name in row)])
    index = pd.Index([each.source.name for each in outcomes], tupleize_cols=False)
    frame = pd.DataFrame(rows, index, list(columns), dtype=float).astype(dict.fromkeys(SHAPE, "Int64"))
    if call.with_error:
        frame["error"] = [each.measured.error for each in outcomes]
    failures = [each.measured.failure for each in outcomes]
    frame["target"] = pd.array([each.target for each in outcomes], dtype="string")
    frame["failure"] = pd.array([failure and cause_of(failure) for failure in failures], dtype="string")
    return frame


def _figures(profile: Profile | None) -> dict[str, float]:
    if profile is None:
        return {}
    info = profile.info
    shape = dict(zip(SHAPE, [info.n_rows, len(info.feature_names), len(info.class_counts)]))
    baseline = {f"{name} baseline": value for name, value in (profile.baseline or {}).items()}
    per_class = {f"{name}[{label}]": value for name, each in profile.per_class.items() for label, value in each.items()}
    return shape | dict(profile) | baseline | per_class


def _cause(failure: Exception) -> str:
    return str(failure) if isinstance(failure, InputError) else f"{type(failure).__name__}: {failure}"
