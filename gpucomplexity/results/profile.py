"""The complexity vector of one table."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..data.labels import label_names
from ..measures import MEASURES
from .base import Info, Result, check_measures, summarise
from .storage import numbers, plain

if TYPE_CHECKING:
    import pandas as pd

HARDER = "higher is harder"


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result, Mapping[str, float]):
    """The result of `profile`: a mapping from each measure's name to its value.

    Attributes
    ----------
    info : Info
        What was measured, and how.
    per_class : dict
        With ``per_class=True``, ``per_class[measure][label]`` is the value for one class or label. Otherwise empty.
    baseline : Profile or None
        With ``baseline=True``, the profile of the table with its labels shuffled.
    """

    kind = "profile"
    _values: dict[str, float]
    info: Info
    per_class: dict[str, dict[Any, float]] = field(default_factory=dict)
    baseline: Profile | None = None

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        """Whether the values are the same, counting NaN as equal to itself."""
        if isinstance(other, Profile):
            return plain(self._values) == plain(other._values)
        return super().__eq__(other)

    def heading(self) -> str:
        return f"Profile of {self.info}"

    def to_frame(self) -> pd.DataFrame:
        """A row for each measure: its value, its baseline and its classes' values, where they were asked for."""
        import pandas as pd

        columns = {"value": self._values}
        if self.baseline is not None:
            columns["baseline"] = dict(self.baseline)
        for label, text in label_names(self.info.class_counts if self.per_class else ()).items():
            columns[f"{self.info.nouns[0]} {text}"] = {name: values[label] for name, values in self.per_class.items()}
        return pd.DataFrame(columns, index=pd.Index(list(self), name="measure"))

    def table(self) -> pd.DataFrame:
        return self.to_frame()

    def remarks(self) -> str:
        """What each measure means."""
        width = max(map(len, self)) + 2
        wrapper = textwrap.TextWrapper(110, subsequent_indent=" " * width)
        known = (MEASURES[name] for name in self if name in MEASURES)
        odd = {each.name: f" ({each.direction})" for each in MEASURES.values() if HARDER not in each.direction}
        lines = [wrapper.fill(f"{each.name:<{width}}{each.meaning}{odd.get(each.name, '')}") for each in known]
        return "\n".join(["", f"{HARDER.capitalize()}, unless it says otherwise.", *lines])

    def _notebook_table(self) -> pd.DataFrame:
        return self.table().assign(
            **{"what it is": [MEASURES[name].title if name in MEASURES else "" for name in self]}
        )

    def summary(self) -> pd.DataFrame:
        """The same table as a survey's, for this one set of rows."""
        return summarise({name: np.array([value]) for name, value in self.items()})

    def to_dict(self) -> dict[str, Any]:
        return {
            "values": self._values,
            "per_class": {name: list(values.values()) for name, values in self.per_class.items()},
            "baseline": self.baseline and self.baseline.to_dict(),
            "info": self.info.to_dict(),
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        def keyed(keys: Any, values: Any) -> dict[Any, float]:
            return dict(zip(keys, numbers(values).tolist(), strict=True))

        check_measures(data)
        info = Info.from_dict(data["info"])
        return cls(
            keyed(data["values"], list(data["values"].values())),
            info,
            {name: keyed(info.class_counts, values) for name, values in data["per_class"].items()},
            None if data["baseline"] is None else cls.from_dict(data["baseline"]),
        )
