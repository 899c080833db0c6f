"""A job, its division into batches, and the work on one batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpucomplexity_backends import Backend, to_host

from ..batching.batch import Batch
from ..batching.device_table import DeviceTable
from ..data.dataset import Dataset
from ..data.subsets import Selection
from ..errors import InputError
from ..measures import MEASURES
from ..measures.registry import Shape
from ..options import Settings

Values = dict[str, np.ndarray]
"""By measure, a line for each subset: its value, and then those of the classes if they were asked for."""

TUNED_GAIN = 200
"""About how many times faster the tuned CPU code is than the portable one, on long jobs."""
WORTH_THREADS = 0.5
"""Portable seconds. In a shorter job, tuned threads mostly wait for the GIL."""
MAX_BATCH = 65_535
"""A CUDA grid's limit."""
MAX_BATCH_ROWS = 1 << 26
"""Kernels number the rows of a batch, times k-means' restarts, with 32 bits."""


@dataclass(frozen=True, eq=False)
class Job:
    """Some measures on some subsets of one table."""

    dataset: Dataset
    selection: Selection
    measures: tuple[str, ...]
    settings: Settings

    @cached_property
    def groups(self) -> list[tuple[Shape, np.ndarray]]:
        """The subsets of each shape, largest first."""
        rows, features = self.selection.shapes(self.dataset).T
        keys = -(rows * (features.max() + 1) + features)
        order = np.argsort(keys, kind="stable")
        widest = np.cumsum(np.sort(np.maximum(self.dataset.levels, 1))[::-1])
        groups = []
        for ids in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            width = max(int(features[ids[0]]), int(widest[min(features[ids[0]], len(widest)) - 1]))
            groups.append((Shape(int(rows[ids[0]]), width, len(self.dataset.classes), self.settings), ids))
        return groups

    def on(self, dataset: Dataset) -> Job:
        """The same job on a copy of its table."""
        return self if dataset is self.dataset else replace(self, dataset=dataset)

    def only(self, measures: tuple[str, ...]) -> Job:
        return self if measures == self.measures else replace(self, measures=measures)

    def width(self, name: str) -> int:
        """The length of a subset's line of values."""
        return 1 + len(self.dataset.classes) * bool(MEASURES[name].per_class and self.settings.per_class)

    def refuse_if_too_large(self) -> None:
        for shape, _ in self.groups:
            if shape.rows > MAX_BATCH_ROWS:
                raise InputError(f"a subset takes at most {MAX_BATCH_ROWS:,} rows; survey parts with DataSplit")
            for name in self.measures:
                refusal = MEASURES[name].refusal
                if refusal and (reason := refusal(shape)):
                    raise InputError(
                        f"{name} cannot take {shape.rows:,} rows of {shape.features:,} features: {reason}",
                        argument="growth",
                    )

    def seconds(self) -> float:
        """Roughly what the portable backend would take. Each shape costs it a loop over rows or features."""
        return sum(
            len(ids) * self.seconds_for(shape) + 5e-5 * (shape.rows + shape.features) for shape, ids in self.groups
        )

    def seconds_for(self, shape: Shape) -> float:
        return sum(MEASURES[name].estimate(shape) for name in self.measures)

    def bytes_for(self, shape: Shape) -> int:
        """The memory that one subset needs."""
        needs = [need(shape) for name in self.measures if (need := MEASURES[name].memory)]
        spaces = len({MEASURES[name].metric for name in self.measures} - {None})
        return int(shape.rows * (1 + spaces) * (32 * shape.features + 200) + max(needs, default=0))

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
        """The subsets of each batch. They are as even as can be, and enough to keep every thread busy.

        `wanted` is a mask of the subsets to take, and `room` a further limit on the bytes of a batch.
        """
        threads = backend.workers.threads
        for shape, group in self.groups:
            ids = group if wanted is None else group[wanted[group]]
            if not len(ids):
                continue
            fit = int(min(room, backend.memory // (2 * threads))) // self.bytes_for(shape)
            best = backend.batch_size(shape.rows, shape.features)
            count = -(-len(ids) // max(1, min(fit, best, MAX_BATCH, MAX_BATCH_ROWS // (shape.rows + 32))))
            if len(ids) * 3 > best or len(ids) * self.seconds_for(shape) > WORTH_THREADS:
                count += -count % threads
            yield from np.array_split(ids, min(count, len(ids))) if count > 1 else [ids]

    def device_table(self, backend: Backend) -> DeviceTable:
        drawn = sum(len(ids) * shape.features for shape, ids in self.groups)
        return DeviceTable(self.dataset, backend, reuse=drawn / len(self.dataset.columns))

    def evaluate(self, device_table: DeviceTable, ids: np.ndarray, keep: Callable[[str, np.ndarray], None]) -> None:
        """All measures on one batch. `keep` gets each one's lines as soon as they are found."""
        features, rows = (
            None if lines is None else np.stack([lines[at] for at in ids.tolist()])
            for lines in (self.selection.features, self.selection.rows)
        )
        batch = Batch(device_table, self.settings, len(ids), features, rows)
        try:
            for name in self.measures:
                measure = MEASURES[name]
                parts = [to_host(measure.function(measure.argument(batch)))[:, None]]
                if self.settings.per_class and measure.per_class:
                    parts.append(to_host(measure.per_class(measure.argument(batch))))
                keep(name, np.concatenate(parts, axis=1))
                device_table.backend.workers.check()
        finally:
            batch.known.clear()  # its spaces refer back to it, and memory must not wait for the collector


def size_text(size: float) -> str:
    unit = min(int(math.log10(size)) // 3, 4)
    return f"{size / 1000**unit:,.1f} {('bytes', 'kB', 'MB', 'GB', 'TB')[unit]}"
