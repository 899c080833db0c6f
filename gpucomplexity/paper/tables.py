"""The paper's tables, and the data of its figures, beside the published values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd

from ..results import Comparison
from . import published

Statistics = dict[str, pd.DataFrame]
"""By method: a row for each measure and case, with the mean, std, min and max in %."""

MEASURES = tuple(published.WHOLE)
ROWS = pd.MultiIndex.from_product([MEASURES, published.CASES], names=["measure", "case"])
METHODS = {"subspace": "5 features", "bootstrap": "bootstrap", "split": "split"}
SIZES = (5, 7, 9, 11)
SUBSETS = 50


def statistics(found: Comparison) -> Statistics:
    """A comparison's summary, with the paper's letters for its problems."""
    summary = found.summary().rename(dict(zip(found.problems, published.CASES, strict=True)), level="problem")
    return {name: 100 * summary.loc[name].swaplevel().reindex(ROWS).drop(columns="count") for name in found.methods}


def column(values: Mapping[str, Sequence[float]]) -> pd.Series:
    """Published values, with the same rows as ours."""
    return pd.Series([value for name in MEASURES for value in values[name]], ROWS, float)


def build(found: Statistics, gaussians: pd.Series) -> dict[str, pd.DataFrame]:
    """Every table by its title."""
    subspace, whole = found["5 features"], {"problem": pd.Series(published.CASES).rename_axis("case")}
    for name in MEASURES:
        whole |= {name: found["whole"]["mean"][name], f"{name} published": column(published.WHOLE)[name]}
    columns = {
        "Table 2: the whole data set, %": whole,
        "Table 3: 50 subspaces of 5 features, %": {
            "mean": subspace["mean"],
            "mean published": column(published.SUBSPACE_MEAN),
            "std": subspace["std"],
            "std published": column(published.SUBSPACE_STD),
        },
        "Table 4: deviation over subspaces, without and with 13 redundant features, %": {
            "5 of 13": subspace["std"],
            "5 of 13 published": column(published.ORIGINAL_STD),
            "5 of 26": found["5 of 26"]["std"],
            "5 of 26 published": column(published.REDUNDANT_STD),
            "13 of 26": found["13 of 26"]["std"],
        },
        "Figure 2: five Gaussians, %": {"value": gaussians, "published": gaussians.index.map(published.GAUSSIANS)},
    }
    tables = {title: pd.DataFrame(parts) for title, parts in columns.items()}
    for number, name in enumerate(MEASURES, start=3):
        parts = {method: found[key].loc[name] for method, key in METHODS.items()}
        tables[f"Figure {number}: {name} by method, %"] = pd.concat(parts, names=["method"])
    tables["Figure 7: mean and deviation by subspace size, %"] = pd.DataFrame(
        {f"{figure} {size}": found[f"{size} features"][figure] for figure in ("mean", "std") for size in SIZES}
    )
    return tables
