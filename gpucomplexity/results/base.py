"""What all results have in common."""

from __future__ import annotations

import dataclasses
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from . import storage

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Info:
    """What was measured, and how."""

    settings: dict[str, Any]
    backend: str
    version: str
    feature_names: dict[int, str]
    """By position in the input; columns that were left out are missing."""
    class_counts: dict[Any, int]
    n_rows: int
    duplicate_share: float
    """The share of rows whose features repeat an earlier row's."""
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        shape = f"{self.n_rows:,} rows, {len(self.feature_names):,} features, {len(self.class_counts):,} classes"
        how = [f"{name} {self.settings[name]}" for name in ("metric", "scale") if self.settings.get(name)]
        return f"{shape}, {self.duplicate_share:.1%} duplicates; {', '.join([*how, f'backend {self.backend}'])}"

    def to_dict(self) -> dict[str, Any]:
        pairs = {name: list(getattr(self, name).items()) for name in ("feature_names", "class_counts")}
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)} | pairs

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        mappings: dict[str, Any] = {name: dict(data[name]) for name in ("feature_names", "class_counts")}
        return cls(**data | mappings | {"notes": tuple(data["notes"])})


class Result(ABC):
    kind: ClassVar[str]
    """Its name in a saved file."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Every value, as a pandas table."""

    @abstractmethod
    def summary(self) -> pd.DataFrame: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_dict(cls, data: dict[str, Any]) -> Self: ...

    @abstractmethod
    def heading(self) -> str:
        """What this is a result of."""

    def table(self) -> pd.DataFrame:
        """What is shown when the result is printed."""
        return self.summary()

    def to_json(self) -> str:
        return storage.dumps(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `gpucomplexity.load` reads. An existing file is replaced whole or not at all."""
        storage.write_whole(path, self.to_json())

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw the result with Matplotlib; see `gpucomplexity.plots.plot`."""
        from ..plots import plot

        return plot(self, *args, **options)

    def __repr__(self) -> str:
        return f"{self.heading()}\n{self.table().to_string(float_format=format_number)}"

    def _repr_html_(self) -> str:
        from ..plots.markup import result_html

        return result_html(self)


def format_number(value: float) -> str:
    return f"{value:.2e}" if 0 < abs(value) < 5e-4 else f"{value:.4f}"


def summarise(values: dict[str, np.ndarray]) -> pd.DataFrame:
    """Count, mean, sample deviation, least and greatest of each measure, leaving NaN out."""
    import pandas as pd

    frame = pd.DataFrame(values)
    figures = {name: getattr(frame, name)() for name in ("count", "mean", "std", "min", "max")}
    return pd.DataFrame(figures).rename_axis("measure")
