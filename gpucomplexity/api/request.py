"""From a public call's arguments to its jobs, and from their values to its result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._version import __version__
from ..data.dataset import Dataset
from ..data.subsets import Selection, SubsetMethod
from ..data.target import Target
from ..data.validation import check_dataset
from ..data.validation.names import shown
from ..engine import Job, Runner
from ..engine.job import MAX_BATCH_ROWS, Values
from ..errors import InputError, warn
from ..geometry.device_table import DeviceTable
from ..geometry.responses import response_notes
from ..measures import GROUPS, MEASURES, resolve, task_of, words
from ..options import Keywords, Resources, Settings, sort_keywords
from ..results import Info, Survey
from ..results.survey import Positions
from .multilabel import mean_over_labels, with_labels_of


@dataclass(frozen=True)
class Request:
    """The checked arguments of a public call."""

    dataset: Dataset
    measures: tuple[str, ...]
    settings: Settings
    resources: Resources
    optional: frozenset[str] = frozenset()
    """The measures that were requested only through a group, as in `Job`."""
    per_row: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    """The optional measures that some job has found past their limit, each with the reason."""

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        measures: str | Iterable[str] | None,
        keywords: Mapping[str, Any],
        taken: Any = Keywords,
        compact: bool = True,
        every_row: bool = False,
    ) -> Self:
        """Check a call's arguments. `taken` is the TypedDict of its keywords; the last two go to `check_dataset`."""
        takes_task = "task" in taken.__annotations__
        cleaning, settings, resources = sort_keywords(keywords, taken)
        given = words(("regression" if settings.task == "regression" else "paper") if measures is None else measures)
        if takes_task:
            settings = replace(settings, task=task_of(given, keywords.get("task")))
        names = resolve(given, settings.task)
        if settings.per_class and settings.task == "regression":
            raise InputError("per_class=True needs classes or labels, and regression has none", argument="per_class")
        has_per_class = settings.task == "multilabel" or any("per_class" in MEASURES[name].outputs for name in names)
        if settings.per_class and not has_per_class:
            raise InputError(
                f"per_class=True, but there is no per-class form of {', '.join(names)}; try measures='lorena'",
                argument=("per_class", "measures"),
            )
        optional = frozenset(names).difference(given, GROUPS["paper"])
        task = settings.task if takes_task else None
        dataset = check_dataset(X, y, compact=compact, task=task, every_row=every_row, **vars(cleaning))
        return cls(dataset, names, settings, resources, optional)

    def job(self, method: SubsetMethod | None, dataset: Dataset | None = None) -> Job:
        """The job of surveying the table, or a `dataset` made from it. Without a method, the whole is one subset."""
        dataset = dataset or self.dataset
        selection = Selection(1) if method is None else method.draw(dataset, self.settings.random_state)
        job = Job(dataset, selection, self.measures, self.settings, self.per_row, optional=self.optional)
        for shape, _ in job.groups:
            if shape.rows > MAX_BATCH_ROWS:
                raise InputError(f"a subset takes at most {MAX_BATCH_ROWS:,} rows; survey parts with DataSplit")
            for name, reason in job.refusals(shape).items():
                if name not in self.optional:
                    raise InputError(
                        f"{name} cannot take {shape.rows:,} rows of {shape.features:,} features: {reason}",
                        argument="growth",
                    )
                self.left_out.setdefault(name, reason)
        return job

    def runner(self, subsets: int, baseline: bool = False) -> Runner:
        """A runner for the call, whose jobs have so many subsets in all."""
        whole = Job(self.dataset, Selection(1), self.measures, self.settings, self.per_row, optional=self.optional)
        targets = max(1, len(self.dataset.outcomes.labels)) if self.dataset.outcomes else 1
        return Runner(whole.adapt(self.resources), subsets * len(self.measures) * targets * (1 + baseline))

    def values(self, job: Job) -> Values:
        """Run one job, and return its values without making a result of them."""
        with self.runner(job.selection.count) as runner:
            runner.start(job)
            return runner.run(job)[0].values

    def warn_of_nan(self, surveys: Iterable[Survey]) -> None:
        """Warn of NaN values: once for each limit that a measure passed, and once for all that are undefined."""
        for note in _limit_notes(self.left_out):
            warn(note)
        names: dict[str, None] = {}
        count = 0
        for survey in surveys:
            undefined = {name: np.isnan(values) for name, values in survey.items() if name not in self.left_out}
            names |= {name: None for name, mask in undefined.items() if mask.any()}
            count += int(np.any(list(undefined.values()), axis=0).sum())
        if names:
            cause = "a constant target" if self.dataset.outcomes else "a single class"
            message = f"subsets with {cause} or too few rows ({count}) have no {', '.join(names)}"
            warn(f"{message}; those values are NaN, and summaries leave them out")


def _limit_notes(reasons: Mapping[str, str]) -> list[str]:
    return [f"Values past a measure's limit are NaN: {reason}." for reason in dict.fromkeys(reasons.values())]


def checked_method(name: str, method: Any) -> SubsetMethod:
    """Check that `method` is a way of drawing subsets. `name` is what an error message calls it."""
    if not isinstance(method, SubsetMethod):
        raise InputError(
            f"{name} is {shown(method)}; use RandomSubspace(...), Bootstrap(...), DataSplit(...) or Subsets(...)"
        )
    return method


def describe(table: DeviceTable, settings: Mapping[str, Any]) -> Info:
    """The `Info` of a result. The share of duplicates comes from a sort of the rows, which batches then reuse."""
    dataset = table.dataset
    notes = dataset.notes + table.scaling_notes(settings["scale"], settings["metric"])
    if dataset.outcomes and not dataset.is_multilabel:
        notes += response_notes(table, settings["scale"])
    n_rows = len(dataset.rows)
    n_distinct = int(table.xp.count_nonzero(table.sort()[1]))
    return Info(
        settings=dict(settings),
        backend=table.backend.name,
        version=__version__,
        feature_names=dict(zip(dataset.columns.tolist(), dataset.feature_names)),
        class_counts=_class_counts(dataset, table.target),
        n_rows=n_rows,
        duplicate_share=(n_rows - n_distinct) / n_rows,
        notes=notes,
    )


def _class_counts(dataset: Dataset, target: Target) -> dict[Any, int]:
    """The number of rows in each class, or with each label."""
    if dataset.outcomes:
        return dict(zip(dataset.outcomes.labels, dataset.outcomes.counts(target.labels).tolist()))
    return target.counts()


def run_survey(runner: Runner, job: Job, method: str, baseline: bool) -> Survey:
    """Run a job and make a `Survey` of it.

    The baseline is a second target of the same job, so it repeats no search that reads no label.
    """
    dataset = job.dataset
    runner.start(job)
    info = runner.on_table(dataset, lambda table: describe(table, vars(job.settings)))
    notes = (*info.notes, *_limit_notes(job.refusals(job.largest_shape)))
    targets = [Target(dataset.labels, dataset.classes)]
    if baseline:
        targets.append(runner.on_table(dataset, lambda table: table.shuffled_target(job.settings.random_state)))
    if dataset.is_multilabel:
        ledgers = runner.run(with_labels_of(job, targets))
    else:
        ledgers = runner.run(replace(job, other_targets=tuple(targets[1:])))
    per_target = len(ledgers) // len(targets)  # 1, or the number of labels

    def survey_of(at: int, shuffled: Survey | None = None) -> Survey:
        own = ledgers[at * per_target : (at + 1) * per_target]
        counts = _class_counts(dataset, targets[at])
        found = mean_over_labels(job, targets[at], own) if dataset.is_multilabel else own[0].values
        backends = {name for ledger in own for name in ledger.backends}
        return Survey(
            {name: values[:, 0].copy() for name, values in found.items()},
            replace(info, backend=", ".join(sorted(backends)), class_counts=counts, notes=notes),
            method,
            Positions(dataset.columns, job.selection.features),
            Positions(dataset.rows, job.selection.rows),
            per_class={name: dict(zip(counts, values.T[1:])) for name, values in found.items() if values.shape[1] > 1},
            baseline=shuffled,
        )

    return survey_of(0, survey_of(1) if baseline else None)
