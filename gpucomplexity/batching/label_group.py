"""The labels of a multilabel table, in groups whose searches one pass can serve."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .batch import Batch

BYTES_EACH = 200
"""For each row and label of a group: the answers of the searches, and the radii that are made of them."""
MIN_GROUP, MAX_GROUP, GROUP_BYTES = 8, 32, 256 << 20
"""A group has as many labels as fit these bytes for one subset, within these limits."""


def group_size(labels: int, rows: int) -> int:
    """The most of so many labels that one group takes."""
    return min(labels, MAX_GROUP, max(MIN_GROUP, GROUP_BYTES // (BYTES_EACH * rows)))


def label_groups(labels: int, size: int) -> list[range]:
    """The fewest groups of at most this size, as even as can be."""
    count = -(-labels // size)
    return [range(labels * at // count, labels * (at + 1) // count) for at in range(count)]


@contextmanager
def grouped(batches: Sequence[Batch]) -> Iterator[None]:
    """While it lasts, the batches are each other's `peers`. Then they forget all that depends on labels.

    Peers and metric batches refer back to a batch, and memory must not wait for the cycle collector.
    """
    joint: dict[Hashable, Any] = {}
    for batch in batches:
        batch.peers, batch.joint = batches, joint
    try:
        yield
    finally:
        joint.clear()
        for batch in batches:
            batch.peers = ()
            batch.known.clear()
