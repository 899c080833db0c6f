"""A GPU counts as usable only once its kernels have given the host's answers."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ..algorithms.diameter import diameter
from ..algorithms.kmeans import kmeans
from ..algorithms.ordering import canonical_rows
from ..arrays import to_host
from ..portable import PortableBackend
from ..protocol import Backend, Norm


def check_against_host(backend: Backend, rows: int = 150) -> None:
    expected = _answers(PortableBackend(np, "cpu", 1 << 26, 1), rows)
    by_tree: Any = copy.copy(backend)
    by_tree.prefers_tree = lambda rows, features: True
    for variant in (backend, by_tree):
        for name, found in _answers(variant, rows).items():
            if not np.array_equal(found, expected[name]):
                raise RuntimeError(f"its {name} differs from the CPU's on a test table")


def _answers(backend: Backend, n: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    points, labels = rng.integers(0, 7, (2, n, 3)) / 7, rng.integers(0, 2, (2, n))
    rows = canonical_rows(backend, backend.asarray(points), backend.asarray(labels))
    neighbour_index = backend.neighbour_index(rows, Norm())
    u, v, length = map(to_host, neighbour_index.spanning_tree())
    return {
        "spanning tree": np.sort(np.minimum(u, v) * n + np.maximum(u, v)),
        "distance": np.sort(length),
        "nearest enemy": to_host(neighbour_index.nearest_enemy(rows.labels).index),
        "diameter": to_host(diameter(backend, rows, Norm())),
        "k-means": to_host(kmeans(backend, rows.points, 3, n_init=2).labels),
    }
