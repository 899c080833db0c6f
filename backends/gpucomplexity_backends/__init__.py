"""Where gpucomplexity runs: the backend selector and the batched primitives.

Nothing here knows of measures, and importing it loads neither Numba nor CuPy.
"""

from .arrays import exact_sum, pick, take_rows, tiles, to_host, transposed, tree_sum
from .balls import Spots, length_of
from .canonical import Rows, canonical_rows
from .covers import cover_by_gain, cover_by_size
from .extent import diameter, farthest_friend
from .kmeans import Clustering, kmeans
from .protocol import Array, Backend, Cloud, Edges, Neighbours, Norm
from .selector import BACKENDS, BackendError, BackendInfo, backend_info, select_backend

__all__ = [
    "BACKENDS",
    "Array",
    "Backend",
    "BackendError",
    "BackendInfo",
    "Cloud",
    "Clustering",
    "Edges",
    "Neighbours",
    "Norm",
    "Rows",
    "Spots",
    "backend_info",
    "canonical_rows",
    "cover_by_gain",
    "cover_by_size",
    "diameter",
    "exact_sum",
    "farthest_friend",
    "kmeans",
    "length_of",
    "pick",
    "select_backend",
    "take_rows",
    "tiles",
    "to_host",
    "transposed",
    "tree_sum",
]
