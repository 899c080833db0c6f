"""The checked arguments of a study."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import InputError
from ..options import suggestion, whole_number

STAGES = ("reduction", "clustering", "network", "complexity")
NEED_LABELS = ("network", "complexity")
VIEWS = ("original", "pca", "ica", "projection", "tree")
REDUCED = VIEWS[1:]
MIN_ROWS = 3
"""Two clusters have a silhouette only if one of them holds two rows."""


def refuse_others(keywords: Iterable[str], known: Iterable[str]) -> None:
    """Refuse keywords that are not `known`, as Python would."""
    known = list(known)
    for name in keywords:
        if name not in known:
            raise TypeError(f"unknown keyword {name!r}{suggestion(name, known)}")


def checked_stages(stages: str | Iterable[str] | None, labelled: bool) -> tuple[str, ...]:
    """The stages to run, in their order. Asking for all of them means all that can run."""
    if stages is None:
        stages = STAGES
    asked = list(stages) if isinstance(stages, Iterable) and not isinstance(stages, str) else [stages]
    if not asked or not all(isinstance(name, str) and name in STAGES for name in asked):
        raise InputError(f"stages is {stages!r}; name one or more of {', '.join(STAGES)}")
    lacking = [] if labelled else [name for name in NEED_LABELS if name in asked]
    if lacking and set(asked) != set(STAGES):
        raise InputError(f"the stage {lacking[0]!r} needs labels; pass y, or leave it out of stages")
    return tuple(name for name in STAGES if name in asked and name not in lacking)


def checked_dimensions(dimensions: Any, shape: tuple[int, int], labelled: bool) -> dict[str, int]:
    """The sizes that were given for views of a table of (rows, coordinates) `shape`."""
    if dimensions is None:
        return {}
    if not isinstance(dimensions, Mapping):
        raise InputError(f"dimensions is {dimensions!r}; give a dict such as {{'pca': 3, 'ica': 2}}")
    given = {}
    for view, size in dimensions.items():
        if view not in REDUCED:
            raise InputError(f"dimensions names the view {view!r}; use {', '.join(REDUCED)}")
        if size is None:
            continue
        if view == "tree" and not labelled:
            raise InputError("the view 'tree' needs labels; pass y, or leave it out of dimensions")
        given[view] = whole_number(f"dimensions[{view!r}]", size)
        refuse_beyond(f"dimensions[{view!r}]", size, min(shape) if view in ("pca", "ica") else shape[1])
    return given


def refuse_beyond(name: str, asked: int | None, most: int) -> None:
    if asked is not None and asked > most:
        raise InputError(f"{name} is {asked}, but these rows and features allow at most {most}; ask for fewer")
