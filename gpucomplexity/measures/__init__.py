"""The measures. A new one is one declared function in any module of this package."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterable

from ..errors import InputError
from ..options import suggestion
from .registry import DECLARED, Measure

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

_PAPER = "mst adh mfe clc"
_LORENA = "f1 f1v f2 f3 f4 l1 l2 l3 n1 n2 n3 n4 t1 lsc density cls_coef hubs t2 t3 t4 c1 c2"
_listed = [name for name in f"{_PAPER} {_LORENA}".split() if name in DECLARED]

MEASURES: dict[str, Measure] = {name: DECLARED[name] for name in [*_listed, *DECLARED]}
GROUPS: dict[str, tuple[str, ...]] = {
    "paper": tuple(_PAPER.split()),
    "lorena": tuple(_LORENA.split()),
    "all": tuple(MEASURES),
}


def resolve(measures: str | Iterable[str]) -> tuple[str, ...]:
    """The names that names and groups stand for, in any letter case, each once."""
    names: list[str] = []
    for given in measures if isinstance(measures, Iterable) and not isinstance(measures, str) else [measures]:
        for name in str(given).lower().replace(",", " ").split():
            if name not in MEASURES and name not in GROUPS:
                raise InputError(f"there is no measure {name!r}{suggestion(name, [*MEASURES, *GROUPS])}")
            names += GROUPS.get(name, [name])
    if not names:
        raise InputError(f"measures is empty; name a measure or one of the groups {', '.join(GROUPS)}")
    return tuple(dict.fromkeys(names))
