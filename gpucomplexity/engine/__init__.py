"""Running jobs: their division into batches, executors, checkpoints and progress."""

from .job import Job
from .runner import Runner

__all__ = ["Job", "Runner"]
