"""Where gpucomplexity runs: the backend selector and the batched primitives.

Nothing here knows of measures, and importing it loads neither Numba nor CuPy.
"""

from .algorithms.diameter import diameter, farthest_friend
from .algorithms.kmeans import Clustering, kmeans
from .algorithms.ordering import canonical_rows
from .algorithms.radius_counts import UniqueLabelledPoints, length_of
from .algorithms.set_cover import cover_by_gain, cover_by_size
from .arrays import pick, reduce_rows, tiles, to_host, transposed
from .devices import on_device
from .lazy_points import LazyPoints, in_memory, read_rows, select_rows
from .protocol import Array, Backend, Edges, NeighbourIndex, Neighbours, Norm, Rows
from .selector import BACKENDS, BackendError, BackendInfo, Cost, backend_info, select_backend

__all__ = [
    "BACKENDS",
    "Array",
    "Backend",
    "BackendError",
    "BackendInfo",
    "Clustering",
    "Cost",
    "Edges",
    "LazyPoints",
    "NeighbourIndex",
    "Neighbours",
    "Norm",
    "Rows",
    "UniqueLabelledPoints",
    "backend_info",
    "canonical_rows",
    "cover_by_gain",
    "cover_by_size",
    "diameter",
    "farthest_friend",
    "in_memory",
    "kmeans",
    "length_of",
    "on_device",
    "pick",
    "read_rows",
    "reduce_rows",
    "select_backend",
    "select_rows",
    "tiles",
    "to_host",
    "transposed",
]
