"""The second process that compiles a job's later kernels."""

import subprocess
import sys

import pytest

from gpucomplexity_backends.cpu import precompile
from support.troubles import count_calls

DEFAULT = {"neighbour_index", "lloyd"}

JOB_AFTER_THE_SECOND_PROCESS = """
from pathlib import Path
import numba, numpy as np, gpucomplexity as gcx
from gpucomplexity_backends.cpu import precompile

def kernels():
    return [file.name.rsplit("_", 1)[0] for file in Path(numba.config.CACHE_DIR).rglob("*.nbc")]

assert precompile._start_once(("lloyd", "solve_svm")).wait() == 0
ahead = kernels()
assert {"lloyd.iterate", "svm._fit", "boruvka._rounds", "distances._farthest"} <= set(ahead), ahead
assert "search.walk" not in ahead
X = np.random.default_rng(0).normal(size=(2500, 4))
gcx.profile(X, X[:, 0] > 0, "mst adh clc l2", backend="numpy")
again = [name for name in ahead if kernels().count(name) > 1]
assert not again, again
"""


@pytest.mark.slow
def test_it_compiles_the_very_signatures_that_a_job_needs_and_no_search(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    subprocess.run([sys.executable, "-c", JOB_AFTER_THE_SECOND_PROCESS], check=True, timeout=600)


@pytest.fixture
def started(monkeypatch):
    """The calls of `Popen` on a machine with no kernels and no room for another process."""

    def refuse(*_, **__):
        raise BlockingIOError

    monkeypatch.setattr(precompile, "_start_once", precompile._start_once.__wrapped__)
    monkeypatch.setattr(precompile, "kernels_on_disk", lambda primitives: False)
    monkeypatch.setattr(subprocess, "Popen", refuse)
    return count_calls(monkeypatch, subprocess, "Popen")


@pytest.mark.parametrize(
    ("primitives", "threads", "count"),
    [(DEFAULT, 2, 1), (DEFAULT, 1, 0), ({"lloyd"}, 2, 0), ({"neighbour_index"}, 2, 0)],
)
def test_it_needs_a_spare_core_and_work_for_both(started, primitives, threads, count):
    precompile.compile_ahead(primitives, threads)
    assert len(started) == count


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (precompile, "kernels_on_disk", lambda primitives: True),
        (sys, "frozen", True),
        (sys, "executable", "/usr/bin/uwsgi"),
        (sys, "executable", None),
    ],
)
def test_it_stays_away_from_a_filled_cache_and_an_embedded_python(started, monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value, raising=False)
    precompile.compile_ahead(DEFAULT, 2)
    assert not started
