"""Four complexity measures of the table, beside their values with shuffled labels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from ..api.request import Request
from ..data.parts import with_rows
from ..data.target import Target
from .groups import at_most, sampled_classes
from .problem import Problem
from .tasks import Classification

MEASURES = ("mst", "kdn", "n2", "f1")
MAX_ROWS = 2000
MAX_CLASSES = 100


def complexity_table(problem: Problem) -> pd.DataFrame:
    """`Diagnosis.complexity`, on a sample without duplicates."""
    features = problem.features
    task = problem.task
    assert isinstance(task, Classification)
    distinct = problem.duplicates.distinct(task.y)[0]
    first_of_each_class = np.unique(task.y, return_index=True)[1]
    if task.is_shortlisted:  # a sample of all classes would leave most rows without another of their own
        classes = sampled_classes(task.y, MAX_CLASSES, problem.rng("complexity"))
        distinct = distinct[np.isin(task.y[distinct], classes)]
        first_of_each_class = first_of_each_class[classes]
    rows = np.union1d(at_most(distinct, MAX_ROWS, problem.rng("complexity")), first_of_each_class)
    labels = task.y[np.argsort(features.order)]
    dataset = replace(features.dataset, labels=labels, classes=task.classes, outcomes=None)
    resources = replace(features.runner.resources, progress=False, client=None, checkpoint=None)
    request = Request(with_rows(dataset, features.order[rows]), MEASURES, features.settings, resources)
    shuffled = Target(problem.rng("complexity").permutation(request.dataset.labels), request.dataset.classes)
    job = replace(request.job(None), other_targets=(shuffled,))
    with request.runner(1, baseline=True) as runner:
        runner.start(job)
        ledgers = dict(zip(("value", "shuffled"), runner.run(job)))
    table = {title: [ledger.values[name][0, 0] for name in MEASURES] for title, ledger in ledgers.items()}
    return pd.DataFrame(table, pd.Index(MEASURES, name="measure"))
