"""Running jobs: choosing the backend, and sharing the batches among threads."""

from __future__ import annotations

import numpy as np

from gpucomplexity_backends import Backend, select_backend

from ..dataset import Dataset
from ..options import Resources
from .job import Job, Values
from .progress import Progress

TUNED_GAIN = 200
"""About how many times faster the tuned CPU code is than the portable one, on long jobs."""


def backend_for(dataset: Dataset, resources: Resources, seconds: float) -> Backend:
    """The backend for work that would take the portable one about `seconds`."""
    return select_backend(
        resources.backend, data=dataset.values, seconds=seconds, threads=resources.n_jobs, memory=resources.memory_limit
    )


class Runner:
    """Runs the jobs of one public call, which has `total` values to find, under one progress bar."""

    def __init__(self, resources: Resources, total: int) -> None:
        self.resources, self.progress = resources, Progress(total, resources.progress)

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *_: object) -> None:
        self.progress.close()

    def run(self, job: Job) -> tuple[Values, Backend]:
        seconds = job.seconds()
        self.progress.advance(0, seconds / TUNED_GAIN)
        backend = backend_for(job.dataset, self.resources, seconds)
        source, batches = job.source(backend), list(job.batches(backend))
        found = backend.workers.map(lambda ids: job.evaluate(source, ids, self.progress.advance), batches)
        order = np.argsort(np.concatenate(batches))
        return {name: np.concatenate([part[name] for part in found])[order] for name in job.measures}, backend
