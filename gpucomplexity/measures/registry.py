"""Declaring a measure. The listing, the docs, the limits and the tests all derive from the declaration."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from gpucomplexity_backends import Array

from ..geometry.batch import Batch, Function
from ..geometry.metric_batch import MetricBatch, metric_batch_of
from ..options import Settings

Output = Literal["value", "per_class", "per_row"]
"""What a measure can give for each subset: arrays of (n_subsets,), (n_subsets, classes) and (n_subsets, rows).

A class that a subset lacks gets NaN.
"""

PRIMITIVES = {
    "tree": "spanning tree",
    "diameter": "diameter",
    "neighbours": "nearest neighbours",
    "queries": "nearest rows to new points",
    "friend": "nearest friend",
    "enemy": "nearest enemy",
    "farthest": "farthest friend",
    "within": "size of each local set",
    "holders": "local sets that hold each row",
    "nesting": "balls inside other balls",
    "cover": "greedy cover",
    "graph": "all distances",
    "triangles": "a cubic matrix product",
    "eigenvector": "an eigenvector",
    "kmeans": "k-means",
    "svm": "linear SVMs",
}
"""The expensive steps that a measure may need, each with its description in the docs.

Checkpoints of `hardness` store the names of the searches, so those names must not change.
"""
LABEL_FREE = frozenset({"tree", "diameter", "neighbours"})
"""The primitives that read no label, and are computed once for all the targets of a job."""
LAZY = LABEL_FREE | {"friend", "enemy", "farthest", "within", "holders", "nesting", "kmeans"}
"""The primitives that can read the points of a wide table a block at a time."""


class Shape(NamedTuple):
    """What the cost of one subset depends on."""

    rows: int
    features: int
    """Counting each category. A measure is told of the values that it reads in a row, which may be fewer."""
    classes: int
    settings: Settings
    columns: int = 0
    """The features, counting each categorical one once."""
    stored: int = 0
    spared: int = 0
    """Both as `Dataset.spared` gives them."""


def one_pass(shape: Shape) -> float:
    """The portable backend's seconds for a pass over the cells."""
    return 5e-8 * shape.rows * shape.features


def all_pairs(shape: Shape) -> float:
    """Its seconds for the distances between all rows."""
    return 1.5e-9 * shape.rows**2 * (shape.features + 10) + 1e-6 * shape.rows * shape.features**0.5


@dataclass(frozen=True)
class Measure:
    """A measure's functions, and all that is said about it."""

    name: str
    outputs: Mapping[Output, Callable[[Any], Array]]
    """Each takes a `MetricBatch` if the measure has a default `metric`, and otherwise a `Batch`."""
    title: str
    meaning: str
    """One plain sentence for someone who has never heard of it."""
    formula: str
    source: str
    needs: Set[str] = frozenset()
    """The `PRIMITIVES` that it uses. The engine plans a job from these."""
    complexity: str = ""
    """The order of its time in n rows, m features and K classes, where `needs` does not say it. For the docs."""
    range: str = "0 to 1"
    direction: str = "higher is harder"
    metric: str | None = None
    row_meaning: str = ""
    """What its score of one row says, where `meaning` is about the table."""
    neighbours: Callable[[Settings], int] | None = None
    """How many nearest rows it reads."""
    seconds: Callable[[Shape], float] | None = None
    """Roughly what the portable backend takes; by default `all_pairs` with a metric, else `one_pass`."""
    memory: Callable[[Shape], float] | None = None
    """Bytes that a subset needs beyond tiles and a few copies of its rows."""
    refusal: Callable[[Shape], str | None] | None = None
    """Why a subset of this shape is past the measure's limit, and the remedy."""

    sparse: Callable[[Settings], bool] | None = None
    """Whether it can do without dense coordinates. By default only one with a metric can; scores of rows must."""

    def __post_init__(self) -> None:
        if unknown := sorted(self.needs - PRIMITIVES.keys()):
            raise ValueError(f"the measure {self.name!r} needs {unknown}; choose among {', '.join(PRIMITIVES)}")
        if not self.needs and not self.complexity:
            raise ValueError(f"the measure {self.name!r} has no cost; give it needs or a complexity")

    @property
    def cost(self) -> str:
        """What it costs, in words."""
        steps = " and ".join(text for name, text in PRIMITIVES.items() if name in self.needs)
        return ": ".join(filter(None, [steps, self.complexity]))

    @property
    def sign(self) -> int:
        """-1 if lower is harder, and else 1: what its values are multiplied by to rank tables from the easiest."""
        return -1 if self.direction.startswith("lower is harder") else 1

    def takes_sparse(self, settings: Settings) -> bool:
        return self.sparse(settings) if self.sparse else bool(self.metric)

    def compute(self, batch: Batch, output: Output, space: MetricBatch | None = None) -> Array:
        """One of its outputs. Scores of rows are in the order in which the rows were drawn."""
        if not self.metric:
            return self.outputs[output](batch)
        metric = batch.settings.metric or self.metric
        space = space or metric_batch_of(batch, metric, dense=not self.takes_sparse(batch.settings))
        values = self.outputs[output](space)
        return space.in_drawn_order(values) if output == "per_row" else values

    def estimate(self, shape: Shape) -> float:
        return (self.seconds or (all_pairs if self.metric else one_pass))(shape)


def always(_: Settings) -> bool:
    return True


def never(_: Settings) -> bool:
    return False


DECLARED: dict[str, Measure] = {}


def _register(name: str, outputs: Mapping[Output, Callable[[Any], Array]], about: Mapping[str, Any]) -> None:
    if name in DECLARED:
        raise ValueError(f"two measures are named {name!r}; rename one, or add to it with per_class or per_row")
    DECLARED[name] = Measure(name, outputs, **about)


def measure(output: Output = "value", name: str = "", **about: Any) -> Callable[[Function], Function]:
    """Declare the function as a measure, by default of its own name. The keywords are the fields of `Measure`."""

    def declare(function: Function) -> Function:
        _register(name or function.__name__, {output: function}, about)
        return function

    return declare


def row_mean(out_of: Callable[[MetricBatch], int] = lambda _: 1, **about: Any) -> Callable[[Function], Function]:
    """Declare a measure with all three outputs from one function, which counts something in each row's neighbourhood.

    A row scores its count over `out_of`. Means are taken of the counts, whose sums are the same in any order.
    """

    def declare(function: Function) -> Function:
        def counts(space: MetricBatch) -> Array:
            if space.n_rows == 1:
                return space.backend.full(space.labels.shape, space.xp.nan)
            return space.xp.astype(function(space), space.xp.float64)

        outputs: dict[Output, Callable[[Any], Array]] = {
            "value": lambda space: space.xp.sum(counts(space), axis=1) / space.n_rows / out_of(space),
            "per_class": lambda space: space.class_means(counts(space)) / out_of(space),
            "per_row": lambda space: counts(space) / out_of(space),
        }
        _register(function.__name__, outputs, about)
        return function

    return declare


def _add(output: Output, overall: Callable, **about: Any) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        known = DECLARED[overall.__name__]
        if output in known.outputs:
            raise ValueError(f"the measure {known.name!r} has two {output} outputs; remove one")
        DECLARED[known.name] = replace(known, outputs={**known.outputs, output: function}, **about)
        return function

    return declare


def per_class(overall: Callable) -> Callable[[Function], Function]:
    """Declare the function as a measure's value for each class."""
    return _add("per_class", overall)


def per_row(overall: Callable, meaning: str) -> Callable[[Function], Function]:
    """Declare the function as a measure's score for each row."""
    return _add("per_row", overall, row_meaning=meaning)
