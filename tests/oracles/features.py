"""The feature, linearity, dimension and balance measures as slow, obvious loops over one table."""

import itertools
import math
import warnings
from fractions import Fraction

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC


def pairs(x, y):
    return [(x[y == a], x[y == b]) for a, b in itertools.combinations(np.unique(y), 2)]


def over_pairs(function, x, y):
    return np.mean([function(a, b) for a, b in pairs(x, y)], axis=0)


def over_rivals(function, x, y):
    """Each class's mean of `function(own, rival)`."""
    classes = np.unique(y).tolist()
    return {c: np.mean([function(x[y == c], x[y == r]) for r in classes if r != c]) for c in classes}


def f1(x, y):
    values = [1]
    for column in x.T:
        groups = [[Fraction(v) for v in column[y == c]] for c in np.unique(y)]
        mean = sum(map(sum, groups)) / len(y)
        between = sum(len(g) * (sum(g) / len(g) - mean) ** 2 for g in groups)
        total = sum((v - mean) ** 2 for g in groups for v in g)
        values += [1 - between / total] if total else []
    return float(min(values))


def standardiser(a, b):
    both = np.vstack([a, b])
    varies = np.ptp(both, axis=0) > 0
    origin = both[0, varies]
    mean, deviation = (both[:, varies] - origin).mean(axis=0), (both[:, varies] - origin).std(axis=0, ddof=1)
    return lambda rows: (rows[:, varies] - origin - mean) / deviation


def f1v(a, b):
    a, b = map(standardiser(a, b), (a, b))
    if not a.shape[1]:
        return 1.0
    # W is the cross-product of these rows; their singular values are more accurate than its eigenvalues.
    rows = np.vstack([(s - s.mean(axis=0)) * (len(s) / max(len(s) - 1, 1) / (len(a) + len(b))) ** 0.5 for s in (a, b)])
    apart = a.mean(axis=0) - b.mean(axis=0)
    _, spread, axes = np.linalg.svd(rows, full_matrices=False)
    spread, axes = spread[spread > 1e-11], axes[spread > 1e-11]
    separated = np.any(abs(apart - apart @ axes.T @ axes) > 1e-9)
    return 0.0 if separated else 1 / (1 + np.sum((axes @ apart / spread) ** 2))


def overlap(a, b):
    return max(a.min(), b.min()), min(a.max(), b.max())


def shares(a, b, own=False):
    for p, q in zip(a.T, b.T):
        (low, high), span = overlap(p, q), np.ptp(p if own else np.r_[p, q])
        yield max(0, high - low) / span if span else float(low <= high)


def inside(values, a, b):
    low, high = overlap(a, b)
    return (low <= values) & (values <= high)


def f4_rows(a, b):
    unused = list(range(a.shape[1]))
    while unused and len(a) and len(b):
        kept = {f: [inside(side[:, f], a[:, f], b[:, f]) for side in (a, b)] for f in unused}
        best = min(unused, key=lambda f: kept[f][0].sum() + kept[f][1].sum())
        a, b = a[kept[best][0]], b[kept[best][1]]
        unused.remove(best)
    return len(a), len(b)


def svm(a, b):
    """The decision function, positive for `a`."""
    scale = standardiser(a, b)
    x, y = scale(np.vstack([a, b])), np.repeat([1, -1], [len(a), len(b)])
    if not x.shape[1]:
        return lambda rows: np.full(len(rows), float(np.sign(len(a) - len(b))))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it crawls where w is 0
        fitted = SVC(kernel="linear", tol=1e-6, max_iter=100_000).fit(x, y)
    scores = x @ fitted.coef_[0]
    # Where a range of offsets is optimal, libsvm takes its middle, unless rounding makes it take an end.
    offsets = y - scores
    losses = np.array([np.maximum(0, 1 - y * (scores + offset)).sum() for offset in offsets])
    optimal = offsets[losses < losses.min() + 1e-11]
    assert optimal.min() - 1e-4 < fitted.intercept_[0] < optimal.max() + 1e-4
    return lambda rows: scale(rows) @ fitted.coef_[0] + (optimal.min() + optimal.max()) / 2


def errors(margins):
    return np.mean(np.where(abs(margins) < 1e-5, 0.5, margins < 0))


def l1_l2(margins):
    distance = np.mean(np.maximum(-margins, 0))
    return distance / (1 + distance), errors(margins)


def linear(a, b):
    f = svm(a, b)
    return l1_l2(np.r_[f(a), -f(b)])


def components(x):
    variances = np.linalg.svd(x - x[0] - (x - x[0]).mean(axis=0), compute_uv=False) ** 2
    return next(m for m in range(len(variances) + 1) if variances[:m].sum() >= 0.95 * variances.sum())


def overall(x, y):
    (n, m), counts = x.shape, np.unique(y, return_counts=True)[1]
    k, (l1, l2) = len(counts), over_pairs(linear, x, y)
    return {
        "f1": f1(x, y),
        "f1v": over_pairs(f1v, x, y),
        "f2": over_pairs(lambda a, b: math.prod(shares(a, b)), x, y),
        "f2_log": math.log(over_pairs(lambda a, b: math.prod(max(s, 2**-52) for s in shares(a, b)), x, y)),
        "f3": over_pairs(lambda a, b: min(inside(np.r_[p, q], p, q).mean() for p, q in zip(a.T, b.T)), x, y),
        "f4": over_pairs(lambda a, b: sum(f4_rows(a, b)) / (len(a) + len(b)), x, y),
        "l1": l1,
        "l2": l2,
        "t2": m / n,
        "t3": components(x) / n,
        "t4": components(x) / m,
        "c1": 1 + sum(c / n * math.log(c / n) for c in counts) / math.log(k),
        "c2": 1 - 1 / ((k - 1) / k * sum(c / (n - c) for c in counts)),
    }


def by_class(x, y):
    scores = {c: l1_l2(svm(x[y == c], x[y != c])(x[y == c])) for c in np.unique(y).tolist()}
    return {
        "f2": over_rivals(lambda a, b: math.prod(shares(a, b, own=True)), x, y),
        "f3": over_rivals(lambda a, b: min(inside(p, p, q).mean() for p, q in zip(a.T, b.T)), x, y),
        "f4": over_rivals(lambda a, b: f4_rows(a, b)[0] / len(a), x, y),
        "l1": {c: score[0] for c, score in scores.items()},
        "l2": {c: score[1] for c, score in scores.items()},
    }
