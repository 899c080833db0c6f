"""NumPy's npy and npz files, and SciPy's sparse npz. Nothing is unpickled."""

from __future__ import annotations

from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import InputError
from .arrays import from_arrays
from .raw_table import RawTable, ReadOptions, check_size, parsing
from .source import Source

_NPY = b"\x93NUMPY"


def recognises(source: Source) -> bool:
    return source.head.startswith(_NPY) or any(name.endswith(".npy") for name in source.zip_members)


def read(source: Source, _: ReadOptions) -> RawTable:
    """A large npy file is memory-mapped. The arrays of an npz file are read, since they are not aligned in it."""
    with parsing("npy or npz"), source.open() as file:
        try:
            if isinstance(source.content, Path) and source.head.startswith(_NPY):
                loaded = np.load(source.content, mmap_mode="r", allow_pickle=False)
            else:
                loaded = np.load(file, allow_pickle=False)
            arrays = {"X": np.asarray(loaded)} if isinstance(loaded, np.ndarray) else dict(loaded)
        except ValueError as error:
            if "pickle" not in str(error) and "Python objects" not in str(error):
                raise
            raise InputError(
                "it holds Python objects, and loading those can run code; save text with .astype(str)"
            ) from None
        if arrays.keys() >= {"format", "shape", "data"}:
            return from_arrays({"X": _sparse_matrix(file)})
        for array in arrays.values():
            for part in [array[field] for field in array.dtype.names or ()] or [array]:
                if not part.itemsize:  # a few bytes could declare any number of such cells
                    raise ValueError("its cells have no size")
                if part.dtype.kind == "U":  # NumPy does not check that its text is Unicode
                    part.astype(part.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
        return from_arrays(arrays)


def _sparse_matrix(file: IO[bytes]) -> Any:
    from scipy.sparse import load_npz

    file.seek(0)
    matrix = load_npz(file)
    check_size(*matrix.shape)
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # toarray trusts the indices
    return matrix.toarray()
