"""Plausible slips give the right number or a clear message, and never a wrong number."""

import re

import numpy as np
import pandas as pd
import pytest

import gpucomplexity as gcx
from gpucomplexity.cli import main
from gpucomplexity.errors import DataWarning, InputError

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((40, 2)), columns=["a", "b"])
CODES = pd.Series(RNG.integers(0, 2, 40), name="ill")
WORDS = CODES.map({0: "no", 1: "yes"})


@pytest.mark.parametrize(
    ("name", "column", "y"),
    [("ill", CODES, CODES), ("Target", CODES, WORDS.to_numpy()), ("state", WORDS, CODES.tolist())],
)
def test_a_target_left_in_the_frame_is_no_feature(name, column, y):
    frame = X.assign(**{name: column})
    with pytest.warns(DataWarning, match=f"'{name}' .the target itself"):
        assert gcx.mst(frame, y) == gcx.mst(X, y) > 0.25
    assert gcx.mst(frame, y, keep=name) == 1 / 40


def test_features_that_only_resemble_the_target_stay():
    assert gcx.mst(X.assign(flag=CODES), CODES) == 1 / 40
    assert len(gcx.profile(X.assign(y=X["a"]), CODES, "t2").info.feature_names) == 3


def test_a_frame_sorted_without_its_labels_is_refused():
    ordered = X.sort_values("a")
    with pytest.raises(InputError, match="same index in different orders"):
        gcx.mst(ordered, CODES)
    assert gcx.mst(ordered, CODES.loc[ordered.index]) == gcx.mst(X, CODES)
    assert gcx.mst(X.set_axis(X.index + 7), CODES) == gcx.mst(X, CODES)


def test_the_seed_is_pointed_to():
    with pytest.raises(TypeError, match="did you mean 'random_state'"):
        gcx.mst(X, CODES, seed=1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("profile --per-class", "--per-class, but there is no per-class form .* try --measures lorena"),
        ("profile --measures hubs", "to get them, .* 'survey --method split --parts 2'"),
        ("profile --growth highest_order", "use --growth closure, .* 'survey --method split'"),
        ("profile --missing raise", "the table has 1 missing value .* use --missing impute"),
        ("profile --categorical c", "--categorical: no column"),
        ("survey --subsets 99999999", "--subsets is 99,999,999"),
    ],
)
def test_the_command_line_speaks_of_flags(tmp_path, capsys, line, message):
    (tmp_path / "t.csv").write_text("a,class\n" + "0.5,u\n1.5,v\n" * 10_001 + "?,u\n")
    assert main([*line.split(), str(tmp_path / "t.csv")]) == 1
    assert re.search(message, capsys.readouterr().err)
