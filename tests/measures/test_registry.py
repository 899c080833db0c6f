"""Declaring measures and their outputs."""

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.measures import MEASURES, ROW_SCORES, registry
from gpucomplexity.measures.neighbours import kdn
from support.samples import sample


def test_a_name_or_an_output_is_declared_once():
    about = dict.fromkeys(["title", "meaning", "formula", "source", "cost"], "")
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
