"""Seeded tables of the kinds that break distance code."""

import numpy as np

KINDS = {
    "plain": lambda rng, n, d: rng.normal(size=(n, d)),
    "tied": lambda rng, n, d: rng.integers(0, 5, (n, d)).astype(float),
    "bits": lambda rng, n, d: rng.integers(0, 2, (n, d)).astype(float),
    "nearly_tied": lambda rng, n, d: rng.integers(0, 4, (n, d)) / 3 + rng.integers(0, 3, (n, d)) * 1e-11,
    "duplicated": lambda rng, n, d: rng.normal(size=(n // 2 + 1, d))[rng.integers(0, n // 2 + 1, n)],
    "offset": lambda rng, n, d: 1e8 + rng.normal(size=(n, d)),
    "far_clusters": lambda rng, n, d: rng.normal(size=(n, d)) + 1e7 * rng.integers(0, 3, (n, 1)),
    "badly_scaled": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-9, 9, d),
    "outlier": lambda rng, n, d: rng.normal(size=(n, d)) + 1e30 * (np.arange(n) == n // 2)[:, None],
    "constant": lambda rng, n, d: np.full((n, d), 7.0),
}


def sample(kind, n, d, seed=0, classes=3):
    """A table whose labels follow its first column loosely, and in which each class occurs."""
    rng = np.random.default_rng(seed)
    x = KINDS[kind](rng, n, d)
    y = np.argsort(np.argsort(x[:, 0])) * classes // n
    noisy = rng.random(n) < 0.2
    y[noisy] = rng.permutation(y[noisy])
    return x, y
