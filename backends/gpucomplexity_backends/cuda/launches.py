"""The shapes of CUDA launches, and their division into pieces between which Ctrl-C is heard."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from ..compiled import CompiledBackend

THREADS = 128
"""In a block, unless a kernel has a size of its own."""


class Launcher(CompiledBackend):
    """The part of the CUDA backend that launches kernels.

    *Work* is counted in multiply-adds of the search's inner loop, or what takes as long.
    """

    max_items = 1 << 30
    """Kernels count in 32 bits."""
    launch_work = 1 << 39
    """The most work in one launch: a few tenths of a second at the peak rate of a T4, so that Ctrl-C is heard."""
    min_threads = 32
    """In a block that shares a list of items."""
    _queued = 0

    def threads_for(self, items: int) -> int:
        """The size of a block that shares so many items: about 4 for each thread, and a power of two."""
        return min(512, max(self.min_threads, 1 << (items // 8).bit_length()))

    @abstractmethod
    def launch_grid(self, kernel: Callable, grid: tuple[int, ...], threads: int, *args: Any, form: int = 0) -> None:
        """Launch a grid of blocks. Python integers are passed as int32, and `form` is the constant FORM."""

    def launch_blocks(self, kernel: Callable, count: int, threads: int, *args: Any, form: int = 0) -> None:
        """Launch a block for each of `count` items."""
        if count:
            self.launch_grid(kernel, (self._counted(count),), threads, *args, form=form)

    def launch_warps(self, kernel: Callable, count: int, *args: Any, form: int = 0) -> None:
        """Launch a warp for each of `count` items. The kernel's first argument is that count."""
        self.launch_blocks(kernel, -(-self._counted(count) * 32 // THREADS), THREADS, count, *args, form=form)

    def launch(self, kernel: Callable, count: int, *args: Any, cost: float = 0, first: int = 0, form: int = 0) -> None:
        """Launch a thread for each item from `first` up to `count`."""
        blocks = -(-(self._counted(count) - first) // THREADS)
        self.launch_blocks(kernel, blocks, THREADS, first, count, *args, form=form)

    def _counted(self, count: int) -> int:
        if count > self.max_items:
            raise MemoryError(f"{count:,} items are too many for one launch")
        return count

    def strips(self, count: int, work: int, size: int = 0, multiple: int = 1) -> Iterator[tuple[int, int]]:
        """Even ranges of `count` items of this `work` and `size` in bytes, each fit for one launch and one tile."""
        most = min(self.launch_work // max(work, 1), self.tile_bytes // size if size else count + multiple)
        pieces = max(1, -(-count // max(multiple, most // multiple * multiple)))
        step = max(1, -(-count // (pieces * multiple))) * multiple
        for low, high in self.workers.pieces(count, step):
            yield low, high
            self.pace(work * (high - low))

    def pace(self, work: int) -> None:
        """Count the work of a launch, and wait for the device before much is queued."""
        self._queued += work
        if self._queued >= 2 * self.launch_work:
            self._queued = 0
            self.device.synchronize()
        self.workers.check()
