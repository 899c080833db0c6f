"""Surveys by several methods, of several splits of the classes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from .base import Info, Result
from .storage import expect
from .survey import Survey

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result, Mapping[tuple[str, str], Survey]):
    """The result of `compare`: a mapping from (method, problem) to its `Survey`.

    Attributes
    ----------
    info : Info
        What was measured, and how, for the whole table.
    methods : list of str
        The names of the ways of drawing subsets.
    problems : list of str
        The names of the problems, such as "all classes", "a v rest" and "a v b".
    """

    kind = "comparison"
    _surveys: dict[tuple[str, str], Survey]
    info: Info

    def __getitem__(self, key: tuple[str, str]) -> Survey:
        return self._surveys[key]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._surveys)

    def __len__(self) -> int:
        return len(self._surveys)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for method, _ in self))

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(problem for _, problem in self))

    def heading(self) -> str:
        return f"Comparison of {', '.join(self.methods)}\non {self.info}"

    def _stacked(self, part: Callable[[Survey], pd.DataFrame]) -> pd.DataFrame:
        import pandas as pd

        return pd.concat({key: part(survey) for key, survey in self.items()}, names=["method", "problem"])

    def to_frame(self) -> pd.DataFrame:
        """A row for each method, problem and subset, and a column for each measure."""
        return self._stacked(Survey.to_frame)

    def summary(self) -> pd.DataFrame:
        """A survey's summary for each method and problem."""
        return self._stacked(Survey.summary)

    def to_dict(self) -> dict[str, Any]:
        surveys = [{"key": key, **survey.to_dict()} for key, survey in self.items()]
        return {"surveys": surveys, "info": self.info.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        keys = [(expect(method, str), expect(on, str)) for method, on in (part["key"] for part in data["surveys"])]
        comparison = cls(dict(zip(keys, map(Survey.from_dict, data["surveys"]))), Info.from_dict(data["info"]))
        if not keys or not len(keys) == len(comparison) == len(comparison.methods) * len(comparison.problems):
            raise ValueError("it does not hold one survey for each method and problem")
        if len({tuple(survey) for survey in comparison.values()}) > 1:
            raise ValueError("its surveys differ in their measures")
        return comparison
