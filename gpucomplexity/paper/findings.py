"""The paper's findings, each as a rule that is applied to what came out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pandas as pd

from . import published
from .tables import MEASURES, METHODS, SIZES, SUBSETS, Statistics, column

Finding = tuple[str, str, bool]

TOLERANCE = {"mst": 0.5, "adh": 1.0, "mfe": 0.5, "clc": 1.5}
"""In percentage points. Counts must round to the published value; ADH's definition and k-means' start leave room."""


def judge(found: Statistics, gaussians: pd.Series) -> pd.DataFrame:
    """A row for each finding: what the paper says, what came out, and whether they agree."""
    parts = _whole(found), _subspaces(found), _redundancy(found), _circle(gaussians), _methods(found), _sizes(found)
    rows = [(finding, outcome, bool(holds)) for part in parts for finding, outcome, holds in part]
    return pd.DataFrame(rows, columns=["finding", "outcome", "reproduced"])


def _listed(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.1f}" for value in values)


def _whole(found: Statistics) -> Iterator[Finding]:
    """Table 2: the whole data set."""
    gaps = (found["whole"]["mean"] - column(published.WHOLE)).abs()
    for name, tolerance in TOLERANCE.items():
        gap = gaps[name].max()
        yield f"Table 2: {name} is within {tolerance:g} of each value", f"largest gap {gap:.2f}", gap <= tolerance


def _subspaces(found: Statistics) -> Iterator[Finding]:
    """Table 3. Two draws of subspaces may differ by three standard errors, and by the published rounding."""
    ours = found["5 features"]
    gaps = (ours["mean"] - column(published.SUBSPACE_MEAN)).abs()
    room = 0.5 + 3 * ((ours["std"] ** 2 + column(published.SUBSPACE_STD) ** 2) / SUBSETS) ** 0.5
    for name in MEASURES:
        close, cases = (gaps <= room)[name].sum(), gaps[name].count()
        outcome = f"in {close} of {cases} cases; largest gap {gaps[name].max():.1f}"
        yield f"Table 3: the means of {name} agree within sampling error", outcome, close == cases


def _redundancy(found: Statistics) -> Iterator[Finding]:
    """Table 4: subspaces of a table with redundant features."""
    before = found["5 features"]["std"]["mst"]
    for draw, whose in (("5 of 26", "as published"), ("13 of 26", "not in the paper")):
        after = found[draw]["std"]["mst"]
        falls = after < before
        outcome = f"in {falls.sum()} of {len(falls)} cases; on average from {before.mean():.1f} to {after.mean():.1f}"
        yield f"Table 4: redundant features lower mst's deviation in every case ({draw}, {whose})", outcome, falls.all()


def _circle(gaussians: pd.Series) -> Iterator[Finding]:
    """Figure 2: Gaussian clusters, labelled by a circle."""
    values = gaussians[["mst", "adh", "mfe", "clc, 2 clusters"]]
    finding = "Figure 2: on separable classes the measures disagree by over half their range"
    yield finding, f"{', '.join(MEASURES)}: {_listed(values)}", values.max() - values.min() > 50


def _methods(found: Statistics) -> Iterator[Finding]:
    """Figures 3 to 6: the three ways of drawing subsets."""
    for number, name in enumerate(MEASURES, start=3):
        spread = pd.Series({method: found[key]["std"][name].mean() for method, key in METHODS.items()})
        outcome = "mean deviation: " + ", ".join(f"{method} {value:.1f}" for method, value in spread.items())
        holds = spread["subspace"] > spread["split"] > spread["bootstrap"]
        yield f"Figure {number}: {name} varies most over subspaces and least over bootstrap samples", outcome, holds


def _sizes(found: Statistics) -> Iterator[Finding]:
    """Figure 7: the size of subspaces. The mean levels off if its last step is smaller than its first."""
    for name in MEASURES:
        means, spreads = (
            pd.Series([found[f"{size} features"][figure][name].mean() for size in SIZES]) for figure in ("mean", "std")
        )
        steps = means.diff().abs().dropna()
        holds = spreads.is_monotonic_decreasing and steps.iloc[-1] < steps.iloc[0]
        outcome = f"over the cases: deviation {_listed(spreads)}; mean {_listed(means)}"
        yield f"Figure 7: as subspaces grow, {name}'s deviation falls and its mean levels off", outcome, holds
