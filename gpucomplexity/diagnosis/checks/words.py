"""Figures as the findings write them."""

from __future__ import annotations

import numpy as np

SHARES = ("error", "balanced_error")


def percent(share: float) -> str:
    """A share with two significant digits. One that is not 0 or 1 never reads as either."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def amount(value: float, digits: int = 3) -> str:
    """A number with a few significant digits, and with no exponent unless it is extreme: 23,200 or 0.0415."""
    if value == 0 or not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = digits - 1 - int(np.floor(np.log10(abs(value))))
    text = f"{round(value, decimals):,.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def figure(metric: str, value: float) -> str:
    """The value of a metric, with enough digits to compare it with another."""
    if metric in SHARES:
        return percent(value) if 0.9995 <= value < 1 else f"{value:.1%}"
    if metric in ("roc_auc", "average_precision"):
        return f"{value:.3f}" if value > 0.99 else f"{value:.2f}"
    return amount(value)


def is_or_are(count: int) -> str:
    return "is" if count == 1 else "are"
