"""NumPy's npy and npz files, and SciPy's sparse npz. Nothing is unpickled."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from ..errors import InputError
from .arrays import from_arrays
from .raw_table import RawTable, ReadOptions, check_size, parsing
from .source import zip_members


def recognises(raw: bytes) -> bool:
    return raw.startswith(b"\x93NUMPY") or any(name.endswith(".npy") for name in zip_members(raw))


def read(raw: bytes, _: ReadOptions) -> RawTable:
    with parsing("npy or npz"):
        try:
            loaded = np.load(io.BytesIO(raw), allow_pickle=False)
            arrays = {"X": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise InputError(
                "it holds Python objects, and loading those can run code; save text with .astype(str)"
            ) from None
        if arrays.keys() >= {"format", "shape", "data"}:
            return from_arrays({"X": _sparse_matrix(raw)})
        for array in arrays.values():
            for part in [array[field] for field in array.dtype.names or ()] or [array]:
                if not part.itemsize:  # a few bytes could declare any number of such cells
                    raise ValueError("its cells have no size")
                if part.dtype.kind == "U":  # NumPy does not check that its text is Unicode
                    part.astype(part.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
        return from_arrays(arrays)


def _sparse_matrix(raw: bytes) -> Any:
    from scipy.sparse import load_npz

    matrix = load_npz(io.BytesIO(raw))
    check_size(*matrix.shape)
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # toarray trusts the indices
    return matrix.toarray()
