"""MST, ADH, MFE and CLC through the public calls: against the oracle, and on small cases with known answers."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

import gpucomplexity as gcx
from oracles import primitives as oracle
from support.samples import KINDS, sample

WINE, CULTIVAR = load_wine(return_X_y=True)
SCALES = ["minmax", "standard", "none"]
WINE_PROFILES = {scale: gcx.profile(WINE[::2], CULTIVAR[::2], scale=scale, backend="array_api") for scale in SCALES}


@pytest.mark.parametrize("kind", KINDS)
def test_mst_adh_and_mfe_equal_the_oracle(everywhere, rows_for, kind):
    x, y = sample(kind, rows_for(90), 2, seed=1)
    found = gcx.profile(x, y, "mst, adh, mfe", scale="none")
    assert (found["mst"], found["adh"]) == (oracle.mst(x, y), oracle.adh(x, y))
    assert found["mfe"] == pytest.approx(oracle.mfe(x, y), abs=1e-15)


@pytest.mark.parametrize("kind", ["plain", "duplicated", "offset", "far_clusters"])
def test_clc_equals_plain_kmeans_from_the_same_seeds(everywhere, rows_for, kind):
    x, y = sample(kind, rows_for(200), 3, seed=2)
    found = gcx.clc(x, y, scale="none", n_clusters=4, n_init=3, random_state=5)
    assert found == pytest.approx(oracle.clc(x, y, 4, seed=5, n_init=3), abs=1e-15)


@pytest.mark.parametrize("growth", ["closure", "highest_order"])
@pytest.mark.parametrize("epsilon", [None, "ho", 1.0, 0.4, 0])
def test_each_reading_of_adh(each_backend, growth, epsilon):
    for kind in ("plain", "tied", "duplicated"):
        x, y = sample(kind, 45, 2, seed=3, classes=2)
        assert gcx.adh(x, y, scale="none", growth=growth, epsilon=epsilon) == oracle.adh(x, y, epsilon, growth)


def test_hos_epsilon_sees_past_copies_with_two_labels(each_backend):
    # The least positive distance between classes is 2, from the b at 0; so only 10 and 11 are adjacent.
    x, y = [0, 0, 2, 10, 11, 12.2], list("abaaaa")
    assert gcx.adh(x, y, scale="none", epsilon="ho") == 5 / 6


@pytest.mark.parametrize("scale", SCALES)
def test_metrics_and_scales(each_backend, scale):
    x, y = sample("badly_scaled", 80, 4, seed=4)
    minmax = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    z = {"none": x, "minmax": minmax, "standard": (x - x.mean(axis=0)) / x.std(axis=0)}[scale]
    assert gcx.mst(x, y, scale=scale) == oracle.mst(z, y)
    assert gcx.mst(x, y, scale=scale, metric="manhattan") == oracle.mst(z, y, power=1)
    assert gcx.mst(x, y, scale=scale, metric="gower") == oracle.mst(minmax, y, power=1)
    x = np.random.default_rng(0).normal(size=(80, 4))
    assert gcx.mst(x, y, scale=scale, metric="cosine") == oracle.mst(x / np.linalg.norm(x, axis=1)[:, None], y)


def test_under_cosine_a_row_of_zeros_is_at_right_angles_to_all(each_backend):
    x, y = [[0, 0], [1, 0], [5, 0], [-1, 0]], list("aaab")
    assert gcx.adh(x, y, metric="cosine", epsilon=0.99) == 3 / 4
    assert gcx.adh(x, y, metric="cosine", epsilon=1.01) == 1


@pytest.mark.parametrize(("metric", "power"), [("euclidean", 2), ("manhattan", 1)])
def test_a_category_mismatch_adds_one(each_backend, metric, power):
    x, y = sample("plain", 80, 3, seed=5)
    x[:, 1] = np.arange(80) % 5
    found = gcx.profile(x, y, scale="none", categorical=[1], metric=metric)
    assert found["mst"] == oracle.mst(x, y, power=power, categorical=[1])
    spread = np.column_stack([x[:, 0], x[:, 1, None] == np.arange(5), x[:, 2]])
    assert (found["mfe"], found["clc"]) == (gcx.mfe(spread, y), gcx.clc(spread, y, scale="none"))


@pytest.mark.parametrize("scale", SCALES)
class TestKnownAnswers:
    def test_zero_length_edges_are_edges(self, each_backend, scale):
        x, y = np.array([0, 0, 1, 5]), np.array(list("abab"))
        orders = [np.random.default_rng(seed).permutation(4) for seed in range(6)]
        assert {gcx.mst(x[order], y[order], scale=scale) for order in orders} in ({2 / 4}, {3 / 4})

    @pytest.mark.parametrize("factor", [1e-12, 1e100, 1e-250, 1e250])
    def test_no_absolute_threshold_and_no_overflow(self, each_backend, scale, factor):
        assert gcx.profile(WINE[::2] * factor, CULTIVAR[::2], scale=scale) == WINE_PROFILES[scale]

    def test_no_cancellation(self, each_backend, scale):
        assert gcx.mst(1e8 + np.array([0, 1, 3, 7]), list("aabb"), scale=scale) == 1 / 4

    def test_ties_favour_neither_row_order_nor_label(self, scale):
        rng = np.random.default_rng(0)
        x, y = rng.integers(0, 2, (4000, 3)), np.sort(rng.random(4000) < 0.1)
        assert gcx.mst(x, y, scale=scale, backend="numpy") == pytest.approx(0.18, abs=0.015)

    @pytest.mark.parametrize("labels", [[-1, 1], [1, 2], ["z", "a"], [True, False]])
    def test_any_labels(self, scale, labels):
        found = gcx.profile([0, 1, 10, 12], np.repeat(labels, 2), scale=scale)
        assert dict(found) == {"mst": 1 / 4, "adh": 2 / 4, "mfe": 0, "clc": 0}

    def test_zero_variance(self, each_backend, scale):
        found = gcx.profile([0, 0, 1, 1], list("aabb"), scale=scale)
        assert dict(found) == {"mst": 1 / 4, "adh": 2 / 4, "mfe": 0, "clc": 0}

    def test_offsets_and_constant_columns(self, each_backend, scale):
        for x in (WINE - 5000, np.insert(WINE, 3, 1e9, axis=1)):
            assert gcx.profile(x[::2], CULTIVAR[::2], scale=scale) == WINE_PROFILES[scale]

    def test_small_integers_do_not_wrap(self, scale):
        x, y = (part[:200] for part in load_digits(return_X_y=True))
        assert gcx.profile(x.astype(np.uint8), y, scale=scale) == gcx.profile(x, y, scale=scale)

    def test_a_class_of_one_row(self, each_backend, scale):
        found = gcx.profile([0, 1, 2, 30], list("aaab"), scale=scale)
        assert dict(found) == {"mst": 1 / 4, "adh": 2 / 4, "mfe": 0, "clc": 0}

    def test_all_rows_equal(self, each_backend, scale):
        found = gcx.profile(np.ones((6, 2)), list("aaaabb"), scale=scale)
        assert (found["adh"], found["mfe"], found["clc"]) == (1, 1, 1 / 3)
        assert found["mst"] == oracle.mst(np.ones((6, 2)), np.array(list("aaaabb")))


def test_units_do_not_matter_by_default(each_backend):
    assert gcx.profile(WINE[::2] * np.where(np.arange(13) == 2, 1e6, 1), CULTIVAR[::2]) == WINE_PROFILES["minmax"]


@pytest.mark.parametrize("name", ["array_api", "numpy"])
def test_far_more_features_than_rows(name):
    x, y = sample("plain", 40, 40_000)
    found = gcx.profile(x, y, scale="none", backend=name, n_init=1)
    assert (found["mst"], found["mfe"]) == (oracle.mst(x, y), pytest.approx(oracle.mfe(x, y)))


def test_hops_refuse_a_large_table_and_name_the_remedy():
    with pytest.raises(gcx.InputError, match=r"5,001 rows.*growth='closure'"):
        gcx.adh(*sample("plain", 5001, 1), growth="highest_order")
