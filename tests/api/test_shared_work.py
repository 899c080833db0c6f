"""What a call computes only once, and that sharing it changes no value."""

import numpy as np
import pandas as pd
import pytest

import gpucomplexity as gcx
from gpucomplexity.geometry import device_table
from gpucomplexity.measures import clc
from gpucomplexity_backends.portable import PortableBackend
from gpucomplexity_backends.portable.neighbour_index import BruteForceIndex
from support.samples import sample
from support.troubles import count_calls

QUICK = {"backend": "array_api", "n_jobs": 1}


def shuffled_labels(x, y, seed=0):
    """Each distinct labelled row, in sorted order, gets the label of another."""
    rows = [(*row, label) for row, label in zip(x.tolist(), y.tolist())]
    distinct = sorted(set(rows))
    dealt = dict(zip(distinct, np.random.default_rng([seed, 4]).permutation([row[-1] for row in distinct])))
    return np.array([dealt[row] for row in rows])


@pytest.mark.parametrize("kind", ["plain", "tied", "duplicated"])
@pytest.mark.parametrize(
    "method", [gcx.Subsets(rows=[range(40)]), gcx.Bootstrap(2), gcx.RandomSubspace(4, 2)], ids=repr
)
def test_the_baseline_is_the_survey_of_the_shuffled_labels(kind, method):
    x, y = sample(kind, 40, 3)
    options = {"per_class": True, "n_init": 2, **QUICK}
    found = gcx.survey(x, y, method, "all", baseline=True, **options)
    assert found == gcx.survey(x, y, method, "all", **options)
    alone = gcx.survey(x, shuffled_labels(x, y), method, "all", **options)
    assert (found.baseline, found.baseline.info) == (alone, alone.info)


def test_the_baseline_everywhere(everywhere):
    x, y = sample("tied", 30, 2)
    names = "mst n2 kdn lsc"
    assert gcx.profile(x, y, names, baseline=True).baseline == gcx.profile(x, shuffled_labels(x, y), names)


@pytest.mark.parametrize("kind", ["plain", "tied"])
def test_a_profile_and_its_baseline_upload_sort_and_search_once(kind, monkeypatch):
    work = [(device_table, "_columns_of"), (PortableBackend, "sort_rows"), (clc, "kmeans")]
    work += [(BruteForceIndex, "spanning_tree"), (BruteForceIndex, "nearest")]
    calls = [count_calls(monkeypatch, *each) for each in work]
    gcx.profile(*sample(kind, 50, 3), "borderline paper kdn f1", k=9, baseline=True, **QUICK)
    assert list(map(len, calls)) == [1] * len(work)


@pytest.mark.parametrize("k", [2, 9])
def test_hardness_searches_once_and_only_for_its_columns(k, monkeypatch):
    x, y = sample("tied", 50, 3)
    searches, trees = (count_calls(monkeypatch, BruteForceIndex, name) for name in ("nearest", "spanning_tree"))
    some = gcx.hardness(x, y, columns=["type", "kdn", "rank"], k=k, **QUICK)
    assert (len(searches), len(trees)) == (1, 0)
    pd.testing.assert_frame_equal(some, gcx.hardness(x, y, k=k, **QUICK)[["label", "type", "kdn", "rank"]])


def test_the_tables_sort_is_not_used_where_scaling_merges_values():
    x, y = sample("tied", 60, 2)
    x[:, 0] = np.where(np.arange(60) < 20, -1.0, x[:, 0] * 1e-30)  # from -1, these all lie at 1
    scaled = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    names = "mst n3 kdn onb"
    assert gcx.profile(x, y, names, scale="minmax", **QUICK) == gcx.profile(scaled, y, names, scale="none", **QUICK)
