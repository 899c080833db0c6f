"""Removing, feature by feature, the rows that lie outside the overlap of two classes' ranges."""

from __future__ import annotations

from ..arrays import pick
from ..protocol import Array, Backend


def residual_overlap(backend: Backend, columns: Array, signs: Array) -> Array:
    xp, (batch, width, _) = backend.xp, columns.shape
    used, ids, ended, ended_ids = backend.full((batch, width), False, xp.bool), backend.arange(batch), [], []
    while ids.shape[0]:
        backend.workers.check()
        sides = (signs > 0)[:, None, :], (signs < 0)[:, None, :]
        low = xp.maximum(*(xp.min(xp.where(side, columns, xp.inf), axis=2, keepdims=True) for side in sides))
        high = xp.minimum(*(xp.max(xp.where(side, columns, -xp.inf), axis=2, keepdims=True) for side in sides))
        outside = ((columns < low) | (columns > high)) & (sides[0] | sides[1])
        removed = xp.where(used, 0, xp.count_nonzero(outside, axis=2))
        best, counts = xp.argmax(removed, axis=1), xp.concat([xp.count_nonzero(s, axis=2) for s in sides], axis=1)
        going = (xp.max(removed, axis=1) > 0) & xp.all(counts > 0, axis=1)
        signs = xp.where(pick(backend, outside, best), 0.0, signs)
        used = used | (backend.arange(width) == best[:, None])
        if not bool(xp.all(going)):
            done, left = xp.nonzero(~going)[0], xp.nonzero(going)[0]
            ended.append(xp.take(counts, done, axis=0))
            ended_ids.append(xp.take(ids, done))
            columns, signs, used, ids = (xp.take(array, left, axis=0) for array in (columns, signs, used, ids))
    return xp.astype(xp.take(xp.concat(ended), xp.argsort(xp.concat(ended_ids)), axis=0), xp.float64)
