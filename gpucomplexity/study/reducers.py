"""PCA, FastICA, random projection and tree selection, in the array API."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from gpucomplexity_backends import Array, Backend, to_host, transposed

from ..data.sparsity import MAX_CELLS
from ..errors import InputError

VARIANCE_KEPT = 0.95
ICA_STARTS, ICA_TURNS, ICA_TOLERANCE = 5, 200, 1e-4
ICA_SOURCES = 50
"""An iteration of FastICA is cubic in the sources, so a wider table is first cut to its leading components."""
TRIALS = 10
"""Random projections that the error curve is drawn for."""
GRAM_WIDTH, GRAM_BLOCK = 512, 512
"""From so many features, a frame of at most half as many vectors is made orthonormal in blocks of so many."""

Curves = dict[str, np.ndarray]
"""Values for k = 1, 2, ...; an "error" is the mean squared difference of a cell from its reconstruction."""


class Axes(NamedTuple):
    """The singular value decomposition of centred points."""

    mean: Array
    lengths: np.ndarray
    directions: Array
    rank: int
    """How many of the lengths are more than rounding error."""
    rows: int

    def errors(self, parts: np.ndarray) -> np.ndarray:
        """The reconstruction error that is left after each prefix of uncorrelated parts with these sums of squares."""
        left = np.append(np.cumsum(parts[::-1])[::-1][1:], 0.0)
        return left / (self.rows * self.mean.shape[0])


class Linear(NamedTuple):
    """A linear reduction: ``(points - mean) @ components.T``, and back by ``reduced @ mixing + mean``."""

    mean: Array
    components: Array
    mixing: Array
    curves: Curves

    def transform(self, backend: Backend, points: Array) -> Array:
        return (points - self.mean) @ backend.xp.matrix_transpose(self.components)


class Chosen(NamedTuple):
    """A selection of features. `ranking` holds them all, the most important first."""

    ranking: np.ndarray
    size: int
    curves: Curves

    def transform(self, backend: Backend, points: Array) -> Array:
        return backend.xp.take(points, backend.asarray(self.ranking[: self.size]), axis=1)


class Projected(NamedTuple):
    """Given rows under a random projection. Its matrix, which may be far larger than they are, is not kept."""

    view: Array
    curves: Curves


def elbow(curve: np.ndarray) -> int:
    """The elbow of a curve: how many points lead up to the one farthest from its chord; all if it is straight."""
    gaps = np.abs(curve - np.linspace(curve[0], curve[-1], len(curve)))
    return int(gaps.argmax()) + 1 if gaps.max() > 1e-12 * np.abs(curve).max() else len(curve)


def mean_of(backend: Backend, points: Array) -> Array:
    """The mean row, as `principal_axes` has it: a constant column's is exactly its value."""
    return points[0, :] + backend.xp.mean(points - points[:1, :], axis=0)


def principal_axes(backend: Backend, points: Array) -> Axes:
    """The axes of (rows, features) `points`, each with the sign that makes its largest entry positive."""
    xp, n = backend.xp, points.shape[0]
    shifted = points - points[:1, :]  # makes a constant column exactly zero
    shift = xp.mean(shifted, axis=0)
    _, lengths, directions = xp.linalg.svd(shifted - shift, full_matrices=False)
    lengths = to_host(lengths)
    varying = xp.where(xp.any(shifted != 0, axis=0), points[0, :] + shift, 0.0)
    noise = 1e-10 * lengths[0] + 1e-15 * math.sqrt(n) * float(xp.max(xp.abs(varying)))
    directions = directions * _signs(backend, directions)
    return Axes(points[0, :] + shift, lengths, directions, max(1, int(np.sum(lengths > noise))), n)


def _signs(backend: Backend, vectors: Array) -> Array:
    """(vectors, 1): the signs that make the largest entry of each positive. The first of equals decides."""
    xp = backend.xp
    level = xp.abs(vectors) >= (1 - 1e-9) * xp.max(xp.abs(vectors), axis=1, keepdims=True)
    return xp.sign(xp.take_along_axis(vectors, xp.argmax(xp.astype(level, xp.int8), axis=1, keepdims=True), axis=1))


def pca(axes: Axes, size: int | None = None) -> Linear:
    """Principal component analysis: the leading `size` axes, by default the fewest with VARIANCE_KEPT."""
    squares = axes.lengths**2
    share = squares / (squares.sum() or 1.0)
    curves = {"variance": share, "cumulative": np.cumsum(share), "error": axes.errors(squares)}
    size = size or min(axes.rank, int(np.searchsorted(curves["cumulative"], VARIANCE_KEPT - 1e-12)) + 1)
    components = axes.directions[: min(size, len(share)), :]
    return Linear(axes.mean, components, components, curves)


def ica(
    backend: Backend,
    points: Array,
    axes: Axes,
    steps: np.ndarray,
    size: int | None,
    seed: int,
    starts: int = ICA_STARTS,
) -> tuple[Linear, int]:
    """FastICA (Hyvärinen) from several starts: the result that is least Gaussian, and its iterations.

    `steps` are the `relative_steps` of the points before any scaling.
    """
    xp, count = backend.xp, min(_rank_above_rounding(backend, points, axes, steps), max(ICA_SOURCES, size or 0))
    deviations = backend.asarray((axes.lengths[:count, None] if axes.lengths[0] else np.ones((1, 1))) / axes.rows**0.5)
    whitening = axes.directions[:count, :] / deviations
    white = whitening @ xp.matrix_transpose(points - axes.mean)
    guesses = np.random.default_rng(seed).standard_normal((starts, count, count))
    runs = backend.workers.map(lambda guess: _unmix(backend, white, backend.asarray(guess)), list(guesses))
    rotation, kurtosis, _, turns = max(runs, key=lambda run: run.contrast)
    mixing = rotation @ (axes.directions[:count, :] * deviations)
    signs = _signs(backend, mixing)
    parts = np.append(to_host(xp.sum(mixing * mixing, axis=1)) * axes.rows, np.sum(axes.lengths[count:] ** 2))
    mean_kurtosis = np.mean([np.abs(run.kurtosis) for run in runs], axis=0)
    curves = {"mean kurtosis": mean_kurtosis, "kurtosis": kurtosis, "error": axes.errors(parts)[:count]}
    size = min(size or elbow(mean_kurtosis), count)
    return Linear(axes.mean, (signs * (rotation @ whitening))[:size, :], (signs * mixing)[:size, :], curves), turns


def _rank_above_rounding(backend: Backend, points: Array, axes: Axes, steps: np.ndarray) -> int:
    """The number of axes up to the last that holds more than the input's rounding error, which whitening would blow up.

    Rounding to a step adds a deviation of 0.29 steps, so an axis needs twice that.
    """
    xp = backend.xp
    errors = axes.directions[: axes.rank, :] * (
        backend.asarray(steps) * (xp.max(points, axis=0) - xp.min(points, axis=0))
    )
    noise = 0.58 * math.sqrt(axes.rows) * to_host(xp.linalg.vector_norm(errors, axis=1))
    return 1 + int(np.flatnonzero(axes.lengths[: axes.rank] > noise).max(initial=0))


class _Unmixed(NamedTuple):
    """One run of FastICA, with its sources in order of absolute kurtosis."""

    rotation: Array
    kurtosis: np.ndarray
    contrast: float
    turns: int


def _unmix(backend: Backend, white: Array, guess: Array) -> _Unmixed:
    """Hyvärinen's symmetric fixed-point iteration with the log cosh contrast, on (sources, rows)."""
    xp, n = backend.xp, white.shape[1]

    def orthogonal(matrix: Array) -> Array:
        left, _, right = xp.linalg.svd(matrix)
        return left @ right

    rotation, turns, change = orthogonal(guess), 0, math.inf
    while turns < ICA_TURNS and change >= ICA_TOLERANCE:
        backend.workers.check()
        slope, before = xp.tanh(rotation @ white), rotation
        bend = n - xp.vecdot(slope, slope)
        rotation = orthogonal(slope @ xp.matrix_transpose(white) - bend[:, None] * rotation)
        turns, change = turns + 1, float(xp.max(1 - xp.abs(xp.vecdot(rotation, before))))
    sources = rotation @ white
    squares = sources * sources
    kurtosis = to_host(xp.vecdot(squares, squares)) / n - 3
    gaussian = 0.374567207491438 + math.log(2)  # the mean of log(2 cosh) over a standard normal
    contrast = float(xp.sum((xp.mean(xp.logaddexp(sources, -sources), axis=1) - gaussian) ** 2))
    order = np.argsort(-np.abs(kurtosis), kind="stable")
    return _Unmixed(xp.take(rotation, backend.asarray(order), axis=0), kurtosis[order], contrast, turns)


def projection_size(width: int, size: int | None) -> int:
    """The dimension of a random projection of `width` features, if its matrix is within the limit."""
    size = min(size or -(-width // 2), width)
    if width * size > MAX_CELLS // 2:
        raise InputError(
            f"a random projection of {width:,} features to {size:,} has too many cells, and the limit is "
            f"{MAX_CELLS // 2:,}; ask for at most {MAX_CELLS // 2 // width:,} dimensions"
        )
    return size


def projection(backend: Backend, mean: Array, size: int | None, seed: int) -> Linear:
    """Gaussian random projection (Johnson and Lindenstrauss), with the matrix made orthonormal."""
    width = mean.shape[0]
    components = _frame(backend, projection_size(width, size), width, seed, 0)
    return Linear(mean, components, components, {})


def projected(backend: Backend, tables: Sequence[Array], size: int | None, seed: int) -> list[Array]:
    """Each of some centred tables under `projection`. Those of one width share the work on its matrix."""
    xp, width, ends = backend.xp, tables[0].shape[1], [0, *accumulate(table.shape[0] for table in tables)]
    if any(table.shape[1] != width for table in tables):
        return [projected(backend, [table], size, seed)[0] for table in tables]
    size = projection_size(width, size)
    if _is_well_conditioned(size, width) and size + ends[-1] <= width:
        views = _by_cholesky(backend, tables, ends, size, seed)
        return [views[first:stop, :] for first, stop in pairwise(ends)]
    frame = xp.matrix_transpose(_frame(backend, size, width, seed, 0))
    return [table @ frame for table in tables]


def _by_cholesky(backend: Backend, tables: Sequence[Array], ends: list[int], size: int, seed: int) -> Array:
    """(all rows, size): few wide rows, projected without the orthonormal matrix, in about half the products.

    With the Gaussian matrix G = R'Q and the points P, the Cholesky factor of the Gram matrix of [G; P] begins with the
    rows [R, QP']. Those are found block by block, each in the place of the rows of G that it has used up.
    """
    xp, n, width = backend.xp, ends[-1], tables[0].shape[1]
    stacked, rng = xp.empty((size + n, width), dtype=xp.float64, device=backend.device), _generator(seed, 0)
    for first, stop in backend.workers.pieces(size, GRAM_BLOCK):
        stacked[first:stop, :] = backend.asarray(rng.standard_normal((stop - first, width)))
    for table, (first, stop) in zip(tables, pairwise(ends)):
        stacked[size + first : size + stop, :] = table
    for first, stop in backend.workers.pieces(size, GRAM_BLOCK):
        panel = stacked[first:stop, :] @ xp.matrix_transpose(stacked[first:, :])
        if first:
            panel -= xp.matrix_transpose(stacked[:first, first:stop]) @ stacked[:first, first : size + n]
        stacked[first:stop, first : size + n] = xp.linalg.inv(xp.linalg.cholesky(panel[:, : stop - first])) @ panel
    return xp.asarray(transposed(xp, stacked[:size, size : size + n]), copy=True)


def projection_curves(backend: Backend, axes: Axes, seed: int) -> Curves:
    """The error for every k up to the number of features, in each trial.

    With fewer rows than features, the square matrix is never formed: seen from the span of the rows it is
    itself a random frame, which is drawn instead. Otherwise the first trial is the view's own matrix.
    """
    xp, (count, width) = backend.xp, axes.directions.shape
    curves = {}
    for trial in range(TRIALS):
        frame = _frame(backend, count, width, seed, trial)
        cosines = axes.directions @ xp.matrix_transpose(frame) if count == width else frame
        curves[f"trial {trial + 1}"] = axes.errors(to_host(backend.asarray(axes.lengths**2) @ (cosines * cosines)))
    return {"mean error": np.mean(list(curves.values()), axis=0)} | curves


def _generator(seed: int, trial: int) -> np.random.Generator:
    return np.random.default_rng([seed, trial, 1])


def _is_well_conditioned(count: int, width: int) -> bool:
    """Whether such a Gaussian matrix surely has a condition number of about 6 at most, so that Cholesky QR is exact."""
    return width >= GRAM_WIDTH and 2 * count <= width + 1


def _frame(backend: Backend, count: int, width: int, seed: int, trial: int) -> Array:
    """(count, width) orthonormal vectors, by QR of a Gaussian matrix. Fewer of them are the first of more."""
    xp = backend.xp
    backend.workers.check()
    gaussian = backend.asarray(_generator(seed, trial).standard_normal((count, width)))
    if not _is_well_conditioned(count, width):
        q, r = xp.linalg.qr(xp.matrix_transpose(gaussian))
        return xp.matrix_transpose(q * xp.sign(xp.linalg.diagonal(r)))
    for first, stop in backend.workers.pieces(count, GRAM_BLOCK):  # block Gram-Schmidt with Cholesky QR, in place
        block, before = gaussian[first:stop, :], gaussian[:first, :]
        if first:
            block = block - (block @ xp.matrix_transpose(before)) @ before
        gaussian[first:stop, :] = xp.linalg.inv(xp.linalg.cholesky(block @ xp.matrix_transpose(block))) @ block
    return gaussian


def tree_selection(points: np.ndarray, labels: np.ndarray, size: int | None, seed: int) -> Chosen:
    """Feature selection by Gini importance in a fully grown CART tree (Breiman and others)."""
    from sklearn.tree import DecisionTreeClassifier

    # A split depends on the order of a column's values alone, which the tree's float32 could not always keep.
    ranks = np.stack([np.unique(column, return_inverse=True)[1].astype(np.float32) for column in points.T])
    tree = DecisionTreeClassifier(random_state=seed % 2**32)
    importance = _interruptible(lambda: tree.fit(ranks.T, labels)).feature_importances_
    ranking = np.argsort(-importance, kind="stable")
    size = min(size or elbow(importance[ranking]), len(ranking))
    left = np.append(np.cumsum(points.var(axis=0)[ranking][::-1])[::-1][1:], 0.0) / len(ranking)
    return Chosen(ranking, size, {"importance": importance[ranking], "error": left})


def _interruptible(work: Callable[[], Any]) -> Any:
    """`work()` on another thread, since compiled code does not hear Ctrl-C. Interrupted, it is left to end unused."""
    outcome: Future = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    (thread := threading.Thread(target=run, daemon=True)).start()
    while thread.is_alive():
        thread.join(0.1)
    return outcome.result()
