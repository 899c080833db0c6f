"""What the CUDA backend asks of a GPU, as the stand-in counts it: launches, waits, memory and the longest thread."""

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.api.request import Request
from gpucomplexity.engine import runner
from gpucomplexity.engine.dask import _divide
from gpucomplexity_backends import select_backend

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


def test_a_gpu_worker_gets_the_main_job_as_one_task():
    job, wanted = Request.of(*blobs(20_000, 16), "paper", {}).job(gcx.RandomSubspace(50)), np.ones(50, bool)
    assert [len(_divide(job, wanted, workers, 1, on_gpus=True)) for workers in (1, 2)] == [1, 2]
    assert len(_divide(job, wanted, 1, 1, on_gpus=False)) > 10
