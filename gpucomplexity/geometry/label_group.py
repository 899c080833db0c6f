"""The labels of a multilabel table, in groups whose searches one pass can serve."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from .batch import Batch

BYTES_EACH = 250
"""For each row, label and metric: the answers of the searches, and the radii that are made of them."""
MAX_BYTES = 256 << 20
"""For one subset's group: half of the CPU's default budget."""
MIN_SEEKING = 8
"""Where memory cuts the labels into smaller groups, one list of neighbours beats a search for enemies in each."""


def group_bytes(labels: int, rows: int, metrics: int) -> int:
    """The most that a group of these labels needs for one subset."""
    return min(MAX_BYTES, BYTES_EACH * labels * rows * metrics)


def label_groups(batches: Sequence[Batch]) -> list[range]:
    """The places of the labels' batches, in the fewest groups that the backend and its budget allow."""
    first, labels, size = batches[0], len(batches), 1
    if metrics := len(first.list_lengths):
        fit = min(MAX_BYTES, first.backend.memory // 2) // (BYTES_EACH * first.n_rows * metrics)
        size = max(1, min(fit, first.backend.shared_labels))
    count = -(-labels // size)
    return [range(labels * at // count, labels * (at + 1) // count) for at in range(count)]


class LabelGroup:
    """The batches of some of a job's `n_labels`. Inside a `with` block it is their `group`, if they are several."""

    def __init__(self, batches: Sequence[Batch], n_labels: int) -> None:
        self.batches = batches
        self.seeks_enemies = len(batches) >= min(n_labels, MIN_SEEKING)
        self.known: dict[Hashable, Any] = {}

    def __enter__(self) -> Self:
        for batch in self.batches:
            batch.group = self if len(self.batches) > 1 else None
        return self

    def __exit__(self, *_: object) -> None:
        """Groups and metric batches refer back to their batches, and memory must not wait for the cycle collector."""
        self.known.clear()
        for batch in self.batches:
            batch.group = None
            batch.known.clear()
