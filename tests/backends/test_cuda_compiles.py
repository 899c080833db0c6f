"""Every CUDA kernel compiles for a T4, with the argument types that it is launched with. No GPU is needed."""

import re
from pathlib import Path

import numpy as np
import pytest

import gpucomplexity as gcx
import gpucomplexity_backends
from gpucomplexity_backends.cuda.selftest import check_against_host
from support.samples import sample
from support.simulated_gpu import LAUNCHES, Namespace, SimulatedGpu

PACKAGE = Path(gpucomplexity_backends.__file__).parent


@pytest.fixture(scope="module")
def launches():
    x, y = sample("duplicated", 12, 3, classes=2)
    x[:, 1] = np.arange(12) % 2
    check_against_host(SimulatedGpu(), rows=40)
    with pytest.MonkeyPatch.context() as patch:
        for tree in (False, True):
            patch.setattr(gcx.engine.runner, "select_backend", lambda *_, tree=tree, **__: SimulatedGpu(tree))
            gcx.profile(np.tile(x, (2, 1)), np.tile(y, 2), "all", n_init=1, per_class=True)
            gcx.mst(x, y, categorical=[1])
        gcx.silhouette(x, y)
    return dict(LAUNCHES)


def test_every_kernel_has_run(launches):
    """Else a new kernel would escape the compiler. To mend this, reach it in the `launches` fixture."""
    sources = "".join(file.read_text() for folder in ("compiled", "cuda") for file in (PACKAGE / folder).glob("*.py"))
    launched = set(re.findall(r"\b(?:launch|run_kernel)\(\s*(_\w+)", sources))
    assert len(launched) > 20
    assert launched <= {kernel.__name__ for kernel, _ in launches}


def test_every_array_function_exists_in_cupy(launches):
    xp = pytest.importorskip("array_api_compat.cupy", exc_type=ImportError)
    assert {name for name in Namespace.used if not hasattr(xp, name)} == set()


def test_cupys_bincount_is_not_used(launches):
    """Its workspace is hundreds of times the size of its result."""
    assert "bincount" not in Namespace.used


def test_kernels_compile_without_fused_or_narrowed_float64(launches, monkeypatch):
    cupy = pytest.importorskip("cupy", reason="compiling needs CuPy and NVRTC, though no GPU")
    from cuda.pathfinder import find_nvidia_header_directory, load_nvidia_dynamic_lib
    from cupy_backends.cuda.libs import nvrtc
    from cupyx.jit import _compile, _cuda_types

    from gpucomplexity_backends.cuda.device import compiled

    assign = _compile._emit_assign_stmt

    def assign_without_loss(target, value, env):
        """A variable keeps its first type, so CUDA could narrow a value that Python keeps whole."""
        old, new = (getattr(side.ctype, "dtype", np.dtype(bool)) for side in (target, value))
        assert not (old == np.float32 and new == np.float64), f"{target.code} loses precision"
        assert not (old == np.int32 and new.itemsize == 8 and "key" in value.code), f"{target.code} loses bits"
        return assign(target, value, env)

    monkeypatch.setattr(_compile, "_emit_assign_stmt", assign_without_loss)
    load_nvidia_dynamic_lib("nvrtc")
    include = Path(cupy.__file__).parent / "_core/include"
    folders = [include, *include.glob("cupy/_cccl/*"), find_nvidia_header_directory("cudart")]
    for (kernel, form), signatures in launches.items():
        for signature in signatures:
            types = [_cuda_types.CArray(t, n, True, True) if n else _cuda_types.Scalar(t) for t, n in signature]
            function = compiled(kernel, form)._func
            source = _compile.transpile(function, ['extern "C"', "__global__"], "cuda", tuple(types), _cuda_types.void)
            program = nvrtc.createProgram(source.code, "kernel.cu", [], [])
            options = [*source.options, "-default-device", "-ftz=true", "-arch=sm_75", *(f"-I{f}" for f in folders)]
            try:
                nvrtc.compileProgram(program, options)
            except nvrtc.NVRTCError:
                pytest.fail(f"{kernel.__name__}: {nvrtc.getProgramLog(program)}")
            assert nvrtc.getCUBIN(program)
            assert b"fma.rn.f64" not in nvrtc.getPTX(program), kernel.__name__
