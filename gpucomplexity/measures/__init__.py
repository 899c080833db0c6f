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
_OTHERS = "kdn cm deg_over borderline r_aug f2_log t1_ho onb clst"
_listed = f"{_PAPER} {_LORENA} {_OTHERS}".split()

MEASURES = {name: DECLARED[name] for name in [*_listed, *DECLARED] if "value" in DECLARED[name].outputs}
"""Those that give a value for a table."""
ROW_SCORES = {name: declared for name, declared in DECLARED.items() if "per_row" in declared.outputs}
"""Those that give a score for each row."""
GROUPS: dict[str, tuple[str, ...]] = {
    "paper": tuple(_PAPER.split()),
    "lorena": tuple(_LORENA.split()),
    "all": tuple(MEASURES),
}


def words(names: str | Iterable[str]) -> list[str]:
    """The names in a list, or in text with spaces or commas, in lower case."""
    parts = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return " ".join(map(str, parts)).lower().replace(",", " ").split()


def resolve(measures: str | Iterable[str]) -> tuple[str, ...]:
    """The measures that names and groups stand for, each once."""
    names: list[str] = []
    for name in words(measures):
        if name in ROW_SCORES and name not in MEASURES:
            raise InputError(f"{name} is a score of each row; use hardness(X, y, columns={name!r})")
        if name not in MEASURES and name not in GROUPS:
            raise InputError(f"there is no measure {name!r}{suggestion(name, [*MEASURES, *GROUPS])}")
        names += GROUPS.get(name, [name])
    if not names:
        raise InputError(f"measures is empty; name a measure or one of the groups {', '.join(GROUPS)}")
    return tuple(dict.fromkeys(names))
