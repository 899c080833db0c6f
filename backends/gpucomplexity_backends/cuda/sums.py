"""Sums of distances for each group of rows."""

from ..portable.sums import group_distances

__all__ = ["group_distances"]
