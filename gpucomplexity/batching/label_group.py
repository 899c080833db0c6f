"""The labels of a multilabel table, in groups whose searches one pass can serve."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .batch import Batch

BYTES_EACH = 200
"""For each row and label of a group: the answers of the searches, and the radii that are made of them."""


def label_groups(batches: Sequence[Batch], share: bool) -> list[range]:
    """The places of these labels' batches, in groups of even size that the backend and its budget allow."""
    backend, rows = batches[0].backend, batches[0].n_subsets * batches[0].n_rows
    fit = backend.memory // (4 * backend.workers.threads) // (BYTES_EACH * rows)
    count = -(-len(batches) // max(1, min(backend.shared_labels if share else 1, fit)))
    return [range(len(batches) * at // count, len(batches) * (at + 1) // count) for at in range(count)]


@contextmanager
def grouped(batches: Sequence[Batch]) -> Iterator[None]:
    """While it lasts, the batches are each other's `peers`. Then they forget all that depends on labels."""
    joint: dict[Hashable, Any] = {}
    for batch in batches:
        batch.peers, batch.joint = batches, joint
    try:
        yield
    finally:
        joint.clear()
        for (
            batch
        ) in batches:  # its peers and metric batches refer back to it, and memory must not wait for the collector
            batch.peers = ()
            batch.known.clear()
