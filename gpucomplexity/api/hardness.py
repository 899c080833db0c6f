"""How hard each row is."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from gpucomplexity_backends import on_device

from ..data.dataset import Dataset
from ..data.validation import check_dataset
from ..engine import Runner
from ..engine.blocks import DividedScores
from ..errors import InputError
from ..measures import ROW_SCORES, task_of, words
from ..measures.instance import TYPES
from ..options import RowKeywords, sort_keywords, suggestion
from .request import Request, describe

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = "kdn n1 n2 lsc lsr usefulness harmfulness f1 type neighbour_label rank"
REGRESSION_COLUMNS = {"l1": "reg_l1", "s1": "reg_s1", "s3": "reg_knn_error", "rank": "reg_rank"}
"""The declared score behind each column."""
HELD_OUT = "instance_hardness"


@on_device
def hardness(
    X: Any,
    y: Any,
    *,
    columns: str | Iterable[str] | None = None,
    estimators: Any = None,
    **options: Unpack[RowKeywords],
) -> pd.DataFrame:
    """How hard each row is to classify, without a model. For wrong labels, use `diagnose`.

    Parameters
    ----------
    X, y
        As for `profile`.
    columns : str or list of str, optional
        The columns to compute, beside `label`. By default all those named below. `mv`, `cb`, `cl` and `cld` may be
        named too.
    estimators : list of scikit-learn classifiers, optional
        Adds the column `instance_hardness`: 1 - their mean held-out probability of the row's class.
    **options
        `task`, `k` (5), `metric` ("euclidean"), `scale`; `categorical`, `missing`, `keep`, `drop`; `backend`, `n_jobs`,
        `memory_limit`, `progress`, `client`, `checkpoint`. For embeddings, use ``metric="cosine"``.

    Returns
    -------
    pandas.DataFrame
        A row for each input row, in the input's order and with its index; one that was dropped holds missing
        values. The columns are `label`; `kdn`, `n1`, `n2`, `lsc`, `lsr`, `usefulness`, `harmfulness` and `f1`,
        each from 0 to 1, where higher is harder; `type` (safe, borderline, rare or outlier); `neighbour_label`,
        the commonest among the k nearest; and `rank`, by `kdn` and then `n2`, where 1 is the hardest.
        ``attrs["info"]`` says what was measured, and how. docs/hardness.md defines the columns.
        With ``task="regression"`` they are `target`, `l1`, `s1`, `s3` and `rank`; see docs/tasks.md.

    Examples
    --------
    >>> rows = hardness([[0], [1], [2], [3], [10], [11], [12]], list("abaabbb"), k=2)
    >>> rows.nsmallest(1, "rank")[["label", "neighbour_label", "kdn"]]
      label neighbour_label  kdn
    1     b               a  1.0
    """
    cleaning, settings, resources = sort_keywords(options, RowKeywords)
    columns = None if columns is None else words(columns)
    settings = replace(
        settings, metric=settings.metric or "euclidean", task=task_of(columns or (), options.get("task"))
    )
    if estimators is not None:
        from .held_out import checked_classifiers, instance_hardness

        estimators = checked_classifiers(estimators)
        if settings.task != "classification":
            raise InputError(f"estimators need classes, and the task is {settings.task}; leave them out")
        columns = columns and [name for name in columns if name != HELD_OUT]
    names = {} if estimators and columns == [] else checked_columns(columns, settings.task)
    dataset = check_dataset(X, y, compact=True, task=settings.task, **vars(cleaning))
    request = Request(dataset, tuple(names.values()) or ("mv",), settings, resources, per_row=True)
    job = request.job(None)
    divided = DividedScores(job) if resources.divides else None
    with Runner(job.suited(resources), divided.total if divided else len(job.measures)) as runner:
        runner.start(job)
        info = runner.on_table(job.dataset, lambda table: describe(table, vars(settings)))
        if divided:
            values, backends = divided.run(runner)
        else:
            [ledger] = runner.run(job)
            values, backends = ledger.values, ledger.backends
        scores = {column: values[name][0] for column, name in names.items()}
        if estimators:
            scores[HELD_OUT] = runner.on_table(dataset, lambda table: instance_hardness(table, settings, estimators))
    frame = _frame(dataset, scores)
    frame.attrs["info"] = replace(info, backend=", ".join(sorted(backends or [info.backend]))).to_dict()
    return frame


def checked_columns(columns: Iterable[str] | None, task: str) -> dict[str, str]:
    """Each column that is asked for, with the declared score behind it."""
    if task == "multilabel":
        raise InputError("hardness takes one label at a time; pass that label's column as the target")
    known, usual = {name: name for name in ROW_SCORES}, COLUMNS.split()
    if task == "regression":
        known, usual = REGRESSION_COLUMNS, list(REGRESSION_COLUMNS)
        columns = columns and [name.removeprefix("reg_") for name in columns]
    names = [name for name in (usual if columns is None else columns) if name not in ("label", "target")]
    for name in names:
        if name == HELD_OUT:
            raise InputError(f"{HELD_OUT} needs classifiers; give them to hardness() as estimators=[...]")
        if name not in known:
            raise InputError(f"columns has {name!r}, which is no score of a row{suggestion(name, known)}")
    if not names:
        raise InputError(f"columns names no score; choose among {', '.join(known)}")
    return {name: known[name] for name in names}


def _frame(dataset: Dataset, scores: dict[str, np.ndarray]) -> pd.DataFrame:
    """The scores as a table of the input's rows. Labels and ranks keep their type beside missing values."""
    import pandas as pd

    classes = pd.Series(list(dataset.classes)).convert_dtypes().array
    decoders = {
        "label": classes.take,
        "neighbour_label": classes.take,
        "type": lambda codes: pd.Categorical.from_codes(codes, TYPES, ordered=True),
        "rank": lambda ranks: pd.array(ranks, dtype="Int64"),
    }
    target = {"target": dataset.outcomes.values[dataset.labels, 0]} if dataset.outcomes else {"label": dataset.labels}
    columns = target | scores
    columns |= {name: decode(columns[name].astype(np.int64)) for name, decode in decoders.items() if name in columns}
    frame = pd.DataFrame(columns, index=dataset.rows).reindex(pd.RangeIndex(dataset.input_shape[0]))
    return frame if dataset.index is None else frame.set_axis(dataset.index)
