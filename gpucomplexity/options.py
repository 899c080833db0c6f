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


def option(default: Any, help: str, check: Check | None = None, choices: tuple[str, ...] = ()) -> Any:
    """A keyword's declaration. `check(name, value)` returns the value to use, or raises InputError."""
    return dataclasses.field(default=default, metadata={"help": help, "check": check, "choices": choices})


class _Keywords:
    """A group of checked keywords: a dataclass whose fields are made by `option`."""

    @classmethod
    def take(cls: type[Group], keywords: dict[str, Any]) -> Group:
        """Check this group's keywords and remove them from `keywords`."""
        fields, given = cls.__dataclass_fields__, {}  # type: ignore[attr-defined]
        for name in [name for name in keywords if name in fields]:
            value, about = keywords.pop(name), fields[name].metadata
            if value is None and name != "random_state":
                continue
            if about["choices"] and not (isinstance(value, str) and value in about["choices"]):
                raise InputError(f"{name} is {value!r}; use one of {', '.join(about['choices'])}")
            given[name] = about["check"](name, value) if about["check"] else value
        return cls(**given)


@dataclass(frozen=True)
class Cleaning(_Keywords):
    """How a table becomes numbers."""

    categorical: Any = option(None, "Further columns, by name or position, that hold categories.")
    missing: str = option("impute", "What to do about missing values.", choices=("impute", "drop", "raise"))
    keep: Any = option((), "Columns to use although they look like identifiers.")
    drop: Any = option((), "Columns to leave out.")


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
    )
    scale: str = option(
        "auto",
        "How columns are scaled for distances and k-means. 'auto' is 'minmax', except for far outliers, rounding "
        "error and columns that share a unit.",
        choices=("auto", "minmax", "standard", "none"),
    )
    random_state: int = option(0, "The seed of everything random.", _seed)
    per_class: bool = option(False, "Also give each label's value, or each class's where a measure has one.", _flag)
    epsilon: str | float = option(
        "range",
        "adh: rows nearer than this are adjacent. 'range' is a tenth of the way from the least distance to the "
        "greatest; 'ho' is 0.55 times the least positive distance between classes.",
        _epsilon,
    )
    growth: str = option("closure", "adh: how subsets grow.", choices=("closure", "highest_order"))
    n_clusters: int | None = option(None, "clc: clusters; by default as many as classes.", whole_number)
    n_init: int = option(10, "clc: runs of k-means, of which the best is kept.", whole_number)
    k: int = option(5, "kdn and its kin: neighbours of each row.", whole_number)
    graph: str = option(
        "nearest",
        "density, cls_coef, hubs: join each row to its nearest 15 % of rows, or to those within 0.15.",
        choices=("nearest", "radius"),
    )
    transitivity: str = option(
        "global", "cls_coef: one ratio for the graph, or the mean of each row's.", choices=("global", "local")
    )
    edge_weights: str = option("distance", "hubs: what an edge weighs.", choices=("distance", "none"))


@dataclass(frozen=True)
class Resources(_Keywords):
    """Where and how the work is done. None of it changes a number."""

    backend: str = option("auto", "Where to compute.", choices=BACKENDS)
    n_jobs: int | None = option(None, "Threads; by default one for each core.", _threads)
    memory_limit: int | None = option(
        None, "The budget for batches and tiles, such as 2GB; by default 512 MiB, or half the GPU's.", _bytes
    )
    progress: bool | None = option(None, "Show a progress bar; by default only for long work.", _flag)
    client: Any = option(None, "A Dask client, whose workers share the subsets, or blocks of rows.")
    checkpoint: Any = option(None, "A file that keeps finished batches, from which the same call resumes.")

    @property
    def divides(self) -> bool:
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


class DiagnoseKeywords(TableKeywords, _Metric, total=False):
    random_state: int | np.random.Generator | np.random.RandomState | None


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
