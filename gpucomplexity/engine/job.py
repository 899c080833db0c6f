"""A job, its division into batches, and the work on one batch."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpucomplexity_backends import Backend, Cost, to_host
from gpucomplexity_backends.properties import cached_property
from gpucomplexity_backends.selector import TUNED_GAIN

from ..data.dataset import Dataset
from ..data.sparsity import MAX_CELLS
from ..data.subsets import Selection
from ..data.target import Target
from ..geometry.batch import Batch
from ..geometry.device_table import DeviceTable
from ..geometry.shared_lists import list_length
from ..measures.registry import DECLARED, Measure, Output, Shape
from ..options import Resources, Settings

if TYPE_CHECKING:
    from .ledger import Ledger

Values = dict[str, np.ndarray]
"""By measure, (n_subsets, width): each subset's outputs, side by side."""

POINTS_MET = 128
"""Times 2 ** features: about how many rows a search of the k-d tree compares a row with."""
WORTH_THREADS = 0.5
"""Portable seconds. In a shorter job, tuned threads mostly wait for the GIL."""
GROUP_SHARE = 5
"""A measure that only came with a group may make a fifth of the dense cells that one may which was named."""
MAX_BATCH = 65_535
"""A CUDA grid's limit."""
MAX_BATCH_ROWS = 1 << 26
"""Kernels number the rows of a batch, times k-means' restarts, with 32 bits."""
SOLVERS = {"k-means": "lloyd", "linear SVMs": "solve_svm"}
"""The backend's method for a measure whose declared cost starts with these words."""


@dataclass(frozen=True, eq=False)
class Job:
    """Some measures on some subsets of one table."""

    dataset: Dataset
    selection: Selection
    measures: tuple[str, ...]
    settings: Settings
    per_row: bool = False
    """Whether it asks for the scores of the table's rows instead of values."""
    other_targets: tuple[Target, ...] = ()
    """Further labels for the same rows. They are measured too, and share each search.

    A multilabel table's own target only orders its rows, and these are all that is measured.
    """
    optional: frozenset[str] = frozenset()
    """The measures that only came with a large group. Past their limits they give NaN, where others are refused."""

    @cached_property
    def groups(self) -> list[tuple[Shape, np.ndarray]]:
        """The subsets of each shape, largest first."""
        rows, features = self.selection.shapes(self.dataset).T
        parts = [np.zeros(1, np.int64)]
        if self.selection.count > 1:
            keys = -(rows * (features.max() + 1) + features)
            order = np.argsort(keys, kind="stable")
            parts = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        return [(self.shape(int(rows[ids[0]]), int(features[ids[0]])), ids) for ids in parts]

    def shape(self, rows: int, features: int) -> Shape:
        dataset = self.dataset
        classes = max([len(dataset.classes) or 2, *(len(other.classes) for other in self.other_targets)])
        return Shape(rows, dataset.width(features), classes, self.settings, features, *dataset.spared(rows, features))

    def on(self, dataset: Dataset) -> Job:
        """The same job on a copy of its table."""
        return self if dataset is self.dataset else replace(self, dataset=dataset)

    def only(self, measures: tuple[str, ...]) -> Job:
        return self if measures == self.measures else replace(self, measures=measures)

    def by_target(self) -> list[Job]:
        """A job for each target alone, the table's own first. Ledgers and checkpoints go by these."""
        if not self.other_targets:
            return [self]
        own = replace(self.dataset, outcomes=None) if self.dataset.is_multilabel else self.dataset
        datasets = [own, *(replace(own, labels=other.labels, classes=other.classes) for other in self.other_targets)]
        return [replace(self, dataset=dataset, other_targets=()) for dataset in datasets[self.dataset.is_multilabel :]]

    def outputs(self, name: str) -> list[Output]:
        """What the job asks of a measure."""
        if self.per_row:
            return ["per_row"]
        return (
            ["value", "per_class"] if self.settings.per_class and "per_class" in DECLARED[name].outputs else ["value"]
        )

    def width(self, name: str) -> int:
        """How many numbers a measure gives for one subset."""
        widths = {"value": 1, "per_class": len(self.dataset.classes), "per_row": len(self.dataset.rows)}
        return sum(widths[output] for output in self.outputs(name))

    def refusals(self, shape: Shape) -> dict[str, str]:
        """The measures that are past their limit on subsets of this shape, and why. They give NaN there."""
        return {name: reason for name in self.measures if (reason := self._refusal(DECLARED[name], shape))}

    def _refusal(self, measure: Measure, shape: Shape) -> str | None:
        if measure.refusal and (reason := measure.refusal(shape)):
            return reason
        limit = MAX_CELLS // (GROUP_SHARE if measure.name in self.optional else 1)
        if self._seen(measure, shape).spared <= limit or self._spares_zeros(measure):
            return None
        what = "rows" if self.dataset.is_sparse else "indicators of the categories"
        remedy = "reduce the features (TruncatedSVD does)" if self.dataset.is_sparse else "merge the rare categories"
        return (
            f"some measures need the dense {what}, and {shape.spared:,} cells are over their limit of "
            f"{MAX_CELLS:,}, or {MAX_CELLS // GROUP_SHARE:,} in a group; {remedy}, or survey subsets"
        )

    def _seen(self, measure: Measure, shape: Shape) -> Shape:
        """A subset's shape, with as many features as the measure reads in a row."""
        if measure.metric and (self.settings.metric or measure.metric) != "cosine" and shape.columns < shape.features:
            return shape._replace(features=shape.columns, stored=0, spared=0)  # categories stay codes
        return shape._replace(features=shape.stored) if shape.stored and self._spares_zeros(measure) else shape

    def _spares_zeros(self, measure: Measure) -> bool:
        return self.per_row or measure.spares_zeros(self.settings)

    def _feasible(self, shape: Shape) -> list[tuple[Measure, Shape]]:
        """The measures that are within their limits, each with the shape as it sees it."""
        measures = map(DECLARED.__getitem__, self.measures)
        return [(measure, self._seen(measure, shape)) for measure in measures if not self._refusal(measure, shape)]

    def is_sparse(self, shape: Shape) -> bool:
        """Whether any measure reads sparse points, which takes the "numpy" backend and a subset at a time."""
        return shape.stored > 0 and any(seen.stored and self._spares_zeros(m) for m, seen in self._feasible(shape))

    def suited(self, resources: Resources) -> Resources:
        """These resources, with the backend that sparse points take if the job has any."""
        return replace(resources, backend="numpy") if self.is_sparse(self.groups[0][0]) else resources

    def seconds(self) -> Cost:
        """Roughly what the job takes. Each shape costs the portable backend a loop over rows or features."""
        portable = tuned = 0.0
        for shape, ids in self.groups:
            portable += 5e-5 * (shape.rows + shape.features)
            for measure, seen in self._feasible(shape):
                searched = min(1.0, (POINTS_MET << min(seen.features, 30)) / shape.rows)
                seconds = len(ids) * measure.estimate(seen)
                portable += seconds * self._repeats(measure)
                tuned += seconds * (searched if measure.metric else 1.0)
        return Cost(portable, tuned / TUNED_GAIN, self._primitives())

    def _repeats(self, measure: Measure) -> int:
        """How often the portable backend does a measure's work: once for each label, unless it reads none."""
        is_shared = measure.neighbours or measure.cost.startswith("spanning tree") or measure.name == "n3"
        return 1 if is_shared or not self.dataset.outcomes else max(1, len(self.dataset.outcomes.labels))

    def _primitives(self) -> frozenset[str]:
        """The methods of a backend that the job needs, of those that take long to compile."""
        measures = [DECLARED[name] for name in self.measures]
        solvers = {name for cost, name in SOLVERS.items() for measure in measures if measure.cost.startswith(cost)}
        return frozenset(solvers | {"neighbour_index" for measure in measures if measure.metric})

    def seconds_for(self, shape: Shape) -> float:
        return sum(measure.estimate(seen) for measure, seen in self._feasible(shape))

    @cached_property
    def weights(self) -> dict[str, float]:
        """Each measure's part of a subset's time, with a mean of 1. One that repeats another's work has none."""
        seconds, known = dict.fromkeys(self.measures, 1e-9), set[Any]()
        for measure, seen in self._feasible(self.groups[0][0]):
            metric = measure.metric and (self.settings.metric or measure.metric)
            parts = {(metric, part) for part in measure.cost.split(" and ")} if metric else {(measure.name, "")}
            seconds[measure.name] += measure.estimate(seen) * len(parts - known) / len(parts)
            known |= parts
        return {name: part * len(seconds) / sum(seconds.values()) for name, part in seconds.items()}

    def bytes_for(self, shape: Shape) -> int:
        """The memory that one subset needs."""
        measures = self._feasible(shape)
        needs = [measure.memory(seen) for measure, seen in measures if measure.memory]
        if self.dataset.is_multilabel:
            needs += [64 * shape.rows * k for k in (*self.neighbours.values(), *self.list_lengths.values())]
        spaces = {self.settings.metric or measure.metric: seen.features for measure, seen in measures if measure.metric}
        widths = [max((seen.features for _, seen in measures), default=0), *spaces.values()]
        return int(shape.rows * sum(32 * width + 200 for width in widths) + max(needs, default=0))

    def bytes_of(self, batch: np.ndarray) -> int:
        return len(batch) * self.bytes_for(self._largest(batch))

    def _largest(self, among: np.ndarray | None) -> Shape:
        shapes = (shape for shape, ids in self.groups if among is None or np.isin(ids, among).any())
        return max(shapes, key=self.bytes_for)

    def too_large(self, cause: str, among: np.ndarray | None = None) -> str:
        """A message that goes on from `cause` to what the largest subset, or that `among` some, needs."""
        shape = self._largest(among)
        return (
            f"{cause}. One subset of {shape.rows:,} rows and {shape.features:,} features needs about "
            f"{size_text(self.bytes_for(shape))} for {', '.join(self.measures)}; free that much, ask for fewer "
            "measures at a time, or survey parts of the rows with DataSplit"
        )

    def batches(
        self, backend: Backend, wanted: np.ndarray | None = None, room: float = math.inf
    ) -> Iterator[np.ndarray]:
        """The subsets of each batch. Batches are as even as can be, and enough to keep every thread busy.

        `wanted` is a mask of the subsets to take, and `room` a further limit on the bytes of a batch.
        """
        threads = backend.workers.threads
        for shape, group in self.groups:
            ids = group if wanted is None else group[wanted[group]]
            if not len(ids):
                continue
            fit = int(min(room, backend.memory // (2 * threads))) // self.bytes_for(shape)
            best = 1 if self.is_sparse(shape) else backend.batch_size(shape.rows, shape.features)
            count = -(-len(ids) // max(1, min(fit, best, MAX_BATCH, MAX_BATCH_ROWS // (shape.rows + 32))))
            if len(ids) * 3 > best or len(ids) * self.seconds_for(shape) > WORTH_THREADS:
                count += -count % threads
            yield from np.array_split(ids, min(count, len(ids))) if count > 1 else [ids]

    def identity(self) -> list[Any]:
        """Any further tables that its values depend on."""
        return [self.dataset.outcomes.values] if self.dataset.outcomes else []

    def reuse(self) -> float:
        """How many subsets an average column is in."""
        return sum(len(ids) * shape.features for shape, ids in self.groups) / len(self.dataset.columns)

    @cached_property
    def neighbours(self) -> dict[str, int]:
        """By metric, the most neighbours that any measure reads."""
        most: dict[str, int] = {}
        for measure in map(DECLARED.__getitem__, self.measures):
            if measure.neighbours and (metric := self.settings.metric or measure.metric):
                most[metric] = max(most.get(metric, 0), measure.neighbours(self.settings))
        return most

    @cached_property
    def list_lengths(self) -> dict[str, int]:
        """For each metric in which several labels seek enemies, how many neighbours are worth listing for them."""
        k = list_length(len(self.other_targets)) if self.dataset.is_multilabel else 0
        seeking = (measure for measure in map(DECLARED.__getitem__, self.measures) if "nearest enemy" in measure.cost)
        return {metric: k for measure in seeking if k and (metric := self.settings.metric or measure.metric)}

    def evaluate(self, device_table: DeviceTable, ids: np.ndarray, ledgers: Sequence[Ledger]) -> None:
        """Find what each target's ledger lacks for one batch, and enter each measure as soon as it is found."""
        features, rows = (
            None if subsets is None else np.stack([subsets[at] for at in ids.tolist()])
            for subsets in (self.selection.features, self.selection.rows)
        )
        first = Batch(device_table, self.settings, len(ids), features, rows, self.neighbours, self.list_lengths)
        refused = self.refusals(self.shape(first.n_rows, first.n_features))
        batches = [first, *map(first.with_target, self.other_targets)][self.dataset.is_multilabel :]
        for batch, ledger in zip(batches, ledgers):
            self._enter(batch, ids, ledger, refused)

    def _enter(self, batch: Batch, ids: np.ndarray, ledger: Ledger, refused: Collection[str]) -> None:
        for name in ledger.lacking(ids):
            ledger.begin(ids, name)
            if name in refused:
                values = np.full((len(ids), ledger.job.width(name)), np.nan)
            else:
                values = np.column_stack([to_host(DECLARED[name].compute(batch, o)) for o in self.outputs(name)])
            ledger.enter(batch.backend.name, ids, name, values)
            batch.backend.workers.check()
        batch.known.clear()


def size_text(size: float) -> str:
    """A number of bytes, as in "1.5 GB"."""
    unit = min(int(math.log10(size)) // 3, 4)
    return f"{size / 1000**unit:,.1f} {('bytes', 'kB', 'MB', 'GB', 'TB')[unit]}"
