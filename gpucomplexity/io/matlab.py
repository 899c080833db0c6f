"""MATLAB's mat files, versions 5 to 7."""

from __future__ import annotations

import math
import pickle
import re
import subprocess
import sys

import numpy as np

from ..errors import InputError
from .arrays import from_arrays
from .raw_table import RawTable, ReadOptions, check_size, parsing
from .source import Source

_LOAD = """
import io, pickle, sys, scipy.io
content, names = pickle.load(sys.stdin.buffer)
file = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
pickle.dump(scipy.io.loadmat(file, variable_names=names, squeeze_me=True), sys.stdout.buffer)
"""
"""Run in a process of its own, since SciPy's reader can crash the interpreter on a damaged file."""


def recognises(source: Source) -> bool:
    return bool(re.match(rb"MATLAB \d\.\d MAT-file", source.head))


def read(source: Source, _: ReadOptions) -> RawTable:
    from scipy.io import whosmat
    from scipy.sparse import issparse

    if source.head.startswith(b"MATLAB 7.3"):
        raise InputError("it is a MATLAB 7.3 file, which is HDF5 and is not read; save it with the option -v7")
    source.check_loadable()
    with parsing("a MATLAB file"), source.open() as file:
        shapes = {name: shape for name, shape, kind in whosmat(file) if kind != "struct" and all(shape)}
        if shapes:
            check_size(sum(map(math.prod, shapes.values())), 1)
        request = pickle.dumps((source.content, list(shapes)))
        done = subprocess.run([sys.executable, "-P", "-c", _LOAD], input=request, capture_output=True, check=False)
        if done.returncode:
            raise ValueError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "SciPy crashed on it")
        loaded, arrays = pickle.loads(done.stdout), {}
        for name in shapes:
            if issparse(array := loaded[name]):
                array.tocsc().check_format()  # toarray trusts the indices
                array = array.toarray()
            arrays[name] = np.asarray(array)
        return from_arrays(arrays)
