"""Two-class problems made from one table: one class against the rest, and one against one."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..errors import InputError
from .dataset import Dataset
from .labels import label_names
from .validation.arrays import take

PROBLEMS = ("as_given", "one_vs_rest", "pairs", "all")
MAX_PROBLEMS = 5000


def class_splits(dataset: Dataset, problems: str) -> dict[str, Callable[[], Dataset]]:
    """Each problem's name, and how to make its table. Two classes have one split, however it is asked for."""
    if problems not in PROBLEMS:
        raise InputError(f"problems is {problems!r}; use one of {', '.join(PROBLEMS)}")
    if dataset.outcomes:
        if problems != "as_given":
            raise InputError(f"problems={problems!r} splits classes, and this task has none", argument="problems")
        return {"as given": lambda: dataset}
    classes, splits = list(label_names(dataset.classes).values()), {}
    if problems in ("pairs", "all") and (pairs := len(classes) * (len(classes) - 1) // 2) > MAX_PROBLEMS:
        raise InputError(
            f"{pairs:,} pairs of classes are over the limit of {MAX_PROBLEMS:,}; use problems='one_vs_rest'",
            argument="problems",
        )
    if problems in ("as_given", "all") or len(classes) == 2:
        splits["all classes"] = lambda: dataset
    if problems in ("one_vs_rest", "all") and len(classes) > 2:
        splits |= {f"{label} v rest": partial(_against_rest, dataset, c) for c, label in enumerate(classes)}
    if problems in ("pairs", "all") and len(classes) > 2:
        for a, b in itertools.combinations(range(len(classes)), 2):
            name = f"{classes[a]} v {classes[b]}"
            splits[f"{name} (pair)" if name in splits else name] = partial(_pair, dataset, a, b)
    return splits


def _against_rest(dataset: Dataset, c: int) -> Dataset:
    label = dataset.classes[c]
    return replace(dataset, labels=(dataset.labels != c).astype(np.int64), classes=(label, f"not {label}"))


def _pair(dataset: Dataset, a: int, b: int) -> Dataset:
    rows = np.flatnonzero((dataset.labels == a) | (dataset.labels == b))
    return replace(
        dataset,
        values=take(dataset.values, rows, axis=0),
        labels=(dataset.labels[rows] == b).astype(np.int64),
        classes=(dataset.classes[a], dataset.classes[b]),
        rows=dataset.rows[rows],
    )
