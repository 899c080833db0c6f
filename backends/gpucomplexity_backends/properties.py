"""`functools.cached_property`, made safe in a forked child."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12) or not hasattr(os, "register_at_fork"):
    from functools import cached_property as cached_property
else:

    def cached_property(function: Callable) -> functools.cached_property:
        """Python 3.11 gives all instances one lock, which a thread that the child does not have may be holding."""
        cached = functools.cached_property(function)
        os.register_at_fork(after_in_child=lambda: setattr(cached, "lock", threading.RLock()))
        return cached
