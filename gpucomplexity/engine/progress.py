"""A progress bar that appears only once the work turns out to be long."""

from __future__ import annotations

import sys
import threading
import time
from typing import Any

PATIENCE = 2.0
"""Seconds without a bar."""


class Progress:
    """A count towards `total`. With `show` None, its bar appears only on a terminal or in a notebook."""

    def __init__(self, total: int, show: bool | None) -> None:
        self._total, self._done, self._bar = total, 0, None
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._due = time.monotonic() + (0 if show else PATIENCE if show is None and watched else float("inf"))
        self._lock, self._said = threading.Lock(), set[str]()

    def announce(self, activity: str) -> None:
        """Say once why the work is held up, wherever a bar could appear."""
        if activity not in self._said and self._due < float("inf"):
            from tqdm import tqdm

            self._said.add(activity)
            tqdm.write(f"gpucomplexity: {activity}", file=sys.stderr)

    def advance(self, count: int, expected_seconds: float = 0) -> None:
        with self._lock:
            self._done += count
            if self._bar is not None:
                self._bar.update(count)
            elif time.monotonic() + expected_seconds >= self._due:
                self._bar = self._open()

    def _open(self) -> Any:
        from tqdm import tqdm

        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        return tqdm(total=self._total, initial=self._done, bar_format=layout, leave=False)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
