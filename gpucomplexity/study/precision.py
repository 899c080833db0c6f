"""How coarsely a table's numbers were rounded, told from the numbers, so that it does not matter what held them."""

from __future__ import annotations

import numpy as np

from gpucomplexity_backends import Array, Backend, tiles, to_host

FLOAT_BITS = (11, 24)
"""The significant bits of float16, which also hold a bfloat16, and of float32."""
DECIMALS = range(3, 10)
"""Fewer decimals are a scale of measurement, and not an error."""
MIN_STEPS = 100
"""A column that spans fewer steps, such as one of halves, is on a coarse grid by nature."""


def relative_steps(backend: Backend, points: Array) -> np.ndarray:
    """For each column of (rows, features) `points`, the step it was rounded to as a share of its range, or 0.

    No scaling of a column changes that share. Whole numbers are exact.
    """
    xp, found = backend.xp, []
    for tile in tiles(backend, points.shape[1], 8 * points.shape[0]):
        block = points[:, tile]
        largest, spread = xp.max(xp.abs(block), axis=0), xp.max(block, axis=0) - xp.min(block, axis=0)
        steps = []
        for bits in FLOAT_BITS:  # Veltkamp's splitting rounds to that many bits
            tame = block / xp.where(largest > 1e200, 2.0**200, xp.ones_like(largest))
            split = tame * (2.0 ** (53 - bits) + 1)
            steps.append(xp.where(xp.all(split - (split - tame) == tame, axis=0), largest * 2.0 ** (1 - bits), 0.0))
        modest = xp.where(largest < 1e15, block, 0.0)
        for digits in DECIMALS:
            is_exact = xp.all(xp.round(modest * 10.0**digits) / 10.0**digits == modest, axis=0)
            steps.append(xp.astype(is_exact, xp.float64) * 10.0**-digits)
        shares = xp.stack(steps) / xp.where(spread > 0, spread, xp.inf)
        share = xp.max(xp.where(shares * MIN_STEPS < 1, shares, 0.0), axis=0)
        found.append(xp.where(xp.all(block == xp.round(block), axis=0), 0.0, share))
    return to_host(xp.concat(found))
