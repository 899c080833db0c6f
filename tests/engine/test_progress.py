"""The progress bar, under a clock that only the work moves."""

from types import SimpleNamespace

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.engine import progress
from gpucomplexity_backends.workers import Workers
from support.samples import sample


@pytest.fixture
def clock(monkeypatch):
    """Its `shown` are the times and the shares that the bar has had."""
    clock = SimpleNamespace(now=0.0, tick=0.0, shown=[])

    def monotonic():
        clock.now += clock.tick
        return clock.now

    def opened(owner):
        def update(step):
            bar.n += step
            clock.shown.append((clock.now, bar.n / owner._total))

        return (bar := SimpleNamespace(n=0, update=update, close=lambda: None))

    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=monotonic))
    monkeypatch.setattr(progress.Progress, "_open", opened)
    return clock


def test_the_bar_keeps_the_pace_of_the_long_loop(clock):
    bar, workers = progress.Progress(1, True), Workers(1)
    workers.on_loop, bar.min_seconds = bar.loop, 10

    def spend(seconds):
        for _ in workers.pieces(10, 1):
            clock.now += seconds / 10

    bar.begin(1)
    spend(0.3)
    assert clock.shown == []
    workers.map(spend, [1.0] * 100)
    times, shares = np.array(clock.shown).T
    later = times > 10
    np.testing.assert_allclose(shares[later], times[later] / times[-1], atol=0.1)
    assert shares[~later].max() < 0.15


@pytest.mark.parametrize("backend", ["array_api", "numpy", "cupy"], indirect=True)
@pytest.mark.parametrize("verb", [gcx.mst, gcx.hardness, lambda X, _, **options: gcx.nearest(X, **options)])
def test_it_moves_inside_one_measure(clock, backend, verb, monkeypatch):
    monkeypatch.setattr("gpucomplexity.engine.runner.select_backend", lambda *_, **__: backend)
    monkeypatch.setattr("gpucomplexity_backends.cpu.LONGEST_PIECE", 1e4)
    backend.memory, backend.launch_work, clock.tick = 1 << 21, 1 << 16, 1.0
    verb(*sample("plain", 300, 26), progress=True)
    shares = np.array(clock.shown)[:, 1]
    assert len(np.unique(shares[(shares > 0) & (shares < 0.999)])) > 2 + 11 * (verb is gcx.hardness)
    assert shares[-1] == pytest.approx(1)
