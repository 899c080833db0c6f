"""Whether columns plainly share a unit, as embeddings and principal component scores do.

Scaling such columns one by one would give a direction of mere noise the weight of the leading one. Each test
first tries the summary, which rules out nearly every other table without another pass over it.
"""

from __future__ import annotations

import math

import numpy as np

from gpucomplexity_backends import Array, Backend, to_host

from .columns import chosen_columns, squares_of, strips_of
from .summary import Summary

LENGTH_TOLERANCE = 1e-2
"""The relative tolerance on the rows' squared lengths. Unit vectors stored as bfloat16 vary by up to 0.008."""
MIN_RELATIVE_RANGE = 1e-5
"""A column with less than this share of the widest range may be only the rounding error of a rotation in float32."""
FALSE_POSITIVE_RATE = 1e-4
"""The accepted probability that independent, centred columns pass for exactly uncorrelated ones."""


def have_common_unit(backend: Backend, columns: Array, summary: Summary, varying: np.ndarray) -> bool:
    """Whether the `varying` columns form rows of equal length, or are principal components."""
    chosen = np.flatnonzero(varying)
    if len(chosen) < 2 or summary.n_rows < 3:
        return False
    return _have_equal_length(backend, columns, summary, chosen) or _are_components(backend, columns, summary, chosen)


def _have_equal_length(backend: Backend, columns: Array, summary: Summary, chosen: np.ndarray) -> bool:
    """Whether the columns' squares vary, but their sum does not.

    A constant sum alone is not enough. In a two-level design no square varies. A column far from 0 makes the sum nearly
    constant too, but then the sum varies as much as that column's square.
    """
    xp = backend.xp
    unit = float(max(-summary.low[chosen].min(), summary.high[chosen].max()))
    lengths = np.square(summary.sample[chosen] / unit).sum(axis=0)
    if np.ptp(lengths) > LENGTH_TOLERANCE * lengths.max():
        return False

    def variation(features: np.ndarray) -> tuple[float, float, np.ndarray]:
        """The greatest squared length, its range, and the range of each column's square."""
        total, smallest = squares_of(backend, columns, features, unit)
        found = to_host(xp.concat([xp.stack([xp.max(total), xp.max(total) - xp.min(total)]), smallest]))
        return found[0], found[1], np.square(np.maximum(-summary.low, summary.high)[features] / unit) - found[2:]

    length, slack, ranges = variation(chosen)
    if slack > LENGTH_TOLERANCE * length or ranges.max() <= max(4 * slack, 1e-6 * length):
        return False
    # Beside a sine and a cosine, or one-hot columns, a column of small numbers is all that makes the length vary.
    is_large = ranges > 2 * slack
    return bool(slack <= 1e-14 * length or is_large.all() or variation(chosen[is_large])[1] > slack / 2)


def _are_components(backend: Backend, columns: Array, summary: Summary, chosen: np.ndarray) -> bool:
    """Whether the columns are centred and exactly uncorrelated, and are no factorial design."""
    xp = backend.xp
    n = summary.n_rows
    spread = (summary.high - summary.low)[chosen]
    is_large = spread > MIN_RELATIVE_RANGE * spread.max()
    order = np.argsort(-spread, kind="stable")[: np.count_nonzero(is_large)]
    chosen = chosen[order]
    spread = spread[order]
    if not 2 <= len(chosen) < n or (summary.low[chosen] >= 0).any() or (summary.high[chosen] <= 0).any():
        return False
    # Chance correlations are about 1 / sqrt(rows), so the bound is a fraction of that. With few pairs of columns it
    # must be smaller, since all of them could pass by luck.
    tolerance = min(0.1, FALSE_POSITIVE_RATE ** (1 / math.comb(len(chosen), 2))) / math.sqrt(n)
    for count in sorted({min(4, len(chosen)), len(chosen)}):  # a few columns rule out most tables
        units = backend.asarray(spread[:count, None])
        sums = 0.0
        for block in strips_of(backend, columns, chosen[:count]):
            block /= units
            sums = sums + xp.concat([block @ xp.matrix_transpose(block), xp.sum(block, axis=1)[None, :]])
        found = to_host(sums)
        lengths = np.sqrt(np.diag(found))
        correlations = found[:-1] / np.outer(lengths, lengths) - np.eye(count)
        if np.abs(correlations).max() > tolerance or (np.abs(found[-1]) > 0.1 * lengths).any():
            return False
    # A factorial design is uncorrelated too, but repeats each level of one factor for several levels of another.
    block = chosen_columns(backend, columns, chosen[:2]) / units[:2, :]
    ordered = xp.sort(xp.stack([block[0, :], block[0, :] + math.pi * block[1, :]]), axis=1, stable=False)
    alone, paired = 1 + to_host(xp.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1))
    return bool(alone > 0.75 * paired)
