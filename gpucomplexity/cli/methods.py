"""From flags to ways of drawing subsets."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import click

from ..data.subsets import Bootstrap, DataSplit, RandomSubspace, SubsetMethod
from ..errors import InputError
from ..options import suggestion, whole_number
from .flags import Flag, checked, items, number_or_text

METHODS = ("subspace", "bootstrap", "split")
OWN_FLAGS = {"features": "subspace", "parts": "split", "stratify": "split"}


def _names(flag: str, values: Iterable[str]) -> list[str]:
    """The checked names of methods."""
    names = [name.lower() for name in items(flag, values)]
    for name in names:
        if name not in METHODS:
            raise InputError(f"{flag} takes {', '.join(METHODS)}, not {name!r}{suggestion(name, METHODS)}")
    return names


def _sizes(flag: str, values: Iterable[str]) -> list[Any]:
    """The checked sizes of subspaces, each a count or a share."""
    sizes: list[Any] = [number_or_text(item) for item in items(flag, values)]
    try:
        return [RandomSubspace(n_features=size).n_features for size in sizes]
    except InputError as error:
        raise InputError(str(error).replace("n_features", flag)) from None


def method_flags(several: bool) -> list[Flag]:
    """The flags that say how to draw subsets, by one method or by `several`."""
    if several:
        help = f"Some of {', '.join(METHODS)}.  [default: all three]"
        method = Flag("--methods", metavar="NAMES", multiple=True, callback=checked(_names), help=help)
    else:
        kind = click.Choice(METHODS, case_sensitive=False)
        method = Flag("--method", type=kind, default=METHODS[0], help="Draw features, draw rows, or part the rows.")
    also = " Several, such as 5,7,9, are compared." if several else ""
    return [
        method,
        Flag(
            "--subsets",
            type=str,
            metavar="N",
            default=RandomSubspace.n_subsets,
            callback=checked(whole_number),
            help="How many subsets; a split is repeated until it has as many.",
        ),
        Flag(
            "--features",
            metavar="N",
            multiple=True,
            callback=checked(_sizes),
            help=f"subspace: a count of features, or a share.{also}  [default: {RandomSubspace.n_features}]",
        ),
        Flag(
            "--parts",
            metavar="N",
            callback=checked(lambda flag, value: whole_number(flag, value, least=2)),
            help=f"split: disjoint parts of the rows.  [default: {DataSplit.n_parts}]",
        ),
        Flag("--stratify/--no-stratify", help="split: give each part its share of each class.  [default: stratify]"),
    ]


def take_methods(names: Sequence[str], flags: dict[str, Any]) -> dict[str, SubsetMethod]:
    """The named methods, whose flags are removed from `flags`."""
    for flag, owner in OWN_FLAGS.items():
        if flags[flag] is not None and owner not in names:
            raise click.UsageError(f"--{flag} belongs to the method {owner}, which is not in use")
    count, stratify = flags.pop("subsets"), flags.pop("stratify") is not False
    sizes, parts = flags.pop("features") or [RandomSubspace.n_features], flags.pop("parts") or DataSplit.n_parts
    methods: dict[str, SubsetMethod] = {}
    for name in names:
        if name == "subspace":
            methods |= {f"{size} features" if len(sizes) > 1 else name: RandomSubspace(count, size) for size in sizes}
        else:
            methods[name] = Bootstrap(count) if name == "bootstrap" else DataSplit(parts, -(-count // parts), stratify)
    return methods
