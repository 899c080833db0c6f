"""One self-contained HTML page for a result."""

from .sections import render

__all__ = ["render"]
