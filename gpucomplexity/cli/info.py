"""The `info` command: what runs here, and whether the GPU gives the CPU's answers."""

from __future__ import annotations

import platform
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any

import click
import numpy as np

from gpucomplexity_backends import backend_info, select_backend

from .._version import __version__
from ..api import survey
from ..data.subsets import RandomSubspace
from .console import say
from .destination import Destination
from .flags import OUTPUT, command
from .formats import Answer, as_json, listing

ROWS, FEATURES, SUBSETS = 20_000, 10, RandomSubspace(50, n_features=5)
"""The job that --check times."""
MAX_COMPILERS = 8
CHECK = click.Option(["--check"], is_flag=True, help="Run every primitive and a survey on the GPU against the CPU.")


@command(CHECK, *OUTPUT)
def info(check: bool, output: str | None, format: str | None) -> None:
    """The version, and which backend large jobs get and why.

    --check compiles every kernel, once per machine. It fails unless there is a GPU and it gives the CPU's answers.
    """
    destination = Destination.checked(output, format)
    import pandas as pd

    facts: dict[str, Any] = {"version": __version__, "python": platform.python_version(), **asdict(backend_info())}
    faults = ["there is no GPU to check"] if check and not facts["gpu"] else []
    if check and facts["gpu"]:
        say("Checking the GPU; its kernels may have to compile first.")
        facts |= _check_primitives(faults) | _check_survey(faults)
    if check:
        facts["verdict"] = f"FAILED: {'; '.join(faults)}" if faults else "the GPU gives the CPU's answers"
    answer = Answer.of_frame(pd.DataFrame([facts]), "info", listing(facts))
    destination.deliver(replace(answer, document=lambda: as_json("info", **facts)))
    if faults:
        raise click.ClickException(f"the check failed: {faults[0]}")


def _check_primitives(faults: list[str]) -> dict[str, str]:
    """Run every check in every form, whatever has passed before, and add to `faults`."""
    from gpucomplexity_backends.cuda.checks import CHECKS

    backend: Any = select_backend("cupy")

    def run(name: str, form: int) -> list[str]:
        try:
            return [f"{wrong} differs ({name}, form {form})" for wrong in backend.verifier.run(backend, name, form)]
        except Exception as error:  # the other checks still tell something
            return [f"{name}, form {form}: {_cause(error)}"]

    cases = [(name, form) for name, check in CHECKS.items() for form in range(check.n_forms)]
    cases.sort(key=lambda case: case[1])  # the forms of one check share kernels, which would compile side by side
    with ThreadPoolExecutor(min(MAX_COMPILERS, backend_info().threads)) as compilers:
        found = list(compilers.map(run, *zip(*cases)))
    faults += [fault for some in found for fault in some]
    return {
        "system": f"{platform.platform()}, NumPy {np.__version__}",
        "cuda": f"{backend.verifier.machine}, compute capability {backend.device.compute_capability}",
        "primitives": f"{found.count([])} of {len(cases)} checks agree",
    }


def _check_survey(faults: list[str]) -> dict[str, str]:
    """Time the four default measures on both, once each has compiled, and add to `faults`."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, ROWS)
    X = rng.normal(size=(ROWS, FEATURES)) + y[:, None] * rng.random(FEATURES)
    facts, results = {"survey": f"{SUBSETS} of {ROWS:,} x {FEATURES}"}, []
    for where, backend in (("cpu", "numpy"), ("gpu", "cupy")):
        try:
            results.append(survey(X, y, SUBSETS, backend=backend, progress=False))
            start = time.perf_counter()
            survey(X, y, SUBSETS, backend=backend, progress=False)
            facts[f"{where}_time"] = f"{(time.perf_counter() - start) * 1e3:,.0f} ms"
        except Exception as error:
            faults.append(f"the survey on the {where.upper()}: {_cause(error)}")
            return facts
    faults += [f"{name} differs in the survey" for name in results[0] if (results[0][name] != results[1][name]).any()]
    return facts


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {textwrap.shorten(str(error), 300)}"
