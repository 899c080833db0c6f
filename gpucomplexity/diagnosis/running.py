"""Where a diagnosis runs: in this process, but for a search that a cluster may share and a checkpoint may keep."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gpucomplexity_backends.quiet import ignoring

from ..data.dataset import Dataset
from ..engine import Runner
from ..options import Resources
from .schedule import Schedule


class DiagnosisRunner(Runner):
    """A runner for the work in this process. Only the search for neighbours uses the client and the checkpoint."""

    progress: Schedule

    def __init__(self, resources: Resources, n_parts: int = 1) -> None:
        schedule = Schedule(resources.progress, n_parts)
        self._shared: Runner | None = None
        try:
            if resources.in_blocks:
                self._shared = Runner(resources, 1, schedule)
        except BaseException:
            schedule.close()
            raise
        is_for_workers = resources.client is not None and resources.backend == "cupy"
        backend = "auto" if is_for_workers else resources.backend
        super().__init__(replace(resources, backend=backend, client=None, checkpoint=None), 1, schedule)
        self.keeps_backend = True

    @property
    def for_search(self) -> Runner:
        return self._shared or self

    def __exit__(self, *_: object) -> None:
        if self._shared is not None:
            self._shared.__exit__()
        super().__exit__()


@contextmanager
def runner_for(datasets: Sequence[Dataset], resources: Resources) -> Iterator[DiagnosisRunner]:
    """A runner for a part on each of the `datasets`. Sparse searches need the CPU."""
    if any(map(is_held_sparse, datasets)):
        resources = replace(resources, backend="numpy")
    # scikit-learn warns of its own race for the filters of warnings on threads, and of samples with many classes.
    quiet = ignoring(UserWarning, message="`sklearn.utils.parallel.delayed`|The number of unique classes")
    with quiet, DiagnosisRunner(resources, len(datasets)) as runner:
        yield runner


def is_held_sparse(dataset: Dataset) -> bool:
    return dataset.is_sparse or dataset.spared(*dataset.values.shape)[0] > 0
