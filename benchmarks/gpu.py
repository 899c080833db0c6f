"""Time the public calls on a GPU, beside the CPU backend and whichever peers are installed, and print Markdown.

pip install quitefastmst torch     # optional
python benchmarks/gpu.py [SECTION ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from importlib.util import find_spec

import cupy
import numpy as np

import gpucomplexity as gcx
from timing import duration, ratio, row, table, timed, timed_warm
from workloads import embeddings, narrow, standard

SEED = 2027
SURVEYS = [
    # rows, features, subsets, measures; and how many of the subsets the CPU backend and the peers are given
    (2000, 16, 500, "paper", 500, 64),
    (20_000, 16, 50, "paper", 50, 16),
    (100_000, 5, 50, "paper", 50, 16),
    (100_000, 32, 50, "paper", 0, 0),
    (1_000_000, 5, 10, "mst", 10, 2),
    (1_000_000, 32, 1, "mst", 0, 0),
    (50_000, 768, 1, "mst", 1, 0),
]
DISAGREEMENTS = []


def agree(what, same):
    DISAGREEMENTS.extend([] if same else [f"{what} differs"])


@cache
def table_for(rows, wide):
    return embeddings(rows, 768, 100, SEED) if wide else standard(rows, SEED)


def surveys():
    headings = "X on the GPU", "X on the host", "the CPU backend", "quitefastmst and scikit-learn"
    table("Surveys on a GPU", "rows x features x subsets", "measures", *headings)
    for rows, d, count, measures, for_cpu, for_peers in SURVEYS:
        X, y = table_for(rows, d > 64)
        survey = partial(gcx.survey, y=y, measures=measures, scale="minmax")
        on_gpu = partial(survey, subsets=gcx.RandomSubspace(count, d), backend="cupy")
        found = on_gpu(on_card := cupy.asarray(X))
        ours, from_host = (timed(partial(on_gpu, x), 1)[0] for x in (on_card, X))
        name, rivals = f"{rows:,} x {d} x {count}", ["", ""]
        if for_cpu:
            on_cpu = partial(survey, X, subsets=gcx.Subsets(found.features[:for_cpu]), backend="numpy")
            seconds, expected = timed_warm(on_cpu)
            agree(f"{name} on the CPU", all(np.array_equal(found[m][:for_cpu], expected[m]) for m in found))
            rivals[0] = against(from_host / count, seconds, for_cpu, count)
        if for_peers and find_spec("quitefastmst"):
            import expert

            peer = partial(
                expert.survey, X, y, [np.arange(rows)] * for_peers, found.features[:for_peers], measures != "mst"
            )
            seconds, expected = timed_warm(partial(peer, for_peers >= expert.CORES))
            agree(f"{name} by the peers", np.allclose(found["mst"][:for_peers], expected["mst"], 0, 1e-9))
            rivals[1] = against(from_host / count, seconds, for_peers, count)
        row(name, "four" if measures == "paper" else measures, duration(ours), duration(from_host), *rivals)


def against(ours_each, seconds, given, count):
    """A rival's time, and our gain on it for each subset, from the host."""
    return f"{duration(seconds)}{f' for {given}' * (given < count)}: {ratio(ours_each, seconds / given)}"


def measures():
    table("Other work on a GPU, from the host", "work", "GPU", "the CPU backend", "ratio")
    X, y = narrow(20_000, 16, SEED)
    wide = embeddings(20_000, 384, 100, SEED)
    jobs = {
        "all measures, 20,000 x 16": lambda backend: list(gcx.profile(X, y, "all", backend=backend).values()),
        "`hardness`, 20,000 x 384": lambda backend: gcx.hardness(*wide, backend=backend).select_dtypes(float),
        "silhouette, 20,000 x 16": lambda backend: gcx.silhouette(X, y, backend=backend),
    }
    for name, job in jobs.items():
        (ours, found), (theirs, expected) = ((job(b), timed(partial(job, b), 1))[1] for b in ("cupy", "numpy"))
        agree(name, np.allclose(found, expected, 0, 1e-6))
        row(name, duration(ours), duration(theirs), ratio(ours, theirs))


def nearest():
    """Rows of unit length about 1,000 centres, as float32 on the GPU."""
    table("Ten nearest neighbours on a GPU", "rows x features", "`nearest`", "PyTorch", "ratio", "its wrong neighbours")
    rng = cupy.random.default_rng(SEED)
    for rows, d in ((100_000, 384), (1_000_000, 768)):
        X = rng.standard_normal((rows, d), "float32")
        X += rng.standard_normal((1000, d), "float32")[cupy.arange(rows) % 1000]
        X /= cupy.linalg.norm(X, axis=1, keepdims=True)
        gcx.nearest(X[:2000], 10, scale="none")
        ours, found = timed(partial(gcx.nearest, X, 10, scale="none"), 1)
        sample, parts = X[:: rows // 100].astype(float), (part.astype(float) for part in cupy.split(X, 10))
        exact = cupy.concatenate([(part**2).sum(axis=1) - 2 * sample @ part.T for part in parts], axis=1)
        agree(f"nearest, {rows:,}", np.array_equal(exact.argsort(1)[:, 1:11].get(), found.indices[:: rows // 100]))
        cells = [""] * 3
        if find_spec("torch"):
            with_torch(X[:2000])
            theirs, indices = timed(partial(with_torch, X), 1)
            wrong = (indices[:, :, None] != found.indices[:, None, :]).all(axis=2).sum()
            cells = duration(theirs), ratio(ours, theirs), f"{wrong:,}"
        row(f"{rows:,} x {d}", duration(ours), *cells)


def with_torch(X):
    """A float32 product and `topk`, in tiles of 8 GB. The rows have unit length, so the product alone ranks them."""
    import torch

    x = torch.from_dlpack(X)
    return torch.cat([(part @ x.T).topk(11).indices[:, 1:] for part in x.split(2**31 // len(x))]).cpu().numpy()


def start():
    table("The first call in a process: four measures, 20,000 x 5 x 50", "kernels", "time")
    code = (
        "import numpy as np, gpucomplexity as gcx; X = np.random.default_rng(0).normal(size=(20_000, 10));"
        "gcx.survey(X, X[:, 0] > 0, gcx.RandomSubspace(50, 5), backend='cupy')"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in ("to be compiled and checked", "on disk"):
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", code], env=os.environ | {"CUPY_CACHE_DIR": folder}, check=True)
            row(name, duration(time.perf_counter() - began))


if __name__ == "__main__":
    sections = {section.__name__: section for section in (surveys, measures, nearest, start)}
    info = gcx.backend_info()
    print(f"{info.gpu}, CuPy {cupy.__version__}, {info.threads} cores.")
    for section in sys.argv[1:] or sections:
        sections[section]()
    print("\n" + ("\n".join(DISAGREEMENTS) or "All answers agree."))
    sys.exit(bool(DISAGREEMENTS))
