"""`diagnose` on embeddings, from 10,000 rows to a million, beside logistic regression and cleanlab's Datalab.

    pip install 'cleanlab[datalab]'
    python benchmarks/diagnose_embeddings.py [--data FOLDER] [PART ...]

FOLDER may hold noisy/news.npz and noisy/banking77.npz, with real embeddings `X` and labels `y`. The other tables are
generated. `million` runs only if it is named, and needs 1 GB of disk. The output is Markdown.
"""

import argparse
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_info, threadpool_limits

import diagnose_peers as peers
import gpucomplexity as gcx
from gpucomplexity.diagnosis.schedule import Schedule
from timing import duration, in_new_process, peak_megabytes, ratio, row, table, timed

WIDTH = 384
WRONG = 0.05
PEER_ROWS = 25_000
PEER_QUERIES = 2000


def embeddings(n_rows, n_classes, seed, dtype=np.float32):
    """Unit vectors and their labels, of which 5 % are random. A class is three clusters, near four other classes."""
    rng = np.random.default_rng(seed)
    spectrum = (1 + np.arange(WIDTH, dtype=np.float32)) ** -0.35
    axes = spectrum[:, None] * np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0].astype(np.float32)
    families = rng.normal(size=(max(n_classes // 5, 2), WIDTH))
    centres = 0.4 * families[rng.integers(len(families), size=n_classes)] + 0.15 * rng.normal(size=(n_classes, WIDTH))
    clusters = (centres[:, None] + 0.2 * rng.normal(size=(n_classes, 3, WIDTH))).astype(np.float32)
    truth = rng.integers(n_classes, size=n_rows)
    X = np.empty((n_rows, WIDTH), dtype)
    for start in range(0, n_rows, 20_000):
        own = truth[start : start + 20_000]
        points = clusters[own, rng.integers(3, size=len(own))] + rng.standard_normal((len(own), WIDTH), np.float32)
        points = points @ axes
        X[start : start + 20_000] = points / np.linalg.norm(points, axis=1, keepdims=True)
    X[:20] = X[20:40]  # real tables have a few duplicates
    truth[:20] = truth[20:40]
    return X, np.where(rng.random(n_rows) < WRONG, rng.integers(n_classes, size=n_rows), truth)


def with_bar(call):
    """The call's seconds, its result, and by how many points at most the progress bar was off."""
    shown = []
    bar = mock.Mock(n=0.0)
    bar.update = lambda share: shown.append((time.perf_counter(), share))
    with mock.patch.object(Schedule, "_open", return_value=bar):
        start = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - start
    return seconds, result, 100 * max(abs(share - (at - start) / seconds) for at, share in shown)


def speed(args):
    tables = {
        f"{n:,} rows, {k} classes": embeddings(n, k, args.seed) for n, k in [(10_000, 10), (50_000, 10), (50_000, 100)]
    }
    for name in ("news", "banking77") if args.data else ():
        arrays = np.load(args.data / "noisy" / f"{name}.npz")
        tables[name] = arrays["X"].astype(np.float32), np.unique(arrays["y"], return_inverse=True)[1]
    headings = "ours", "theirs", "ratio", "ours on all cores", "bar off by", "% error", "theirs"
    table("One thread against one", "table", *headings)
    for name, (X, y) in tables.items():
        with threadpool_limits(1):
            ours, d = timed(lambda X=X, y=y: gcx.diagnose(X, y, n_jobs=1), budget=4)
            theirs, (probabilities, _) = timed(lambda X=X, y=y: peers.datalab(X, y), budget=4)
        shared, _, gap = with_bar(partial(gcx.diagnose, X, y, progress=True))
        errors = (f"{100 * error:.1f}" for error in (d.error, np.mean(probabilities.argmax(axis=1) != y)))
        row(name, duration(ours), duration(theirs), ratio(ours, theirs), duration(shared), f"{gap:.0f}", *errors)


def scaled_peer(X, y):
    """Their seconds on all rows, from a part. The search is timed on all rows, and the rest grows in proportion."""

    def search(points):
        queries = points[:PEER_QUERIES]
        seconds = timed(lambda: NearestNeighbors(n_neighbors=10, metric="cosine").fit(points).kneighbors(queries))[0]
        return seconds * len(points) / len(queries)

    part = X[:PEER_ROWS]
    on_part = timed(lambda: peers.datalab(part, np.unique(y[:PEER_ROWS], return_inverse=True)[1]))[0]
    return (on_part - search(part)) * len(X) / len(part) + search(X)


def classes(args):
    table(
        "200,000 rows, one thread against one", "classes", "ours", "theirs, scaled up", "ratio", "% error", "bar off by"
    )
    for n_classes in args.classes:
        X, y = embeddings(200_000, n_classes, args.seed)
        with threadpool_limits(1):
            ours, d, gap = with_bar(lambda X=X, y=y: gcx.diagnose(X, y, n_jobs=1, progress=True))
            theirs = scaled_peer(X, y)
        row(
            f"{n_classes:,}",
            duration(ours),
            duration(theirs),
            ratio(ours, theirs),
            f"{100 * d.error:.1f}",
            f"{gap:.0f}",
        )


def memory(args):
    table("The peak that a call adds", "table", "memory_limit", "MB", "float32 tables, beyond the limit")
    cases = [(50_000, 10, np.float32, 64), (50_000, 100, np.float16, 64), (50_000, 100, np.float32, 512)]
    for n_rows, n_classes, dtype, limit in [*cases, *((200_000, each, np.float32, 512) for each in args.classes)]:
        X, y = embeddings(n_rows, n_classes, args.seed, dtype)
        peak = peak_megabytes(partial(gcx.diagnose, X, y, memory_limit=limit * 10**6))
        name = f"{n_rows:,} rows, {n_classes:,} classes, {np.dtype(dtype)}"
        row(name, f"{limit} MB", f"{peak:,.0f}", f"{max(peak - limit, 0) * 1e6 / (4 * X.size):.1f}")


def million(args):
    with tempfile.TemporaryDirectory() as folder:
        X, y, report = (str(Path(folder, name)) for name in ("X.npy", "y.npy", "report.html"))
        for path, array in zip((X, y), embeddings(1_000_000, 1000, args.seed, np.float16)):
            np.save(path, array)
        del array
        command = ["diagnose", X, "--labels", y, "--output", report, "--progress"]
        statement = f"with contextlib.suppress(SystemExit): main({command!r})"
        seconds, megabytes = in_new_process("import contextlib\nfrom gpucomplexity.cli import main", statement)
        table("The command on 1,000,000 x 384 in float16, with 1,000 classes", "time", "the process's peak", "report")
        row(duration(seconds), f"{megabytes / 1000:.1f} GB", f"{Path(report).stat().st_size / 1000:,.0f} kB")


PARTS = {part.__name__: part for part in (speed, classes, memory, million)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--classes", type=int, nargs="*", default=[1000, 5000], help="of the tables of 200,000 rows")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")
    warnings.simplefilter("ignore")
    small = embeddings(6000, 60, args.seed)
    gcx.diagnose(*small)
    peers.datalab(*small)
    print(*(f"{pool['internal_api']} {pool.get('architecture', '')}" for pool in threadpool_info()), file=sys.stderr)
    for name in args.parts or ["speed", "classes", "memory"]:
        PARTS[name](args)


if __name__ == "__main__":
    main()
