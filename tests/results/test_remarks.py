"""What is printed under a profile's and a survey's numbers."""

import numpy as np

import gpucomplexity as gcx
from gpucomplexity.measures import MEASURES

X = np.random.default_rng(0).normal(size=(60, 8))


def test_a_profile_says_what_each_measure_means():
    text = " ".join(repr(gcx.profile(X, X[:, 5] > 0, "mst n2")).split())
    assert all(f"{name} {MEASURES[name].meaning}" in text for name in ("mst", "n2"))


def test_a_survey_names_the_features_that_matter():
    subspaces, resamples = (
        gcx.survey(X, X[:, 5] > 0, way, "mst") for way in (gcx.RandomSubspace(40), gcx.Bootstrap(3))
    )
    assert "\nmst is lower with 'x5' (-0." in repr(subspaces)
    assert resamples.remarks() == ""
