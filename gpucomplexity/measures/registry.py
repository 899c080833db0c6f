"""Declaring a measure. The listing, the docs, the limits and the tests all derive from the declaration."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gpucomplexity_backends import Array

from ..batching.batch import Batch, Function
from ..batching.metric_batch import metric_batch_of
from ..options import Settings


class Shape(NamedTuple):
    """What the cost of one subset depends on."""

    rows: int
    features: int
    """Counting each category as one."""
    classes: int
    settings: Settings


def one_pass(shape: Shape) -> float:
    return 5e-8 * shape.rows * shape.features


def all_pairs(shape: Shape) -> float:
    return 1.5e-9 * shape.rows**2 * (shape.features + 10) + 1e-6 * shape.rows * shape.features**0.5


@dataclass(frozen=True)
class Measure:
    """`function` takes a `MetricBatch` if there is a default `metric`, else a `Batch`; it returns (n_subsets,)."""

    name: str
    function: Callable[[Any], Array]
    title: str
    meaning: str
    """One plain sentence for someone who has never heard of it."""
    formula: str
    source: str
    cost: str
    range: str = "0 to 1"
    direction: str = "higher is harder"
    metric: str | None = None
    per_class: Callable[[Any], Array] | None = None
    """Like `function`, but returns (n_subsets, classes), with NaN for a class that a subset lacks."""
    seconds: Callable[[Shape], float] | None = None
    """Roughly what the portable backend takes; by default `all_pairs` with a metric, else `one_pass`."""
    memory: Callable[[Shape], float] | None = None
    """Bytes that a subset needs beyond tiles and a few copies of its rows."""
    refusal: Callable[[Shape], str | None] | None = None
    """Why a subset of this shape is past the measure's limit, and the remedy."""

    def argument(self, batch: Batch) -> Any:
        return metric_batch_of(batch, batch.settings.metric or self.metric) if self.metric else batch

    def estimate(self, shape: Shape) -> float:
        return (self.seconds or (all_pairs if self.metric else one_pass))(shape)


DECLARED: dict[str, Measure] = {}


def measure(**about: Any) -> Callable[[Function], Function]:
    """Declare the function as the measure of its name. The keywords are the fields of `Measure`."""

    def declare(function: Function) -> Function:
        DECLARED[function.__name__] = Measure(function.__name__, function, **about)
        return function

    return declare


def per_class(overall: Callable) -> Callable[[Function], Function]:
    """Declare the function as the per-class form of a measure."""

    def declare(function: Function) -> Function:
        DECLARED[overall.__name__] = replace(DECLARED[overall.__name__], per_class=function)
        return function

    return declare
