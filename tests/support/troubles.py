"""Ways to watch a run, and to make it fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpucomplexity.engine.runner import Job

EVALUATE = Job.evaluate
sends_signals = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")


def watch_batches(patch, before=lambda job, source, ids: None):
    """Call `before` ahead of each batch. Returns a list that gets (subsets, measures) of each that is finished."""
    finished = []

    def evaluate(job, source, ids, ledgers):
        before(job, source, ids)
        lacking = tuple(name for ledger in ledgers for name in ledger.lacking(ids))
        EVALUATE(job, source, ids, ledgers)
        finished.append((ids.tolist(), lacking))

    patch(Job, "evaluate", evaluate)
    return finished


def count_values(batches):
    return sum(len(ids) * len(measures) for ids, measures in batches)


def after(count, act):
    """A `before` that calls `act` from the batch after the first `count` on."""
    calls = iter(range(count))
    return lambda *_: next(calls, None) is None and act()


def fail_with(error):
    def fail(*_, **__):
        raise error

    return fail


def numbers_of(result):
    """A result as it is saved, less the names of the backends."""

    def without_backend(part):
        if isinstance(part, dict):
            return {key: without_backend(item) for key, item in part.items() if key != "backend"}
        return [without_backend(item) for item in part] if isinstance(part, list) else part

    return without_backend(json.loads(result.to_json()))


def python(code, *arguments, **options):
    """Run code in a new process that can import the tests' modules."""
    root = Path(__file__).resolve().parents[2]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [root, root / "backends", root / "tests"]))}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=environment | options, capture_output=True, text=True, timeout=300)


def count_calls(monkeypatch, owner, name):
    """A list that gets an entry for each call of `owner.name`."""
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **options: calls.append(1) or original(*args, **options))
    return calls
