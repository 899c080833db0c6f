"""The paper's experiments: surveys of Wine under three ways of drawing subsets, and its five Gaussians."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from gpucomplexity_backends import select_backend

from ..api import clc, compare, profile
from ..data.subsets import Bootstrap, DataSplit, RandomSubspace, SubsetMethod, Subsets
from ..options import Resources, Settings
from ..results import Comparison
from . import published, tables
from .findings import judge

CENTRES = ((0, 0), (2, 3), (0, 4), (3, 1), (2, 4))
ROWS_PER_GAUSSIAN = 100
"""The size of Figure 2's sample, which the paper does not give."""
PORTABLE_SECONDS = 5.0
"""The portable backend's CPU time for all the experiments, which is a third of the compiler's."""


@dataclass(frozen=True, repr=False, eq=False)
class Reproduction:
    """What `reproduce` returns. The problems of its comparisons are the paper's cases, "A" to "G"."""

    tables: dict[str, pd.DataFrame]
    """By title: Tables 2 to 4 and the data of Figures 2 to 7, in %, beside the published values."""
    findings: pd.DataFrame
    """The columns `finding`, `outcome` and `reproduced`."""
    comparison: Comparison
    """Figures 3 to 6: the methods "subspace", "bootstrap" and "split"."""
    by_size: Comparison
    """Figure 7: the methods "5 features" to "11 features"."""
    figure2: tuple[np.ndarray, np.ndarray]
    """The rows and labels of the five Gaussians."""

    def heading(self) -> str:
        return (
            "The experiments of Kuncheva, Roli, Marcialis and Shipp (2001) on the Wine data\n"
            f'with unscaled features (scale="none") and seed {self.comparison.info.settings["random_state"]}'
        )

    def __repr__(self) -> str:
        parts = [f"{title}\n{table.round(1).to_string(na_rep='')}" for title, table in self.tables.items()]
        verdicts = [
            f"{'reproduced' if reproduced else 'NOT reproduced':<16}{finding}\n{'':<16}{outcome}"
            for finding, outcome, reproduced in self.findings.itertuples(index=False)
        ]
        return "\n\n".join([self.heading(), *parts, "\n".join(["Findings", *verdicts])])


def reproduce(*, random_state: Any = 0, **resources: Any) -> Reproduction:
    """Repeat the paper's experiments, on unscaled features (``scale="none"``). It needs no file and no download.

    Parameters
    ----------
    random_state : int
        The seed of the subsets, of k-means and of Figure 2's sample.
    **resources
        `backend`, `n_jobs`, `memory_limit`, `progress` and `client`, as for `profile`.

    Returns
    -------
    Reproduction

    Examples
    --------
    >>> table = reproduce().tables["Table 2: the whole data set, %"]
    >>> table["mst"].round().tolist() == table["mst published"].tolist()
    True
    """
    for name in resources:
        if name not in Resources.__dataclass_fields__ or name == "checkpoint":
            raise TypeError(f"unknown keyword {name!r}; the paper fixes the settings, and takes only resources")
    seed = Settings.take({"random_state": random_state}).random_state
    # Left to each small job in turn, "auto" would start the compiler when the work is nearly done.
    backend = select_backend(Resources.take(dict(resources)).backend, seconds=PORTABLE_SECONDS).name
    options: dict[str, Any] = resources | {"scale": "none", "random_state": seed, "backend": backend}
    X, y = load_wine(return_X_y=True)
    y = y + 1

    sizes = {f"{size} features": RandomSubspace(tables.SUBSETS, size) for size in tables.SIZES}
    by_rows = {"bootstrap": Bootstrap(tables.SUBSETS), "split": DataSplit(3, n_repeats=17)}
    methods: dict[str, SubsetMethod] = {"whole": Subsets(features=[range(X.shape[1])]), **sizes, **by_rows}
    wine = compare(X, y, methods, problems="all", **options)
    widened = {f"{size} of 26": RandomSubspace(tables.SUBSETS, size) for size in (5, 13)}
    redundant = compare(np.hstack([X, X + X[:, :1]]), y, widened, problems="all", **options)
    comparison = _by_case(wine, tables.METHODS)
    by_size = _by_case(wine, {name: name for name in sizes})

    figure2 = _gaussians(seed)
    gaussians = _measure_gaussians(*figure2, options)
    figures = tables.statistics(wine) | tables.statistics(redundant)
    return Reproduction(tables.build(figures, gaussians), judge(figures, gaussians), comparison, by_size, figure2)


def _by_case(found: Comparison, methods: Mapping[str, str]) -> Comparison:
    """Some of the methods under new names, with the paper's letters for the problems."""
    cases = dict(zip(published.CASES, found.problems, strict=True))
    return Comparison({(new, c): found[old, cases[c]] for new, old in methods.items() for c in cases}, found.info)


def _gaussians(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Figure 2's sample: five clusters of variance 0.4. Class 1 lies inside the circle of radius 2 about (1, 2)."""
    X = np.random.default_rng(seed).normal(np.repeat(CENTRES, ROWS_PER_GAUSSIAN, axis=0), np.sqrt(0.4))
    return X, np.where(np.hypot(*(X - (1, 2)).T) < 2, 1, 2)


def _measure_gaussians(X: np.ndarray, y: np.ndarray, options: Mapping[str, Any]) -> pd.Series:
    """Figure 2's values, in %."""
    values = dict(profile(X, y, ["mst", "adh", "mfe"], **options))
    values |= {f"clc, {k} clusters": clc(X, y, n_clusters=k, **options) for k in range(2, 6)}
    values["quadratic discriminant's error"] = 1 - QuadraticDiscriminantAnalysis().fit(X, y).score(X, y)
    return 100 * pd.Series(values).rename_axis("measure")
