"""The folds of the ensemble and of `hardness`."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import gpucomplexity as gcx
from gpucomplexity.api.splits import RoundRobinGroupKFold
from support.samples import sample


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shuffled", [False, True])
def test_folds_partition_the_rows_keep_groups_whole_and_share_out_each_class(seed, shuffled):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 40, 150) * 3
    y = np.minimum(groups % 7, 3) + (groups == groups[0])  # classes of very different sizes
    splits = list(RoundRobinGroupKFold(4, random_state=seed if shuffled else None).split(y, y, groups))
    assert sorted(row for _, test in splits for row in test) == list(range(150))
    for train, test in splits:
        assert len(train) + len(test) == 150
        assert not set(groups[train]) & set(groups[test])
    for label in set(y):
        n_groups = [len(set(groups[test][y[test] == label])) for _, test in splits]
        assert max(n_groups) - min(n_groups) <= 1


def test_without_groups_the_folds_are_the_parts_of_a_data_split():
    X, y = sample("plain", 50, 2)
    parts = gcx.survey(X, y, gcx.DataSplit(3), "t2", random_state=7).rows
    folds = RoundRobinGroupKFold(3, random_state=7)
    assert [test.tolist() for _, test in folds.split(X, y)] == [part.tolist() for part in parts]
    assert len(cross_val_score(GaussianNB(), X, y, cv=folds)) == 3
