"""Jobs on blocks of one table's rows, so that a cluster can share one large search and a checkpoint can keep it.

The division into blocks depends on the table's shape alone, so any cluster can resume any checkpoint. Changing one of
the constants below would therefore make saved checkpoints useless.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from gpucomplexity_backends import Backend, Cost, Neighbours, to_host
from gpucomplexity_backends.properties import cached_property

from ..data.dataset import Dataset
from ..data.sparsity import on_host
from ..data.subsets import Selection
from ..geometry import blocks
from ..geometry.batch import Batch
from ..geometry.device_table import DeviceTable
from ..geometry.metric_batch import L1_METRICS, MetricBatch, needs_blocks
from ..geometry.nearest import GraphPart, in_dataset_order, search_block
from ..measures.registry import DECLARED, Measure, Shape
from ..options import Settings
from .job import Job, Values
from .ledger import Ledger
from .runner import Runner

MIN_BLOCK_ROWS = 1024
MAX_PAIRED_BLOCKS = 12
"""For searches in pairs of blocks. Each further block adds one more result for every row to memory and checkpoint."""
MAX_QUERY_BLOCKS = 128
"""For `nearest`, where each block of rows or queries is searched against the whole table."""
NARROW_FEATURES = 10
MAX_NARROW_QUERY_BLOCKS = 16
"""Each task builds the index anew. With up to NARROW_FEATURES, that takes about as long as searching for all rows."""

Search = Callable[[str], np.ndarray]
"""Does the named search for one part of a job."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BlockJob(Job):
    """A job on parts of the whole table. Its `selection` counts those parts, and its `measures` name searches."""

    size: int
    """The number of rows in a block."""
    share: float
    """The cost of one part, as a share of a search of the whole table."""
    units_each: float = 1.0
    """What one search of one part counts on the progress bar."""
    per_row: bool = True

    def _feasible(self, shape: Shape) -> list[tuple[Measure, Shape]]:
        """For the estimates, each search stands in as `kdn`, which is one search for neighbours."""
        return [(DECLARED["kdn"], self._shape_for(DECLARED["kdn"], shape))] * len(self.measures)

    def _declared(self) -> list[Measure]:
        return [DECLARED["kdn"]]

    def _kernels(self) -> frozenset[str]:
        return frozenset({"neighbour_index"})

    def seconds(self) -> Cost:
        whole = super().seconds()
        return whole._replace(portable=whole.portable * self.share, tuned=whole.tuned * self.share)

    def seconds_for(self, shape: Shape) -> float:
        return super().seconds_for(shape) * self.share

    @cached_property
    def weights(self) -> dict[str, float]:
        return dict.fromkeys(self.measures, self.units_each)

    def batches(
        self, backend: Backend, wanted: np.ndarray | None = None, max_bytes: float = math.inf
    ) -> Iterator[np.ndarray]:
        """A single batch. Its parts share the points and the index, and each uses all threads."""
        ids = np.arange(self.selection.count) if wanted is None else np.flatnonzero(wanted)
        if len(ids):
            yield ids

    def other_inputs(self) -> list[Any]:
        return [np.array([[self.size]])]

    def evaluate(self, device_table: DeviceTable, ids: np.ndarray, ledgers: Sequence[Ledger]) -> None:
        [ledger] = ledgers
        space = self._space(device_table, is_kept=len(ids) < self.selection.count)
        for part in ids[:, None]:
            search = self._search(space, int(part[0]))
            for name in ledger.lacking(part):
                ledger.begin(part, name)
                ledger.enter(space.backend.name, part, name, search(name).reshape(1, -1))
                space.backend.workers.check()

    def _space(self, table: DeviceTable, is_kept: bool) -> MetricBatch:
        """The whole table under the job's metric. If `is_kept`, its points stay for the worker's other tasks."""
        is_lazy = self.is_lazy(table.backend)

        def cache_with_points() -> dict[Any, Any]:
            return MetricBatch.of_table(table, self.settings, is_lazy=is_lazy).batch.label_free_cache

        cached = table.once(("points", self.settings, is_lazy), cache_with_points) if is_kept else cache_with_points()
        batch = Batch(table, self.settings, is_lazy=is_lazy)
        # Each task adds its own index to its copy, since an index holds the backend and its threads.
        batch.label_free_cache = {key: copy.copy(found) for key, found in cached.items()}
        return MetricBatch(batch, self.settings.metric or "euclidean", dense=False)

    def _search(self, space: MetricBatch, part: int) -> Search:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class NearestJob(BlockJob):
    """The k nearest rows to each block of the table's rows, or of queries.

    A part's values are a table with a line for each row: its number, its k neighbours and their k distances.
    """

    queries: Dataset | None

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings, queries: Dataset | None, in_blocks: bool) -> NearestJob:
        n_queries = len((queries or dataset).rows)
        size = n_queries
        if in_blocks:
            max_blocks = MAX_NARROW_QUERY_BLOCKS if len(dataset.columns) <= NARROW_FEATURES else MAX_QUERY_BLOCKS
            size = min(n_queries, max(MIN_BLOCK_ROWS, math.ceil(n_queries / max_blocks)))
            queries = queries and replace(queries, values=on_host(queries.values), index=None)
        parts = Selection(math.ceil(n_queries / size))
        return cls(dataset, parts, ("nearest",), settings, size=size, share=size / len(dataset.rows), queries=queries)

    @property
    def n_queries(self) -> int:
        return len((self.queries or self.dataset).rows)

    def is_lazy(self, backend: Backend) -> bool:
        return needs_blocks(backend, self.dataset, self.settings.metric, self.settings.k, self.n_queries)

    def width(self, name: str) -> int:
        return self.size * (2 * self.settings.k + 1)

    def other_inputs(self) -> list[Any]:
        return super().other_inputs() + ([self.queries.values] if self.queries else [])

    def _search(self, space: MetricBatch, part: int) -> Search:
        def search(_: str) -> np.ndarray:
            block = slice(part * self.size, min((part + 1) * self.size, self.n_queries))
            table = None
            filled = 0
            for found in search_block(space, block, self.queries):
                if table is None:  # only now, when the search has freed its memory
                    table = np.full((self.size, 2 * self.settings.k + 1), -1.0)
                table[filled : filled + len(found.rows)] = np.column_stack(found)
                filled += len(found.rows)
            return cast(np.ndarray, table)

        return search

    def neighbours_from(self, values: Values) -> Neighbours:
        """What `nearest_rows` gives, from the values of all parts."""
        k = self.settings.k
        table = values["nearest"].reshape(-1, 2 * k + 1)[: self.n_queries]
        graph = GraphPart(table[:, 0].astype(np.int64), table[:, 1 : k + 1], table[:, k + 1 :])
        return in_dataset_order([graph], self.n_queries, k)


@dataclass(frozen=True, eq=False, kw_only=True)
class PairJob(BlockJob):
    """Some of `blocks.PAIR_SEARCHES`, in each pair of blocks."""

    k: int

    def width(self, name: str) -> int:
        return 2 * self.size * blocks.numbers_per_row(name, self.k)

    def _search(self, space: MetricBatch, part: int) -> Search:
        return blocks.search_pair(space, blocks.pairs_of(space.n_rows, self.size)[part], self.size, self.k)


@dataclass(frozen=True, eq=False, kw_only=True)
class BallJob(BlockJob):
    """Some of `blocks.BALL_COUNTS`, for each block of rows."""

    radius: np.ndarray
    """(rows,): the radius of each row's local set."""

    def width(self, name: str) -> int:
        return self.size

    def _search(self, space: MetricBatch, part: int) -> Search:
        def count(name: str) -> np.ndarray:
            return blocks.count_in_balls(space, name, self.radius, slice(part * self.size, (part + 1) * self.size))

        return count


class ScoresInBlocks:
    """Runs a job for the scores of rows in three steps.

    First come the searches in pairs of blocks, and then the counts that need each row's nearest enemy. The scores
    follow from those in linear time, in this process.
    """

    def __init__(self, job: Job) -> None:
        n_rows = len(job.dataset.rows)
        needs = {need for name in job.measures for need in DECLARED[name].needs}
        self.job = job
        self.pair_searches = tuple(name for name in blocks.PAIR_SEARCHES if name in needs)
        self.ball_counts = tuple(name for name in blocks.BALL_COUNTS if name in needs)
        self.k = min(n_rows - 1, max([1, *job.neighbours.values()]))
        min_size = min(n_rows, max(MIN_BLOCK_ROWS, self.k, math.ceil(n_rows / MAX_PAIRED_BLOCKS)))
        self.size = 1 << (min_size - 1).bit_length()  # the tie rule needs a power of two
        self.n_pairs = len(blocks.pairs_of(n_rows, self.size))
        self.n_blocks = math.ceil(n_rows / self.size)
        self.total = self.n_pairs * len(self.pair_searches) + self.n_blocks * len(self.ball_counts)
        """The number of values that the runner will count."""

    def run(self, runner: Runner) -> tuple[Values, set[str]]:
        """The job's values, and the names of the backends that searched."""
        job = self.job
        n_rows = len(job.dataset.rows)
        backends: set[str] = set()
        found: dict[str, tuple[np.ndarray, ...]] = {}

        def run_parts(job_class: Any, count: int, searches: tuple[str, ...], **fields: Any) -> Values:
            parts = job_class(job.dataset, Selection(count), searches, job.settings, size=self.size, **fields)
            runner.start(parts)
            [ledger] = runner.run(parts)
            backends.update(ledger.backends)
            return ledger.values

        def scores(table: DeviceTable) -> Values:
            space = blocks.MergedSpace.of_table(table, job.settings, is_lazy=job.is_lazy(table.backend))
            space.found = found
            return {name: to_host(DECLARED[name].compute(space.batch, "per_row", space)) for name in job.measures}

        if self.pair_searches:
            share = min(1, 2 * self.size / n_rows) ** 2
            values = run_parts(PairJob, self.n_pairs, self.pair_searches, share=share, k=self.k)
            found |= {name: blocks.merged(name, values.pop(name), n_rows, self.size) for name in self.pair_searches}
        if self.ball_counts:
            to_enemy = found["enemy"][1]
            radius = to_enemy if job.settings.metric in L1_METRICS else np.sqrt(to_enemy)
            share = self.size / n_rows / len(job.dataset.classes)
            values = run_parts(BallJob, self.n_blocks, self.ball_counts, share=share, radius=radius)
            found |= {name: (counts.ravel()[:n_rows],) for name, counts in values.items()}
        return runner.on_table(job.dataset, scores), backends
