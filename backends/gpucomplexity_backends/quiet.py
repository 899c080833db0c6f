"""Filters for warnings that last for a `with` block, and are safe under threads.

`warnings.catch_warnings` puts back the filters that it found. If two threads overlap, the second finds the first one's
filters, and puts those back for good. Here each block removes its own filters, and the last to end restores what the
first found. That also undoes such races inside the blocks, where scikit-learn uses `catch_warnings`.

Filters belong to the process, so a block's filters hold on every thread while it lasts. scikit-learn's ensembles
empty the filters for a moment around each tree, so what a block ignores is also kept from being shown.
"""

from __future__ import annotations

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
NO_DEPRECATION = r"(?s)(?!.*deprecat)"
"""Matches any message but a deprecation's. Some of those come as a `UserWarning`."""


def ignoring(*categories: type[Warning], message: str = "", module: str = "") -> AbstractContextManager[None]:
    """A block in which warnings of these categories are ignored, but never deprecations.

    `message` and `module` narrow it down, as in `warnings.filterwarnings`. With no category, the block only keeps
    the filters from changing.
    """
    for category in categories:
        if not message and (category is Warning or issubclass(category, DEPRECATIONS)):
            raise ValueError(f"ignoring every {category.__name__} would hide deprecations; name the message")
    return _filters.holding("ignore", categories, f"{NO_DEPRECATION}(?:{message})", module)


def raising(*categories: type[Warning], message: str) -> AbstractContextManager[None]:
    """A block in which warnings of these categories that start with `message` are raised."""
    return _filters.holding("error", categories, message, "")


class _Filters:
    def __init__(self) -> None:
        self._before: list[Any] = []
        self._list: Any = None
        self._show: Any = None
        self.forget_blocks()

    def forget_blocks(self) -> None:
        """The threads that are in them do not exist in a forked child."""
        self._lock = threading.RLock()
        self._blocks: dict[object, list[tuple]] = {}

    def _show_unless_ignored(self, message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        with self._lock:
            entries = [entry for block in self._blocks.values() for entry in block]
        for action, pattern, ignored, modules, _ in entries:
            if action == "ignore" and modules is None and issubclass(category, ignored) and pattern.match(str(message)):
                return
        self._show(message, category, *place, **more)

    @contextmanager
    def holding(self, action: Any, categories: tuple[type[Warning], ...], message: str, module: str) -> Iterator[None]:
        block = object()
        modules = re.compile(module) if module else None
        added = [(action, re.compile(message, re.IGNORECASE), category, modules, 0) for category in categories]
        with self._lock:
            added_to: Any = warnings.filters
            if not self._blocks:
                self._list = added_to
                self._before = list(added_to)
                if warnings.showwarning != self._show_unless_ignored:
                    self._show = warnings.showwarning
                    warnings.showwarning = self._show_unless_ignored
            self._blocks[block] = added
        try:
            for category in categories:
                warnings.filterwarnings(action, message, category, module)
            yield
        finally:
            with self._lock:
                self._blocks.pop(block, None)
                needed = [entry for entries in (self._before, *self._blocks.values()) for entry in entries]
                # A `catch_warnings` on another thread may have put a copy in the place of the list.
                current: Any = warnings.filters
                for filters in (added_to, current):
                    filters[:] = [entry for entry in filters if entry in needed or entry not in added]
                if not self._blocks:
                    self._list[:] = self._before
                    warnings.filters = self._list
                    if warnings.showwarning == self._show_unless_ignored:
                        warnings.showwarning = self._show


_filters = _Filters()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_filters.forget_blocks)
