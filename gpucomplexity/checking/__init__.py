"""From whatever the caller holds to a checked `Dataset`."""

from gpucomplexity.checking.check import check_dataset

__all__ = ["check_dataset"]
