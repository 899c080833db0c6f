"""`Table`: what was read from a file."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from ..data.validation.left_out import LeftOut, reasons_text
from ..data.validation.names import counted, listed, shown


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A file's features and target, as `read_table` returns them.

    Attributes
    ----------
    X : pandas.DataFrame or CSR array of shape (n_rows, n_features)
        The features. A frame has float and category columns, with NaN for a missing value. Numbers are float64, but a
        file's matrix, lists or many adjacent columns of float32 or float16 keep their type. Such a block of over 4 MiB
        may be read-only.
    y : pandas.Series, pandas.DataFrame or None
        The labels or numbers, or a frame with a column for each of several labels.
    target : str or None
        The name of the target.
    task : {"classification", "regression", "multilabel"}
        What the target holds.
    feature_names : tuple of str
        The names of the columns of X.
    categorical : list of str
        The features that hold categories.
    is_sparse : bool
        Whether X is a CSR array.
    left_out : dict of str to str
        Each column that is not in X or y, with the reason.
    unused : tuple
        The same columns as records, each with a `name`, a `kind` and a `reason`.
    aside : pandas.DataFrame or None
        With ``aside=True``, the values of those columns, as the file spells them.
    notes : tuple of str
        Sentences on what else was skipped or chosen.
    source : str
        The name of the file.
    names : tuple of str
        The names of all the file's columns.
    has_header : bool
        Whether the file names its columns.
    class_names : dict of str to list
        For each column that the file stores as class numbers, the names that were put in their place.
    """

    X: Any
    y: Any
    target: str | None
    unused: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    source: str = "table"
    aside: Any = None
    names: tuple[str, ...] = ()
    task: str = "classification"
    has_header: bool = True
    class_names: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def left_out(self) -> dict[str, str]:
        """Each column that is not in `X` or `y`, with the reason."""
        return {column.name: column.reason for column in self.unused}

    def left_out_columns(self) -> list[LeftOut]:
        """The same columns, each with its `kind` and, if `aside` has it, its `values`."""
        aside = {} if self.aside is None else self.aside
        return [
            replace(column, values=aside[column.name].astype(object).infer_objects())
            if column.name in aside
            else column
            for column in self.unused
        ]

    @property
    def is_sparse(self) -> bool:
        return not hasattr(self.X, "columns")

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self.X.feature_names if self.is_sparse else self.X.columns)

    @property
    def categorical(self) -> list[str]:
        """The features that hold categories."""
        kinds = () if self.is_sparse else self.X.dtypes.tolist()
        return [name for name, kind in zip(self.feature_names, kinds) if kind.kind == "O" and kind.name == "category"]

    def describe(self) -> str:
        """Say what was read: rows, features, target, classes, and what was left out."""
        n_rows, n_features = self.X.shape
        text = f"{self.source}: {counted(n_rows, 'row')}, {counted(n_features, 'feature')}"
        if n_categorical := len(self.categorical):
            text += f" ({n_categorical:,} categorical)"
        text += " (sparse)" * self.is_sparse
        if self.y is None:
            lines = [f"{text}, no target."]
        elif self.task == "multilabel":
            lines = [f"{text}; {counted(self.y.shape[1], 'label')} ({listed(self.y.columns, 8)})."]
        elif self.task == "regression":
            lines = [f"{text}; target {shown(self.target)} from {self.y.min():g} to {self.y.max():g}."]
        else:
            sizes = self.y.value_counts(sort=False).sort_index()
            parts = [f"{shown(label)}: {size:,}" for label, size in sizes.iloc[:8].items()]
            lines = [
                f"{text}; target {shown(self.target)} with {counted(len(sizes), 'class')} "
                f"({', '.join(parts)}{', ...' if len(sizes) > 8 else ''})."
            ]
        if self.unused:
            lines.append(f"Left out {reasons_text(self.unused)}.")
        return "\n".join([*lines, *self.notes])

    def __repr__(self) -> str:
        return self.describe()
