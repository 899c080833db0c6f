"""Rows that differ, but lie closer together than chance brings rows: jittered copies, or a story told twice."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, issparse
from scipy.sparse.csgraph import connected_components
from sklearn.utils.extmath import row_norms

from gpucomplexity_backends import Neighbours

from ..data.repeats import MAX_CHANCE_SHARE, are_tight_classes
from ..data.validation.labels import few
from .features import Features, dense
from .groups import at_most, merge_partitions
from .neighbours import N_NEIGHBOURS
from .rounding import text_codes
from .shortlists import row_blocks

NEAR = 0.1
"""Jittered copies are within this share of the usual distance to a unique point's last neighbour."""
FARTHEST = 1 / 3
"""No near duplicate is farther than this share of that distance, however many dimensions there are."""
LEVEL = 0.01
MAX_HALVINGS = 10
MIN_PAIRS = 20
MIN_SHARE = 0.05
"""Of many radii that are tried, chance leaves some a gap after a few pairs."""
MIN_UNIQUE_POINTS = 10
MANY_SETS = 10
"""With fewer, a table without other rows to compare them with is just a table of clusters."""
DECOY_ROWS = 1000
DECOY_FEATURES = 6


def near_duplicates(features: Features, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Each unique point's set of near duplicates, and the radius within which a new row joins it, which may be 0.

    It is None if no rows can be near duplicates: there are too few, or each of the (rows,) `strata` is one cluster.
    """
    graph = features.graph
    if len(graph.first) <= MIN_UNIQUE_POINTS:
        return None
    strata = strata[graph.first]
    index, distance = graph.nearest
    reach = _reach_by_dimension(features, distance)
    # One class's duplicates can be lost among the table's chance pairs, or be so many that they set its scale.
    partitions, radii = zip(
        _jittered(features, np.zeros_like(strata), 0),
        _jittered(features, strata, 1),
        _large_sets(features),
        (_linked(index, distance <= reach[:, None]), reach),
    )
    duplicate_set = merge_partitions(list(partitions))
    radius = np.max(radii, axis=0)
    if are_tight_classes(duplicate_set, strata):
        return None
    nearest = np.where(np.bincount(duplicate_set)[duplicate_set] > 1, distance[:, 0], np.inf)
    limit = _limit_by_decoys(features, features.points, graph.first, nearest)
    if limit < np.inf:
        duplicate_set = _linked(index, (distance <= limit) & (duplicate_set[index] == duplicate_set[:, None]))
    if features.texts:
        duplicate_set = pd.MultiIndex.from_arrays(
            [duplicate_set, _text_keys(features)[features.order[graph.first]]]
        ).factorize()[0]
    return duplicate_set, np.minimum(radius, limit)


def are_near_training_rows(features: Features, asked: np.ndarray, found: Neighbours, usual: float) -> np.ndarray:
    """Whether the `asked` test rows are near duplicates of the first of the unique points that were `found` for them.

    `usual` is the median distance from a unique point to its last neighbour.
    """
    distance = found.distance
    reach = np.minimum(_reach_by_dimension(features, distance), FARTHEST * usual)
    reach = np.maximum(reach, _radius_of_gap(features, distance, usual))
    nearest = np.where((distance[:, 0] <= reach) & (distance[:, 0] > 0), distance[:, 0], np.inf)
    assert features.test_points is not None
    return np.isfinite(nearest) & (nearest <= _limit_by_decoys(features, features.test_points, asked, nearest))


def have_same_texts(features: Features, asked: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether the `asked` test rows have the texts of those unique `points`."""
    keys = _text_keys(features)
    return keys[features.n_rows + asked] == keys[features.order[features.graph.first[points]]]


def _text_keys(features: Features) -> np.ndarray:
    """A number that rows with the same texts share, for the dataset's rows and then the test rows.

    A text's coordinates keep only its gist, so rows with different texts may lie close together.
    """
    tables = [table for table in (features.table, features.test) if table is not None]
    keys = np.zeros(features.n_rows + len(features.test_rows), np.int64)
    for name in features.table.texts:
        codes = np.nan_to_num(text_codes([table.texts[name] for table in tables]), nan=-1)
        keys = pd.MultiIndex.from_arrays([keys, codes]).factorize()[0]
    return keys


def _are_just_beyond(distance: np.ndarray, radius: float) -> np.ndarray:
    return (distance > radius) & (distance <= 2 * radius)


def _radius_of_gap(features: Features, distance: np.ndarray, usual: float) -> float:
    """The radius within which pairs stand apart most clearly from ordinary neighbours, or 0 if there is none.

    In any number of dimensions, chance puts at least as many pairs between r and 2r as it puts under r. Categories
    crowd rows into small cells, whose chance pairs can hide the gap at the widest radius, so there a narrower will do.
    """
    least = max(MIN_PAIRS, MIN_SHARE * len(distance))
    distance = distance[distance[:, 0] <= 2 * NEAR * usual]
    radii = NEAR * usual / 2 ** np.arange(MAX_HALVINGS)
    excess = []
    for radius in radii:
        near = distance[distance[:, -1] > 2 * radius]  # a list that ends sooner cannot show a gap
        excess.append((near <= radius).sum() - 2 * _are_just_beyond(near, radius).sum())
    has_gap = excess[0] > 2 or (max(excess) > least and bool(_coarse_features(features)))
    return radii[np.argmax(excess)] if has_gap else 0.0


def _reach_by_dimension(features: Features, distance: np.ndarray) -> np.ndarray:
    """(points,): the distance within which chance puts no neighbour, from the (points, k) distances to the nearest.

    In D dimensions, a share s of the distance to the k-th neighbour holds k s^D neighbours by chance. D is the
    maximum-likelihood estimate from the farther neighbours. The table's median D must make one such pair in the whole
    table unlikely. A point's own D is a rougher guide, and need only make its own pair unlikely.
    """
    n_points, k = distance.shape
    last = distance[:, -1]
    if k < N_NEIGHBOURS or not (distance[:, k // 4] > 0).all() or not features.is_continuous:
        return np.zeros(n_points)
    # Neighbours that are nearer than the first of these count as being that near: the sample is censored.
    logs = np.log(last[:, None] / distance[:, k // 4 : -1])
    inverse = (logs.sum(axis=1) + k // 4 * logs[:, 0]) / logs.shape[1]
    for_table = (LEVEL / (k * len(features.graph.first))) ** np.median(inverse)
    if for_table < NEAR / 2:  # in so few dimensions, real tables are too clumpy for this law
        return np.zeros(n_points)
    for_point = (LEVEL / k) ** inverse
    return np.minimum(min(for_table, FARTHEST), for_point) * np.minimum(last, np.median(last))


def _limit_by_decoys(features: Features, points: Any, rows: np.ndarray, nearest: np.ndarray) -> float:
    """The distance up to which near pairs are far more common than decoys show that chance makes them.

    `nearest` is the distance from each of some `rows` of the `points` to its supposed near duplicate, or infinity. A
    decoy is a point with another value in one feature that has few values. It is nobody's copy, but lies where the
    points do.
    """
    distances = np.sort(nearest[np.isfinite(nearest)])
    coarse = _coarse_features(features) if len(distances) else []
    if not coarse:
        return np.inf
    rng = np.random.default_rng(0)
    sample = rows[at_most(np.arange(len(nearest)), DECOY_ROWS, rng)]
    by_chance = np.zeros(len(distances))
    coincidences = 0.0
    known = features.graph.points
    for feature in coarse:
        coordinates = np.flatnonzero(features.feature_of == feature)
        decoys = points[sample].tolil() if issparse(points) else points[sample]
        donors = dense(known[:, coordinates][rng.integers(known.shape[0], size=len(sample))])
        is_moved = row_norms(donors - dense(decoys[:, coordinates])) > 2 * distances[-1]
        if not is_moved.any():
            continue
        decoys[:, coordinates] = donors
        decoys = (decoys.tocsr() if issparse(decoys) else decoys)[np.flatnonzero(is_moved)]
        found = np.sort(features.graph.search(known, decoys, k=1).distance[:, 0])
        if found[0] <= 2 * distances[-1]:
            unequal = found[found > 0]
            coincidences = max(coincidences, np.mean(found == 0) * len(nearest))
            shares = (1 + np.searchsorted(unequal, distances, side="right")) / len(found)
            by_chance = np.maximum(by_chance, shares * len(nearest))
    if not by_chance.any():
        return np.inf
    excess = np.searchsorted(distances, distances, side="right") - by_chance / MAX_CHANCE_SHARE
    # Where rows coincide, their values lie in clumps, whose near pairs the decoys understate.
    least = max(coincidences, MIN_SHARE * len(nearest))
    return distances[excess.argmax()] if excess.max() > least else 0.0


def _coarse_features(features: Features) -> list[int]:
    """The features that have few values, with those first whose commonest value is nearest to half of the rows."""
    if features.dataset.is_sparse:
        return []
    sample = at_most(features.graph.first, DECOY_ROWS, np.random.default_rng(0))
    cells = features.table.values[features.order[sample]]
    imbalance = {}
    for feature in np.flatnonzero(~features.is_text).tolist():
        counts = np.unique(cells[:, feature].astype(float), return_counts=True)[1]
        if 1 < len(counts) <= few(len(sample)):
            imbalance[feature] = abs(counts.max() / len(sample) - 0.5)
    return sorted(imbalance, key=imbalance.__getitem__)[:DECOY_FEATURES]


def _jittered(features: Features, parts: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Each unique point's set of near duplicates within its part of the table, and its radius, which may be 0.

    The usual distance is that of the sparsest of the large parts, since oversampling leaves the largest class alone.
    A part has near duplicates if it has `least` for each point.
    """
    index, distance = features.graph.nearest
    sizes = np.bincount(parts)
    usual = pd.Series(distance[:, -1]).groupby(parts).median()[np.flatnonzero(sizes >= sizes.max() / 2)].max()
    radius = _radius_of_gap(features, distance, usual) or NEAR * usual
    is_near = (distance <= radius) & (parts[index] == parts[:, None])
    is_dense = _are_in_dense_regions(features, _linked(index, is_near), radius)
    within = np.bincount(parts, is_near.sum(axis=1) * ~is_dense)
    beyond = np.bincount(parts, _are_just_beyond(distance, radius).sum(axis=1) * ~is_dense)
    has_duplicates = ((within > 2 * beyond) & (within >= least * sizes))[parts] & ~is_dense
    return _linked(index, is_near & has_duplicates[:, None]), np.where(has_duplicates, radius, 0.0)


def _are_in_dense_regions(features: Features, duplicate_set: np.ndarray, radius: float) -> np.ndarray:
    """Which points' sets stretch on past twice the radius, as copies of one row would not."""
    first = features.graph.first
    members = np.flatnonzero(np.bincount(duplicate_set)[duplicate_set] > 2)
    if not len(members):
        return np.zeros(len(duplicate_set), bool)
    leaders = np.unique(duplicate_set, return_index=True)[1][duplicate_set[members]]
    is_far = _lengths(features, first[members], first[leaders]) > 2 * radius
    return (
        np.bincount(duplicate_set[members], is_far, len(duplicate_set))
        > np.bincount(duplicate_set, None, len(duplicate_set)) / 2
    )[duplicate_set]


def _large_sets(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """As `_jittered`, for sets so large that most lists of neighbours hold nothing else.

    Their scale is then the distance between sets. There must be many, each a tenth as wide as that at most.
    """
    index, distance = features.graph.nearest
    duplicate_set = _linked(index, distance <= 2 * np.median(distance[:, -1]))
    leaders, sizes = np.unique(duplicate_set, return_index=True, return_counts=True)[1:]
    radius = 0.0
    is_tight = np.zeros(len(duplicate_set), bool)
    if np.median(sizes[duplicate_set]) <= len(duplicate_set) / MANY_SETS:
        first = features.graph.first
        radius = NEAR * np.median(features.graph.search(features.points[first[leaders]], k=1).distance[duplicate_set])
        is_far = _lengths(features, first, first[leaders][duplicate_set]) > radius
        is_tight = (np.bincount(duplicate_set, is_far) == 0)[duplicate_set]
    is_tight &= is_tight.mean() > 0.5
    return np.where(is_tight, duplicate_set, -1 - np.arange(len(duplicate_set))), radius * is_tight


def _lengths(features: Features, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The Euclidean distance of each of some rows from one other."""
    points = features.points
    blocks = [slice(None)] if features.is_sparse else row_blocks(len(rows), features.width)
    return np.concatenate([row_norms(points[rows[block]] - points[others[block]]) for block in blocks])


def _linked(index: np.ndarray, is_link: np.ndarray) -> np.ndarray:
    """Each point's connected component under the flagged ones of its neighbours."""
    ids, ranks = np.nonzero(is_link)
    links = coo_array((np.ones(len(ids), bool), (ids, index[ids, ranks])), shape=(len(index), len(index)))
    return connected_components(links, directed=False)[1]
