"""How much memory this process may use."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

CGROUP_FILES = {"": "sys/fs/cgroup/{}/memory.max", "memory": "sys/fs/cgroup/memory/{}/memory.limit_in_bytes"}
"""Where a control group keeps its limit, by the controller's name in versions 2 and 1."""


@cache
def usable_memory(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or the lower limit of a container or batch job, which psutil does not report."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for entry in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = entry.split(":", 2)
            for level in (group, *PurePosixPath(group).parents) if controller in CGROUP_FILES else ():
                with suppress(OSError, ValueError):  # no such file, or "max"
                    limits.append(int((root / CGROUP_FILES[controller].format(level)).read_text()))
    return min(limits)
