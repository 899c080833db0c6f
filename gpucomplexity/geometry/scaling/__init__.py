"""Scaling a table's columns: min-max, z-scores, and "auto", which is min-max except where that would mislead."""

from .fit import DENOISED, Scaling, fit_scaling

__all__ = ["DENOISED", "Scaling", "fit_scaling"]
