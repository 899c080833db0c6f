"""Rows of one class within the range of another, by rank, so that many classes cost little more than two."""

from __future__ import annotations

from ..protocol import Array, Backend


def overlap_counts(backend: Backend, columns: Array, labels: Array, n_classes: int) -> Array:
    xp = backend.xp
    batch, width, n = columns.shape
    flat = xp.reshape(columns, (batch * width, n))
    order = xp.argsort(flat, axis=1, stable=False)
    values = backend.take_rows(flat, order)
    steps = xp.astype(values[:, 1:] != values[:, :-1], xp.int64)
    rank = xp.cumulative_sum(steps, axis=1, include_initial=True)

    # One ascending key for everything: by column, then class, then rank.
    starts = xp.reshape(backend.arange(batch * width * n_classes) * n, (batch, width, n_classes))
    own = backend.take_rows(labels, xp.reshape(order, columns.shape))
    keys = starts[:, :, :1] + own * n + xp.reshape(rank, columns.shape)
    keys = xp.sort(xp.reshape(keys, (-1,)), stable=False)

    def below(limits: Array) -> Array:
        return xp.reshape(xp.searchsorted(keys, xp.reshape(limits, (-1,))), limits.shape)

    def rank_at(places: Array) -> Array:
        return backend.take_rows(keys[None, :], xp.clip(places, 0, keys.shape[0] - 1)[None, ...])[0, ...] % n

    first, stop = below(starts), below(starts + n)
    low, high = rank_at(first)[:, :, None, :], rank_at(stop - 1)[:, :, None, :]
    inside = below(starts[..., None] + high + 1) - below(starts[..., None] + low)
    return xp.where((stop > first)[:, :, None, :], inside, 0)
