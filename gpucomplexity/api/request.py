"""The way from a public call's arguments to its result."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from gpucomplexity_backends import Backend

from .._version import __version__
from ..data.class_splits import copies, with_shuffled_labels
from ..data.dataset import Dataset
from ..data.subsets import Selection, SubsetMethod
from ..data.validation import check_dataset
from ..data.validation.names import shown
from ..engine import Job, Runner
from ..errors import DataWarning, InputError
from ..measures import resolve
from ..options import Resources, Settings, sort_keywords
from ..results import Info, Survey
from ..results.survey import Members


@dataclass(frozen=True)
class Request:
    """Checked arguments."""

    dataset: Dataset
    measures: tuple[str, ...]
    settings: Settings
    resources: Resources

    @classmethod
    def of(cls, X: Any, y: Any, measures: str | Iterable[str], keywords: Mapping[str, Any]) -> Self:
        cleaning, settings, resources = sort_keywords(keywords)
        names = resolve(measures)
        if settings.per_class and names == resolve("paper"):
            raise InputError(
                "per_class=True, but the paper's four measures have no per-class form; try measures='lorena'",
                argument=("per_class", "measures"),
            )
        return cls(check_dataset(X, y, **vars(cleaning)), names, settings, resources)

    def job(self, method: SubsetMethod | None, dataset: Dataset | None = None) -> Job:
        """The job of surveying the table, or a problem made from it. No method means all of it at once."""
        dataset = dataset or self.dataset
        selection = Selection(1) if method is None else method.draw(dataset, self.settings.random_state)
        job = Job(dataset, selection, self.measures, self.settings)
        job.refuse_if_too_large()
        return job

    def runner(self, subsets: int, baseline: bool = False) -> Runner:
        return Runner(self.resources, subsets * len(self.measures) * (1 + baseline))


def checked_method(name: str, method: Any) -> SubsetMethod:
    if not isinstance(method, SubsetMethod):
        raise InputError(
            f"{name} is {shown(method)}; use RandomSubspace(...), Bootstrap(...), DataSplit(...) or Subsets(...)"
        )
    return method


def describe(dataset: Dataset, settings: Mapping[str, Any], backend: Backend) -> Info:
    n = len(dataset.rows)
    return Info(
        dict(settings),
        backend.name,
        __version__,
        dict(zip(dataset.columns.tolist(), dataset.feature_names)),
        dict(zip(dataset.classes, np.bincount(dataset.labels).tolist())),
        n,
        (n - int(copies(dataset, backend)[1].sum())) / n,
        dataset.notes,
    )


def describer(settings: Settings) -> Callable[[Dataset, Backend], Info]:
    return lambda dataset, backend: describe(dataset, vars(settings), backend)


def run_survey(runner: Runner, job: Job, method: str, baseline: bool) -> Survey:
    dataset, selection = job.dataset, job.selection
    values = runner.run(job)
    info = replace(runner.attempt(dataset, describer(job.settings)), backend=runner.used)
    shuffled = None
    if baseline:
        noise = runner.attempt(dataset, partial(with_shuffled_labels, seed=job.settings.random_state))
        shuffled = run_survey(runner, replace(job, dataset=noise), method, baseline=False)
    return Survey(
        {name: lines[:, 0].copy() for name, lines in values.items()},
        info,
        method,
        Members(dataset.columns, selection.features),
        Members(dataset.rows, selection.rows),
        {name: dict(zip(dataset.classes, lines.T[1:])) for name, lines in values.items() if lines.shape[1] > 1},
        shuffled,
    )


def warn_of_gaps(surveys: Iterable[Survey]) -> None:
    """One warning for all the values of a call that are undefined."""
    names: dict[str, None] = {}
    count = 0
    for survey in surveys:
        gaps = {name: np.isnan(values) for name, values in survey.items()}
        names |= {name: None for name, gap in gaps.items() if gap.any()}
        count += int(np.any(list(gaps.values()), axis=0).sum())
    if names:
        message = f"subsets with a single class or too few rows ({count}) have no {', '.join(names)}"
        warnings.warn(f"{message}; those values are NaN, and summaries leave them out", DataWarning, stacklevel=3)
