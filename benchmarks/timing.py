"""Clocks, memory meters, checks of agreement and tables."""

import json
import subprocess
import sys
import time
import tracemalloc

import numpy as np

DISAGREEMENTS = []


def agree(what, ours, theirs, tolerance):
    gap = float(np.max(np.abs(np.asarray(ours) - theirs)))
    if not gap <= tolerance:
        DISAGREEMENTS.append(f"{what} differs by {gap:.3g}")


def timed(call, budget=0.5, runs=1):
    """The least of `runs` runs, or of more that together take about `budget` seconds, and the last result."""
    times = []
    while len(times) < runs or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def timed_warm(call):
    """Like `timed`, for our own calls, whose first run may have to load or compile a kernel."""
    return timed(call, runs=2)


def peak_megabytes(call):
    """What the call allocates, beyond its input."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def in_new_process(setup, statement, environment=None):
    """The seconds that `statement` takes there, and the megabytes that the whole process held at most."""
    code = f"""{setup}
import json, resource, sys, time
start = time.perf_counter()
{statement}
seconds = time.perf_counter() - start
try:  # unlike ru_maxrss, this is not inherited from the parent
    kilobytes = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
except OSError:
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps([seconds, kilobytes * 1024 / 1e6]))
"""
    done = subprocess.run([sys.executable, "-c", code], env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def duration(seconds):
    return "" if seconds is None else f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def ratio(ours, theirs):
    return "" if theirs is None else f"{theirs / ours:.1f}x"


def table(title, *headings):
    print(f"\n### {title}\n")
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
