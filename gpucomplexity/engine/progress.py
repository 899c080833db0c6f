"""A progress bar that appears only once the work turns out to be long."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from typing import Any

PATIENCE = 2.0
"""Seconds without a bar."""
BRIEF = 0.5
"""Seconds. A loop that ends sooner tells nothing of how long its measure takes."""
RESERVE = 0.1
"""What is taken to follow a measure's present loop, as a share of the time that the measure has had."""
SETBACK = 0.2
"""The bar waits out a new estimate, unless that puts it back by this share of the values under way."""


class Progress:
    """A count towards `total`. With `show` None, its bar appears only on a terminal or in a notebook.

    Between values, the bar crosses those under way at the pace of their longest loop.
    """

    def __init__(self, total: int, show: bool | None) -> None:
        self._total, self._done, self._bar = total, 0.0, None
        self._under_way = self._crossed = self._began = 0.0
        self.min_seconds = 0.0
        """What a value surely takes, so that a loop that only prepares it moves the bar little."""
        self._ends: dict[object, float] = {}
        """When each loop that is running should end."""
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._due = time.monotonic() + (0 if show else PATIENCE if show is None and watched else float("inf"))
        self._lock, self._said = threading.Lock(), set[str]()

    def announce(self, activity: str) -> None:
        """Say once why the work is held up, wherever a bar could appear."""
        if activity not in self._said and self.may_show:
            from tqdm import tqdm

            self._said.add(activity)
            tqdm.write(f"gpucomplexity: {activity}", file=sys.stderr)

    @property
    def may_show(self) -> bool:
        return self._due < float("inf")

    def begin(self, count: float) -> None:
        """Work starts on so many values."""
        with self._lock:
            if self._under_way < 1e-9:
                self._began = time.monotonic()
                self._ends.clear()
            self._under_way += count

    def advance(self, count: float, expected_seconds: float = 0) -> None:
        """So many values are found."""
        with self._lock:
            self._done += count
            self._under_way, self._crossed = (max(0.0, part - count) for part in (self._under_way, self._crossed))
            self._show(expected_seconds)

    def loop(self) -> Callable[[float], None]:
        """`Workers.on_loop`."""
        start, key = time.monotonic(), object()

        def report(share: float) -> None:
            with self._lock:
                now = time.monotonic()
                self._ends[key] = end = start + (now - start) / share
                if self._under_way and now - start >= BRIEF / 5 and end - start >= BRIEF:
                    passed = now - self._began + 1e-9
                    whole = max(self._ends.values()) - now + (1 + RESERVE) * passed
                    crossed = passed / max(whole / self._under_way, self.min_seconds)
                    if not 0 < self._crossed - crossed < SETBACK * self._under_way:
                        self._crossed = crossed
                    self._show()
                if share == 1:
                    del self._ends[key]

        return report

    def _show(self, expected_seconds: float = 0) -> None:
        if self._bar is None and time.monotonic() + expected_seconds >= self._due:
            self._bar = self._open()
        if self._bar is not None:
            self._bar.update(min(self._done + self._crossed, self._total * (1 - 1e-9)) - self._bar.n)

    def _open(self) -> Any:
        from tqdm import tqdm

        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        return tqdm(
            total=self._total,
            initial=min(self._done + self._crossed, self._total),
            bar_format=layout,
            leave=False,
            smoothing=0,
            miniters=0,
        )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
