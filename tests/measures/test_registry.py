"""Declaring measures and their outputs."""

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.geometry.metric_batch import MetricBatch
from gpucomplexity.measures import MEASURES, ROW_SCORES, registry
from gpucomplexity.measures.neighbours import kdn
from support.samples import sample
from support.troubles import count_calls


def test_a_name_or_an_output_is_declared_once():
    about = dict.fromkeys(["title", "meaning", "formula", "source", "complexity"], "n")
    with pytest.raises(ValueError, match="two measures are named 'kdn'"):
        registry.measure(**about)(kdn)
    with pytest.raises(ValueError, match="two per_class outputs"):
        registry.per_class(kdn)(kdn)


@pytest.mark.parametrize("name", ["kdn", "cm", "deg_over", "borderline", "n3"])
def test_a_mean_over_rows_gives_all_three_outputs(name):
    x, y = sample("tied", 60, 3)
    rows = gcx.hardness(x, y, columns=name, k=4)
    whole = gcx.profile(x, y, name, metric="euclidean", k=4, per_class=True)
    assert rows[name].mean() == pytest.approx(whole[name])
    assert rows.groupby("label")[name].mean().to_dict() == pytest.approx(whole.per_class[name])


def test_a_score_of_rows_is_no_measure_of_a_table():
    assert "lsr" in ROW_SCORES.keys() - MEASURES.keys()
    with pytest.raises(gcx.InputError, match=r"hardness\(X, y, columns='lsr'\)"):
        gcx.profile(np.eye(4), list("aabb"), "lsr")


def test_the_cost_in_words_follows_from_the_needs():
    about = dict.fromkeys(["title", "meaning", "formula", "source"], "")
    assert registry.Measure("a", {}, needs={"enemy", "tree"}, **about).cost == "spanning tree and nearest enemy"
    assert registry.Measure("a", {}, needs={"svm"}, complexity="n m", **about).cost == "linear SVMs: n m"
    with pytest.raises(ValueError, match=r"needs \['forest'\]"):
        registry.Measure("a", {}, needs={"forest"}, **about)
    with pytest.raises(ValueError, match="has no cost"):
        registry.Measure("a", {}, **about)


SEARCHES = {
    "tree": "tree",
    "diameter": "diameter",
    "neighbours": "nearest",
    "friend": "nearest_friend",
    "enemy": "nearest_enemy",
    "farthest": "farthest_friend",
    "within": "local_set_sizes",
    "holders": "local_set_holders",
}
"""The method of `MetricBatch` behind each of these primitives."""


@pytest.mark.parametrize("name", [name for name, each in registry.DECLARED.items() if each.metric])
def test_a_measure_declares_the_searches_that_it_makes(name, monkeypatch):
    x, y = sample("plain", 30, 3)
    calls = {need: count_calls(monkeypatch, MetricBatch, method) for need, method in SEARCHES.items()}
    monkeypatch.setattr(MetricBatch, "is_cached", lambda *_: False)
    y = x[:, 0] if name.startswith("reg_") else y
    if name in MEASURES:
        gcx.profile(x, y, name)
    else:
        gcx.hardness(x, y, columns={"reg_knn_error": "reg_s3"}.get(name, name))
    assert {need for need in calls if calls[need]} == registry.DECLARED[name].needs & SEARCHES.keys()
