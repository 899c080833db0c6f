"""The memory that `nearest`, `hardness` and `profile` add on wide rows, and what a small `memory_limit` costs in time.

    python benchmarks/memory.py [--rows 20000] [--features 768]

The peak is that of NumPy's and Python's allocations. `diagnose` has its own, in diagnose_embeddings.py.
"""

import argparse
import warnings
from functools import partial

import numpy as np

import gpucomplexity as gcx
from timing import duration, peak_megabytes, row, table, timed_warm
from wide import clustered

LIMIT = 32
"""In megabytes."""


def calls(n_rows, width, dtype):
    """(name, call, the table's cells)."""
    X, y = clustered(n_rows, width, seed=5)
    X = X.astype(dtype)
    yield f"`nearest`, {n_rows:,} rows", partial(gcx.nearest, X, 10), X.size
    yield f"`hardness`, {n_rows:,} rows", partial(gcx.hardness, X, y), X.size
    yield f"`profile`, {n_rows:,} rows", partial(gcx.profile, X, y), X.size
    tall = np.random.default_rng(0).standard_normal((15 * n_rows, width), np.float32).astype(dtype, copy=False)
    yield f"`nearest`, 10 queries, {len(tall):,} rows", partial(gcx.nearest, tall, 10, queries=X[:10]), tall.size


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--features", type=int, default=768)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    headings = "call", "type", "MB", "float32 tables, beyond the limit", "time", "by default: MB", "time"
    table(f"{args.features} features, with a limit of {LIMIT} MB", *headings)
    for dtype in (np.float32, np.float16):
        for name, call, n_cells in calls(args.rows, args.features, dtype):
            limited = partial(call, memory_limit=LIMIT * 10**6)
            seconds = [duration(timed_warm(each)[0]) for each in (limited, call)]
            peak, default = map(peak_megabytes, (limited, call))
            beyond = (peak - LIMIT) * 1e6 / (4 * n_cells)
            row(name, np.dtype(dtype), f"{peak:.0f}", f"{beyond:.2f}", seconds[0], f"{default:.0f}", seconds[1])


if __name__ == "__main__":
    main()
