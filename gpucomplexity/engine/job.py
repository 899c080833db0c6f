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
from ..data.memory import size_text
from ..data.sparsity import MAX_CELLS
from ..data.subsets import Selection
from ..data.target import Target
from ..geometry.batch import Batch
from ..geometry.device_table import DeviceTable
from ..geometry.metric_batch import needs_blocks
from ..geometry.shared_lists import list_length
from ..measures.registry import DECLARED, LABEL_FREE, LAZY, Measure, Output, Shape
from ..options import Resources, Settings

if TYPE_CHECKING:
    from .ledger import Ledger

Values = dict[str, np.ndarray]
"""For each measure, an (n_subsets, width) array with each subset's outputs side by side."""

KD_TREE_VISITS = 128
"""A search of the k-d tree compares a row with roughly ``KD_TREE_VISITS * 2 ** features`` others."""
MIN_THREADED_SECONDS = 0.5
"""A job that the portable backend would finish sooner is not split for threads, which would mostly wait for the GIL."""
NAMED_CELLS_FACTOR = 5
"""A measure that is requested by name may use this many times the dense cells of one that came with a large group."""
MAX_BATCH = 65_535
"""The most subsets in a batch, which is the limit of a CUDA grid."""
MAX_BATCH_ROWS = 1 << 26
"""The most rows in a batch. Kernels number those rows, times the restarts of k-means, with 32 bits."""
WORKING_COPIES = 2
"""Beside the memory of a search, k-means and the farthest rows each take about as much again."""
LAZY_SHARE = 1 / 16
"""Points that are read a block at a time take at most this share of the memory that they would take whole."""
SOLVERS = {"kmeans": "lloyd", "svm": "solve_svm"}
"""The backend's method behind each of these primitives."""


@dataclass(frozen=True, eq=False)
class Job:
    """Some measures on some subsets of one table."""

    dataset: Dataset
    selection: Selection
    measures: tuple[str, ...]
    settings: Settings
    per_row: bool = False
    """Whether it computes a score for each row, instead of a value for each subset."""
    other_targets: tuple[Target, ...] = ()
    """Further targets for the same rows. They are measured too, and share every search that reads no label.

    In a multilabel job only these are measured. The table's own target then serves only to order its rows.
    """
    optional: frozenset[str] = frozenset()
    """The measures requested only through a group such as "all". Past its limit such a measure is NaN, not an error."""

    # What the job consists of

    @cached_property
    def groups(self) -> list[tuple[Shape, np.ndarray]]:
        """Each shape that the subsets have, with the numbers of those subsets. The largest shape comes first."""
        rows, features = self.selection.shapes(self.dataset).T
        parts = [np.zeros(1, np.int64)]
        if self.selection.count > 1:
            keys = -(rows * (features.max() + 1) + features)
            order = np.argsort(keys, kind="stable")
            parts = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        return [(self.shape(int(rows[ids[0]]), int(features[ids[0]])), ids) for ids in parts]

    @property
    def largest_shape(self) -> Shape:
        return self.groups[0][0]

    def shape(self, rows: int, features: int) -> Shape:
        """The shape of a subset with so many rows and features."""
        dataset = self.dataset
        classes = max([len(dataset.classes) or 2, *(len(other.classes) for other in self.other_targets)])
        return Shape(rows, dataset.width(features), classes, self.settings, features, *dataset.spared(rows, features))

    def on(self, dataset: Dataset) -> Job:
        """The same job on a copy of its table."""
        return self if dataset is self.dataset else replace(self, dataset=dataset)

    def only(self, measures: tuple[str, ...]) -> Job:
        """The same job for some of its measures."""
        return self if measures == self.measures else replace(self, measures=measures)

    def by_target(self) -> list[Job]:
        """A separate job for each target that is measured. Each gets its own ledger and record in a checkpoint."""
        if not self.other_targets:
            return [self]
        own = [] if self.dataset.is_multilabel else [self.dataset]
        base = replace(self.dataset, outcomes=None) if self.dataset.is_multilabel else self.dataset
        others = [replace(base, labels=other.labels, classes=other.classes) for other in self.other_targets]
        return [replace(self, dataset=dataset, other_targets=()) for dataset in own + others]

    def outputs(self, name: str) -> list[Output]:
        """The outputs that the job wants of a measure."""
        if self.per_row:
            return ["per_row"]
        if self.settings.per_class and "per_class" in DECLARED[name].outputs:
            return ["value", "per_class"]
        return ["value"]

    def width(self, name: str) -> int:
        """How many numbers a measure gives for one subset."""
        widths = {"value": 1, "per_class": len(self.dataset.classes), "per_row": len(self.dataset.rows)}
        return sum(widths[output] for output in self.outputs(name))

    def other_inputs(self) -> list[Any]:
        """The arrays, beside the table and the subsets, on which the values depend. A checkpoint hashes them."""
        return [self.dataset.outcomes.values] if self.dataset.outcomes else []

    def _declared(self) -> list[Measure]:
        return [DECLARED[name] for name in self.measures]

    def _metric(self, measure: Measure) -> str | None:
        """The metric under which a measure is computed, or None if it uses no distances."""
        return measure.metric and (self.settings.metric or measure.metric)

    @cached_property
    def neighbours(self) -> dict[str, int]:
        """For each metric, the largest number of neighbours that any measure reads."""
        largest: dict[str, int] = {}
        for measure in self._declared():
            if measure.neighbours and (metric := self._metric(measure)):
                largest[metric] = max(largest.get(metric, 0), measure.neighbours(self.settings))
        return largest

    @cached_property
    def list_lengths(self) -> dict[str, int]:
        """For each metric in which several labels need nearest enemies, the length of their shared neighbour lists."""
        length = list_length(len(self.other_targets)) if self.dataset.is_multilabel else 0
        metrics = [self._metric(measure) for measure in self._declared() if "enemy" in measure.needs]
        return {metric: length for metric in metrics if metric and length}

    # Limits

    def refusals(self, shape: Shape) -> dict[str, str]:
        """The measures that are past their limit on subsets of this shape, each with the reason."""
        return {name: reason for name in self.measures if (reason := self._refusal(DECLARED[name], shape))}

    def _refusal(self, measure: Measure, shape: Shape) -> str | None:
        if measure.refusal and (reason := measure.refusal(shape)):
            return reason
        group_limit = MAX_CELLS // NAMED_CELLS_FACTOR
        limit = group_limit if measure.name in self.optional else MAX_CELLS
        if self._shape_for(measure, shape).spared <= limit or self._takes_sparse(measure):
            return None
        what = "rows" if self.dataset.is_sparse else "indicators of the categories"
        remedy = "reduce the features (TruncatedSVD does)" if self.dataset.is_sparse else "merge the rare categories"
        return (
            f"some measures need the dense {what}, and {shape.spared:,} cells are over their limit of "
            f"{MAX_CELLS:,}, or {group_limit:,} in a group; {remedy}, or survey subsets"
        )

    def _shape_for(self, measure: Measure, shape: Shape) -> Shape:
        """A subset's shape as one measure sees it: `features` counts only the values that it reads in a row."""
        if self._metric(measure) not in (None, "cosine") and shape.columns < shape.features:
            return shape._replace(features=shape.columns, stored=0, spared=0)  # categories stay codes
        if shape.stored and self._takes_sparse(measure):
            return shape._replace(features=shape.stored)
        return shape

    def _takes_sparse(self, measure: Measure) -> bool:
        return self.per_row or measure.takes_sparse(self.settings)

    def _feasible(self, shape: Shape) -> list[tuple[Measure, Shape]]:
        """The measures that are within their limits, each with the shape as it sees it."""
        return [(each, self._shape_for(each, shape)) for each in self._declared() if not self._refusal(each, shape)]

    def is_sparse(self, shape: Shape) -> bool:
        """Whether any measure reads sparse points. Those need the "numpy" backend, and one subset in a batch."""
        return shape.stored > 0 and any(
            seen.stored and self._takes_sparse(measure) for measure, seen in self._feasible(shape)
        )

    def adapt(self, resources: Resources) -> Resources:
        """The resources to run with: those given, but with the "numpy" backend if the job reads sparse points."""
        return replace(resources, backend="numpy") if self.is_sparse(self.largest_shape) else resources

    def is_lazy(self, backend: Backend) -> bool:
        """Whether the job reads the table's points a block at a time, since they would not fit the budget."""
        if self.selection.features is not None or self.selection.rows is not None:
            return False
        if any(not self._takes_sparse(each) or not each.needs <= LAZY for each in self._declared() if each.metric):
            return False  # the points are then in memory anyway
        k = max([1, *self.neighbours.values(), *self.list_lengths.values()])
        n_rows = len(self.dataset.rows)
        return needs_blocks(backend, self.dataset, self.settings.metric, k, n_rows, WORKING_COPIES)

    # Estimates of time and memory

    def seconds(self) -> Cost:
        """Roughly how long the job takes on the portable backend, and on the compiled one."""
        portable = 0.0
        tuned = 0.0
        for shape, ids in self.groups:
            portable += 5e-5 * (shape.rows + shape.features)  # a Python loop over the rows or features of each shape
            for measure, seen in self._feasible(shape):
                share_visited = min(1.0, (KD_TREE_VISITS << min(seen.features, 30)) / shape.rows)
                seconds = len(ids) * measure.estimate(seen)
                portable += seconds * self._repeats(measure)
                tuned += seconds * (share_visited if measure.metric else 1.0)
        return Cost(portable, tuned / TUNED_GAIN, self._kernels())

    def _repeats(self, measure: Measure) -> int:
        """How often the portable backend does a measure's work: once for each label, unless that work reads none."""
        if not self.dataset.outcomes or (measure.needs and measure.needs <= LABEL_FREE):
            return 1
        return max(1, len(self.dataset.outcomes.labels))

    def _kernels(self) -> frozenset[str]:
        """The backend's methods that the job calls and that take long to compile."""
        measures = self._declared()
        solvers = {SOLVERS[need] for measure in measures for need in measure.needs if need in SOLVERS}
        return frozenset(solvers | {"neighbour_index" for measure in measures if measure.metric})

    def seconds_for(self, shape: Shape) -> float:
        """Roughly how long one subset takes on the portable backend."""
        return sum(measure.estimate(seen) for measure, seen in self._feasible(shape))

    @cached_property
    def weights(self) -> dict[str, float]:
        """Each measure's share of the time, scaled to a mean of 1, for the progress bar.

        A primitive counts only for the first measure that needs it, since later ones reuse it.
        """
        seconds = dict.fromkeys(self.measures, 1e-9)
        done: set[tuple[str, str]] = set()
        for measure, seen in self._feasible(self.largest_shape):
            metric = self._metric(measure)
            steps = {(metric, need) for need in measure.needs} if metric else set()
            new_share = len(steps - done) / len(steps) if steps else 1.0
            seconds[measure.name] += measure.estimate(seen) * new_share
            done |= steps
        return {name: part * len(seconds) / sum(seconds.values()) for name, part in seconds.items()}

    def bytes_for(self, shape: Shape, is_lazy: bool = False) -> int:
        """The memory that one subset needs: its points under each metric, and the largest workspace of any measure.

        In a job that `is_lazy`, the measures that can do without dense points hold only a block of them.
        """
        measures = self._feasible(shape)
        if is_lazy:
            part = math.ceil(LAZY_SHARE * shape.features)
            measures = [
                (each, seen._replace(features=part) if self._takes_sparse(each) else seen) for each, seen in measures
            ]
        workspaces = [measure.memory(seen) for measure, seen in measures if measure.memory]
        if self.dataset.is_multilabel:
            workspaces += [64 * shape.rows * k for k in (*self.neighbours.values(), *self.list_lengths.values())]
        by_metric = {self._metric(measure): seen.features for measure, seen in measures if measure.metric}
        widths = [max((seen.features for _, seen in measures), default=0), *by_metric.values()]
        return int(shape.rows * sum(32 * width + 200 for width in widths) + max(workspaces, default=0))

    def bytes_of(self, batch: np.ndarray) -> int:
        """The memory that a batch of these subsets needs."""
        return len(batch) * self.bytes_for(self._neediest(batch))

    def _neediest(self, among: np.ndarray | None) -> Shape:
        shapes = (shape for shape, ids in self.groups if among is None or np.isin(ids, among).any())
        return max(shapes, key=self.bytes_for)

    def too_large(self, cause: str, among: np.ndarray | None = None, is_lazy: bool = False) -> str:
        """An error message: the `cause`, and the memory that the largest subset needs, of all or `among` some."""
        shape = self._neediest(among)
        return (
            f"{cause}. One subset of {shape.rows:,} rows and {shape.features:,} features needs about "
            f"{size_text(self.bytes_for(shape, is_lazy))} for {', '.join(self.measures)}; free that much, ask for "
            "fewer measures at a time, or survey parts of the rows with DataSplit"
        )

    def subsets_per_column(self) -> float:
        """The number of subsets that hold a column, on average."""
        return sum(len(ids) * shape.features for shape, ids in self.groups) / len(self.dataset.columns)

    # Batches

    def batches(
        self, backend: Backend, wanted: np.ndarray | None = None, max_bytes: float = math.inf
    ) -> Iterator[np.ndarray]:
        """The numbers of the subsets in each batch. Batches are as even as can be, and keep every thread busy.

        `wanted` is a mask of the subsets to take. `max_bytes` limits a batch further than the backend's budget does.
        """
        threads = backend.workers.threads
        for shape, group in self.groups:
            ids = group if wanted is None else group[wanted[group]]
            if not len(ids):
                continue
            fitting = int(min(max_bytes, backend.memory // (2 * threads))) // self.bytes_for(shape)
            fastest = 1 if self.is_sparse(shape) else backend.batch_size(shape.rows, shape.features)
            size = max(1, min(fitting, fastest, MAX_BATCH, MAX_BATCH_ROWS // (shape.rows + 32)))
            count = math.ceil(len(ids) / size)
            if len(ids) * 3 > fastest or len(ids) * self.seconds_for(shape) > MIN_THREADED_SECONDS:
                count += -count % threads  # up to a multiple of the threads
            yield from np.array_split(ids, min(count, len(ids))) if count > 1 else [ids]

    def evaluate(self, device_table: DeviceTable, ids: np.ndarray, ledgers: Sequence[Ledger]) -> None:
        """Compute what each target's ledger lacks for one batch, and enter each measure as soon as it is done."""

        def stacked(subsets: Any) -> np.ndarray | None:
            return None if subsets is None else np.stack([subsets[at] for at in ids.tolist()])

        features = stacked(self.selection.features)
        rows = stacked(self.selection.rows)
        is_lazy = self.is_lazy(device_table.backend)
        own = Batch(device_table, self.settings, len(ids), features, rows, self.neighbours, self.list_lengths, is_lazy)
        refused = self.refusals(self.shape(own.n_rows, own.n_features))
        others = [own.with_target(target) for target in self.other_targets]
        for batch, ledger in zip(others if self.dataset.is_multilabel else [own, *others], ledgers):
            self._evaluate_target(batch, ids, ledger, refused)

    def _evaluate_target(self, batch: Batch, ids: np.ndarray, ledger: Ledger, refused: Collection[str]) -> None:
        try:
            for name in ledger.lacking(ids):
                ledger.begin(ids, name)
                if name in refused:
                    values = np.full((len(ids), ledger.job.width(name)), np.nan)
                else:
                    outputs = [DECLARED[name].compute(batch, output) for output in self.outputs(name)]
                    values = np.column_stack([to_host(output) for output in outputs])
                ledger.enter(batch.backend.name, ids, name, values)
                batch.backend.workers.check()
        finally:
            batch.cache.clear()  # it holds metric batches, which refer back to the batch
