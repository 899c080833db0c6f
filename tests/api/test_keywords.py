"""Each verb shows its keywords, and refuses those that it would ignore."""

import typing

import pytest

import gpucomplexity as gcx
from gpucomplexity.options import Cleaning, Resources, Settings, TaskKeywords
from support.samples import sample

X, Y = sample("plain", 20, 2)
DEFAULTS = vars(Cleaning()) | vars(Settings()) | vars(Resources())


def test_the_editor_sees_every_keyword():
    assert TaskKeywords.__annotations__.keys() == DEFAULTS.keys()


@pytest.mark.parametrize(
    ("verb", "own"),
    [
        (gcx.mst, "metric random_state client checkpoint"),
        (gcx.adh, "metric random_state client checkpoint epsilon growth"),
        (gcx.mfe, "random_state client checkpoint"),
        (gcx.clc, "metric random_state client checkpoint n_clusters n_init"),
        (gcx.hardness, "task per_class metric k client checkpoint"),
    ],
)
def test_a_verb_takes_what_it_shows_and_nothing_else(verb, own):
    hints = typing.get_type_hints(verb, localns={"pd": pytest.importorskip("pandas")})
    shown = typing.get_args(hints["options"])[0].__annotations__.keys()
    assert shown == {*own.split(), *vars(Cleaning()), "scale", "backend", "n_jobs", "memory_limit", "progress"}
    verb(X, Y, **{name: DEFAULTS[name] for name in shown})
    for name in DEFAULTS.keys() - shown:
        with pytest.raises(TypeError, match=f"{name} has no effect"):
            verb(X, Y, **{name: DEFAULTS[name]})


def test_per_class_needs_a_measure_that_has_it():
    with pytest.raises(gcx.InputError, match="no per-class form of mst, t2"):
        gcx.profile(X, Y, "mst t2", per_class=True)


@pytest.mark.parametrize("y", [X[:, 0], X > 0], ids=["numbers", "several labels"])
@pytest.mark.parametrize(
    "call",
    [
        gcx.mst,
        gcx.reduction_study,
        lambda X, y: gcx.knn_shapley(X, y, X, Y),
        lambda X, y: gcx.study.TreeSelection().fit(X, y),
        lambda X, y: gcx.ComplexitySubspaceClassifier().fit(X, y),
    ],
)
def test_only_a_call_that_takes_a_task_advises_one(call, y):
    with pytest.raises(gcx.InputError, match="task="):
        gcx.profile(X, y)
    with pytest.raises(gcx.InputError) as refusal:
        call(X, y)
    assert "task" not in str(refusal.value)
