"""How much memory this process may use, and the refusal of what needs more."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from ..errors import InputError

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


def fits_in_memory(n_bytes: int) -> bool:
    return n_bytes <= usable_memory()


def check_memory(n_bytes: int, what: str, remedy: str) -> None:
    """Refuse `what` if it needs more than the `usable_memory`."""
    if not fits_in_memory(n_bytes):
        raise InputError(
            f"{what} would need {size_text(n_bytes)} of memory, and the limit here is {size_text(usable_memory())}; "
            f"{remedy}"
        )


def size_text(n_bytes: float) -> str:
    """A size for a message, such as '1.5 GB'."""
    for unit, size in ("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3):
        if n_bytes >= size:
            return f"{n_bytes / size:,.1f} {unit}"
    return f"{n_bytes:.0f} bytes"
