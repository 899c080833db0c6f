"""The exact nearest neighbours of rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from gpucomplexity_backends import on_device

from ..data.dataset import Dataset
from ..data.validation import check_dataset
from ..data.validation.names import counted
from ..docstrings import documents_keywords
from ..engine import Runner, search_neighbours
from ..engine.blocks import NearestJob
from ..engine.job import MAX_BATCH_ROWS
from ..errors import InputError
from ..options import NearestKeywords, sort_keywords, whole_number
from ..results import Nearest


@documents_keywords(NearestKeywords)
@on_device
def nearest(X: Any, k: int = 10, queries: Any = None, **options: Unpack[NearestKeywords]) -> Nearest:
    """Find the exact k nearest rows of X to each of its rows, or to each query.

    Distances are between scaled rows. For the plain ones that scikit-learn gives, pass ``scale="none"``.

    Parameters
    ----------
    {X}
    k : int, default=10
        The number of neighbours. Without `queries`, a row is not its own neighbour, but its duplicates are. Asking for
        more than there are raises InputError.
    queries : array-like of shape (n_queries, n_features), default=None
        Other rows to find neighbours for. Between two frames, columns are matched by name. Queries get the medians,
        categories and scaling of X, and nothing is learned from them.
    {keywords}

    Returns
    -------
    Nearest
        It unpacks as ``indices, distances``, both of shape (n_queries, k), nearest first. The indices are positions
        in X. `graph()` gives the same as a CSR matrix.

    Examples
    --------
    >>> indices, distances = nearest([[0], [1], [3], [7]], k=2, scale="none")
    >>> indices[3].tolist(), distances[3].tolist()
    ([2, 1], [4.0, 6.0])
    >>> nearest([[0], [1], [3], [7]], k=1, queries=[[6]]).indices.tolist()
    [[3]]
    """
    k = whole_number("k", k)
    cleaning, settings, resources = sort_keywords(options, NearestKeywords)
    settings = replace(settings, metric=settings.metric or "euclidean", k=k)
    dataset = check_dataset(X, None, need_target=False, compact=True, **vars(cleaning))
    others = None if queries is None else dataset.schema.queries(queries, dataset.values)
    n_rows = len(dataset.rows)
    if others and k > n_rows:
        raise InputError(f"k is {k:,}, but X has only {counted(n_rows, 'row')}; ask for fewer neighbours", argument="k")
    if not others and k >= n_rows:
        have = counted(n_rows - 1, "other")
        raise InputError(f"k is {k:,}, but each row of X has only {have}; ask for fewer neighbours", argument="k")
    if n_rows > MAX_BATCH_ROWS:
        raise InputError(f"X has {n_rows:,} rows, and the limit is {MAX_BATCH_ROWS:,}; search parts of it")

    job = NearestJob.of(dataset, settings, others, resources.in_blocks)
    with Runner(job.adapt(resources), job.selection.count) as runner:
        found = search_neighbours(runner, dataset, settings, others)

    # From the rows of the cleaned tables back to those of the input, of which some may have been dropped.
    asked = others or dataset
    indices = found.index if n_rows == dataset.input_shape[0] else dataset.rows[found.index]
    indices = _with_dropped_rows(indices, asked, -1)
    distances = _with_dropped_rows(found.distance, asked, np.nan)
    return Nearest(indices, distances, dataset.input_shape[0], others is not None)


def _with_dropped_rows(values: np.ndarray, dataset: Dataset, fill: float) -> np.ndarray:
    """From a line for each row of the cleaned table to one for each row of its input."""
    if len(values) == dataset.input_shape[0]:
        return values
    lines = np.full((dataset.input_shape[0], values.shape[1]), fill, values.dtype)
    lines[dataset.rows] = values
    return lines
