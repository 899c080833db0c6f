"""Wide tables are read by strips of rows, and float32 stays as it is. Neither changes a bit of the points."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.engine import local
from gpucomplexity.geometry import device_table
from gpucomplexity.geometry.batch import Batch
from gpucomplexity.options import Settings
from gpucomplexity_backends import select_backend, to_host
from support.samples import KINDS, sample


def table_of(kind):
    x, y = sample(kind if kind in KINDS else "plain", 40, 12)
    if kind == "unit":
        x /= np.linalg.norm(x, axis=1, keepdims=True)
    if kind == "components":
        x = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0] * np.arange(1, 13)
    if kind == "margins":
        x[:, :9], x[:5], x[5:9] = 0, 0, x[9] * [[1], [2], [3], [1]]
    return (x * 1e-200 ** (np.arange(12) % 2) if kind == "vanishing" else x.astype(np.float32)), y


def everything(dataset, backend):
    table = device_table.DeviceTable(dataset, backend)
    found = [*table.sort(), *Batch(table, Settings()).coordinates()]
    for scale in ("auto", "standard", "unit"):
        rows, unit = Batch(table, Settings()).scaled_points(scale, True)
        found += [*rows, unit]
    return [to_host(array) for array in found]


@pytest.mark.parametrize("backend", ["numpy", "strict", "cupy"], indirect=True)
@pytest.mark.parametrize("kind", ["bits", "duplicated", "outlier", "unit", "components", "margins", "vanishing"])
def test_strips_give_the_points_that_whole_columns_give(backend, kind, monkeypatch):
    x, y = table_of(kind)
    expected = everything(check_dataset(x.astype(np.float64), y), select_backend("array_api"))
    monkeypatch.setattr(device_table, "WIDE_FEATURES", 0)
    monkeypatch.setattr(device_table, "WIDE_CELLS", 0)
    backend.memory = 16 * backend.workers.threads * 32 * 12 * 7 // (4 if backend.name == "numpy" else 1)
    for ours, theirs in zip(everything(check_dataset(x, y, compact=True), backend), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_float32_gives_what_its_float64_form_gives(tmp_path):
    x, y = table_of("plain")
    options = {"measures": "all", "checkpoint": tmp_path / "run", "backend": "array_api"}
    assert gcx.profile(x, y, **options) == gcx.profile(x.astype(float), y, **options | {"checkpoint": None})
    gcx.profile(x.astype(float), y, **options)  # which would be refused if it were other data
    assert gcx.hardness(x, y).equals(gcx.hardness(x.astype(float), y))


@pytest.mark.parametrize("scale", ["auto", "unit"])
def test_the_points_are_the_only_float64_copy(scale):
    x = np.random.default_rng(0).standard_normal((8000, 256), np.float32)
    tracemalloc.start()
    dataset = check_dataset(x, None, need_target=False, compact=True)
    Batch(device_table.DeviceTable(dataset, select_backend("array_api", threads=1)), Settings()).scaled_points(
        scale, False
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * 8 * x.size


@pytest.mark.parametrize("kind", ["tied", "plain"])
def test_a_kernel_counts_the_ranges_that_array_code_does(kind, monkeypatch):
    x, y = sample(kind, 90, 37, classes=12)
    x = x.astype(np.float32)
    expected = gcx.hardness(x, y, columns="f1", backend="array_api")
    monkeypatch.setattr(device_table, "WIDE_CELLS", 0)
    assert gcx.hardness(x, y, columns="f1", backend="numpy").equals(expected)


def peak_of(call):
    call()  # compiles the kernels
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("verb", ["nearest", "hardness", "profile"])
def test_the_memory_limit_holds_and_changes_no_answer(verb, dtype):
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=8000)
    x = (0.2 * rng.normal(size=(4, 768))[y] + rng.normal(size=(8000, 768))).astype(dtype)
    call = partial(getattr(gcx, verb), x, 10 if verb == "nearest" else y, backend="numpy")
    found, peak = peak_of(partial(call, memory_limit="24MB"))
    assert peak < 1.5 * 4 * x.size + 24e6
    expected = call(memory_limit="2GB")
    if verb == "nearest":
        np.testing.assert_array_equal(tuple(found), tuple(expected))
    else:
        assert found.equals(expected) if verb == "hardness" else found == expected


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["nearest", "hardness", "profile"])
def test_a_table_that_is_read_in_blocks_is_not_refused_for_its_whole_size(verb, monkeypatch):
    """Whole, its points would be estimated at 150 MB, over twice this machine's memory."""
    monkeypatch.setattr(local, "usable_memory", lambda: 50_000_000)
    rng = np.random.default_rng(0)
    x = rng.standard_normal((3000, 768), np.float32)
    call = partial(getattr(gcx, verb), x, 10 if verb == "nearest" else rng.integers(4, size=3000), backend="numpy")
    call(memory_limit="8MB")
    with pytest.raises(MemoryError, match="This machine has only"):
        call(memory_limit="2GB")


@pytest.mark.slow
def test_a_few_queries_take_no_copy_of_the_table():
    x = np.random.default_rng(0).standard_normal((40_000, 768), np.float32)
    found, peak = peak_of(partial(gcx.nearest, x, 3, queries=x[:10], backend="numpy", memory_limit="24MB"))
    assert found.indices[:, 0].tolist() == list(range(10))
    assert peak < 24e6 + 200 * len(x)
