"""A second process that compiles a job's later kernels, while the job's own process compiles its search.

Numba compiles under one lock, so threads cannot share that work. The second process runs those steps on a toy table,
which leaves their kernels in the cache on disk. The job never waits for it, and compiles whatever it does not find.
"""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from ..algorithms.diameter import diameter
from ..algorithms.kmeans import kmeans
from ..algorithms.ordering import canonical_rows
from ..algorithms.svm import linear_svm
from ..portable import PortableBackend
from ..protocol import Norm
from . import NumbaBackend, kernels_on_disk
from .jit import compiled
from .neighbour_index import CpuIndex
from .search import walk

SOLVERS = ("lloyd", "solve_svm")
TOY_SHAPE = (1, 8, 2)
"""Subsets, rows and features. So few rows are all in each other's lists, and their tree needs no search."""


def compile_ahead(primitives: Collection[str], threads: int) -> None:
    """Start the second process if a job has a core to spare, and must compile both a search and a solver."""
    solvers = tuple(name for name in SOLVERS if name in primitives)
    if threads > 1 and solvers and "neighbour_index" in primitives:
        _start_once(solvers)


@cache
def _start_once(solvers: tuple[str, ...]) -> subprocess.Popen | None:
    if kernels_on_disk(["neighbour_index"]) or kernels_on_disk(solvers) or not compiled(walk).folder:
        return None
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.lower().startswith("python"):
        return None  # in an application that embeds Python, the executable is that application
    # It lives for seconds, so collecting its garbage would only cost time.
    code = f"import gc; gc.disable(); from {__name__} import run_on_toy_table; run_on_toy_table({solvers})"
    command = [sys.executable, "-P", "-c", code]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    nowhere = subprocess.DEVNULL
    with suppress(OSError):
        process = subprocess.Popen(command, env=environment, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        atexit.register(_stop, process)
        return process
    return None


def _stop(process: subprocess.Popen) -> None:
    process.kill()
    process.wait()


def run_on_toy_table(solvers: Collection[str]) -> None:
    """Run the solvers, and then the steps that follow a search, which by now find the first kernels on disk."""
    backend = NumbaBackend(np, "cpu", memory=1 << 20, threads=1)
    portable = PortableBackend(np, "cpu", memory=1 << 20, threads=1)
    points = np.random.default_rng(0).random(TOY_SHAPE)
    labels = np.arange(TOY_SHAPE[1])[None] % 2
    if "lloyd" in solvers:
        kmeans(backend, points, 2)
    if "solve_svm" in solvers:
        linear_svm(backend, points.mT, 2.0 * labels - 1)
    rows = canonical_rows(portable, points, labels)
    neighbours = portable.neighbour_index(rows, Norm()).nearest(TOY_SHAPE[1] - 1)
    index = CpuIndex(backend, rows, Norm(), neighbours)
    tree = index.spanning_tree()
    diameter(backend, rows, Norm())
    index.components(tree, tree.distance > 0)
    backend.overlap_counts(points.mT, labels, 2)
