"""Small jobs that reach every CUDA kernel, and on which a GPU must give the portable backend's answers.

A check takes a backend and a form of distance, and returns its answers by name. On the GPU it may lower the
backend's thresholds, to reach on a small table the kernels that serve large ones.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..algorithms.diameter import diameter, farthest_friend
from ..algorithms.kmeans import kmeans
from ..algorithms.kth_distance import kth_distances
from ..algorithms.lanczos import leading_eigenpairs
from ..algorithms.ordering import canonical_rows
from ..algorithms.radius_counts import UniqueLabelledPoints, length_of
from ..algorithms.set_cover import cover_by_gain, cover_by_size
from ..arrays import to_host
from ..compiled.float32_filter import CAPPED_SQUARES
from ..lazy_points import LazyPoints
from ..portable import PortableBackend
from ..protocol import Array, Norm, Rows

Answers = dict[str, Array]
TOLERANCE = 1e-7
"""For answers whose name ends in "~", which are rounded in another order on a GPU. All others must be equal."""
WIDE = 35
"""Features: more than any kernel holds in shared memory at a time."""


class Check(NamedTuple):
    run: Callable[[Any, int], Answers]
    modules: tuple[str, ...]
    """The files of `compiled` and `cuda` whose kernels it answers for."""
    n_forms: int


CHECKS: dict[str, Check] = {}


def _check(modules: str = "", n_forms: int = 1) -> Callable[[Callable], Callable]:
    def declare(function: Callable) -> Callable:
        name = function.__name__[1:]
        CHECKS[name] = Check(function, (name, *modules.split()), n_forms)
        return function

    return declare


def check_of(kernel: Callable) -> str:
    """The name of the check that answers for a kernel."""
    module = kernel.__module__.rpartition(".")[2]
    return next(name for name, check in CHECKS.items() if module in check.modules)


def differences(backend: Any, check: Callable[[Any, int], Answers], form: int) -> list[str]:
    """The names of the answers that `backend` gets wrong."""
    expected, wrong = check(PortableBackend(np, "cpu", 1 << 26, 1), form), []
    for name, answer in check(backend, form).items():
        found, tolerance = to_host(answer), TOLERANCE * name.endswith("~")
        if found.shape != expected[name].shape or not np.allclose(found, expected[name], tolerance, tolerance):
            wrong.append(name.rstrip("~"))
    return wrong


def _table(backend: Any, n: int = 150, d: int = 3) -> tuple[Array, Array]:
    """Two subsets: one on a coarse grid, with ties and duplicates, and one without."""
    rng = np.random.default_rng(0)
    points = np.stack([rng.integers(0, 7, (n, d)) / 7, rng.normal(size=(n, d))])
    return backend.asarray(points), backend.asarray(rng.integers(0, 3, (2, n)))


def _space(backend: Any, form: int, n: int = 150, d: int = 3) -> tuple[Rows, Norm]:
    caps = backend.asarray(np.tile([0.5] + [np.inf] * (d - 1), (2, 1))) if form & CAPPED_SQUARES else None
    return canonical_rows(backend, *_table(backend, n, d)), Norm(1 if form & 1 else 2, caps)


def _searches(backend: Any, form: int, tree: bool, d: int) -> Answers:
    """A spanning tree of few rows, and a few queries among enough for two descents and long lists."""
    backend.prefers_tree = lambda rows, features: tree
    index = backend.neighbour_index(*_space(backend, form, 80))
    edges = index.spanning_tree()
    u, v, length = map(to_host, edges)
    root = to_host(index.components(edges, edges.distance < 0.1))
    rows, norm = _space(backend, form, 2100, d)
    nearest = backend.neighbour_index(rows, norm).query(rows.points[:, :6, :] * 0.9, 40, rows.labels[:, :6])
    return {
        "spanning tree": np.sort(np.minimum(u, v) << 32 | np.maximum(u, v)),
        "spanning tree's length": np.sort(length),
        "components": root[:, :, None] == root[:, None, :],
        "nearest rows": nearest.index,
        "nearest distance": nearest.distance,
    }


@_check()
def _libraries(backend: Any, form: int) -> Answers:
    xp, points = backend.xp, _table(backend)[0]
    square = xp.matrix_transpose(points) @ points
    return {
        "matrix product~": square,
        "linear solution~": xp.linalg.solve(square, square * square),
        "Cholesky factor~": xp.linalg.cholesky(square),
        "eigenvalues~": xp.linalg.eigvalsh(square),
        "singular values~": xp.linalg.svd(points, full_matrices=False)[1],
        "sort": xp.argsort(points[:, :, 0], axis=1, stable=True),
    }


@_check("bincount", n_forms=3)
def _take_rows(backend: Any, form: int) -> Answers:
    points, labels = _table(backend)
    values = backend.xp.astype(points > 0.3 if form == 2 else points, ("float64", "float32", "bool")[form])
    return {"gather": backend.take_rows(values, labels), "count": backend.bincount(labels, 2)}


@_check()
def _sums(backend: Any, form: int) -> Answers:
    rng = np.random.default_rng(0)
    values = backend.asarray(rng.normal(size=(2, 300)) * 10.0 ** rng.integers(-3, 3, (2, 300)))
    weighted = backend.weighted_bincount(_table(backend, 300)[1], values, 3)
    return {"pairwise sum": backend.tree_sum(values), "exact sum": backend.exact_sum(values), "class sum~": weighted}


@_check()
def _sort_rows(backend: Any, form: int) -> Answers:
    return dict(zip(("order of rows", "duplicates"), backend.sort_rows(*_table(backend, 1100))))


@_check("refine boruvka union_find neighbour_index unique_points float32_filter", n_forms=5)
def _brute_search(backend: Any, form: int) -> Answers:
    """The fifth form is that of `product_search`."""
    backend.wide_features, backend.product_side = 0 if form == 4 else 64, 512
    return _searches(backend, form & 3, tree=False, d=WIDE)


@_check()
def _block_search(backend: Any, form: int) -> Answers:
    backend.search_rows = lambda *_: 80
    points, labels = _table(backend, 100)
    rows = canonical_rows(backend, points[:1, ...], labels[:1, ...])
    lazy = LazyPoints(lambda _, at: backend.take_rows(rows.points, at[None, :]), backend.arange(100), points.shape[2])
    nearest = backend.neighbour_index(rows._replace(points=lazy), Norm()).nearest(4)
    return {"nearest rows in blocks": nearest.index, "nearest distance in blocks": nearest.distance}


@_check("kdtree", n_forms=4)
def _tree_search(backend: Any, form: int) -> Answers:
    return _searches(backend, form, tree=True, d=3)


@_check(n_forms=4)
def _distances(backend: Any, form: int) -> Answers:
    rows, norm = _space(backend, form, d=WIDE)
    return {"diameter": diameter(backend, rows, norm), "farthest friend": farthest_friend(backend, rows, norm)}


@_check("set_cover touching_radii", n_forms=4)
def _radius_reduce(backend: Any, form: int) -> Answers:
    backend.min_field = 16
    rows, norm = _space(backend, form, d=2)
    index = backend.neighbour_index(rows, norm)
    unique, enemy = UniqueLabelledPoints(backend, index, rows.labels), index.nearest_enemy(rows.labels)
    radius = length_of(backend.xp, enemy.distance, norm)
    sizes = unique.count_within(radius)
    return {
        "nearest enemy": enemy.index,
        "local sets": sizes,
        "touching radii": backend.touching_radii(enemy.index, radius),
        "cover by gain": cover_by_gain(unique, radius),
        "cover by size": cover_by_size(unique, radius, sizes),
    }


@_check("draw_seeds")
def _lloyd(backend: Any, form: int) -> Answers:
    points = _table(backend, 300)[0]
    in_one_block = kmeans(backend, points, 3, n_init=2)
    backend.block_work = 1
    return {"k-means": in_one_block.labels, "k-means' inertia": kmeans(backend, points, 5, n_init=1).inertia}


@_check()
def _overlap_counts(backend: Any, form: int) -> Answers:
    points, labels = _table(backend, 40)
    return {"class overlap": backend.overlap_counts(backend.xp.matrix_transpose(points).copy(), labels, 4)}


def _two_classes(backend: Any) -> tuple[Array, Array]:
    points, labels = map(to_host, _table(backend, 160))
    return backend.asarray((points + labels[:, :, None] / 3).transpose(0, 2, 1).copy()), backend.asarray(labels - 1.0)


@_check()
def _residual_overlap(backend: Any, form: int) -> Answers:
    return {"residual overlap": backend.residual_overlap(*_two_classes(backend))}


@_check()
def _svm(backend: Any, form: int) -> Answers:
    columns, signs = _two_classes(backend)
    design = backend.xp.concat([columns * signs[:, None, :], signs[:, None, :]], axis=1)
    return {"support vector machine~": backend.solve_svm(design, backend.full((2, 1, 1), 1e-12))[:, :-1]}


@_check()
def _kth_distance(backend: Any, form: int) -> Answers:
    return dict(zip(("k-th distance", "k-th tie"), kth_distances(backend, _table(backend)[0], Norm(), 9)))


@_check("lanczos")
def _graph_components(backend: Any, form: int) -> Answers:
    weights = np.random.default_rng(0).random((2, 70, 70))
    weights += weights.transpose(0, 2, 1)
    values, vectors = leading_eigenpairs(backend, backend.asarray(weights))
    components = backend.graph_components(backend.asarray(weights < 0.2))
    return {"graph components": components, "eigenvalue~": values, "eigenvector~": vectors}


@_check()
def _group_distances(backend: Any, form: int) -> Answers:
    points, labels = _table(backend)
    return dict(zip(("own group's distance~", "other group's distance~"), backend.group_distances(points[1], labels)))
