"""Reading a learner's inputs a block of rows at a time, so that no step holds a second copy of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gpucomplexity_backends import Array, Backend

from ..shortlists import row_blocks


@dataclass(frozen=True)
class ComputedInputs:
    """Inputs that do not fit the memory limit, and so are computed each time that they are read."""

    shape: tuple[int, int]
    blocks: list[slice]
    compute: Callable[[slice], Array]
    """Gives the rows of one of the `blocks`. Other blocks could be rounded otherwise."""


def take_rows(backend: Backend, inputs: Any, rows: np.ndarray) -> Any:
    """Some rows of an array on the device, of a sparse matrix, or of `ComputedInputs`. A run of rows is not copied.

    Unless `inputs` is an array, they must ascend.
    """
    if isinstance(inputs, ComputedInputs):
        parts = zip(inputs.blocks, np.split(rows, np.searchsorted(rows, [block.stop for block in inputs.blocks])))
        taken = [take_rows(backend, inputs.compute(block), own - block.start) for block, own in parts if len(own)]
        return backend.xp.concat(taken)
    if is_run(rows):
        return inputs[int(rows[0]) : int(rows[-1]) + 1, :]
    if issparse(inputs) or backend.xp is np:
        return inputs[rows]
    return backend.xp.take(inputs, backend.asarray(rows), axis=0)


def is_run(rows: np.ndarray) -> bool:
    """Whether each row follows the one before."""
    return rows[-1] - rows[0] == len(rows) - 1 and bool((np.diff(rows) == 1).all())


def by_blocks(
    backend: Backend, inputs: Any, rows: np.ndarray, n_outputs: int, score: Callable[[Any], np.ndarray]
) -> np.ndarray:
    """(variants, rows, any): `score` of each block of the inputs of some rows."""
    blocks = row_blocks(len(rows), n_outputs + (0 if issparse(inputs) else inputs.shape[1]))
    found = backend.workers.map(lambda block: score(take_rows(backend, inputs, rows[block])), blocks)
    return np.concatenate(found, axis=1)
