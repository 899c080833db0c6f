"""What a Dask cluster costs: one survey on local threads, and on worker processes with the same cores.

    python benchmarks/dask_overhead.py [--seconds 30] [--repeats 2]

Both sides have loaded their kernels before the clock starts. Sending the table is timed; starting the cluster is not.
"""

from __future__ import annotations

import argparse
import time
from typing import Any

import distributed
from sklearn.datasets import make_classification

import gpucomplexity as gcx
from gpucomplexity_backends.workers import usable_cores

ROWS, FEATURES, DRAWN = 20_000, 32, 8


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare a survey on local threads and on a LocalCluster.")
    parser.add_argument("--seconds", type=float, default=30, help="about how long the local run should take")
    parser.add_argument("--repeats", type=int, default=2, help="runs of each side, in turn; the best counts")
    arguments, cores = parser.parse_args(), usable_cores()
    X, y = make_classification(ROWS, FEATURES, n_informative=12, n_classes=3, random_state=0)

    def timed(count: int, **where: Any) -> tuple[float, gcx.Survey]:
        start = time.perf_counter()
        result = gcx.survey(X, y, gcx.RandomSubspace(count, DRAWN), backend="numpy", progress=False, **where)
        return time.perf_counter() - start, result

    timed(cores)
    count = max(cores, round(8 * cores * arguments.seconds / timed(8 * cores)[0]))
    # Without a dashboard the scheduler still serves HTTP, by default on every interface.
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=cores, threads_per_worker=1, **loopback) as cluster,
        cluster.get_client() as client,
    ):
        client.run(gcx.profile, X[:2000, :DRAWN], y[:2000], backend="numpy", n_jobs=1)
        timed(2 * cores, client=client)
        runs = [(timed(count), timed(count, client=client)) for _ in range(arguments.repeats)]
    if any(here[1] != there[1] for here, there in runs):
        raise SystemExit("The cluster's values differ from the local ones.")
    local, remote = (min(seconds for seconds, _ in side) for side in zip(*runs))
    overhead = remote / local - 1
    print(f"job       {count:,} subspaces of {ROWS:,} x {DRAWN}, four measures, {cores} cores")
    print(f"threads   {local:.1f} s\ncluster   {remote:.1f} s")
    print(f"overhead  {overhead:.1%}")


if __name__ == "__main__":
    main()
