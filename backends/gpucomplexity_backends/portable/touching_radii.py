"""The radii of balls that touch their nearest enemy's, level by level along the chains of enemies."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ..arrays import to_host
from ..protocol import Array, Backend


def touching_radii(backend: Backend, enemy: Array, length: Array) -> Array:
    """On the host, where a level costs no more than its rows. Depths come from pointer jumping."""
    shape, enemy, length = enemy.shape, to_host(enemy).ravel(), to_host(length).ravel()
    rows = np.arange(enemy.size)
    enemy = np.where(enemy < 0, rows, rows - rows % shape[1] + enemy)
    mutual = enemy[enemy] == rows
    depth, above = (~mutual).astype(np.int64), np.where(mutual, rows, enemy)
    while (more := depth[above]).any():
        depth, above = depth + more, above[above]
    order, radius = np.argsort(depth), length / 2
    for first, stop in pairwise(np.cumsum(np.bincount(depth)).tolist()):
        level = order[first:stop]
        radius[level] = length[level] - radius[enemy[level]]
    return backend.asarray(radius.reshape(shape))
