"""The progress of a diagnosis, as the share of its time that has passed."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..engine.progress import Progress

TICK_SECONDS = 0.2
UNPLANNED_SECONDS = 3600.0
"""Until there is a plan, the bar stays near 0."""
PRIOR_SECONDS = 2.0
"""The estimates are corrected by how long the steps so far have taken, as if so many seconds more had been on time."""
MIN_SLOWNESS = 0.3
"""A GPU speeds up the search far more than it does the checks."""
OVERTIME = 0.2
"""A step that is late, and reports nothing, is expected to take this share of its time so far again."""
MIN_SETBACK = 0.1
"""The bar waits for the work to catch up, unless it is so far ahead."""


class Schedule(Progress):
    """A bar for unlike steps, each with an estimate of its seconds. It shows the time so far over the expected total.

    Within a step, `Progress` counts from 0 to 1 at the pace of the step's loops. Some steps have none that report, so a
    thread keeps the bar moving.
    """

    def __init__(self, show: bool | None, n_parts: int = 1) -> None:
        super().__init__(1, show)
        self._started = time.monotonic()
        self._planned = UNPLANNED_SECONDS
        """The estimate for the steps that have not begun."""
        self._step: tuple[float, float] | None = None
        """When the current step began, and its estimate."""
        self._idle_since = self._started
        self._estimated = 0.0
        self._taken = 0.0
        """The seconds of the finished steps."""
        self._parts_left = n_parts
        self._part_started: float | None = None
        self._shown = 0.0
        self._closed = threading.Event()
        self._ticker: threading.Thread | None = None
        if self.may_show:
            self._ticker = threading.Thread(target=self._tick, daemon=True)
            self._ticker.start()

    def plan(self, seconds: float) -> None:
        """Set the estimate for all steps that have not begun."""
        self._planned = seconds
        self._idle_since = time.monotonic()

    def plan_more(self, seconds: float) -> None:
        self._planned += seconds

    def next_part(self) -> None:
        """Note that work starts on one of several like parts, such as labels."""
        self._parts_left -= 1
        self._part_started = time.monotonic()

    @contextmanager
    def step(self, seconds: float) -> Iterator[None]:
        """Take a step of this estimate out of the plan. Inside another step, it only counts as part of that one."""
        if self._step is not None:
            yield
            return
        with self._lock:
            began = time.monotonic()
            self._step = began, seconds
            self._planned = max(self._planned - seconds, 0)
            self._done = self._partly_done = self._in_progress = self.min_seconds = 0.0
        try:
            yield
        finally:
            with self._lock:
                self._step = None
                self._idle_since = time.monotonic()
                self._estimated += seconds
                self._taken += time.monotonic() - began

    def position(self) -> float:
        now = time.monotonic()
        if self._step is None:  # the plan also holds the short work between steps, and that after the last
            left = self._slowness(0, 0) * self._planned
            left = max(left - (now - self._idle_since), OVERTIME * left)
        else:
            began, seconds = self._step
            spent = now - began
            done = min(super().position(), 1.0)
            trust = min(2 * done, 1.0) ** 2  # a loop's pace says little at first
            slowness = self._slowness(trust * spent, trust * done * seconds)
            by_estimate = max(slowness * seconds - spent, OVERTIME * spent)
            by_pace = spent * (1 - done) / done if done else 0.0
            left = slowness * self._planned + trust * by_pace + (1 - trust) * by_estimate
        if self._part_started is None:  # the parts share the work so far, and the plan is for the first of them
            left += (self._parts_left - 1) * self._slowness(0, 0) * self._planned
        else:
            left += max(self._parts_left, 0) * (now - self._part_started + left)
        share = (now - self._started) / (now - self._started + left + TICK_SECONDS)
        if not 0 < self._shown - share < MIN_SETBACK:
            self._shown = share
        return self._shown

    def _slowness(self, taken: float, estimated: float) -> float:
        """The ratio of real to estimated seconds, in the finished steps and in so much of the current one."""
        ratio = (self._taken + taken + PRIOR_SECONDS) / (self._estimated + estimated + PRIOR_SECONDS)
        return max(ratio, MIN_SLOWNESS)

    def _tick(self) -> None:
        while not self._closed.wait(TICK_SECONDS):
            self.advance(0)

    def close(self) -> None:
        self._closed.set()
        if self._ticker is not None:
            self._ticker.join()
        super().close()
