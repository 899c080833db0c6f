"""Running jobs: dividing them into batches, executing those here or on a cluster, checkpoints and progress.

A `Job` says what to compute, and a `Ledger` collects its values. The `Runner` of a public call chooses a backend, and
hands the job to the `LocalExecutor` or the `DaskExecutor`.

The estimates of time and memory in this package are rough. They decide only where and in what portions the work is
done, and never change a value. A constant that cites no measurement is a rule of thumb.
"""

from .job import Job
from .neighbours import search_neighbours
from .runner import Runner

__all__ = ["Job", "Runner", "search_neighbours"]
