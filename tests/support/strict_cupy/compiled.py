"""A model of which kernels of its own CuPy would compile. It counts each function other than a ufunc as one kernel."""

from itertools import pairwise

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .card import card

READY_MADE = {"zeros", "zeros_like", "matmul", "solve", "cholesky", "eigvalsh", "svd"}
"""The driver or one of NVIDIA's libraries does these."""
COMPILED_WITH_CUB = {"all", "any", "argmax", "argmin", "count_nonzero"}


def elementwise(name, *operands):
    """A kernel for each mix of dtypes, scalars and strided arrays, and each number of axes that cannot be merged."""
    shape = np.broadcast_shapes(*map(np.shape, operands))
    if 0 not in shape:
        views = [np.broadcast_to(a, shape) if isinstance(a, np.ndarray) else None for a in operands]
        note(name, *map(_kind, views), _axes([view for view in views if view is not None]))


def copy(source, target):
    """Between contiguous arrays of one dtype, the driver copies."""
    alike = isinstance(source, np.ndarray) and (source.dtype, source.shape) == (target.dtype, target.shape)
    if not (alike and source.flags.c_contiguous and target.flags.c_contiguous):
        elementwise("copy", source, target)


def call(name, args, options, found):
    """Any other function."""
    arrays = [a for arg in args for a in (arg if type(arg) in (list, tuple) else [arg]) if isinstance(a, np.ndarray)]
    if name in ("ones", "ones_like", "full", "full_like"):
        elementwise("copy", 1, found)
    elif name in ("copy", "reshape", "ravel", "ascontiguousarray"):
        copy(arrays[0], np.empty(arrays[0].shape, found.dtype))
    elif name in COMPILED_WITH_CUB and (block := _cub_block(arrays[0], options.get("axis", (*args, None)[1]))):
        note("CUB", name, _kind(arrays[0]), block)
    elif name not in READY_MADE:
        note(name, *dict.fromkeys((_kind(a), _axes([a])) for a in arrays), str(getattr(found, "dtype", "")))


def note(*signature):
    card.own_kernels.add(signature)


def _kind(array):
    return "scalar" if array is None else array.dtype.name + " strided" * (not array.flags.c_contiguous)


def _axes(arrays):
    shape = arrays[0].shape
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    apart = [any(a.strides[i] != a.strides[j] * shape[j] for a in arrays) for i, j in pairwise(axes)]
    return 1 + sum(apart) if shape else 0


def _cub_block(array, axis):
    """The size of CUB's block, if the values of each result lie together in a contiguous array."""
    every = tuple(range(array.ndim))
    axes = every if axis is None else tuple(sorted(normalize_axis_tuple(axis, array.ndim)))
    if array.flags.f_contiguous:
        together = axes == every[: len(axes)]
    else:
        together = array.flags.c_contiguous and axes == every[array.ndim - len(axes) :]
    length = int(np.prod([array.shape[at] for at in axes]))
    return together and min(512, max(32, 1 << ((length - 1) // 4).bit_length()))
