"""Sentences that must fit the call: each appears where it is true, and nowhere else."""

import re

import numpy as np
import pandas as pd
import pytest

import gpucomplexity as gcx
from support.diagnoses import finding

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")
N = 240
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(N, 3)), columns=list("abc"))
Y = (X["a"] + 0.5 * RNG.normal(size=N) > 0).astype(int)


def test_a_nearly_perfect_score_names_the_text_that_was_not_searched():
    rng = np.random.default_rng(0)
    words = [f"word{at}" for at in range(50)]
    review = [" ".join([*rng.choice(words, 6), *[["awful", "splendid"][label]] * 4]) for label in Y]
    said = finding(gcx.diagnose(X.assign(review=review), Y), "nearly perfect")
    assert "did not search the words in 'review'" in said
    blobs = rng.normal(size=(N, 30)) + 1.5 * Y.to_numpy()[:, None]
    assert "words" not in finding(gcx.diagnose(blobs, Y), "nearly perfect")


@pytest.mark.parametrize(
    ("task", "scoring", "said", "unsaid"),
    [
        ("classification", "roc_auc", "by that, and not", "by its ROC AUC"),
        ("classification", "log_loss", "or by its ROC AUC", "Aim"),
        ("regression", "mae", "Aim for a mean absolute error of 0.", "squared"),
        ("regression", "error", "Aim for an R^2", "absolute"),
    ],
)
def test_the_next_step_follows_the_scoring(task, scoring, said, unsaid):
    y = Y if task == "classification" else Y + X["b"]
    step = finding(gcx.diagnose(X, y, task=task, scoring=scoring), "verdict")
    assert said in step
    assert unsaid not in step


@pytest.mark.parametrize(("rows", "expected"), [([0, 1, 5], ["in 2 rows without a label"]), ([5], [])])
def test_checked_rows_without_a_target_are_counted(rows, expected):
    with pytest.warns(gcx.DataWarning) as caught:
        gcx.diagnose(X, Y.mask(Y.index < 3), checked=Y[rows])
    said = [str(each.message) for each in caught if "checked" in str(each.message)]
    assert all(part in message for part, message in zip(expected, said, strict=True))


@pytest.mark.parametrize(
    ("new", "said"), [([7], "a class that .* its 1 row right"), ([7, 8], "classes that .* their 2 rows right")]
)
def test_new_classes_are_counted_in_good_grammar(new, said):
    y_test = [*new, *Y[200 + len(new) :]]
    assert re.search(said, finding(gcx.diagnose(X[:200], Y[:200], X_test=X[200:], y_test=y_test), "new classes"))
