"""The CPU's lazy cover, against loops over the distance matrix."""

import numpy as np
import pytest

from gpucomplexity_backends import (
    Norm,
    UniqueLabelledPoints,
    canonical_rows,
    cover_by_gain,
    cover_by_size,
    select_backend,
)
from gpucomplexity_backends.cpu import set_cover
from gpucomplexity_backends.portable import PortableBackend
from oracles import primitives as oracle
from oracles.neighbours import one_at_a_time
from support.samples import sample


def indexed(kind, n, d, power, classes=2):
    """The backend, the rows and the index of two subsets."""
    backend, tables = select_backend("numpy"), [sample(kind, n, d, seed, classes) for seed in (0, 1)]
    rows = canonical_rows(backend, *map(np.stack, zip(*tables)))
    return backend, rows, backend.neighbour_index(rows, Norm(power))


def lengths_of(rows, power):
    sums = np.stack([oracle.distances(x, x, power) for x in rows.points])
    return np.sqrt(sums) if power == 2 else sums


def close_radii(rng, rows, lengths, places):
    """For each point, its length to the row at one of these `places` by nearness, or the next number above that."""
    place = rng.choice(places, lengths.shape[1])[rows.unique_id]
    radius = np.take_along_axis(np.sort(lengths, axis=2), place[:, :, None], axis=2)[:, :, 0]
    return np.where(rows.unique_id % 2, radius, np.nextafter(radius, np.inf))


@pytest.mark.parametrize(("kind", "d", "power"), [("plain", 2, 2), ("nearly_tied", 4, 1), ("duplicated", 1, 2)])
def test_a_cover_that_is_repacked_and_paused_takes_the_greedy_balls(monkeypatch, kind, d, power):
    monkeypatch.setattr(set_cover, "MIN_REPACKED", 50)
    monkeypatch.setattr(set_cover, "LEAVES_UNWATCHED", 40)
    (backend, rows, index), rng = indexed(kind, 700, d, power, classes=3), np.random.default_rng(0)
    lengths, unique = lengths_of(rows, power), UniqueLabelledPoints(backend, index, rows.labels)
    radius = close_radii(rng, rows, lengths, [0, *range(1, 30), 300])
    holds = (lengths < radius[:, :, None]) & (rows.labels[:, :, None] == rows.labels[:, None, :])
    first_copy, sizes = unique.at_rows(unique.points.rows), holds.sum(axis=2)
    by_gain, by_size = cover_by_gain(unique, radius), cover_by_size(unique, radius, sizes)
    for b, (held, place, size) in enumerate(zip(holds, first_copy, sizes)):
        known = one_at_a_time(held, lambda i, left, held=held, place=place: ((held[i] & left).sum(), -place[i], -i))
        assert np.array_equal(by_gain[b], known)
        assert np.array_equal(by_size[b], one_at_a_time(held, lambda i, _, s=size, place=place: (s[i], -place[i], -i)))


def test_a_cover_in_a_deep_tree_is_the_one_that_rounds_give():
    backend, rows, index = indexed("plain", 20_000, 2, 2)
    unique = UniqueLabelledPoints(backend, index, (rows.points.sum(axis=2) > 1).astype(np.int64))
    radius = np.sqrt(index.nearest_enemy(unique.at_rows(unique.points.labels)).distance)
    arguments = unique, unique.balls(radius), unique.points.rows, None
    assert np.array_equal(backend.greedy_cover(*arguments), PortableBackend.greedy_cover(backend, *arguments))
