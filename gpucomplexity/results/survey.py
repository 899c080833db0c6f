"""Every measure on every subset."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpucomplexity_backends.properties import cached_property

from ..data.labels import label_names
from .base import Info, Result, check_measures, summarise
from .effects import effects_text
from .storage import expect, numbers, plain

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Positions:
    """Which rows, or which features, each subset has."""

    used: np.ndarray
    """The positions in the input of all that were in use."""
    subsets: Any
    """For each subset, positions in `used`; None if each has them all."""

    def spelled_out(self, count: int) -> Any:
        """The positions in the input of each of `count` subsets."""
        if self.subsets is None:
            return np.broadcast_to(self.used, (count, len(self.used)))
        subsets = [self.used[self.subsets[at]] for at in range(count)]
        return np.stack(subsets) if len({len(subset) for subset in subsets}) == 1 else subsets

    def to_dict(self, count: int) -> dict[str, Any]:
        """Every subset is listed, since NumPy does not promise that a seed draws the same ones for ever."""
        return {"used": self.used, "subsets": None if self.subsets is None else list(self.spelled_out(count))}

    @classmethod
    def from_dict(cls, data: dict[str, Any], count: int) -> Self:
        used = _positions(data["used"])
        subsets = data["subsets"]
        if used[0] < 0 or np.any(used[1:] <= used[:-1]):
            raise ValueError("its rows or features are out of order")
        if subsets is None:
            return cls(used, None)
        places = [np.searchsorted(used, _positions(subset)) for subset in subsets]
        if len(places) != count or any(used[at].tolist() != subset for at, subset in zip(places, subsets)):
            raise ValueError("its subsets do not match its values")
        return cls(used, places)


def _positions(values: Any) -> np.ndarray:
    positions = np.array(values)
    if positions.ndim != 1 or positions.dtype.kind != "i":
        raise ValueError("its rows or features are not lists of positions")
    return positions


@dataclass(frozen=True, repr=False, eq=False)
class Survey(Result, Mapping[str, np.ndarray]):
    """The result of `survey`: a mapping from each measure's name to an array with one value for each subset.

    Attributes
    ----------
    info : Info
        What was measured, and how.
    method : str
        How the subsets were drawn.
    n_subsets : int
        The number of subsets.
    features : ndarray of shape (n_subsets, subset_size), or list of ndarray
        Each subset's columns, by their position in X. It is a list if the subsets differ in size.
    rows : ndarray of shape (n_subsets, subset_size), or list of ndarray
        Each subset's rows, likewise.
    per_class : dict
        With ``per_class=True``, ``per_class[measure][label]`` is the array for one class or label. Otherwise empty.
    baseline : Survey or None
        With ``baseline=True``, the survey of the same subsets with the labels shuffled.
    """

    kind = "survey"
    _values: dict[str, np.ndarray]
    info: Info
    method: str
    _features: Positions
    _rows: Positions
    per_class: dict[str, dict[Any, np.ndarray]] = field(default_factory=dict)
    baseline: Survey | None = None

    def __getitem__(self, name: str) -> np.ndarray:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        """Whether the subsets and all their values are the same, wherever they were computed."""
        return isinstance(other, Survey) and plain(self._content()) == plain(other._content())

    @property
    def n_subsets(self) -> int:
        return len(next(iter(self.values())))

    @cached_property
    def features(self) -> Any:
        """Each subset's columns, by position in X: a 2-D array, or a list of arrays if their sizes differ."""
        return self._features.spelled_out(self.n_subsets)

    @cached_property
    def rows(self) -> Any:
        """Each subset's rows, by position in X, in the same form as `features`."""
        return self._rows.spelled_out(self.n_subsets)

    def heading(self) -> str:
        return f"Survey of {self.n_subsets:,} subset{'s' * (self.n_subsets > 1)}, {self.method}\nfrom {self.info}"

    def remarks(self) -> str:
        return "" if self._features.subsets is None else effects_text(self)

    def _columns(self) -> dict[str, np.ndarray]:
        classes = self.per_class.items()
        text = label_names(self.info.class_counts)
        return self._values | {f"{name}[{text[of]}]": array for name, arrays in classes for of, array in arrays.items()}

    def to_frame(self) -> pd.DataFrame:
        """A row for each subset and a column for each measure."""
        import pandas as pd

        return pd.DataFrame(self._columns()).rename_axis("subset")

    def summary(self) -> pd.DataFrame:
        """Each measure's count, mean, sample standard deviation, minimum and maximum, and the baseline's mean."""
        summary = summarise(self._columns())
        return summary if self.baseline is None else summary.assign(baseline=self.baseline.summary()["mean"])

    def _numbers(self) -> dict[str, Any]:
        per_class = {name: list(arrays.values()) for name, arrays in self.per_class.items()}
        return {"values": self._values, "per_class": per_class}

    def _content(self) -> dict[str, Any]:
        positions = {"features": self._features, "rows": self._rows}
        return self._numbers() | {name: part.to_dict(self.n_subsets) for name, part in positions.items()}

    def to_dict(self) -> dict[str, Any]:
        baseline = self.baseline and self.baseline._numbers() | {"info": self.baseline.info.to_dict()}
        return self._content() | {"method": self.method, "baseline": baseline, "info": self.info.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        check_measures(data)
        if not (count := len(next(iter(data["values"].values())))):
            raise ValueError("it holds no subsets")

        def array(values: Any) -> np.ndarray:
            return numbers(values).reshape(count)

        def fields(part: dict[str, Any]) -> dict[str, Any]:
            info = Info.from_dict(part["info"])
            classes = part["per_class"].items()
            per_class = {name: dict(zip(info.class_counts, map(array, lists), strict=True)) for name, lists in classes}
            values = {name: array(values) for name, values in part["values"].items()}
            return {"_values": values, "info": info, "per_class": per_class}

        positions = {f"_{name}": Positions.from_dict(data[name], count) for name in ("features", "rows")}
        survey = cls(**fields(data), **positions, method=expect(data["method"], str))  # type: ignore[arg-type]
        if data["baseline"] is None:
            return survey
        return replace(survey, baseline=replace(survey, **fields(data["baseline"])))
