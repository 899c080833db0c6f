"""What earlier releases saved opens whole, and their checkpoints resume."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification

import gpucomplexity as gcx
from gpucomplexity.engine import releases
from gpucomplexity.engine.blocks import BlockJob
from gpucomplexity.report import render
from released.calls import CALLS, PAIRS, WILD, X, Y
from support.troubles import count_values, fail_with, watch_batches

HERE = Path(__file__).parent


@pytest.fixture
def copied(tmp_path):
    return lambda name: Path(shutil.copyfile(HERE / "0.1.0" / f"{name}.checkpoint", tmp_path / name))


def holds(whole, part):
    """Whether everything in the JSON `part` is in `whole`."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], item) for key, item in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def values_of(result):
    return result.to_frame().select_dtypes("number")


@pytest.mark.parametrize(
    "path",
    sorted(path for path in HERE.glob("*/*.json") if "diagnosis" not in path.name),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_saved_result_opens_whole(path):
    result, saved = gcx.load(path), json.loads(path.read_text())
    del saved["format_version"]
    assert holds(json.loads(result.to_json()), saved)
    assert path.parent.name in result.info.version
    assert repr(result).startswith(result.heading().splitlines()[0])
    assert not result.to_frame().empty


def test_each_measure_has_its_released_value_or_is_listed_as_redefined():
    saved, found = gcx.load(HERE / "0.1.0" / "profile.json"), CALLS["profile"]()
    for name in saved.keys() - releases.REDEFINED.keys():
        assert (found[name], found.baseline[name]) == pytest.approx((saved[name], saved.baseline[name]), abs=1e-6), name
        assert found.per_class.get(name, {}) == pytest.approx(saved.per_class.get(name, found.per_class.get(name, {})))


@pytest.mark.parametrize("scale", [{}, {"scale": "minmax"}], ids=["default", "minmax"])
@pytest.mark.parametrize("name", ["survey", "profile", "compare"])
def test_a_finished_checkpoint_gives_all_its_values(name, scale, copied, monkeypatch):
    path, expected = copied(name), CALLS[name]()
    before, rest = path.read_bytes(), watch_batches(monkeypatch.setattr)
    np.testing.assert_allclose(values_of(CALLS[name](checkpoint=path, **scale)), values_of(expected), atol=1e-6)
    computed = {measure for _, measures in rest for measure in measures}
    assert not [measure for measure in computed - releases.REDEFINED.keys() if f'"{measure}"'.encode() in before]
    assert path.read_bytes().startswith(before)


@pytest.mark.parametrize("cut", [0, 30], ids=["finished", "unfinished"])
@pytest.mark.parametrize("name", ["nearest", "hardness"])
def test_a_checkpoint_of_searches_resumes(name, cut, tmp_path, monkeypatch):
    saved = (HERE / "0.2.0" / f"{name}.checkpoint").read_bytes()
    path = tmp_path / name
    path.write_bytes(before := saved[: len(saved) - cut])
    expected = CALLS[name]()
    if not cut:
        monkeypatch.setattr(BlockJob, "evaluate", fail_with(AssertionError))
    assert CALLS[name](checkpoint=path).equals(expected)
    assert path.read_bytes().startswith(before)
    assert len(new_values(path, before)) == (1 if cut else 0)


def test_a_saved_profile_of_several_labels_has_todays_values():
    saved = gcx.load(HERE / "0.2.0" / "multilabel-profile.json")
    found = gcx.profile(*make_multilabel_classification(n_classes=3, random_state=0), task="multilabel", per_class=True)
    assert list(saved.to_frame()) == ["value", "label 0", "label 1", "label 2"]
    np.testing.assert_allclose(saved.to_frame(), found.to_frame(), atol=1e-9)


def test_an_unfinished_checkpoint_goes_on_and_resumes_again(copied, monkeypatch):
    path = copied("survey")
    path.write_bytes(path.read_bytes()[:-30])
    rest = watch_batches(monkeypatch.setattr)
    found = CALLS["survey"](checkpoint=path)
    assert (count_values(rest), rest[0][1]) == (12, ("clc",))
    assert values_of(found).equals(values_of(gcx.load(HERE / "0.1.0" / "survey.json")))
    watch_batches(monkeypatch.setattr, fail_with(AssertionError))
    content = path.read_bytes()
    assert CALLS["survey"](checkpoint=path) == found
    assert path.read_bytes() == content


def new_values(path, before):
    records = [json.loads(line[9:]) for line in path.read_bytes()[len(before) :].splitlines() if line]
    return sorted((record["measure"], at) for record in records for at in record.get("subsets") if "measure" in record)


def test_only_what_the_default_scale_changes_is_computed_again(copied):
    before = (path := copied("wild")).read_bytes()
    old = CALLS["wild"](checkpoint=path, scale="minmax")
    assert new_values(path, before) == []
    found = CALLS["wild"](checkpoint=path)
    assert new_values(path, before) == [("clc", 1), ("clc", 2), ("mfe", 2), ("mst", 1), ("mst", 2)]
    assert values_of(found).equals(values_of(CALLS["wild"]()))
    assert found["mst"][1] < old["mst"][1]
    assert values_of(CALLS["wild"](checkpoint=path, scale="minmax")).equals(values_of(old))


def test_a_redefined_measure_is_computed_again(copied, monkeypatch):
    monkeypatch.setitem(releases.REDEFINED, "adh", (0, 2, 0))
    before = (path := copied("survey")).read_bytes()
    for _ in range(2):
        CALLS["survey"](checkpoint=path)
        assert new_values(path, before) == [("adh", at) for at in range(12)]


def test_a_group_of_measures_may_have_grown(copied):
    before = (path := copied("wild")).read_bytes()
    gcx.survey(WILD, Y, PAIRS, "mst clc mfe n3", scale="minmax", checkpoint=path)
    assert new_values(path, before) == [("n3", 0), ("n3", 1), ("n3", 2)]


def test_input_that_is_now_cleaned_otherwise_is_computed_again(copied, monkeypatch):
    before = (path := copied("booleans")).read_bytes()
    with pytest.warns(RuntimeWarning, match="computed anew"):
        found = CALLS["booleans"](checkpoint=path)
    assert dict(found) == dict(CALLS["booleans"]())
    watch_batches(monkeypatch.setattr, fail_with(AssertionError))
    assert CALLS["booleans"](checkpoint=path) == found
    assert path.read_bytes().startswith(before)


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (X + 1, {}, "other data;"),
        (X, {"scale": "none"}, r"other settings \(it has scale='minmax'\)"),
        (X, {"baseline": True}, "baseline"),
        (X, {"measures": "mst"}, "other measures"),
    ],
)
def test_another_call_is_still_refused(x, options, cause, copied):
    before = (path := copied("survey")).read_bytes()
    with pytest.raises(gcx.InputError, match=cause):
        gcx.survey(x, Y, gcx.RandomSubspace(12, n_features=5), checkpoint=path, **options)
    assert path.read_bytes() == before


def test_a_saved_diagnosis_keeps_its_tables():
    d = gcx.load(HERE / "0.2.0" / "diagnosis.json")
    assert (d.error, d.test_error) == (3 / 41, 0.5)
    assert d.suspects["suggested_label"].to_dict() == {"r3": "ash"}
    assert d.rows["duplicate_of"].dropna().to_dict() == {"r39": 0}
    assert d.test_rows["label"].fillna("").tolist() == ["ash", "elm", "", "yew"]
    assert d.features["copy_of"].dropna().to_dict() == {"millimetres": "length"}
    assert "The test set leaks" in render(d)
