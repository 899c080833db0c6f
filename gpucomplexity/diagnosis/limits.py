"""The sizes of table that can be diagnosed. The upper limit comes from the machine's memory."""

from __future__ import annotations

from ..data.memory import check_memory
from ..data.validation.names import counted
from ..errors import InputError
from .embedding_points import is_large_and_wide
from .running import is_held_sparse
from .shortlists import N_LISTED, needs_shortlists
from .table import InputTable

MIN_ROWS = 10
MAX_CELLS_FOR_AUC = 10_000_000
BYTES_PER_ROW = 1500
"""For the neighbours, the folds and the public tables."""
BYTES_PER_SCORE = 100
"""For each class that a row keeps: the scores of a dozen variants, and a copy."""
BYTES_PER_WEIGHT = 400
"""Logistic regression holds its weights for five folds, and for the steps that L-BFGS remembers."""


def check_size(table: InputTable, scoring: str | None = None) -> None:
    """Refuse a table that is too small, or that needs more memory than the machine has."""
    dataset = table.dataset
    n_rows, n_features = dataset.values.shape
    if n_rows < MIN_ROWS:
        raise InputError(f"X has {counted(n_rows, 'row')}; holding some out takes at least {MIN_ROWS}")
    classes = f" of {len(dataset.classes):,} classes" if dataset.classes else ""
    what = f"diagnosing {n_rows:,} rows{classes} with {n_features:,} features"
    n_classes = len(dataset.classes)
    if scoring == "roc_auc" and needs_shortlists(n_rows, n_classes) and n_rows * n_classes > MAX_CELLS_FOR_AUC:
        raise InputError(
            f"ROC AUC needs a score for each of {n_rows:,} rows and {n_classes:,} classes, and the limit is "
            f"{MAX_CELLS_FOR_AUC:,} scores; go by average_precision or balanced_error",
            argument="scoring",
        )
    check_memory(needed_bytes(table, scoring), what, "pass a sample of the rows, fewer features, or merge rare classes")


def needed_bytes(table: InputTable, scoring: str | None = None) -> int:
    """Roughly the least that a diagnosis needs, beside the table itself."""
    dataset = table.dataset
    n_rows, n_features = dataset.values.shape
    n_outputs = max(len(dataset.classes), 1)
    width = dataset.width(n_features)
    if is_large_and_wide(table):
        points = 4 * n_rows * width
    elif is_held_sparse(dataset):
        stored = dataset.values.nnz if dataset.is_sparse else n_rows * n_features
        points = 32 * stored + BYTES_PER_WEIGHT * n_outputs * width
    else:
        points = 24 * n_rows * width
    n_scores = N_LISTED + 1 if needs_shortlists(n_rows, n_outputs, scoring) else n_outputs
    confusion = 8 * n_outputs**2
    return points + n_rows * (BYTES_PER_ROW + BYTES_PER_SCORE * n_scores) + 2 * confusion
