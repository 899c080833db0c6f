"""What all results have in common."""

from __future__ import annotations

import dataclasses
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..data.labels import decode_label, encode_labels
from ..data.validation.names import counted
from . import storage
from .markup import element, folded, format_number, table_html
from .storage import expect

if TYPE_CHECKING:
    import pandas as pd

NOTEBOOK_ROWS = 100


@dataclass(frozen=True)
class Info:
    """What a result measured, and how. Every result has one, as its `info`.

    Attributes
    ----------
    settings : dict
        The keywords on which the numbers depend, with the seed that was used.
    backend : str
        The backends that computed the values, separated by commas.
    version : str
        The release of gpucomplexity.
    feature_names : dict of int to str
        The names of the columns that were used, by their position in X.
    class_counts : dict
        The number of rows in each class, or with each label. Empty for regression.
    n_rows : int
        The number of rows that were used.
    duplicate_share : float
        The share of rows whose features repeat an earlier row's.
    notes : tuple of str
        Sentences on what was filled in, left out, or scaled in a special way.
    """

    settings: dict[str, Any]
    backend: str
    version: str
    feature_names: dict[int, str]
    class_counts: dict[Any, int]
    n_rows: int
    duplicate_share: float
    notes: tuple[str, ...] = ()

    @property
    def nouns(self) -> tuple[str, str]:
        """What one key of `class_counts` is called, and what several are."""
        return ("label", "labels") if self.settings.get("task") == "multilabel" else ("class", "classes")

    def __str__(self) -> str:
        is_numeric = self.settings.get("task") == "regression"
        target = "a numeric target" if is_numeric else counted(len(self.class_counts), self.nouns[0])
        shape = f"{self.n_rows:,} rows, {counted(len(self.feature_names), 'feature')}, {target}"
        how = [f"{name} {self.settings[name]}" for name in ("metric", "scale") if self.settings.get(name)]
        line = f"{shape}, {self.duplicate_share:.1%} duplicates; {', '.join([*how, f'backend {self.backend}'])}"
        return "\n".join([line, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        classes = zip(encode_labels(self.class_counts), self.class_counts.values())
        pairs: dict[str, list] = {"feature_names": list(self.feature_names.items()), "class_counts": list(classes)}
        pairs["notes"] = list(self.notes)
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)} | pairs

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        for part in (data["settings"], data["class_counts"]):
            _refuse_deep(part)
        class_counts = {decode_label(label): expect(count, int) for label, count in data["class_counts"]}
        if len(class_counts) != len(data["class_counts"]):
            raise ValueError("it lists a class twice")
        if not 0 <= expect(data["duplicate_share"], float, int) <= 1:
            raise ValueError("its share of duplicates is no share")
        return cls(
            expect(data["settings"], dict),
            expect(data["backend"], str),
            expect(data["version"], str),
            {expect(at, int): expect(name, str) for at, name in data["feature_names"]},
            class_counts,
            expect(data["n_rows"], int),
            data["duplicate_share"],
            tuple(expect(note, str) for note in expect(data["notes"], list)),
        )


def _refuse_deep(value: Any, depth: int = 32) -> None:
    """Refuse JSON that nests more deeply than Python can print."""
    if not depth:
        raise ValueError("it is nested too deeply")
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _refuse_deep(part, depth - 1)


class Result(ABC):
    """What a public call returns: it prints as a table, plots, and saves to JSON."""

    kind: ClassVar[str]
    """Its name in a saved file."""
    format_version: ClassVar[int] = storage.FORMAT_VERSION
    """The version of its saved form. `from_dict` reads that and every earlier one."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Every value, as a pandas table."""

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """The main figures, as a pandas table."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The content that `save` writes."""

    @classmethod
    @abstractmethod
    def from_dict(cls, data: dict[str, Any]) -> Self: ...

    @abstractmethod
    def heading(self) -> str:
        """What this is a result of."""

    def table(self) -> pd.DataFrame:
        """What is shown when the result is printed."""
        return self.summary()

    def remarks(self) -> str:
        """Lines that are printed under the table."""
        return ""

    def to_json(self) -> str:
        """The text that `save` writes."""
        return storage.dumps(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON, which `gpucomplexity.load` reads.

        Parameters
        ----------
        path : str or path
            The file. An existing one is replaced whole or not at all.
        """
        storage.write_whole(path, self.to_json())

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw the result with Matplotlib.

        Parameters
        ----------
        *args, **options : any
            Passed on to the result's own function in `gpucomplexity.plots`, such as `plot_profile`.

        Returns
        -------
        Axes or Figure
            Axes for a profile, and otherwise a figure.
        """
        from ..plots import plot

        return plot(self, *args, **options)

    def __repr__(self) -> str:
        parts = self.heading(), self.table().to_string(float_format=format_number), self.remarks()
        return "\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        """What Jupyter shows: the heading, the table, and any further `tables`, folded."""
        parts = [element("p", self.heading(), 'style="white-space:pre-line"')]
        parts.append(table_html(self._notebook_table(), NOTEBOOK_ROWS))
        parts += [folded(title, table_html(part, NOTEBOOK_ROWS)) for title, part in getattr(self, "tables", {}).items()]
        # These classes keep MathJax from reading a pair of dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _notebook_table(self) -> pd.DataFrame:
        return self.table()


def check_measures(data: dict[str, Any]) -> None:
    """Refuse a saved profile or survey whose values, classes' values and baseline do not belong together."""
    names = expect(data["values"], dict).keys()
    baseline = data["baseline"]
    if not names or not data["per_class"].keys() <= names:
        raise ValueError("it lacks the values of its measures")
    if baseline is not None:
        if list(baseline["values"]) != list(names) or baseline.get("baseline") is not None:
            raise ValueError("its baseline does not match its values")
        check_measures(baseline | {"baseline": None})


def summarise(values: dict[str, np.ndarray]) -> pd.DataFrame:
    """Count, mean, sample standard deviation, minimum and maximum of each measure, leaving NaN out."""
    import pandas as pd

    frame = pd.DataFrame(values)
    with np.errstate(all="ignore"):  # infinite values have no deviation
        figures = {name: getattr(frame, name)() for name in ("count", "mean", "std", "min", "max")}
    return pd.DataFrame(figures).rename_axis("measure")
