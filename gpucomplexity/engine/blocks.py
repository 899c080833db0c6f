"""Jobs whose parts are blocks of one table's rows, so that a cluster can share it and a checkpoint can keep them."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucomplexity_backends import Backend, Cost, to_host
from gpucomplexity_backends.properties import cached_property

from ..data.dataset import Dataset
from ..data.sparsity import on_host
from ..data.subsets import Selection
from ..geometry import blocks
from ..geometry.batch import Batch
from ..geometry.device_table import DeviceTable
from ..geometry.metric_batch import BY_SIDES, MetricBatch
from ..geometry.nearest import nearest_in
from ..measures.registry import DECLARED, Measure, Shape
from ..options import Settings
from .job import Job, Values
from .ledger import Ledger
from .runner import Runner

# A division depends on the table's shape alone, so that any cluster resumes any checkpoint.
LEAST_ROWS = 1024
"""In a block."""
MOST_BLOCKS = 12
"""Of those that are searched in pairs. Each more adds a set of every row's results to memory and to a checkpoint."""
QUERY_BLOCKS, NARROW_QUERY_BLOCKS, NARROW = 128, 16, 10
"""Each task builds the index anew, which with up to NARROW features takes about as long as searching for all rows."""
NEEDS = {
    "n1": "tree",
    "n2": "friend enemy",
    "lsc": "enemy within",
    "lsr": "enemy farthest",
    "usefulness": "enemy holders",
    "harmfulness": "enemy",
    **dict.fromkeys(["f1", "mv", "cb", "cl", "cld", "reg_l1"], ""),
    "reg_s1": "tree",
    "rank": "neighbours friend enemy",
}
"""The searches behind each score of rows. Any other score reads the neighbours alone."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BlockJob(Job):
    """A job whose `selection` counts parts of the whole table, and whose `measures` are searches."""

    size: int
    """The rows of a block."""
    share: float
    """Of a search of the whole table: what a part costs."""
    per_row: bool = True

    def _feasible(self, shape: Shape) -> list[tuple[Measure, Shape]]:
        """Each search costs about what that for the neighbours does."""
        return [(DECLARED["kdn"], self._seen(DECLARED["kdn"], shape))] * len(self.measures)

    def _primitives(self) -> frozenset[str]:
        return frozenset({"neighbour_index"})

    def seconds(self) -> Cost:
        whole = super().seconds()
        return whole._replace(portable=whole.portable * self.share, tuned=whole.tuned * self.share)

    def seconds_for(self, shape: Shape) -> float:
        return super().seconds_for(shape) * self.share

    @cached_property
    def weights(self) -> dict[str, float]:
        return dict.fromkeys(self.measures, 1.0)

    def batches(
        self, backend: Backend, wanted: np.ndarray | None = None, room: float = math.inf
    ) -> Iterator[np.ndarray]:
        """One batch, whose parts share the points and the index, and each use all threads."""
        ids = np.arange(self.selection.count) if wanted is None else np.flatnonzero(wanted)
        yield from [ids] if len(ids) else []

    def identity(self) -> list[Any]:
        return [np.array([[self.size]])]

    def evaluate(self, device_table: DeviceTable, ids: np.ndarray, ledgers: Sequence[Ledger]) -> None:
        [ledger], space = ledgers, self._space(device_table)
        for at in ids[:, None]:
            search = self._search(space, int(at[0]))
            for name in ledger.lacking(at):
                ledger.begin(at, name)
                ledger.enter(space.backend.name, at, name, search(name).reshape(1, -1))
                space.backend.workers.check()

    def _space(self, table: DeviceTable) -> MetricBatch:
        """The table's points are placed once for all of a worker's tasks."""

        def space_of(batch: Batch) -> MetricBatch:
            return MetricBatch(batch, self.settings.metric or "euclidean", dense=False)

        def place() -> dict[Any, Any]:
            return space_of(Batch(table, self.settings)).batch.geometry

        batch = Batch(table, self.settings)
        batch.geometry = {key: copy.copy(found) for key, found in table.once(("points", self.settings), place).items()}
        return space_of(batch)

    def _search(self, space: MetricBatch, part: int) -> Callable[[str], np.ndarray]:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class NearestJob(BlockJob):
    """The k nearest rows to each block of the table's rows, or of queries."""

    queries: Dataset | None

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings, queries: Dataset | None, divided: bool) -> NearestJob:
        size = count = len((queries or dataset).rows)
        if divided:
            most = NARROW_QUERY_BLOCKS if len(dataset.columns) <= NARROW else QUERY_BLOCKS
            size = min(count, max(LEAST_ROWS, -(-count // most)))
            queries = queries and replace(queries, values=on_host(queries.values), index=None)
        parts, share = Selection(-(-count // size)), size / len(dataset.rows)
        return cls(dataset, parts, ("nearest",), settings, size=size, share=share, queries=queries)

    def width(self, name: str) -> int:
        return self.size * (2 * self.settings.k + 1)

    def identity(self) -> list[Any]:
        return super().identity() + ([self.queries.values] if self.queries else [])

    def _search(self, space: MetricBatch, part: int) -> Callable[[str], np.ndarray]:
        def search(_: str) -> np.ndarray:
            block = slice(part * self.size, min((part + 1) * self.size, len((self.queries or self.dataset).rows)))
            table = np.full((self.size, 2 * self.settings.k + 1), -1.0)
            rows, found = nearest_in(space, block, self.queries)
            table[: len(rows)] = np.column_stack([rows, *found])
            return table

        return search

    def tables(self, values: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows or queries in some order, and the (queries, k) neighbours and distances of each."""
        k = self.settings.k
        table = values["nearest"].reshape(-1, 2 * k + 1)[: len((self.queries or self.dataset).rows)]
        return table[:, 0].astype(np.int64), table[:, 1 : k + 1].astype(np.int64), table[:, k + 1 :]


@dataclass(frozen=True, eq=False, kw_only=True)
class PairJob(BlockJob):
    """Some of `blocks.BY_PAIRS`, in each pair of blocks."""

    k: int

    def width(self, name: str) -> int:
        return 2 * self.size * (blocks.BY_PAIRS[name] or 2 * self.k)

    def _search(self, space: MetricBatch, part: int) -> Callable[[str], np.ndarray]:
        return blocks.search_pair(space, blocks.pairs_of(space.n_rows, self.size)[part], self.size, self.k)


@dataclass(frozen=True, eq=False, kw_only=True)
class BallJob(BlockJob):
    """Some of `blocks.BY_BALLS`, for each run of rows."""

    radius: np.ndarray

    def width(self, name: str) -> int:
        return self.size

    def _search(self, space: MetricBatch, part: int) -> Callable[[str], np.ndarray]:
        def count(name: str) -> np.ndarray:
            return blocks.count_in_balls(space, name, self.radius, slice(part * self.size, (part + 1) * self.size))

        return count


class DividedScores:
    """A job for the scores of rows, done as searches in blocks. The scores follow from those in linear time."""

    def __init__(self, job: Job) -> None:
        self.job, n = job, len(job.dataset.rows)
        needs = " ".join(NEEDS.get(name, "neighbours") for name in job.measures).split()
        self.by_pairs, self.by_balls = (
            tuple(name for name in names if name in needs) for names in (blocks.BY_PAIRS, blocks.BY_BALLS)
        )
        self.k = min(n - 1, max([1, *job.neighbours.values()]))
        self.size = 1 << (min(n, max(LEAST_ROWS, self.k, -(-n // MOST_BLOCKS))) - 1).bit_length()
        self.n_pairs, self.n_blocks = len(blocks.pairs_of(n, self.size)), -(-n // self.size)
        self.total = self.n_pairs * len(self.by_pairs) + self.n_blocks * len(self.by_balls)
        """The values that the runner is to count."""

    def run(self, runner: Runner) -> tuple[Values, set[str]]:
        """The job's values, and the backends that searched."""
        job, n, size, backends = self.job, len(self.job.dataset.rows), self.size, set[str]()
        found: dict[str, tuple[np.ndarray, ...]] = {}

        def values_of(kind: Any, count: int, names: tuple[str, ...], **fields: Any) -> Values:
            part = kind(job.dataset, Selection(count), names, job.settings, size=size, **fields)
            runner.start(part)
            [ledger] = runner.run(part)
            backends.update(ledger.backends)
            return ledger.values

        def space_of(table: DeviceTable) -> blocks.MergedSpace:
            space = blocks.MergedSpace(Batch(table, job.settings), job.settings.metric or "euclidean", dense=False)
            space.found = found
            return space

        def scores(table: DeviceTable) -> Values:
            space, measures = space_of(table), (DECLARED[name] for name in job.measures)
            return {measure.name: to_host(measure.compute(space.batch, "per_row", space)) for measure in measures}

        if self.by_pairs:
            parts = values_of(PairJob, self.n_pairs, self.by_pairs, share=min(1, 2 * size / n) ** 2, k=self.k)
            found |= {name: blocks.merged(name, parts.pop(name), n, size) for name in self.by_pairs}
        if self.by_balls:
            radius = found["enemy"][1] if job.settings.metric in BY_SIDES else np.sqrt(found["enemy"][1])
            share = size / n / len(job.dataset.classes)
            parts = values_of(BallJob, self.n_blocks, self.by_balls, share=share, radius=radius)
            found |= {name: (counts.ravel()[:n],) for name, counts in parts.items()}
        return runner.on_table(job.dataset, scores), backends
