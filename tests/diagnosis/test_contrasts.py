"""The differences between correlated columns that boosting gets."""

import numpy as np
import pytest
from scipy.stats import norm, rankdata
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

import gpucomplexity as gcx
from gpucomplexity.diagnosis.learners.contrasts import contrasts, correlated_pairs, normal_scores


@pytest.mark.parametrize("seed", range(3))
def test_normal_scores_are_van_der_waerdens(seed):
    values = np.random.default_rng(seed).integers(30, size=200).astype(float)
    values[::9] = np.nan
    expected = norm.ppf(rankdata(values, nan_policy="omit") / (np.isfinite(values).sum() + 1))
    np.testing.assert_allclose(normal_scores(values, 200), expected, atol=1e-12)


def test_the_pairs_are_the_correlated_ones_and_close_no_cycle():
    u, v, *noise = np.random.default_rng(0).normal(size=(8, 1000))
    columns = [u, noise[0], v, np.exp(u + noise[1] / 10), -v + noise[2] / 5, u + noise[3] / 2, u.round(), 0 * u]
    cells = np.column_stack([*columns, np.full(1000, np.nan)])
    assert np.transpose(correlated_pairs(cells, 9)).tolist() == [[0, 3, 1], [2, 4, -1], [0, 5, 1]]
    assert np.transpose(correlated_pairs(cells, 1)).tolist() == [[0, 3, 1]]


def test_the_test_rows_change_no_other_rows_contrast():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(2100, 1)) + rng.normal(size=(2100, 3)) / 3
    train, test = contrasts(cells[:2000], cells[2000:])
    beside_others = contrasts(cells[:2000], np.vstack([cells[2000:], 50 * cells]))
    assert train.shape == (2000, 2)
    np.testing.assert_array_equal(beside_others[0], train)
    np.testing.assert_array_equal(beside_others[1][:100], test)


def test_boosting_learns_whether_a_thing_is_long_for_its_width():
    size, shape = np.random.default_rng(0).normal(size=(2, 3000))
    X = np.exp(np.column_stack([size + shape / 30, size - shape / 30]))
    y = np.abs(shape) > 0.7
    d = gcx.diagnose(X, y, cv=5)
    plain = 1 - cross_val_score(HistGradientBoostingClassifier(random_state=0), X, y, cv=d.cv).mean()
    assert d.models.loc["boosting", "error"] < 0.6 * plain
