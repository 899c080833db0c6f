"""The keywords that the public calls share. Each is declared once; flags and docs derive from it."""

from __future__ import annotations

import dataclasses
import difflib
import math
import numbers
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar

import numpy as np

from gpucomplexity_backends import BACKENDS
from gpucomplexity_backends.workers import usable_cores

from .errors import InputError

Check = Callable[[str, Any], Any]
Group = TypeVar("Group", bound="_Keywords")

TASKS = ("classification", "regression", "multilabel")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of an error message, with the known name that is most like a mistyped one."""
    nearest = difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.4)
    return f"; did you mean {nearest[0]!r}?" if nearest else "."


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; it must be a whole number of at least {least}")
    return int(value)


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r}; it must be True or False")
    return bool(value)


def _seed(name: str, value: Any) -> int:
    """A generator, or None for fresh entropy, becomes a number that the result can record."""
    if isinstance(value, np.random.RandomState):
        return int(value.randint(2**31 - 1))
    if value is None or isinstance(value, np.random.Generator):
        return int(np.random.default_rng(value).integers(2**31 - 1))
    return whole_number(name, value, least=0)


def _epsilon(name: str, value: Any) -> str | float:
    if isinstance(value, str) and value in ("range", "ho"):
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} is {value!r}; it must be 'range', 'ho' or a distance of 0 or more")
    return float(value)


def _threads(name: str, value: Any) -> int:
    if isinstance(value, numbers.Integral) and int(value) < 0:
        return max(1, usable_cores() + 1 + int(value))
    return whole_number(name, value)


def _bytes(name: str, value: Any) -> int:
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d\d?)?) *(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if not match or float(match[1]) == 0:
        raise InputError(f"{name} is {value!r}; give a number of bytes, or text such as '2GB' or '512MiB'")
    return math.ceil(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def option(
    default: Any,
    help: str,
    check: Check | None = None,
    choices: tuple[str, ...] = (),
    kind: str = "",
    details: str = "",
) -> Any:
    """Declare a keyword.

    `help` is shown by the command line and in docstrings, and `details` in docstrings alone. `kind` is the type as
    numpydoc writes it; by default it is the set of `choices`. `check(name, value)` returns the value to use, or
    raises InputError.
    """
    metadata = {"help": help, "check": check, "choices": choices, "kind": kind, "details": details}
    return dataclasses.field(default=default, metadata=metadata)


class _Keywords:
    """A group of checked keywords: a dataclass whose fields are made by `option`."""

    @classmethod
    def take(cls: type[Group], keywords: dict[str, Any]) -> Group:
        """Check this group's keywords and remove them from `keywords`."""
        fields = cls.__dataclass_fields__  # type: ignore[attr-defined]
        given = {}
        for name in [name for name in keywords if name in fields]:
            value = keywords.pop(name)
            about = fields[name].metadata
            if value is None and name != "random_state":
                continue
            if about["choices"] and not (isinstance(value, str) and value in about["choices"]):
                raise InputError(f"{name} is {value!r}; use one of {', '.join(about['choices'])}")
            given[name] = about["check"](name, value) if about["check"] else value
        return cls(**given)


@dataclass(frozen=True)
class Cleaning(_Keywords):
    """How a table becomes numbers."""

    categorical: Any = option(
        None,
        "Further columns, by name or position, that hold categories.",
        kind="str, int or list of them",
        details="Text, and columns of a category type, are categories without being named here.",
    )
    missing: str = option(
        "impute",
        "What to do about missing values.",
        choices=("impute", "drop", "raise"),
        details="'impute' gives a number its column's median and makes a missing category a category of its own. "
        "'drop' leaves the row out. Both leave out a row without a label, or without any value. 'raise' raises "
        "InputError.",
    )
    keep: Any = option((), "Columns to use although they look like identifiers.", kind="str, int or list of them")
    drop: Any = option((), "Columns to leave out.", kind="str, int or list of them")


@dataclass(frozen=True)
class Settings(_Keywords):
    """Everything, beside the data and the subsets, that the numbers depend on."""

    task: str = option(
        "classification",
        "What the target holds: classes, numbers, or a column of 0 and 1 for each of several labels.",
        choices=TASKS,
    )
    metric: str | None = option(
        None,
        "The distance. By default each measure uses its published one.",
        choices=("euclidean", "manhattan", "gower", "cosine"),
        details="Calls that compute no measure of a table default to 'euclidean'. Use 'cosine' for embeddings.",
    )
    scale: str = option(
        "auto",
        "How columns are scaled for distances and k-means. 'auto' is 'minmax', except for far outliers, rounding "
        "error and columns that share a unit.",
        choices=("auto", "minmax", "standard", "none"),
        details="Gower's distance always divides by ranges, and the cosine distance scales no column.",
    )
    random_state: int = option(
        0,
        "The seed of everything random.",
        _seed,
        kind="int, Generator, RandomState or None",
        details="None draws a fresh seed. The result records the seed that was used.",
    )
    per_class: bool = option(
        False, "Also give each label's value, or each class's where a measure has one.", _flag, kind="bool"
    )
    epsilon: str | float = option(
        "range",
        "For adh: rows nearer than this are adjacent. 'range' is a tenth of the way from the smallest distance to the "
        "largest; 'ho' is 0.55 times the smallest positive distance between classes.",
        _epsilon,
        kind="{'range', 'ho'} or float",
    )
    growth: str = option(
        "closure",
        "For adh: how adherence subsets grow.",
        choices=("closure", "highest_order"),
        details="'closure' takes the connected components, and counts each row of a mixed one alone. "
        "'highest_order' grows each row's subset one hop at a time, for as long as it holds a single class.",
    )
    n_clusters: int | None = option(
        None, "For clc: the number of clusters; by default as many as classes.", whole_number, kind="int"
    )
    n_init: int = option(10, "For clc: the runs of k-means, of which the best is kept.", whole_number, kind="int")
    k: int = option(
        5, "The number of neighbours, for kdn and the other k-nearest-neighbour measures.", whole_number, kind="int"
    )
    graph: str = option(
        "nearest",
        "For density, cls_coef and hubs: join each row to its nearest 15 % of rows, or to those within 0.15.",
        choices=("nearest", "radius"),
    )
    transitivity: str = option(
        "global", "For cls_coef: one ratio for the graph, or the mean of each row's.", choices=("global", "local")
    )
    edge_weights: str = option("distance", "For hubs: the weight of an edge.", choices=("distance", "none"))


@dataclass(frozen=True)
class Resources(_Keywords):
    """Where and how the work is done. None of it changes a number."""

    backend: str = option(
        "auto",
        "Where to compute.",
        choices=BACKENDS,
        details="'numpy' runs Numba kernels on the CPU, 'cupy' runs CUDA kernels, and 'array_api' runs plain array "
        "code on the device of X. 'auto' chooses by the size of the job and by where X is.",
    )
    n_jobs: int | None = option(
        None,
        "The number of threads; by default one for each core.",
        _threads,
        kind="int",
        details="A negative number counts back from the number of cores, as in joblib.",
    )
    memory_limit: int | None = option(
        None,
        "The budget for batches and tiles, such as 2GB; by default 512 MiB, or half the GPU's.",
        _bytes,
        kind="int or str",
        details="A number is in bytes. The table and the result are not counted.",
    )
    progress: bool | None = option(None, "Show a progress bar; by default only for long work.", _flag, kind="bool")
    client: Any = option(
        None, "A Dask client, whose workers share the subsets, or blocks of rows.", kind="distributed.Client"
    )
    checkpoint: Any = option(
        None, "A file that keeps finished batches, from which the same call resumes.", kind="str or path"
    )

    @property
    def in_blocks(self) -> bool:
        """Whether the work on one table is to be done in blocks of rows."""
        return self.client is not None or self.checkpoint is not None


class TableKeywords(TypedDict, total=False):
    """What every verb takes. These classes show keywords to an editor, and `sort_keywords` refuses all others."""

    scale: str
    categorical: Any
    missing: str
    keep: Any
    drop: Any
    backend: str
    n_jobs: int | None
    memory_limit: int | str | None
    progress: bool | None


class _Metric(TypedDict, total=False):
    metric: str | None


class _Shared(TypedDict, total=False):
    client: Any
    checkpoint: Any


class ShapleyKeywords(TableKeywords, _Metric):
    pass


class NearestKeywords(TableKeywords, _Metric, _Shared):
    pass


class HardnessKeywords(NearestKeywords, total=False):
    k: int


class CheckKeywords(TableKeywords, _Metric, total=False):
    random_state: int | np.random.Generator | np.random.RandomState | None


class DiagnoseKeywords(CheckKeywords, _Shared):
    pass


class MeasureKeywords(TableKeywords, _Shared, total=False):
    random_state: int | np.random.Generator | np.random.RandomState | None


class DistanceKeywords(MeasureKeywords, _Metric):
    pass


class AdhKeywords(DistanceKeywords, total=False):
    epsilon: str | float
    growth: str


class ClcKeywords(DistanceKeywords, total=False):
    n_clusters: int | None
    n_init: int


class Keywords(AdhKeywords, ClcKeywords, HardnessKeywords, total=False):
    per_class: bool
    graph: str
    transitivity: str
    edge_weights: str


class _Task(TypedDict, total=False):
    task: str


class RowKeywords(HardnessKeywords, _Task, total=False):
    per_class: bool


class TaskKeywords(Keywords, _Task):
    pass


def sort_keywords(keywords: Mapping[str, Any], taken: Any = Keywords) -> tuple[Cleaning, Settings, Resources]:
    """A call's keywords, checked and in their three groups. `taken` is the TypedDict of those that it uses."""
    known = taken.__annotations__
    for name in keywords:
        if name not in TaskKeywords.__annotations__:
            meant = {"seed": "random_state", "distance": "metric", "n_neighbors": "k"}.get(name, name)
            raise TypeError(f"unknown keyword {name!r}{suggestion(meant, known)}")
        if name not in known:
            raise TypeError(f"{name} has no effect on this call, so leave it out; the keywords are {', '.join(known)}")
    left = dict(keywords)
    return Cleaning.take(left), Settings.take(left), Resources.take(left)


OPTIONS = {field.name: field for group in (Settings, Cleaning, Resources) for field in dataclasses.fields(group)}
"""The declaration of each keyword."""
