"""MATLAB's mat files, versions 5 to 7."""

from __future__ import annotations

import io
import math
import re

import numpy as np

from ..errors import InputError
from .arrays import from_arrays
from .raw_table import RawTable, ReadOptions, check_size, parsing


def recognises(raw: bytes) -> bool:
    return bool(re.match(rb"MATLAB \d\.\d MAT-file", raw))


def read(raw: bytes, _: ReadOptions) -> RawTable:
    from scipy.io import loadmat, whosmat
    from scipy.sparse import issparse

    if raw.startswith(b"MATLAB 7.3"):
        raise InputError("it is a MATLAB 7.3 file, which is HDF5 and is not read; save it with the option -v7")
    with parsing("a MATLAB file"):
        shapes = {name: shape for name, shape, kind in whosmat(io.BytesIO(raw)) if kind != "struct" and all(shape)}
        if shapes:
            check_size(sum(map(math.prod, shapes.values())), 1)
        loaded, arrays = loadmat(io.BytesIO(raw), variable_names=list(shapes), squeeze_me=True), {}
        for name in shapes:
            if issparse(array := loaded[name]):
                array.tocsc().check_format()  # toarray trusts the indices
                array = array.toarray()
            arrays[name] = np.asarray(array)
        return from_arrays(arrays)
