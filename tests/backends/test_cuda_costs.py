"""What the CUDA backend asks of a GPU, as the stand-in counts it: launches, waits, memory and the longest thread."""

from functools import partial

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.api.request import Request
from gpucomplexity.engine import runner
from gpucomplexity.engine.dask import _divide
from gpucomplexity_backends import Norm, canonical_rows, select_backend, to_host
from gpucomplexity_backends.compiled import CompiledBackend
from oracles import primitives as oracle

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")


def blobs(n, d, classes=3):
    rng = np.random.default_rng(0)
    y = rng.permutation(n) % classes
    return rng.normal(size=(n, d)) + y[:, None] % 3 * 0.5, y


def measure(card, x, y, measures="paper", subsets=None, **options):
    """Run a job, after a small one that gets its kernels checked. Returns its budget for one batch of all."""

    def run(x, y):
        gcx.survey(x, y, subsets or gcx.RandomSubspace(1, 1.0), measures, backend="cupy", **options)

    run(x[:130], y[:130])
    card.reset()
    before = card.used
    run(x, y)
    card.peak -= before
    job = Request.of(x, y, measures, options).job(subsets)
    return job.bytes_of(np.arange(job.selection.count))


@pytest.mark.slow
def test_the_main_job(card):
    """Launches and waits do not grow with subsets, so one stands for the 50 that the stand-in would be slow on."""
    measure(card, *blobs(20_000, 16), subsets=gcx.RandomSubspace(1, 8))
    assert card.launches <= 300
    assert card.waits <= 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("measures", "launches", "waits"), [("l2", 500, 20), ("hubs", 500, 20), ("onb", 500, 20), ("all", 3000, 100)]
)
def test_ceilings_on_launches_and_waits(card, measures, launches, waits):
    measure(card, *blobs(3000, 16), measures)
    assert card.launches <= launches
    assert card.waits <= waits


@pytest.mark.parametrize(
    ("few", "many"),
    [((96, 6, 2, 2), (96, 6, 2, 24)), ((96, 6, 2, 2), (192, 6, 24, 2)), ((96, 6, 2, 2), (96, 40, 2, 2))],
    ids=["subsets", "classes", "features"],
)
def test_no_loop_over(card, few, many):
    """Iterations may differ, and k-means++ draws its seeds one by one. A loop would cost several times as much."""
    counts = []
    for n, d, classes, subsets in (few, many):
        measure(card, *blobs(n, d, classes), "all", gcx.RandomSubspace(subsets), n_clusters=2, n_init=1)
        counts.append(np.array([card.launches, card.waits]))
    assert (counts[1] < 1.2 * counts[0]).all()


def test_sparse_wide_rows_are_sorted_at_once_and_uploaded_once(card):
    x, y = blobs(400, 768)
    x = (x > 1.5) * 1.0
    x[:200, :700] = 0
    measure(card, x, y, "mst")
    assert card.launches < 200
    assert card.waits <= 20
    assert card.uploaded < 1.1 * x.nbytes


def test_no_thread_works_through_all_duplicates(card):
    rng = np.random.default_rng(0)
    measure(card, rng.integers(0, 2, (30_000, 3)) * 1.0, rng.integers(0, 2, 30_000), "mst")
    assert card.longest_thread < 30_000


@pytest.mark.parametrize("measures", ["mst", "kdn", "lsc", "adh", "density"])
@pytest.mark.parametrize("d", [12, 70])
def test_launches_have_bounded_length_and_ctrl_c_is_heard_between(card, monkeypatch, measures, d):
    gpu, (x, y) = select_backend("cupy"), blobs(700, d)
    monkeypatch.setattr(runner, "select_backend", lambda *_, **__: gpu)
    measure(card, x, y, measures)
    whole, waits = card.largest_launch, card.waits
    gpu.launch_work = 700 * 700 * 4
    measure(card, x, y, measures)
    assert card.largest_launch < whole / 2
    assert card.waits > waits
    monkeypatch.setattr(gpu, "device", type("Device", (type(gpu.device),), {"synchronize": interrupt})())
    with pytest.raises(KeyboardInterrupt):
        gcx.profile(x, y, measures)


@pytest.mark.parametrize(("multiprocessors", "fit", "most"), [(4, 7, 4), (4, 1, 4), (20, 7, 20), (4, 64, 64)])
def test_a_launch_of_svms_keeps_its_budget_or_fills_the_card_once(card, monkeypatch, multiprocessors, fit, most):
    from gpucomplexity_backends.cuda.svm import USUAL_STEPS

    monkeypatch.setattr(card, "multiprocessors", multiprocessors)
    gpu = select_backend("cupy")
    x, y = blobs(12, 1, classes=2)
    design = np.tile(np.stack([x[:, 0], np.ones(12)]) * (2 * y - 1), (64, 1, 1))

    def solve(count):
        gpu.solve_svm(gpu.asarray(design[:count]), gpu.full((count, 1, 1), 1e-12))

    solve(1)  # which gets the kernel checked
    card.reset()
    solve(1)
    one = card.largest_launch
    gpu.launch_work = fit * 16 * USUAL_STEPS * (12 + 128) * 2**2
    solve(64)
    assert card.largest_launch == most * one


@pytest.mark.parametrize("search", ["brute", "tree", "products"])
def test_ties_make_launches_shorter(card, monkeypatch, search):
    """One-hot rows are all equally far apart, so each pair is compared in float64."""
    n = 160
    monkeypatch.setattr(card, "multiprocessors", 1)
    gpu = select_backend("cupy")
    gpu.prefers_tree = lambda rows, features: search == "tree"
    gpu.wide_features = 0 if search == "products" else 999
    gpu.launch_work = 1 << 27

    def nearest(x):
        rows = canonical_rows(gpu, gpu.asarray(x[None]), gpu.asarray(np.zeros((1, len(x)), int)))
        index = gpu.neighbour_index(rows, Norm())
        card.reset()
        found = to_host(index.nearest(3).index)[0]
        x = to_host(rows.points)[0]
        assert np.array_equal(found, oracle.neighbours(oracle.distances(x, x), ~np.eye(len(x), dtype=bool), 3))
        kernel = "_walk" if search == "tree" else "_refine"
        return card.largest_launches[kernel], card.kernels[kernel]

    gaussian = blobs(n, n)[0]
    nearest(gaussian), nearest(np.eye(n))  # which get the kernels checked
    longest, launches = nearest(gaussian)
    assert launches <= 4
    longest_with_ties, launches = nearest(np.eye(n))
    assert longest_with_ties < 4 * longest
    assert launches < n / 2  # each still has several queries, which keep the card busy


@pytest.mark.parametrize("subsets", [None, gcx.RandomSubspace(3, 5)], ids=["profile", "survey"])
def test_the_default_measures_compile_none_of_cupys_slow_kernels(card, cupy, subsets):
    gpu = select_backend("cupy")
    for check in ("brute_search", "distances", "lloyd"):
        gpu.verifier.run(gpu, check, 0)
    x, y = blobs(600, 10)
    gcx.survey(x, y, subsets or gcx.RandomSubspace(1, 1.0), backend="cupy")
    assert [kernel for kernel in card.own_kernels if kernel[0] == "CUB"] == []
    cupy.any(cupy.asarray(x), axis=1)
    assert ("CUB", "any", "float64", 32) in card.own_kernels


def interrupt(device):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("measures", "n", "d", "subsets"),
    [
        ("mfe", 4000, 128, None),
        ("f1 f1v f2 f3 f4 t3", 4000, 64, None),
        ("l2", 4000, 16, None),
        ("clc", 3000, 32, gcx.Bootstrap(2)),
        ("mst adh", 1500, 3, gcx.Bootstrap(3)),
        ("mst adh", 1000, 128, None),
        ("n2 n4 kdn t1", 1000, 16, None),
        ("density cls_coef hubs", 700, 4, None),
    ],
)
def test_peak_memory_is_within_the_budget(card, measures, n, d, subsets):
    """A batch may take half of `memory_limit`. The other half is for tiles, and the table comes on top."""
    x, y = blobs(n, d)
    job = Request.of(x, y, measures, {}).job(subsets)
    limit = 2 * job.bytes_of(np.arange(job.selection.count))
    measure(card, x, y, measures, subsets, memory_limit=limit)
    assert card.peak <= limit + x.nbytes


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["nearest", "queries", "hardness"])
def test_a_wide_table_stays_in_its_own_type_and_its_search_within_the_budget(card, monkeypatch, verb):
    monkeypatch.setattr(CompiledBackend, "min_search_rows", 64)
    x, y = blobs(1400, 192)
    x = x.astype(np.float16)
    calls = {
        "nearest": partial(gcx.nearest, x, 3),
        "queries": partial(gcx.nearest, x, 3, queries=x[:10]),
        "hardness": partial(gcx.hardness, x, y, columns=["kdn", "n2"]),
    }
    limit = 4_000_000  # the points and their copies would take twice that
    calls[verb](backend="cupy", memory_limit=limit)  # gets the kernels checked
    card.reset()
    before = card.used
    found = calls[verb](backend="cupy", memory_limit=limit)
    assert card.peak - before <= limit + x.nbytes
    expected = calls[verb](backend="numpy")
    np.testing.assert_array_equal(*(each if verb == "hardness" else tuple(each) for each in (found, expected)))


def test_a_gpu_worker_gets_the_main_job_as_one_task():
    job, wanted = Request.of(*blobs(20_000, 16), "paper", {}).job(gcx.RandomSubspace(50)), np.ones(50, bool)
    assert [len(_divide(job, wanted, workers, 1, on_gpus=True)) for workers in (1, 2)] == [1, 2]
    assert len(_divide(job, wanted, 1, 1, on_gpus=False)) > 10
