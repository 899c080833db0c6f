import platform
import types

import pytest

from gpucomplexity.engine import heap


@pytest.mark.parametrize(("threshold", "during"), [("65536", heap.OURS), ("0", {})])
def test_only_dasks_own_setting_is_changed_and_only_while_tasks_run(monkeypatch, threshold, during):
    settings = {}
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.36"))
    monkeypatch.setattr(heap.ctypes, "CDLL", lambda _: types.SimpleNamespace(mallopt=settings.__setitem__))
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", threshold)
    monkeypatch.delenv("MALLOC_MMAP_THRESHOLD_", raising=False)
    with heap.freed_memory_kept():
        with heap.freed_memory_kept():
            pass
        assert settings == during
    assert settings == (heap.DASKS if during else {})
