"""How hard each row is."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from gpucomplexity_backends import on_device

from ..data.dataset import Dataset
from ..data.parts import with_rows
from ..data.target import Target
from ..data.validation import check_dataset
from ..docstrings import documents_keywords
from ..engine import Runner
from ..engine.blocks import ScoresInBlocks
from ..errors import InputError
from ..measures import ROW_SCORES, task_of, words
from ..measures.instance import TYPES
from ..options import Resources, RowKeywords, Settings, sort_keywords, suggestion
from ..results import Info
from .multilabel import MADE_FROM, scores_over_labels, with_labels_of
from .request import Request, describe

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_COLUMNS = "kdn n1 n2 lsc lsr usefulness harmfulness f1 type neighbour_label rank"
REGRESSION_COLUMNS = {"l1": "reg_l1", "s1": "reg_s1", "s3": "reg_knn_error", "rank": "reg_rank"}
"""The columns for regression, each with the declared score behind it."""
MULTILABEL_COLUMNS = "kdn n1 n2 hardest_label rank"
"""The default for several labels: the scores whose searches the labels share."""
PER_LABEL_COLUMNS = "kdn n1 n2 type neighbour_label rank"
"""The same with ``per_class=True``."""
GIVEN = ("label", "target", "n_labels")
"""The first column under each task, which holds the row's target."""
CATEGORICAL_SCORES = ("type", "neighbour_label")
"""These have no mean over labels."""
HELD_OUT = "instance_hardness"
"""The column that `estimators` adds."""


@documents_keywords(RowKeywords)
@on_device
def hardness(
    X: Any,
    y: Any,
    *,
    columns: str | Iterable[str] | None = None,
    estimators: Any = None,
    **options: Unpack[RowKeywords],
) -> pd.DataFrame:
    """Score how hard each row is to classify, without training a model.

    A hard row need not be mislabelled. To find wrong labels, use `diagnose`.

    Parameters
    ----------
    {X}
    {y}
    columns : str or list of str, default=None
        The columns to compute; the work for the others is skipped. By default, those listed under Returns. For
        classes, `mv`, `cb`, `cl`, `cld`, `knn_c1`, `n3`, `cm`, `deg_over` and `borderline` may be named too.
    estimators : list of scikit-learn classifiers, default=None
        Adds the column `instance_hardness`: 1 minus their mean out-of-fold probability of the row's class.
    k : int, default=5
        The number of neighbours for `kdn`, `neighbour_label` and `rank`. At most n_rows - 1 are used.
    per_class : bool, default=False
        For ``task="multilabel"`` only: give each label's own table, instead of the mean over the labels.
    {keywords}

    Returns
    -------
    pandas.DataFrame
        A row for each row of X, in its order and with its index. One that was dropped holds missing values.
        ``attrs["info"]`` records the settings. Scores run from 0 to 1, and higher is harder. An enemy is a row of
        another class, and a row's local set holds the rows that are nearer to it than its nearest enemy.

        - `label`: the row's class.
        - `kdn`: the share of enemies among its k nearest rows.
        - `n1`: the share of enemies among its neighbours in the minimum spanning tree.
        - `n2`: its distance to its own class, divided by that plus its distance to the nearest enemy.
        - `lsc`, `lsr`: how few rows its local set holds, and how small that set's radius is.
        - `usefulness`: how few other local sets hold it.
        - `harmfulness`: the share of enemies whose nearest enemy it is.
        - `f1`: the share of features on which it lies within another class's range.
        - `type`: safe, borderline, rare or outlier, by the enemies among its 5 nearest rows.
        - `neighbour_label`: the commonest label among its k nearest rows.
        - `rank`: 1 for the hardest row, by `kdn` and then `n2`.

        With ``task="regression"`` the columns are `target`; `l1`, its residual under a linear fit; `s1`, how much the
        target changes along its edges of the spanning tree; `s3`, the squared error of its k nearest rows' mean target;
        and `rank`. With ``task="multilabel"`` they are `n_labels`; `kdn`, `n1` and `n2`, as means over the labels;
        `hardest_label`; and `rank`.

    Examples
    --------
    >>> rows = hardness([[0], [1], [2], [3], [10], [11], [12]], list("abaabbb"), k=2)
    >>> rows.nsmallest(1, "rank")[["label", "neighbour_label", "kdn"]]
      label neighbour_label  kdn
    1     b               a  1.0
    """
    cleaning, settings, resources = sort_keywords(options, RowKeywords)
    columns = None if columns is None else words(columns)
    task = task_of(columns or (), options.get("task"))
    settings = replace(settings, metric=settings.metric or "euclidean", task=task)
    if estimators is not None:
        from .held_out import checked_classifiers, instance_hardness

        estimators = checked_classifiers(estimators)
        if task != "classification":
            raise InputError(f"estimators need classes, and the task is {task}; leave them out")
        columns = columns and [name for name in columns if name != HELD_OUT]
    only_estimators = estimators and columns == []
    names = {} if only_estimators else checked_columns(columns, task, settings.per_class)
    dataset = check_dataset(X, y, compact=True, task=task, **vars(cleaning))
    if dataset.is_multilabel:
        return _multilabel_hardness(dataset, list(names), settings, resources)

    # A job needs at least one score, and "mv" costs next to nothing.
    job = Request(dataset, tuple(names.values()) or ("mv",), settings, resources, per_row=True).job(None)
    in_blocks = ScoresInBlocks(job) if resources.in_blocks else None
    with Runner(job.adapt(resources), in_blocks.total if in_blocks else len(job.measures)) as runner:
        runner.start(job)
        info = runner.on_table(dataset, lambda table: describe(table, vars(settings)))
        if in_blocks:
            values, backends = in_blocks.run(runner)
        else:
            [ledger] = runner.run(job)
            values = ledger.values
            backends = ledger.backends
        scores = {column: values[name][0] for column, name in names.items()}
        if estimators:
            scores[HELD_OUT] = runner.on_table(dataset, lambda table: instance_hardness(table, settings, estimators))
    target = {"target": dataset.outcomes.values[dataset.labels, 0]} if dataset.outcomes else {"label": dataset.labels}
    return _with_info(_frame(dataset, target | scores, dataset.classes), info, backends)


def _multilabel_hardness(
    dataset: Dataset, columns: list[str], settings: Settings, resources: Resources
) -> pd.DataFrame:
    """The table of `hardness` for several labels, each of which is a target of one job."""
    import pandas as pd

    # Duplicates that agree in one label keep their input order, which can decide ties. Sorting the rows by their whole
    # set of labels makes the result independent of the input's order.
    dataset = with_rows(dataset, np.argsort(dataset.labels, kind="stable"))
    needed = columns if settings.per_class else [need for name in columns for need in MADE_FROM.get(name, [name])]
    request = Request(dataset, tuple(dict.fromkeys(needed)), settings, resources, per_row=True)
    job = with_labels_of(request.job(None), [Target(dataset.labels, ())])
    with request.runner(1) as runner:
        runner.start(job)
        info = runner.on_table(dataset, lambda table: describe(table, vars(settings)))
        ledgers = runner.run(job)

    label_names = list(info.class_counts)
    scores = {"label": np.stack([target.labels for target in job.other_targets])}  # each is (labels, rows)
    scores |= {name: np.concatenate([ledger.values[name] for ledger in ledgers]) for name in job.measures}
    if settings.per_class:
        frames = [_frame(dataset, dict(zip(scores, of_label)), (0, 1)) for of_label in zip(*scores.values())]
        frame = pd.concat(frames, keys=label_names, names=["target"])
    else:
        frame = _frame(dataset, scores_over_labels(scores, columns), label_names)
    return _with_info(frame, info, {name for ledger in ledgers for name in ledger.backends})


def checked_columns(columns: Iterable[str] | None, task: str, per_class: bool = False) -> dict[str, str]:
    """Check the `columns` of `hardness`. Returns the name of the declared score behind each."""
    if per_class and task != "multilabel":
        raise InputError(f"per_class gives a table for each of several labels, and the task is {task}; leave it out")
    known = {name: name for name in ROW_SCORES}
    default = DEFAULT_COLUMNS
    if task == "regression":
        known = REGRESSION_COLUMNS
        default = " ".join(REGRESSION_COLUMNS)
        columns = columns and [name.removeprefix("reg_") for name in columns]
    elif per_class:
        default = PER_LABEL_COLUMNS
    elif task == "multilabel":
        known = {name: name for name in (*known, "hardest_label") if name not in CATEGORICAL_SCORES}
        default = MULTILABEL_COLUMNS
    names = [name for name in (default.split() if columns is None else columns) if name not in GIVEN]
    for name in names:
        if name == HELD_OUT:
            raise InputError(f"{HELD_OUT} needs classifiers; give them to hardness() as estimators=[...]")
        if name not in known and name in CATEGORICAL_SCORES and task == "multilabel":
            raise InputError(f"{name} has no mean over labels; use per_class=True", argument="per_class")
        if name not in known:
            raise InputError(f"columns has {name!r}, which is no score of a row{suggestion(name, known)}")
    if not names:
        raise InputError(f"columns names no score; choose among {', '.join(known)}")
    return {name: known[name] for name in names}


def _frame(dataset: Dataset, columns: dict[str, np.ndarray], classes: Sequence[Any]) -> pd.DataFrame:
    """A frame with all the rows of the input. Nullable types keep labels and ranks whole beside missing values."""
    import pandas as pd

    decode_class = pd.Series(list(classes)).convert_dtypes().array.take
    decoders: dict[str, Any] = {
        "type": lambda codes: pd.Categorical.from_codes(codes, TYPES, ordered=True),
        "rank": partial(pd.array, dtype="Int64"),
        "n_labels": partial(pd.array, dtype="Int64"),
        "label": decode_class,
        "neighbour_label": decode_class,
        "hardest_label": decode_class,
    }
    decoded = {name: decode(columns[name].astype(np.int64)) for name, decode in decoders.items() if name in columns}
    frame = pd.DataFrame(columns | decoded, index=dataset.rows).reindex(pd.RangeIndex(dataset.input_shape[0]))
    return frame if dataset.index is None else frame.set_axis(dataset.index)


def _with_info(frame: pd.DataFrame, info: Info, backends: set[str]) -> pd.DataFrame:
    frame.attrs["info"] = replace(info, backend=", ".join(sorted(backends or [info.backend]))).to_dict()
    return frame
