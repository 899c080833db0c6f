"""Every CUDA kernel passes its check on the stand-in, and NVRTC compiles it, with 32-bit and with 64-bit offsets."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import gpucomplexity_backends
from gpucomplexity_backends import select_backend

pytestmark = pytest.mark.slow

PACKAGE = Path(gpucomplexity_backends.__file__).parent
ROUNDED_FREELY = {"_fit", "_matvec", "_extend_basis", "_refine"}
"""The kernels that may fuse float64 products and sums: no exact answer rests on those."""
T4, H100 = 75, 90


@pytest.fixture
def sources(card, monkeypatch):
    """The C++ of all kernels, and its options, from a run of all checks in the forms SQUARES and CAPPED_SIDES."""
    from cupyx.jit import _compile

    from gpucomplexity_backends.cuda import jit
    from gpucomplexity_backends.cuda.checks import CHECKS
    from support.strict_cupy import kernels

    assign = _compile._emit_assign_stmt

    def assign_without_loss(target, value, env):
        """A variable keeps its first type, so CUDA could narrow a value that Python keeps whole."""
        old, new = (getattr(side.ctype, "dtype", np.dtype(bool)) for side in (target, value))
        assert not (old == np.float32 and new == np.float64), f"{target.code} loses precision"
        return assign(target, value, env)

    monkeypatch.setattr(_compile, "_emit_assign_stmt", assign_without_loss)
    monkeypatch.setattr(jit, "compiled", cache(jit.compiled.__wrapped__))
    monkeypatch.setattr(kernels, "SOURCES", {})
    backend = select_backend("cupy")
    for name, check in CHECKS.items():
        for form in {0, 3, 4} & set(range(check.n_forms)):
            assert backend.verifier.run(backend, name, form) == []
    return kernels.SOURCES


def compile_together(sources, capability):
    """PTX and the compiler's report. Kernels share a program where they can, so that headers are parsed once."""
    groups = [{s: o for s, o in sources.items() if o == options} for options in set(sources.values())]
    return map("".join, zip(*(compile_program(group, capability) for group in groups)))


def compile_program(sources, capability):
    import cupyx
    from cuda.pathfinder import find_nvidia_header_directory, load_nvidia_dynamic_lib
    from cupy_backends.cuda.libs import nvrtc

    load_nvidia_dynamic_lib("nvrtc")
    include = Path(cupyx.__file__).parents[1] / "cupy/_core/include"
    folders = [include, *include.glob("cupy/_cccl/*"), find_nvidia_header_directory("cudart")]
    headers = "".join(f"#include <cupy/{name}>\n" for name in ("carray.cuh", "atomics.cuh", "math_constants.h"))
    bodies = (re.sub(r'#include.*|extern "C"', "", source) for source in sources)
    code = headers + "".join(f"namespace k{at} {{\n{body}\n}}\n" for at, body in enumerate(bodies))
    options = [*next(iter(sources.values())), "-default-device", "-ftz=true", f"-arch=sm_{capability}", "-Xptxas=-v"]
    program = nvrtc.createProgram(code, "kernels.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*options, *(f"-I{folder}" for folder in folders)])
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program)[-3000:])
    assert nvrtc.getCUBIN(program)
    return nvrtc.getPTX(program).decode(), nvrtc.getProgramLog(program)


def test_every_kernel_is_checked_and_compiles(sources):
    code = "".join(file.read_text() for folder in ("compiled", "cuda") for file in (PACKAGE / folder).glob("*.py"))
    launched = set(re.findall(r"\blaunch\w*\(\s*(_\w+)", code))
    assert len(launched) > 40
    assert launched == {re.search(r"__global__ void (\w+)", source)[1] for source in sources}

    ptx, report = compile_together(sources, T4)
    kernels = dict(re.findall(r"\.entry _ZN\d+k\d+(_[a-z_]+)E(.*?)\n}", ptx, re.DOTALL))
    assert set(kernels) == launched
    assert {name for name, body in kernels.items() if "fma.rn.f64" in body} <= ROUNDED_FREELY
    assert max(map(int, re.findall(r"Used (\d+) registers", report))) <= 128  # or 512 threads would not fit


def test_the_variants_for_arrays_past_two_gigabytes_compile(sources):
    wide = {re.sub(r"(CArray<[^>]*), true>", r"\1, false>", source): options for source, options in sources.items()}
    assert not set(wide) & set(sources)
    compile_together(wide, H100)
