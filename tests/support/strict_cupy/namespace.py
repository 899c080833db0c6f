"""The stand-in's modules: what CuPy and NumPy both have, and the little of `cupy.cuda` that the product uses."""

import ctypes
import sys
from types import ModuleType, SimpleNamespace

import cupy as real
import numpy as np

from .arrays import function, ndarray, ufunc
from .card import Device, Pool, card
from .kernels import RawKernel

OP_N, OP_T, COMPUTE_32F, DEFAULT_ALGORITHM = 0, 1, 68, -1


def install():
    """Replace `cupy`."""
    assert "array_api_compat.cupy" not in sys.modules
    fake = _module("cupy", real, np)
    fake.linalg, fake.fft = _module("cupy.linalg", real.linalg, np.linalg), _module("cupy.fft", real.fft, np.fft)
    fake.ndarray, fake.__version__, fake.get_default_memory_pool = ndarray, "14.0.1", Pool
    fake.RawKernel = RawKernel
    fake._environment = real._environment  # through which CuPy 14.0 finds NVRTC
    fake.from_dlpack = lambda tensor: tensor.stand_in
    runtime = SimpleNamespace(
        getDeviceProperties=lambda _: {"name": b"strict stand-in"},
        getDeviceCount=lambda: 2,
        driverGetVersion=lambda: 12000,
        CUDA_R_16F=real.cuda.runtime.CUDA_R_16F,
        CUDA_R_32F=real.cuda.runtime.CUDA_R_32F,
    )
    cublas = SimpleNamespace(gemmStridedBatchedEx=_gemm, CUBLAS_OP_N=OP_N, CUBLAS_OP_T=OP_T)
    cublas.CUBLAS_COMPUTE_32F, cublas.CUBLAS_GEMM_DEFAULT = COMPUTE_32F, DEFAULT_ALGORITHM
    fake.cuda = SimpleNamespace(Device=Device, Stream=object, runtime=runtime, cublas=cublas)
    fake.cuda.nvrtc = SimpleNamespace(getVersion=lambda: (12, 0))


def _module(name, theirs, ours):
    made = sys.modules[name] = ModuleType(name)
    made.__spec__, made.__path__, made.__all__ = theirs.__spec__, theirs.__path__, []
    for key in dir(theirs):
        value = getattr(theirs, key, None)
        if key.startswith("_") or key not in dir(ours) or isinstance(value, ModuleType):
            continue
        if isinstance(value, real.ufunc) or key == "where":
            value = ufunc(key)
        elif callable(value) and not isinstance(value, type):
            value = function(key, value, getattr(ours, key))
        setattr(made, key, value)
        made.__all__.append(key)
    return made


def _gemm(
    handle, trans_a, trans_b, m, n, k, alpha, a, a_type, lda, stride_a, b, b_type, ldb, stride_b,
    beta, c, c_type, ldc, stride_c, batch, compute_type, algorithm,
):  # fmt: skip
    """cuBLAS's product of column-major matrices, in the one form that the product uses."""
    half, single = real.cuda.runtime.CUDA_R_16F, real.cuda.runtime.CUDA_R_32F
    assert (trans_a, trans_b, a_type, b_type, c_type, compute_type) == (OP_T, OP_N, half, half, single, COMPUTE_32F)
    assert [ctypes.c_float.from_address(factor).value for factor in (alpha, beta)] == [1, 0]
    assert k % 8 == lda % 8 == ldb % 8 == 0, "tensor cores need multiples of 8"

    def columns(address, dtype, count, length, step, stride):
        size = np.dtype(dtype).itemsize
        memory = (ctypes.c_char * (size * ((batch - 1) * stride + (count - 1) * step + length))).from_address(address)
        return np.ndarray((batch, count, length), dtype, memory, strides=(size * stride, size * step, size))

    left, right = columns(a, "f2", m, k, lda, stride_a).astype("f4"), columns(b, "f2", n, k, ldb, stride_b).astype("f4")
    columns(c, "f4", n, m, ldc, stride_c)[...] = right @ left.transpose(0, 2, 1)
    card.operations["matmul"] += 1
