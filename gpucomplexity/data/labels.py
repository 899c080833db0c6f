"""Class labels in JSON, and in the names of columns."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np


def _pandas(name: str) -> Callable[..., Any]:
    def make(*parts: Any) -> Any:
        import pandas as pd

        return getattr(pd, name)(*parts)

    return make


# By the name of a type: the parts that a label is written as, and what makes it from them.
TYPES: dict[str, tuple[Callable[[Any], tuple], Callable[..., Any]]] = {
    "float": (lambda x: (str(x),), float),
    "bytes": (lambda x: (x.hex(),), bytes.fromhex),
    "Decimal": (lambda x: (str(x),), Decimal),
    "Fraction": (lambda x: (x.numerator, x.denominator), lambda top, bottom: Fraction(top, bottom)),
    "date": (lambda x: (x.isoformat(),), datetime.date.fromisoformat),
    "time": (lambda x: (x.isoformat(),), datetime.time.fromisoformat),
    "datetime": (lambda x: (x.isoformat(),), datetime.datetime.fromisoformat),
    "timedelta": (lambda x: (x.days, x.seconds, x.microseconds), datetime.timedelta),
    "Timestamp": (lambda x: (x.isoformat(),), _pandas("Timestamp")),
    "Timedelta": (lambda x: (str(x),), _pandas("Timedelta")),
    "Period": (lambda x: (str(x.start_time), x.freqstr), _pandas("Period")),
    "Interval": (lambda x: (x.left, x.right, x.closed), _pandas("Interval")),
}
HOMES = ("builtins", "decimal", "fractions", "datetime", "pandas")


def encode_labels(labels: Iterable[Any]) -> list[Any]:
    """A tuple becomes a list, a date ``{"date": ["2001-07-02"]}``, and an object of an unknown type its text."""
    encoded = [_encode(label) for label in labels]
    if len(set(map(decode_label, encoded))) < len(encoded):  # unknown objects that print alike
        return [f"{label} ({at})" for at, label in enumerate(encoded)]
    return encoded


def _encode(label: Any) -> Any:
    if isinstance(label, np.generic):
        label = label.item()
    kind = type(label)
    if label is None or isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label)):
        return label
    if kind.__name__ == "NAType":
        return None
    if isinstance(label, tuple):
        return [_encode(part) for part in label]
    if kind.__name__ in TYPES and kind.__module__.partition(".")[0] in HOMES:
        return {kind.__name__: [_encode(part) for part in TYPES[kind.__name__][0](label)]}
    return str(label)


def decode_label(data: Any) -> Any:
    if isinstance(data, dict):
        [(name, parts)] = data.items()
        return TYPES[name][1](*decode_label(list(parts)))
    return tuple(map(decode_label, data)) if isinstance(data, list) else data


def label_names(labels: Iterable[Any]) -> dict[Any, str]:
    """Each label's text. Where two would read alike, as 1 and "1" do, all are written as Python would."""
    names = {label: str(label) for label in labels}
    if len(set(names.values())) < len(names):
        names = {label: repr(label) for label in names}
    return names
