"""The measures. A new one is one declared function in any module of this package."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterable

from ..errors import InputError
from ..options import suggestion
from .registry import DECLARED

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

_PAPER = "mst adh mfe clc"
_LORENA = "f1 f1v f2 f3 f4 l1 l2 l3 n1 n2 n3 n4 t1 lsc density cls_coef hubs t2 t3 t4 c1 c2"
_OTHERS = "kdn cm deg_over borderline r_aug f2_log t1_ho onb clst knn_c1 input_noise bayes_lower h_score logme"
_REGRESSION = [f"reg_{name}" for name in ("c1", "c2", "c3", "c4", "l1", "l2", "l3", "s1", "s2", "s3", "s4")]
_REGRESSION += ["t2", "reg_unexplained", "reg_noise"]
_listed = [*f"{_PAPER} {_LORENA} {_OTHERS}".split(), *_REGRESSION]


def needs_numbers(name: str) -> bool:
    """Whether a measure, a score or a group is for regression alone."""
    return name == "regression" or name.startswith("reg_")


MEASURES = {name: DECLARED[name] for name in [*_listed, *DECLARED] if "value" in DECLARED[name].outputs}
"""Those that give a value for a table."""
ROW_SCORES = {name: each for name, each in DECLARED.items() if "per_row" in each.outputs and not needs_numbers(name)}
"""Those that give a score for each row of a table with classes."""
GROUPS: dict[str, tuple[str, ...]] = {
    "paper": tuple(_PAPER.split()),
    "lorena": tuple(_LORENA.split()),
    "regression": tuple(_REGRESSION),
    "all": tuple(name for name in MEASURES if not needs_numbers(name)),
}


def words(names: str | Iterable[str]) -> list[str]:
    """The names in a list, or in text with spaces or commas, in lower case."""
    parts = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return " ".join(map(str, parts)).lower().replace(",", " ").split()


def task_of(names: Iterable[str], task: str | None) -> str:
    """The task that was given, or else the one that the names of measures or scores imply."""
    return task or ("regression" if any(map(needs_numbers, names)) else "classification")


def resolve(measures: str | Iterable[str], task: str | None = None) -> tuple[str, ...]:
    """The measures that names and groups stand for, each once. With a `task`, those of another are refused."""
    names: list[str] = []
    for name in words(measures):
        if name in ROW_SCORES and name not in MEASURES:
            raise InputError(f"{name} is a score of each row; use hardness(X, y, columns={name!r})")
        if name not in MEASURES and name not in GROUPS:
            raise InputError(f"there is no measure {name!r}{suggestion(name, [*MEASURES, *GROUPS])}")
        members = GROUPS.get("regression" if (name, task) == ("all", "regression") else name, (name,))
        if task and not set(members) <= set(GROUPS["regression" if task == "regression" else "all"]):
            kind = "classes" if task == "regression" else "a numeric target"
            raise InputError(f"{name} is for {kind}, and the task is {task}; ask for other measures, such as 'all'")
        names += members
    if not names:
        raise InputError(f"measures is empty; name a measure or one of the groups {', '.join(GROUPS)}")
    return tuple(dict.fromkeys(names))
