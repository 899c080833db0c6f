"""The search for a table's nearest neighbours, as a step of a call that has a `Runner`."""

from __future__ import annotations

from dataclasses import replace

from gpucomplexity_backends import Neighbours

from ..data.dataset import Dataset
from ..options import Settings
from .blocks import NearestJob
from .runner import Runner


def search_neighbours(
    runner: Runner, dataset: Dataset, settings: Settings, queries: Dataset | None = None, units: float | None = None
) -> Neighbours:
    """The `settings.k` nearest rows to each row or query, as (queries, k) arrays on the host, in the Dataset's order.

    It keeps to the runner's `memory_limit`, and uses its `client` and `checkpoint`. With either of those two, each pair
    of the table's own rows is measured twice, and not once. The runner's progress advances steadily by `units`: by
    default, by 1 for each part of the `NearestJob`.

    Queries come from `Schema.queries`. Without them, each row is a query, and is not its own neighbour.
    """
    job = NearestJob.of(dataset, settings, queries, runner.resources.in_blocks)
    if units is not None:
        job = replace(job, units_each=units / job.selection.count)
    runner.start(job)
    return job.neighbours_from(runner.run(job)[0].values)
