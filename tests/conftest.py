import os
from pathlib import Path

import array_api_strict
import pytest

import gpucomplexity.engine
from gpucomplexity_backends import backend_info, select_backend
from support.simulated_gpu import SimulatedGpu

REAL = ["array_api", "numpy", "numpy_without_prim", "strict", "cupy"]
SIMULATED = ["simulated_brute", "simulated_tree"]


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, where a GPU is missing")


def make_backend(request):
    if request.param == "strict":
        return select_backend("array_api", data=array_api_strict.zeros(1, device=array_api_strict.Device("device1")))
    if request.param == "numpy_without_prim":  # which would take every table that the oracle can check
        request.getfixturevalue("monkeypatch").setattr("gpucomplexity_backends.cpu.PRIM_SIZE", 0)
        return select_backend("numpy")
    if request.param in SIMULATED:
        return SimulatedGpu(tree=request.param == "simulated_tree")
    if request.param == "cupy" and not (info := backend_info()).gpu:
        (pytest.fail if request.config.getoption("--require-gpu") else pytest.skip)(info.reason)
    return select_backend(request.param)


@pytest.fixture(params=REAL + SIMULATED)
def backend(request):
    """Every backend. The simulated ones are slow: size their input with `rows_for`."""
    return make_backend(request)


@pytest.fixture
def rows_for(request):
    """The number of rows asked for, or a few on the backends that run in pure Python."""
    params = request.node.callspec.params
    name = params.get("backend") or params["everywhere"]
    return lambda n: min(n, 70 if name == "simulated_tree" else 40) if name in ("strict", *SIMULATED) else n


def route_public_calls(request, monkeypatch):
    backend = make_backend(request)
    monkeypatch.setattr(gpucomplexity.engine.runner, "select_backend", lambda *_, **__: backend)
    return backend


@pytest.fixture(params=REAL)
def each_backend(request, monkeypatch):
    """Public calls run on each real backend in turn."""
    return route_public_calls(request, monkeypatch)


@pytest.fixture(params=REAL + SIMULATED)
def everywhere(request, monkeypatch):
    """Like `each_backend`, with the simulated GPUs too: for small input."""
    return route_public_calls(request, monkeypatch)


@pytest.fixture(scope="session")
def data_dir():
    """Real public files, which the repository does not hold. docs/development.md lists them."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("GPUCOMPLEXITY_TEST_DATA", beside))
    if not folder.is_dir():
        pytest.skip("set GPUCOMPLEXITY_TEST_DATA to a folder with the real data files")
    return folder
