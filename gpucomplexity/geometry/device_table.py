"""A checked table on a backend, with what is fitted once for all its subsets."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, Backend, tiles, to_host, transposed

from ..data.dataset import Dataset
from ..data.target import Target
from ..data.validation.arrays import check_dense_size
from .scaling import DENOISED, Scaling, fit_scaling
from .wide import WideRows

WIDE_FEATURES = 32
WIDE_CELLS = 1 << 18
"""A table with at least so many features and cells is wide. It is read row by row in the input's precision, and a
float64 copy of its columns is made only for work that needs one."""


def is_wide(dataset: Dataset) -> bool:
    n, width = dataset.values.shape
    return width >= WIDE_FEATURES and n * width >= WIDE_CELLS and not dataset.is_sparse


class DeviceTable:
    """The table on the device, with its fitted scaling and its sort. Thread-safe."""

    def __init__(self, dataset: Dataset, backend: Backend) -> None:
        self.dataset = dataset
        self.backend = backend
        self.xp = backend.xp
        self.target = Target(dataset.labels, dataset.classes)
        self.is_wide = is_wide(dataset)
        self.subsets_per_column = 1.0
        """How many subsets of the current job hold a column, on average."""
        self._cache: dict[Hashable, Any] = {}
        self._lock = threading.RLock()
        self._fitted_to: DeviceTable | None = None

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """Cache `make()` under a key. Only the first caller computes it, and other threads wait."""
        if key not in self._cache:
            with self._lock:
                if key not in self._cache:
                    self._cache[key] = make()
        return self._cache[key]

    @property
    def columns(self) -> Array:
        """(n_features, n_rows): the columns as dense float64."""

        def make() -> Array:
            if self.dataset.is_sparse:
                check_dense_size(len(self.dataset.rows), len(self.dataset.columns), "the sparse table")
                return self.backend.asarray(self.load().toarray())
            return _columns_of(self.backend, self.values if self.is_wide else self.backend.asarray(self.dataset.values))

        return self.once("columns", make)

    @property
    def values(self) -> Array:
        """(n_rows, n_features) in the precision of the input; C-contiguous, unless that would take a large copy."""

        def make() -> Array:
            values = self.backend.asarray(self.dataset.values)
            if self.xp is np and values.nbytes > self.backend.memory // 8:
                return values
            return self.xp.reshape(self.xp.reshape(values, (-1,)), values.shape)

        return self.once("values", make)

    def load(self) -> Array:
        """(n_features, n_rows): the columns in the cheapest form that all work can read. It may be a view, or CSR."""
        if self.dataset.is_sparse:
            return self.once("by column", self.dataset.values.T.tocsr)
        return self.xp.matrix_transpose(self.values) if self.is_wide else self.columns

    def labels(self, target: Target) -> Array:
        """(n_rows,): a target's codes, on the device."""
        return self.once(target, lambda: self.backend.asarray(target.labels))

    @property
    def is_sorted(self) -> bool:
        """Whether `sort` has been computed already."""
        return "sort" in self._cache

    def sort(self) -> tuple[Array, Array]:
        """Two (1, n_rows) arrays: the order of the rows by content and label, and which differ from the one before."""

        def sort_rows() -> tuple[Array, Array]:
            xp = self.xp
            backend = self.backend
            labels = self.labels(self.target)[None, :]
            if self.dataset.is_sparse:
                from gpucomplexity_backends.sparse import SparseRows

                return SparseRows(self.dataset.values, np.zeros(len(self.dataset.columns))).sort(labels)
            if self.is_wide:
                return WideRows(backend, self.values).sort(labels)
            points = backend.asarray(self.dataset.values, xp.float64) if xp is np else xp.matrix_transpose(self.columns)
            return backend.sort_rows(points[None, ...], labels)

        return self.once("sort", sort_rows)

    def shuffled_target(self, seed: int) -> Target:
        """The labels in a random order, for the baseline."""
        order, is_first = self.sort()
        return self.once(("shuffle", seed), lambda: self.target.shuffled(to_host(order)[0], to_host(is_first)[0], seed))

    def scaling(self, scale: str) -> Scaling:
        """The scaling fitted to this table, or to the one whose `with_rows` made it. See `fit_scaling`."""
        if self._fitted_to is not None:
            return self._fitted_to.scaling(scale)
        if scale == "constants" and (full := self._cache.get("auto")):
            return full.only_constants()
        numeric = self.dataset.levels == 0
        return self.once(scale, lambda: fit_scaling(self.backend, self.load(), numeric, scale, self.dataset.vectors))

    def scaling_for(self, scale: str, metric: str | None) -> Scaling:
        """The scaling that records the exceptions made under these settings. The scale must be one of DENOISED."""
        return self.scaling(scale if scale == "auto" and metric != "cosine" else "constants")

    def scaling_notes(self, scale: str, metric: str | None) -> tuple[str, ...]:
        """Sentences on where these settings depart from plain min-max scaling or z-scores."""
        return self.scaling_for(scale, metric).notes(self.dataset.feature_names) if scale in DENOISED else ()

    def with_rows(self, dataset: Dataset) -> DeviceTable:
        """A table of other rows, from `Dataset.cleaning.transform`, that uses this table's backend and scaling."""
        other = DeviceTable(dataset, self.backend)
        other._fitted_to = self
        return other


def _columns_of(backend: Backend, values: Array) -> Array:
    """The float64 transpose. NumPy transposes a tall table several times faster in strips that stay in the cache."""
    if backend.xp is not np or values.flags.f_contiguous:
        return backend.xp.astype(transposed(backend.xp, values), backend.xp.float64, copy=False)
    columns = np.empty(values.shape[::-1])
    strips = list(tiles(backend, len(values), 32 * values.shape[1]))
    backend.workers.map(lambda strip: np.copyto(columns[:, strip], values[strip].T), strips)
    return columns
