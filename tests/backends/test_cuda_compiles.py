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


def name_of(source):
    return re.search(r"__global__ void (\w+)", source)[1]


def test_every_kernel_is_checked_and_compiles_without_libcudacxx(sources):
    from support.strict_cupy.nvrtc import T4, compile_source

    code = "".join(file.read_text() for folder in ("compiled", "cuda") for file in (PACKAGE / folder).glob("*.py"))
    launched = set(re.findall(r"\blaunch\w*\(\s*(_\w+)", code))
    assert len(launched) > 40
    assert launched == set(map(name_of, sources))

    for source, options in sources.items():
        name = name_of(source)
        ptx, report = compile_source(source, options, T4)
        body = re.search(rf"\.entry {name}\((.*?)\n}}", ptx, re.DOTALL)[1]
        assert "fma.rn.f64" not in body or name in ROUNDED_FREELY
        assert int(re.search(r"Used (\d+) registers", report)[1]) <= 128, name  # or 512 threads would not fit


def test_the_variants_for_arrays_past_two_gigabytes_compile(sources):
    from support.strict_cupy.nvrtc import H100, compile_source

    for source, options in sources.items():
        wide = re.sub(r"(CArray<[^>]*), true>", r"\1, false>", source)
        assert wide != source
        compile_source(wide, options, H100)
