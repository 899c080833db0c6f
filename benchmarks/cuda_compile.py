"""Time NVRTC on the CUDA kernels that a first run compiles for a T4, and print Markdown. It needs no GPU.

pip install cupy-cuda12x 'cuda-toolkit[nvrtc,cudart]==12.*'
python benchmarks/cuda_compile.py

The jobs run on the tests' stand-in for a GPU, which keeps each kernel's source and counts CuPy's own kernels.
"""

import sys
import time
from pathlib import Path

import numpy as np

import gpucomplexity as gcx
from gpucomplexity_backends import select_backend
from timing import duration, row, table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import strict_cupy

CUPYS_HEADERS = "".join(f"#include <cupy/{name}.cuh>\n" for name in ("complex", "carray", "atomics"))
LIKE_CUPYS = {
    "elementwise": """
extern "C" __global__ void f(CArray<double, 2, false, true> a, CArray<double, 2, true, true> b, CIndexer<2, true> at) {
  CUPY_FOR(i, at.size()) { at.set(i); b[at.get()] += a[at.get()]; }
}""",
    "a reduction with CUB": """
#include <cupy/cuda_workaround.h>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_load.cuh>
extern "C" __global__ void sum(double* a) {
  __shared__ cub::BlockReduce<double, 512>::TempStorage room;
  a[0] = cub::BlockReduce<double, 512>(room).Sum(a[threadIdx.x]);
}""",
}
"""CuPy writes its own kernels only on a GPU. These have the same headers."""


def default_profile():
    X = np.random.default_rng(0).normal(size=(2000, 10))
    gcx.profile(X, X[:, 0] > 0, backend="cupy")


def every_check():
    from gpucomplexity_backends.cuda.checks import CHECKS

    backend = select_backend("cupy")
    for name, check in CHECKS.items():
        for form in range(check.n_forms):
            backend.verifier.run(backend, name, form)


def nvrtc_seconds(source, options):
    from support.strict_cupy.nvrtc import T4, compile_source

    began = time.process_time()
    compile_source(source, options, T4, libcudacxx=True)
    return time.process_time() - began


def main():
    if why_not := strict_cupy.install():
        sys.exit(why_not)
    from support.strict_cupy.kernels import SOURCES

    strict_cupy.card.present = True
    nvrtc_seconds("", ())  # loads the compiler
    table("Compiling for a T4", "job", "our kernels", "their CPU time", "CuPy's kernels", "of those, with CUB")
    for name, job in (("a default `profile`", default_profile), ("that, and `info --check`", every_check)):
        job()
        seconds = sum(nvrtc_seconds(source, options) for source, options in SOURCES.items())
        theirs = strict_cupy.card.own_kernels
        with_cub = sum(signature[0] == "CUB" for signature in theirs)
        row(name, str(len(SOURCES)), duration(seconds), str(len(theirs)), str(with_cub))
    table("One kernel like CuPy's own", "kind", "CPU time")
    for name, source in LIKE_CUPYS.items():
        row(name, duration(nvrtc_seconds(CUPYS_HEADERS + source, ["--std=c++17"])))


if __name__ == "__main__":
    main()
