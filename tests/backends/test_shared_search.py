"""The CPU's searches for several labels at once, and its lazy cover, against loops over the distance matrix."""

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
from support.samples import KINDS, sample

CASES = [(kind, 270 + 7 * at, 1 + at % 5, 1 + at % 2, ()) for at, kind in enumerate(KINDS)]
CASES += [
    ("tied", 300, 4, 1, (0, 2)),
    ("tied", 40, 3, 2, (1,)),
    ("nearly_tied", 100, 30, 1, ()),
    ("plain", 1, 2, 2, ()),
]
CASES += [("far_clusters", 300, 2, 2, ()), ("outlier", 300, 3, 2, ()), ("duplicated", 270, 100, 2, ())]
each_case = pytest.mark.parametrize(("kind", "n", "d", "power", "categorical"), CASES)


def indexed(kind, n, d, power, categorical=(), classes=2):
    """The backend, the rows and the index of two subsets."""
    backend, tables = select_backend("numpy"), [sample(kind, n, d, seed, classes) for seed in (0, 1)]
    rows = canonical_rows(backend, *map(np.stack, zip(*tables)))
    caps = np.tile(np.where(np.isin(range(d), categorical), 1.0, np.inf), (2, 1)) if categorical else None
    return backend, rows, backend.neighbour_index(rows, Norm(power, caps))


def lengths_of(rows, power, categorical=()):
    sums = np.stack([oracle.distances(x, x, power, categorical) for x in rows.points])
    return np.sqrt(sums) if power == 2 else sums


def close_radii(rng, rows, lengths, places):
    """For each point, its length to the row at one of these `places` by nearness, or the next number above that."""
    place = rng.choice(places, lengths.shape[1])[rows.unique_id]
    radius = np.take_along_axis(np.sort(lengths, axis=2), place[:, :, None], axis=2)[:, :, 0]
    return np.where(rows.unique_id % 2, radius, np.nextafter(radius, np.inf))


@each_case
def test_nearest_friends_and_enemies_under_32_labels(kind, n, d, power, categorical):
    (backend, rows, index), rng = indexed(kind, n, d, power, categorical), np.random.default_rng(n)
    shares = np.linspace(0, 1, 16) ** 3
    labels = [rng.random((2, n)) < share for share in shares]
    labels += [rows.unique_id < share * rows.unique_id.max() for share in shares]
    search = backend.shared_nearest(index, [label.astype(np.int64) for label in labels])
    for b, x in enumerate(rows.points):
        matrix, xor = oracle.distances(x, x, power, categorical), np.arange(n)[:, None] ^ np.arange(n)
        for at, label in enumerate(labels):
            alike = label[b, :, None] == label[b]
            to_friends, to_enemies = np.where(alike & (xor > 0), matrix, np.inf), np.where(alike, np.inf, matrix)
            enemy = np.where(to_enemies == to_enemies.min(axis=1, keepdims=True), xor, 2 * n).argmin(axis=1)
            assert np.array_equal(search.distance(at, to_friend=True)[b], to_friends.min(axis=1))
            assert np.array_equal(search.distance(at, to_friend=False)[b], to_enemies.min(axis=1))
            assert np.array_equal(search.nearest_enemy(at).index[b], np.where(alike.all(), -1, enemy))


@each_case
def test_counts_when_every_radius_is_a_close_call(kind, n, d, power, categorical):
    (backend, rows, index), rng = indexed(kind, n, d, power, categorical), np.random.default_rng(n)
    lengths = lengths_of(rows, power, categorical)
    radii = [close_radii(rng, rows, lengths, np.arange(1 + n // part)[:n]) for part in (1, 2, 5, 20, 99, 999)]
    radii += [lengths[:, 0], lengths[:, 0].max() - lengths[:, 0], np.zeros((2, n))]  # many balls touch from inside
    within, holders = (
        backend.shared_counts(index, query, [*radii, np.full((2, n), np.inf)])
        for query in ("count_within", "count_holders")
    )
    assert (within[-1] == n).all()
    assert (holders[-1] == n).all()
    for at, (radius, swallowed) in enumerate(zip(radii, backend.shared_counts(index, "swallowed", radii))):
        assert np.array_equal(within[at], (lengths < radius[:, :, None]).sum(axis=2))
        assert np.array_equal(holders[at], (lengths < radius[:, None, :]).sum(axis=2))
        assert np.array_equal(swallowed, (lengths < radius[:, None, :] - radius[:, :, None]).any(axis=2))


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
    assert np.array_equal(by_gain, cover_by_gain(unique, radius, max_sizes=sizes + rng.integers(0, 9, sizes.shape)))
    for b, (held, place, size) in enumerate(zip(holds, first_copy, sizes)):
        known = one_at_a_time(held, lambda i, left, held=held, place=place: ((held[i] & left).sum(), -place[i], -i))
        assert np.array_equal(by_gain[b], known)
        assert np.array_equal(by_size[b], one_at_a_time(held, lambda i, _, s=size, place=place: (s[i], -place[i], -i)))


def test_a_cover_in_a_deep_tree_is_the_one_that_rounds_give():
    backend, rows, index = indexed("plain", 20_000, 2, 2)
    unique = UniqueLabelledPoints(backend, index, (rows.points.sum(axis=2) > 1).astype(np.int64))
    radius = np.sqrt(index.nearest_enemy(unique.at_rows(unique.points.labels)).distance)
    arguments = unique, unique.balls(radius), unique.points.rows, None, None
    assert np.array_equal(backend.greedy_cover(*arguments), PortableBackend.greedy_cover(backend, *arguments))
