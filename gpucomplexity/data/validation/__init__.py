"""From whatever the caller holds to a checked `Dataset`."""

from .check import check_dataset

__all__ = ["check_dataset"]
