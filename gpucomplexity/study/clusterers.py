"""k-means, and Gaussian mixtures by expectation-maximisation (EM; Dempster, Laird and Rubin), in the array API."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpucomplexity_backends import Array, Backend, Norm, canonical_rows, kmeans, tiles, to_host, transposed
from gpucomplexity_backends.algorithms.kmeans import to_grid

from ..errors import InputError
from .reducers import Linear, pca, principal_axes

REG_COVAR, TOLERANCE, MAX_TURNS = 1e-6, 1e-3, 100
RELATIVE_FLOOR = 1e-11
"""The least ridge, as a share of the variance: more than rounding error takes from a singular covariance."""
MAX_COVARIANCE_CELLS = 100_000_000
HOST_STRIP, DEVICE_STRIP = 1 << 16, 1 << 23
"""Values in a temporary of EM. They are fixed, since they set the order of the sums."""


class Partition(NamedTuple):
    """The result of k-means."""

    labels: Array
    centres: Array
    inertia: float
    turns: int


class Mixture(NamedTuple):
    """A Gaussian mixture: (k,) weights, (k, features) means and (k, features, features) covariances."""

    weights: Array
    means: Array
    covariances: Array


class Canonical:
    """Points in canonical order, in which k-means does not depend on the order that the rows came in."""

    def __init__(self, backend: Backend, points: Array) -> None:
        rows = canonical_rows(backend, points[None, ...], backend.full((1, points.shape[0]), 0, backend.xp.int64))
        self.backend, self.grid, self.back = (
            backend,
            to_grid(backend, rows.points),
            backend.xp.argsort(rows.order[0, :]),
        )

    def kmeans(self, k: int, n_init: int, seed: int, max_iter: int = 300, init: Array | None = None) -> Partition:
        """Lloyd's algorithm from k-means++ seeds, or from the centres `init`. Labels are in the caller's order."""
        init = None if init is None else init[None, ...]
        found = kmeans(self.backend, self.grid, k, n_init=n_init, seed=seed, max_iter=max_iter, init=init)
        labels = self.backend.xp.take(found.labels[0, :], self.back)
        return Partition(labels, found.centres[0, ...], float(found.inertia[0]), int(found.iterations[0]))


def centre_distances(backend: Backend, points: Array, centres: Array) -> Iterator[Array]:
    """Squared distances to each centre, for tile after tile of the rows."""
    xp = backend.xp
    for tile in tiles(backend, points.shape[0], 8 * centres.shape[0]):
        found = backend.distances(centres[None, ...], transposed(xp, points[None, tile, :]), Norm())
        yield xp.matrix_transpose(found[0, ...])


def nearest_centres(backend: Backend, points: Array, centres: Array) -> Array:
    return backend.xp.concat([backend.xp.argmin(tile, axis=1) for tile in centre_distances(backend, points, centres)])


def span_of(backend: Backend, points: Array) -> Linear | None:
    """With more features than rows, coordinates in the span of the rows.

    Outside it every component has the same variance, the regulariser, so the mixture is the same.
    """
    n, d = points.shape
    return pca(principal_axes(backend, points), n) if d > n else None


def refuse_large_mixture(k: int, shape: tuple[int, int], remedy: str) -> None:
    """Refuse `k` components for (rows, features) points if their covariances would be past the limit."""
    if k * min(shape) ** 2 > MAX_COVARIANCE_CELLS:
        raise InputError(
            f"a mixture of {k:,} Gaussians in {min(shape):,} dimensions is too large, as its covariances may have "
            f"{MAX_COVARIANCE_CELLS:,} cells; {remedy}"
        )


def fit_mixture(
    backend: Backend,
    columns: Array,
    labels: Array,
    centres: Array,
    reg_covar: float = REG_COVAR,
    tolerance: float = TOLERANCE,
    max_turns: int = MAX_TURNS,
) -> tuple[Mixture, int, bool]:
    """EM on (features, rows), from a partition and points near its means. Also its steps, and if it settled."""
    xp, (k, _), n = backend.xp, centres.shape, columns.shape[1]
    moments = _Moments(backend, centres)
    for strip, offsets in _offsets(backend, columns, centres):
        moments.add(offsets, xp.astype(labels[strip] == backend.arange(k)[:, None], xp.float64))
    mixture, before = moments.mixture(reg_covar), -math.inf
    for turn in range(1, max_turns + 1):
        moments, total = _Moments(backend, mixture.means), 0.0
        for offsets, shares, density in _expectations(backend, columns, mixture):
            moments.add(offsets, shares)
            total = total + xp.sum(density)
        mixture, likelihood = moments.mixture(reg_covar), float(total) / n
        if abs(likelihood - before) < tolerance:
            return mixture, turn, True
        before = likelihood
    return mixture, max_turns, False


def responsibilities(backend: Backend, columns: Array, mixture: Mixture) -> tuple[Array, Array]:
    """Each component's (k, rows) share of each row, and each row's log density."""
    shares, densities = zip(*(found[1:] for found in _expectations(backend, columns, mixture)))
    return backend.xp.concat(shares, axis=1), backend.xp.concat(densities)


def likeliest(backend: Backend, columns: Array, mixture: Mixture) -> np.ndarray:
    """The likeliest component of each row of (features, rows) `columns`."""
    xp = backend.xp
    return to_host(xp.concat([xp.argmax(shares, axis=0) for _, shares, _ in _expectations(backend, columns, mixture)]))


def _offsets(backend: Backend, columns: Array, means: Array) -> Iterator[tuple[slice, Array]]:
    """(k, features, some rows): differences from each mean, in which no far origin can cancel digits."""
    (k, d), n = means.shape, columns.shape[1]
    step = max(256, (HOST_STRIP if backend.xp is np else DEVICE_STRIP) // (k * d))
    for first in range(0, n, step):
        backend.workers.check()
        strip = slice(first, min(first + step, n))
        yield strip, columns[None, :, strip] - means[:, :, None]


def _expectations(backend: Backend, columns: Array, mixture: Mixture) -> Iterator[tuple[Array, Array, Array]]:
    """The E step, for strip after strip of the rows: their offsets, the components' shares, and the log densities."""
    xp, d = backend.xp, columns.shape[0]
    lower = xp.linalg.cholesky(mixture.covariances)
    whitening, minus_half = xp.linalg.inv(lower), backend.full((1, d), -0.5)
    peak = xp.log(mixture.weights) - xp.sum(xp.log(xp.linalg.diagonal(lower)), axis=1) - d * math.log(2 * math.pi) / 2
    for _, offsets in _offsets(backend, columns, mixture.means):
        white = whitening @ offsets
        white *= white
        logs = (minus_half @ white)[:, 0, :]
        logs += peak[:, None]
        most = xp.max(logs, axis=0)
        logs -= most
        # Smaller shares change no sum, and subnormal numbers are many times slower to work with.
        shares = xp.exp(xp.maximum(logs, -300.0))
        total = xp.sum(shares, axis=0)
        shares /= total
        yield offsets, shares, most + xp.log(total)


class _Moments:
    """The M step's sufficient statistics: weighted sums of the offsets from `origins`, and of their products."""

    def __init__(self, backend: Backend, origins: Array) -> None:
        k, d = origins.shape
        self.backend, self.origins = backend, origins
        self.mass = backend.full((k,), 10 * float(np.finfo(float).eps))  # keeps an empty component defined
        self.first, self.second = backend.full((k, d, 1), 0.0), backend.full((k, d, d), 0.0)

    def add(self, offsets: Array, shares: Array) -> None:
        xp = self.backend.xp
        self.mass += xp.sum(shares, axis=1)
        self.first += offsets @ shares[:, :, None]
        self.second += (offsets * shares[:, None, :]) @ xp.matrix_transpose(offsets)

    def mixture(self, reg_covar: float) -> Mixture:
        xp, mass = self.backend.xp, self.mass[:, None, None]
        shift, second = self.first / mass, self.second / mass
        ridge = xp.maximum(RELATIVE_FLOOR * xp.linalg.diagonal(second), reg_covar)
        identity = xp.eye(shift.shape[1], dtype=xp.float64, device=self.backend.device)
        covariances = second - shift * xp.matrix_transpose(shift) + ridge[:, :, None] * identity
        return Mixture(self.mass / xp.sum(self.mass), self.origins + shift[:, :, 0], covariances)
