"""The experiments of Kuncheva, Roli, Marcialis and Shipp on the Wine data, repeated."""

from .experiments import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce"]
