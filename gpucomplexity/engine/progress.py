"""A progress bar that appears only once the work turns out to be long."""

from __future__ import annotations

import math
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

DELAY_SECONDS = 2.0
"""By default, the bar appears only once the work has taken this long, or is expected to."""
MIN_LOOP_SECONDS = 0.5
"""A shorter loop says nothing about how long its measure takes."""
RESERVE = 0.1
"""The time allowed for whatever follows a measure's current loop, as a share of the time that it has taken so far."""
MIN_SETBACK = 0.2
"""The bar moves backwards only if a new estimate puts it back by this share of the values in progress."""


class Progress:
    """A count of values towards `total`. With `show` None, its bar appears only on a terminal or in a notebook.

    One value can take minutes. While values are in progress, the bar therefore moves at the pace of the longest loop
    that is working on them.
    """

    def __init__(self, total: int, show: bool | None) -> None:
        self.min_seconds = 0.0
        """A lower bound on the time of one value, so that a loop that only prepares the work moves the bar little."""
        self._total = total
        self._done = 0.0
        self._in_progress = 0.0
        self._partly_done = 0.0
        """The part of the values in progress that is estimated to be done."""
        self._began = 0.0
        self._loop_ends: dict[object, float] = {}
        """When each running loop is expected to end."""
        self._bar: Any = None
        self._announced: set[str] = set()
        self._lock = threading.Lock()
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        delay = math.inf
        if show:
            delay = 0
        elif show is None and is_watched:
            delay = DELAY_SECONDS
        self._due = time.monotonic() + delay

    def announce(self, activity: str) -> None:
        """Say once why the work is held up, wherever a bar could appear."""
        if activity not in self._announced and self.may_show:
            from tqdm import tqdm

            self._announced.add(activity)
            tqdm.write(f"gpucomplexity: {activity}", file=sys.stderr)

    @property
    def may_show(self) -> bool:
        return self._due < math.inf

    def begin(self, count: float) -> None:
        """Note that work starts on `count` values."""
        with self._lock:
            if self._in_progress < 1e-9:
                self._began = time.monotonic()
                self._loop_ends.clear()
            self._in_progress += count

    def advance(self, count: float, expected_seconds: float = 0) -> None:
        """Note that `count` values are done. If the `expected_seconds` are long, the bar appears at once."""
        with self._lock:
            self._done += count
            self._in_progress = max(0.0, self._in_progress - count)
            self._partly_done = max(0.0, self._partly_done - count)
            self._show(expected_seconds)

    def loop(self) -> Callable[[float], None]:
        """Note that a loop begins, and return the function to which it reports. This is `Workers.on_loop`."""
        start = time.monotonic()
        key = object()

        def report(share_done: float) -> None:
            with self._lock:
                now = time.monotonic()
                end = start + (now - start) / share_done
                self._loop_ends[key] = end
                if self._in_progress and now - start >= MIN_LOOP_SECONDS / 5 and end - start >= MIN_LOOP_SECONDS:
                    self._estimate(now)
                    self._show()
                if share_done == 1:
                    del self._loop_ends[key]

        return report

    def _estimate(self, now: float) -> None:
        """Update how much of the values in progress is done."""
        elapsed = now - self._began + 1e-9
        expected = max(self._loop_ends.values()) - now + (1 + RESERVE) * elapsed
        partly_done = elapsed / max(expected / self._in_progress, self.min_seconds)
        if not 0 < self._partly_done - partly_done < MIN_SETBACK * self._in_progress:
            self._partly_done = partly_done

    def position(self) -> float:
        """How many values the bar shows as done."""
        return self._done + self._partly_done

    def _show(self, expected_seconds: float = 0) -> None:
        if self._bar is None and time.monotonic() + expected_seconds >= self._due:
            self._bar = self._open()
        if self._bar is not None:
            self._bar.update(min(self.position(), self._total * (1 - 1e-9)) - self._bar.n)

    def _open(self) -> Any:
        from tqdm import tqdm

        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        return tqdm(
            total=self._total,
            initial=min(self.position(), self._total),
            bar_format=layout,
            leave=False,
            smoothing=0,
            miniters=0,
        )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
