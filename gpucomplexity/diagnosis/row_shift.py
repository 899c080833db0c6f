"""Whether whole test rows differ from the training rows, although no single column need show it.

This finds new topics among embeddings or texts, new subjects, and columns that no longer fit each other.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack, issparse, vstack
from scipy.special import ndtr
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.metrics import euclidean_distances, roc_auc_score
from sklearn.preprocessing import OneHotEncoder, maxabs_scale

from .checks.words import percent
from .duplicates import repeated_test_rows
from .features import Features, dense
from .groups import Groups, at_most, codes_of
from .two_samples import TwoSamples

LEVEL = 0.0005
"""Of each of the two tests."""
MAX_ROWS = 600
"""Of the test rows. Three times as many training rows are used."""
MIN_ROWS = 30
N_NEIGHBOURS = 5
FAR_QUANTILE = 0.9
MIN_EXCESS = 0.1
MIN_AUC = 0.6
MAX_DEVIATIONS = 4
MAX_CATEGORIES = 30


def row_shift(features: Features, groups: Groups) -> str:
    """A sentence on how the test rows differ, or none."""
    rng = np.random.default_rng(0)
    rows = at_most(np.arange(features.n_rows), 3 * MAX_ROWS, rng)
    test_rows = at_most(np.flatnonzero(~repeated_test_rows(features)), MAX_ROWS, rng)
    group = codes_of(groups.group[rows])
    if len(rows) < MIN_ROWS or group.max() < 2:
        return ""
    points = _pooled_points(features, features.order[rows], test_rows)
    if points is None:
        return ""
    known = points[: len(rows)]
    asked = points[len(rows) :]
    fold = rng.permutation(group.max() + 1)[group]
    samples = TwoSamples(group, LEVEL)
    return _far_rows(known, asked, fold % 3 == 0, samples) or _moved_rows(known, asked, fold % 2 == 0, samples, rng)


def _pooled_points(features: Features, rows: np.ndarray, test_rows: np.ndarray) -> Any:
    """Points for rows of both datasets, without their dates; None if nothing else is left.

    A scaling suits the rows that it was fitted to, and puts all others farther out. So this one is fitted to both.
    """
    table = features.table
    test = features.test
    assert test is not None
    parts = [table.values[rows], test.values[test_rows]]
    if any(map(issparse, parts)):
        return maxabs_scale(csr_array(vstack([csr_array(part) for part in parts]), dtype=float))
    values = np.concatenate(parts, dtype=float)
    dates = [name for names in table.dates.values() for name in names]
    numbers = values[:, (features.levels == 0) & ~features.is_text & ~np.isin(features.names, dates)]
    numbers /= np.maximum(np.abs(numbers).max(axis=0), 1e-300)
    numbers -= numbers.mean(axis=0)
    blocks = [np.clip(numbers / np.maximum(numbers.std(axis=0), 1e-6), -MAX_DEVIATIONS, MAX_DEVIATIONS)]
    if features.levels.any():
        encoder = OneHotEncoder(max_categories=MAX_CATEGORIES, sparse_output=False)
        blocks.append(encoder.fit_transform(values[:, features.levels > 0]))
    if not table.texts:
        return points if (points := np.hstack(blocks)).shape[1] else None
    for name, texts in table.texts.items():
        counts = HashingVectorizer(n_features=2**14, alternate_sign=False, norm=None, binary=True)
        blocks.append(TfidfTransformer().fit_transform(counts.transform([*texts[rows], *test.texts[name][test_rows]])))
    return csr_array(hstack([csr_array(block) for block in blocks]))


def _far_rows(known: Any, asked: Any, is_held_out: np.ndarray, samples: TwoSamples) -> str:
    """Test rows and held-out training rows should lie equally far from the other training rows."""
    others = known[np.flatnonzero(~is_held_out)]

    def distances(points: Any) -> np.ndarray:
        k = min(N_NEIGHBOURS, others.shape[0])
        return np.partition(euclidean_distances(points, others), k - 1, axis=1)[:, :k].mean(axis=1)

    usual = distances(known[np.flatnonzero(is_held_out)])
    fence = np.quantile(usual, FAR_QUANTILE) * 1.001 + 1e-6
    was_far = usual > fence
    is_far = distances(asked) > fence
    if is_far.mean() < was_far.mean() + MIN_EXCESS:
        return ""
    if not samples.among(is_held_out).shares_differ(was_far, is_far, clustered_like=usual):
        return ""
    return (
        f"{percent(is_far.mean())} of its rows lie far from all training rows, against {percent(was_far.mean())} of "
        "training rows that are held out."
    )


def _moved_rows(known: Any, asked: Any, is_held_out: np.ndarray, samples: TwoSamples, rng: np.random.Generator) -> str:
    """Half of each sample gives the direction between their means, along which the other halves should not differ.

    With groups, a direction would only recognise the test rows' own groups, which are unknown.
    """
    if asked.shape[0] < MIN_ROWS or np.bincount(samples.group)[samples.group].mean() > 2:
        return ""
    is_scored = rng.permutation(asked.shape[0]) % 2 == 0
    means = [
        dense(points[np.flatnonzero(~half)].mean(axis=0)) for points, half in ((known, is_held_out), (asked, is_scored))
    ]
    direction = np.ravel(means[1] - means[0])
    scores = (known @ direction)[is_held_out]
    test_scores = (asked @ direction)[is_scored]
    n_known = len(scores)
    n_asked = len(test_scores)
    auc = roc_auc_score(np.repeat([0, 1], [n_known, n_asked]), np.append(scores, test_scores).round(9))
    variance = samples.among(is_held_out).design_effect(scores) * (n_known + n_asked + 1) / (12 * n_known * n_asked)
    if auc < MIN_AUC or ndtr((0.5 - auc) / np.sqrt(variance)) >= LEVEL:
        return ""
    return f"A linear model tells its rows from training rows, with an AUC of {auc:.2f} where chance gives 0.5."
