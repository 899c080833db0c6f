import os
import signal
import zlib
from importlib.util import find_spec
from pathlib import Path

import array_api_strict
import pytest

from gpucomplexity.data import memory
from gpucomplexity.engine import runner
from gpucomplexity_backends import backend_info, select_backend, selector
from support import strict_cupy

BACKENDS = ["array_api", "numpy", "numpy_without_prim", "strict", "cupy"]
CUDA_SEARCHES = ["cupy_tree", "cupy_products"]
"""The searches that a GPU takes only for tables that are too large for an oracle."""


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail where a real GPU is missing")
    parser.addoption("--require-cupy", action="store_true", help="fail where neither a GPU nor its stand-in can run")
    parser.addoption("--quick", action="store_true", help="of the tests without the marks slow and gpu, one case each")


def pytest_configure(config):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits a deaf ear for Ctrl-C
    config.has_real_gpu = bool(find_spec("cupy")) and __import__("cupy").is_available()
    if config.getoption("--require-gpu") and not config.has_real_gpu:
        raise pytest.UsageError(f"--require-gpu, but {backend_info().reason}")
    config.why_no_gpu = None if config.has_real_gpu else strict_cupy.install()
    if config.getoption("--require-cupy") and config.why_no_gpu:
        raise pytest.UsageError(f"--require-cupy, but {config.why_no_gpu}")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    for item in items:
        if needs_cupy(item):
            item.add_marker("gpu")
    if config.getoption("--quick"):
        kept = quick_part(items)
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]


def needs_cupy(item):
    params = item.callspec.params if hasattr(item, "callspec") else {}
    chosen = [params.get(fixture) for fixture in ("backend", "each_backend", "everywhere")]
    return "cupy" in getattr(item, "fixturenames", ()) or any(str(name).startswith("cupy") for name in chosen)


def quick_part(items):
    """The GPU's tests, and one case of each other test that is not slow. A hash picks it, so that backends vary."""
    on_gpu = {item for item in items if item.get_closest_marker("gpu")}
    cases = {}
    for item in sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode())):
        if item not in on_gpu and not item.get_closest_marker("slow"):
            cases.setdefault(item.nodeid.partition("[")[0], item)
    return on_gpu | set(cases.values())


@pytest.fixture(autouse=True)
def set_memory(monkeypatch):
    """Input is refused as on a machine of 12 GB, whichever runs the tests. Call this for another size."""

    def set_memory(n_bytes):
        monkeypatch.setattr(memory, "usable_memory", lambda: n_bytes)

    set_memory(12 * 10**9)
    return set_memory


@pytest.fixture
def cupy(request, monkeypatch):
    """CuPy on a working GPU: the real one, or else the stand-in, which is switched on for this test alone."""
    assert request.node.get_closest_marker("gpu"), "mark this test gpu, or CI will never run it"
    if request.config.why_no_gpu:
        pytest.skip(request.config.why_no_gpu)
    monkeypatch.setattr(strict_cupy.card, "present", True)
    monkeypatch.setattr(selector, "_process", selector._Process())
    assert backend_info().gpu, backend_info().reason
    return __import__("cupy")


@pytest.fixture
def card(request, cupy, monkeypatch):
    """The stand-in's counts and memory, which a real GPU does not show."""
    if request.config.has_real_gpu:
        pytest.skip("it needs the stand-in for a GPU")
    monkeypatch.setattr(strict_cupy.card, "size", strict_cupy.card.size)
    strict_cupy.card.reset()
    return strict_cupy.card


def make_backend(request):
    if request.param == "strict":
        return select_backend("array_api", data=array_api_strict.zeros(1, device=array_api_strict.Device("device1")))
    if request.param == "numpy_without_prim":  # which would take every table that the oracle can check
        request.getfixturevalue("monkeypatch").setattr("gpucomplexity_backends.cpu.PRIM_SIZE", 0)
        return select_backend("numpy")
    if not request.param.startswith("cupy"):
        return select_backend(request.param)
    request.getfixturevalue("cupy")
    backend = select_backend("cupy")
    if request.param in CUDA_SEARCHES:
        backend.prefers_tree = lambda rows, features: request.param == "cupy_tree"
        backend.wide_features, backend.product_side, backend.block_work = 0, 96, 4000
    return backend


@pytest.fixture(params=BACKENDS + CUDA_SEARCHES)
def backend(request):
    """Every backend. array-api-strict is slow: size its input with `rows_for`."""
    return make_backend(request)


@pytest.fixture
def rows_for(request):
    """The number of rows asked for, or a few on array-api-strict."""
    params = request.node.callspec.params
    return lambda n: min(n, 40) if (params.get("backend") or params["everywhere"]) == "strict" else n


def route_public_calls(request, monkeypatch):
    backend = make_backend(request)
    monkeypatch.setattr(runner, "select_backend", lambda *_, **__: backend)
    return backend


@pytest.fixture(params=BACKENDS)
def each_backend(request, monkeypatch):
    """Public calls run on each backend in turn."""
    return route_public_calls(request, monkeypatch)


@pytest.fixture(params=BACKENDS + CUDA_SEARCHES)
def everywhere(request, monkeypatch):
    """Like `each_backend`, with each of the GPU's searches too."""
    return route_public_calls(request, monkeypatch)


@pytest.fixture(scope="session")
def data_dir():
    """Real public files, which the repository does not hold. docs/development.md lists them."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("GPUCOMPLEXITY_TEST_DATA", beside))
    if not folder.is_dir():
        pytest.skip("set GPUCOMPLEXITY_TEST_DATA to a folder with the real data files")
    return folder
