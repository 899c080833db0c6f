"""From any array-like to an array, leaving one that is on a device where it is."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from gpucomplexity_backends.selector import namespace

from ...errors import InputError
from ..memory import check_memory
from ..sparsity import is_sparse
from .blocks import ColumnBlocks
from .cells import is_instance
from .floats import exact_type

DENSE_CELL_BYTES = 24
"""A cell of a float64 table, and of two working copies."""


def check_dense_size(n_rows: int, n_columns: int, what: str) -> None:
    """Refuse a sparse table whose dense form does not fit in memory."""
    check_memory(
        n_rows * n_columns * DENSE_CELL_BYTES,
        f"{what} would be {n_rows:,} x {n_columns:,} once dense, which",
        "sample the rows, or reduce the features first (TruncatedSVD does)",
    )


def as_array(data: Any, what: str) -> Any:
    """A NumPy array, or the caller's own array if it belongs to another array-API library."""
    if type(data) is np.ndarray:
        return data
    if is_instance(data, "numpy.ma", "MaskedArray"):
        plain = np.asarray(data)
        return np.where(np.ma.getmaskarray(data), np.nan if plain.dtype.kind in "iuf" else None, plain)  # type: ignore[arg-type]
    if is_instance(data, "scipy.sparse", "spmatrix", "sparray"):
        check_dense_size(data.shape[0], data.shape[1] if data.ndim > 1 else 1, f"the sparse {what}")
        return (data.astype(np.float64) if data.dtype.kind in "iuf" else data).toarray()
    if is_instance(data, "torch", "Tensor"):
        return _from_torch(data.detach(), what)
    if is_instance(data, "cupy", "ndarray") or _computes_in_place(data):
        return data
    is_text = isinstance(data, list | tuple) and data and isinstance(data[0], str)
    try:
        array = np.asarray(data, dtype=object if is_text else None)  # else each text takes the room of the longest
    except ValueError:
        raise InputError(f"the rows of {what} differ in length; give each the same number of values") from None
    if array.ndim == 0:
        raise InputError(f"{what} must be an array, a list or a data frame, not {type(data).__name__}")
    # NumPy turns the numbers and gaps of a mixed list into text.
    return np.array(data, dtype=object) if array.dtype.kind in "US" else array


def _computes_in_place(data: Any) -> bool:
    """Whether `data` is of another array-API library that can do our work: in float64, on arrays that can change.

    JAX's arrays cannot change, and by default it has no 64-bit types.
    """
    if not hasattr(data, "__array_namespace__") or isinstance(data, np.ndarray | np.generic):
        return False
    info = getattr(data.__array_namespace__(), "__array_namespace_info__", None)
    has_float64 = info is None or "float64" in info().dtypes(device=data.device)
    return has_float64 and not is_instance(data, "jax", "Array")


def _from_torch(tensor: Any, what: str) -> Any:
    """A dense tensor as NumPy, or as CuPy if it is on a GPU."""
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided:
        check_dense_size(len(tensor), tensor.shape[1:].numel(), f"the sparse {what}")
        tensor = tensor.to_dense()
    if tensor.is_floating_point() and tensor.element_size() < 4 and tensor.dtype != torch.float16:
        tensor = tensor.float()  # NumPy and CuPy lack bfloat16.
    if not tensor.is_cuda:
        return tensor.numpy(force=True)
    try:
        import cupy
    except ImportError:
        raise InputError(
            f"{what} is on the GPU, which needs CuPy; install gpucomplexity[cuda12] or "
            f"gpucomplexity[cuda13], or pass {what}.cpu()"
        ) from None
    return cupy.from_dlpack(tensor)


def take(values: Any, chosen: Any, axis: int) -> Any:
    """The rows or columns at ascending host positions, without a copy if that is all of them."""
    if isinstance(values, ColumnBlocks):
        return values.take(chosen)
    if len(chosen) == values.shape[axis]:
        return values
    xp = np if is_sparse(values) else namespace(values)
    if xp is np:
        return values[:, chosen] if axis else values[chosen]
    return xp.take(values, xp.asarray(chosen, device=values.device), axis=axis)


def with_columns(values: Any, chosen: Any, block: Any) -> Any:
    """A copy of (rows, columns) `values`, on their device, with `block` in the columns at host positions `chosen`.

    Its type is wider than that of `values` if `block` needs it.
    """
    xp = namespace(values)
    if xp is np:
        values = values.astype(exact_type(block, values.dtype))
        values[:, chosen] = block
        return values
    sources = np.arange(values.shape[1])
    sources[chosen] = values.shape[1] + np.arange(len(chosen))
    both = xp.concat([values, xp.asarray(block, device=values.device)], axis=1)
    return xp.take(both, xp.asarray(sources, device=values.device), axis=1)
