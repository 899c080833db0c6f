"""Measuring one of many data sets, in this process or in a worker."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any, Self

import joblib
import numpy as np

from .._version import __version__
from ..api import verbs
from ..engine.dask import check_release
from ..errors import collected_warnings
from ..options import DiagnoseKeywords, Resources
from ..results import Profile
from ..results.storage import expect, plain


@dataclass(frozen=True)
class Measured:
    """What was found of one data set. It may have both a profile and a failure, if only the diagnosis failed."""

    profile: Profile | None = None
    error: float = np.nan
    """That of `diagnose`."""
    warnings: tuple[str, ...] = ()
    failure: Exception | None = None

    def to_record(self) -> dict[str, Any]:
        """Its fields in a checkpoint, which keeps no failure."""
        assert self.profile is not None
        return plain({"profile": self.profile.to_dict(), "error": self.error, "warnings": self.warnings})

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        error = np.nan if record["error"] is None else float(record["error"])
        warnings = tuple(expect(message, str) for message in record["warnings"])
        return cls(Profile.from_dict(record["profile"]), error, warnings)


@dataclass(frozen=True, eq=False)
class Work:
    """A data set that has been read, and all that is asked of it."""

    X: Any
    y: Any
    options: dict[str, Any]
    """The keywords of `profile`."""
    for_diagnosis: tuple[Any, dict[str, Any]] | None
    """If the error is wanted: X with its dates and text, and the keywords that say how to read it."""
    release: str = __version__

    def key(self) -> str:
        """A digest of everything that the result depends on."""
        asked = {name: value for name, value in self.options.items() if name not in Resources.__dataclass_fields__}
        call = json.dumps(plain([self.release, sorted(asked.items())]))
        return joblib.hash([call, self.X, self.y, self.for_diagnosis], hash_name="sha1")

    def using(self, **resources: Any) -> Work:
        return replace(self, options=self.options | resources)


def measure(work: Work) -> Measured:
    """Do the work. A failure is returned, so that it costs no other data set its result."""
    check_release(work.release)
    found = Measured()
    with collected_warnings() as messages:
        try:
            found = Measured(verbs.profile(work.X, work.y, **work.options))
            if work.for_diagnosis:
                X, choices = work.for_diagnosis
                found = replace(found, error=_error(X, work.y, work.options | choices))
        except Exception as failure:
            found = replace(found, failure=failure)
    return replace(found, warnings=tuple(dict.fromkeys(messages)))


def _error(X: Any, y: Any, options: dict[str, Any]) -> float:
    """The error of `diagnose`, or its mean over several labels."""
    from ..diagnosis import Diagnosis, diagnose

    taken = {"task", *DiagnoseKeywords.__annotations__}
    with collected_warnings():  # they would repeat those of the profile
        found = diagnose(X, y, **{name: value for name, value in options.items() if name in taken})
    return found.error if isinstance(found, Diagnosis) else float(np.mean([each.error for each in found.values()]))
