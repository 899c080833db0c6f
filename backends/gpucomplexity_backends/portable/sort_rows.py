"""Lexicographic order of rows, since the array API has no lexsort."""

from __future__ import annotations

from ..protocol import Array, Backend


def sort_rows(backend: Backend, points: Array, labels: Array) -> tuple[Array, Array]:
    """Refine the order one feature at a time, and stop once only duplicates tie."""
    xp = backend.xp
    order = xp.argsort(labels, axis=1, stable=True)
    run = xp.zeros_like(order)
    for feature in range(points.shape[2]):
        backend.workers.check()
        column = backend.take_rows(points[:, :, feature], order)
        step = xp.argsort(column, axis=1, stable=True)
        if feature:
            step = backend.take_rows(step, xp.argsort(backend.take_rows(run, step), axis=1, stable=True))
        order, column = backend.take_rows(order, step), backend.take_rows(column, step)
        apart = (run[:, 1:] != run[:, :-1]) | (column[:, 1:] != column[:, :-1])
        run = xp.cumulative_sum(xp.astype(apart, xp.int64), axis=1, include_initial=True)
        if bool(xp.all(apart)):
            break
        if feature & (feature + 1) == 0:  # reading whole rows is dear, so only after 1, 2, 4, ... features
            rows = backend.take_rows(points, order)
            if bool(xp.all(apart | xp.all(rows[:, 1:, :] == rows[:, :-1, :], axis=2))):
                break
    return order, xp.concat([backend.full((order.shape[0], 1), True, xp.bool), apart], axis=1)
