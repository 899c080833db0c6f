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
"""Of the squared length of rows. Unit vectors that were stored as bfloat16 vary by up to 0.008."""
FAINT = 1e-5
"""A column with less than this share of the widest range may be only the rounding error of a rotation in float32."""
CHANCE = 1e-4
"""How often independent, centred columns may pass for exactly uncorrelated."""


def have_common_unit(backend: Backend, columns: Array, summary: Summary, varying: np.ndarray) -> bool:
    """Whether the `varying` ones of (features, rows) `columns` are rows of equal length, or principal components."""
    chosen = np.flatnonzero(varying)
    if len(chosen) < 2 or summary.n_rows < 3:
        return False
    return _have_equal_length(backend, columns, summary, chosen) or _are_components(backend, columns, summary, chosen)


def _have_equal_length(backend: Backend, columns: Array, summary: Summary, chosen: np.ndarray) -> bool:
    """Whether the columns' squares vary, but their sum does not.

    The squares of a two-level design do not vary, and the sum for a column far from 0 varies as its square does.
    """
    xp, low, high = backend.xp, summary.low[chosen], summary.high[chosen]
    unit = float(max(-low.min(), high.max()))
    lengths = np.square(summary.sample[chosen] / unit).sum(axis=0)
    if np.ptp(lengths) > LENGTH_TOLERANCE * lengths.max():
        return False

    def variation(features: np.ndarray) -> tuple[float, float, np.ndarray]:
        """The greatest squared length, its range, and the range of each column's square."""
        total, least = squares_of(backend, columns, features, unit)
        found = to_host(xp.concat([xp.stack([xp.max(total), xp.max(total) - xp.min(total)]), least]))
        return found[0], found[1], np.square(np.maximum(-summary.low, summary.high)[features] / unit) - found[2:]

    length, slack, ranges = variation(chosen)
    if slack > LENGTH_TOLERANCE * length or ranges.max() <= max(4 * slack, 1e-6 * length):
        return False
    # Beside a sine and a cosine, or one-hot columns, a column of small numbers is all that makes the length vary.
    is_large = ranges > 2 * slack
    return bool(slack <= 1e-14 * length or is_large.all() or variation(chosen[is_large])[1] > slack / 2)


def _are_components(backend: Backend, columns: Array, summary: Summary, chosen: np.ndarray) -> bool:
    """Whether the columns are centred and exactly uncorrelated, and are no factorial design."""
    xp, n, spread = backend.xp, summary.n_rows, (summary.high - summary.low)[chosen]
    is_large = spread > FAINT * spread.max()
    order = np.argsort(-spread, kind="stable")[: np.count_nonzero(is_large)]
    chosen, spread = chosen[order], spread[order]
    if not 2 <= len(chosen) < n or (summary.low[chosen] >= 0).any() or (summary.high[chosen] <= 0).any():
        return False
    # Chance correlations are about 1 / sqrt(rows), so the bound is a share of that: the smaller, the fewer the pairs.
    tolerance = min(0.1, CHANCE ** (1 / math.comb(len(chosen), 2))) / math.sqrt(n)
    for count in sorted({min(4, len(chosen)), len(chosen)}):  # a few columns rule out most tables
        units, sums = backend.asarray(spread[:count, None]), 0.0
        for block in strips_of(backend, columns, chosen[:count]):
            block /= units
            sums = sums + xp.concat([block @ xp.matrix_transpose(block), xp.sum(block, axis=1)[None, :]])
        found = to_host(sums)
        lengths = np.sqrt(np.diag(found))
        correlations = found[:-1] / np.outer(lengths, lengths) - np.eye(count)
        if np.abs(correlations).max() > tolerance or (np.abs(found[-1]) > 0.1 * lengths).any():
            return False
    # A design repeats each level of a factor for several levels of another.
    block = chosen_columns(backend, columns, chosen[:2]) / units[:2, :]
    ordered = xp.sort(xp.stack([block[0, :], block[0, :] + math.pi * block[1, :]]), axis=1, stable=False)
    alone, paired = 1 + to_host(xp.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1))
    return bool(alone > 0.75 * paired)
