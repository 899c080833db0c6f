"""How unequal the classes are in size."""

from __future__ import annotations

from gpucomplexity_backends import Array

from ..geometry.batch import Batch
from .classes import several_classes
from .registry import Shape, always, measure
from .sources import LORENA


def _seconds(shape: Shape) -> float:
    return 2e-8 * shape.rows


@measure(
    title="Entropy of the class proportions",
    meaning="How far the classes are from being equally large; 0 when they are.",
    formula="1 + sum over classes of p ln p, over ln K, where p is a class's share of the rows",
    source=LORENA,
    complexity="n",
    seconds=_seconds,
    sparse=always,
)
def c1(batch: Batch) -> Array:
    xp, counts, k = batch.xp, batch.class_counts(), several_classes(batch)
    # As a divergence from equal shares, which is exactly 0 for them.
    excess = xp.where(counts > 0, counts * k[:, None] / batch.n_rows, 1.0)
    return xp.clip(batch.backend.exact_sum(counts * xp.log(excess)) / (batch.n_rows * xp.log(k)), 0.0, 1.0)


@measure(
    title="Imbalance ratio",
    meaning="How much the large classes outnumber the small ones; 0 when all are equally large.",
    formula="1 - 1/IR, where IR is (K - 1)/K times the sum over classes of n_c/(n - n_c)",
    source=f"Tanwani and Farooq (2010); {LORENA}",
    complexity="n",
    seconds=_seconds,
    sparse=always,
)
def c2(batch: Batch) -> Array:
    xp, counts, k = batch.xp, batch.class_counts(), several_classes(batch)
    ratio = batch.backend.exact_sum((k[:, None] - 1) * counts / xp.maximum(batch.n_rows - counts, 1.0)) / k
    return xp.maximum(1 - 1 / ratio, 0.0)
