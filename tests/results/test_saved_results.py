import datetime
import json
import os
import random
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gpucomplexity as gcx
from gpucomplexity.report import render
from support.samples import sample
from support.troubles import fail_with

SAVED = Path(__file__).with_name("saved")
X, Y = sample("plain", 18, 3)
DAYS = ["2001-07-02", "2001-07-03", "2024-02-29"]
LABELS = {
    "whole": [-1, 0, 2**70],
    "real": [0.1, 1.0, 1e300],
    "boolean": [False, True, True],
    "text": ["né", "1", "<b>\n\U0001f600"],
    "alike": [1, "1", (1,)],
    "date": [datetime.date.fromisoformat(day) for day in DAYS],
    "datetime": [datetime.datetime(2001, 7, 2, hour, tzinfo=datetime.UTC) for hour in range(3)],
    "timestamp": list(pd.to_datetime(DAYS).tz_localize("Europe/Rome") + pd.Timedelta(1, "ns")),
    "time": [datetime.time(9), datetime.timedelta(-1, 2, 3), pd.Timedelta(5, "ns")],
    "period": list(pd.period_range("2001-01", periods=3, freq="Q")),
    "bins": list(pd.IntervalIndex.from_breaks([-np.inf, 0, 0.5, np.inf])),
    "exact": [Decimal("0.10"), Decimal(2), Decimal("1E+9")],
    "fraction": [Fraction(1, 3), Fraction(1, 2), "x"],
    "tuple": [("a", 1), ("a", (2.5, None, b"\xff")), (datetime.date(2001, 7, 2), True)],
}


def reloaded(result, folder):
    result.save(folder / "result.json")
    return gcx.load(folder / "result.json")


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert (found, found.info, repr(found)) == (expected, expected.info, repr(expected))
    assert [type(label) for label in found.info.class_counts] == [type(label) for label in expected.info.class_counts]
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), check_exact=True)
    assert found.to_json() == expected.to_json()
    if isinstance(expected, gcx.Comparison):
        for key in expected:
            assert_same(found[key], expected[key])
        return
    np.testing.assert_equal(found.per_class, expected.per_class)
    if expected.baseline is not None:
        assert_same(found.baseline, expected.baseline)


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_results_come_back_whole(labels, tmp_path):
    y = pd.Series([labels[code] for code in Y], dtype=object)
    options = {"measures": "mst f2", "per_class": True, "baseline": True}
    profile, survey = gcx.profile(X, y, **options), gcx.survey(X, y, gcx.DataSplit(2), **options)
    assert set(profile.per_class["f2"]) == set(labels)
    assert survey.to_frame().shape[1] == profile.to_frame().shape[1] == 2 + len(set(labels))
    assert_same(reloaded(profile, tmp_path), profile)
    assert_same(reloaded(survey, tmp_path), survey)


def test_a_comparison_comes_back_whole(tmp_path):
    y = pd.Series([LABELS["tuple"][code] for code in Y])
    methods = {"a": gcx.RandomSubspace(2), "b": gcx.DataSplit(2)}
    result = gcx.compare(X, y, methods, "f2", problems="all", per_class=True, baseline=True)
    assert_same(reloaded(result, tmp_path), result)


def test_labels_of_an_unknown_type_come_back_as_distinct_text(tmp_path):
    class Thing:
        def __str__(self):
            return "thing"

    things = [Thing(), Thing(), Thing()]
    result = gcx.profile(X, [things[code] for code in Y], "f2", per_class=True)
    found = reloaded(result, tmp_path).per_class["f2"]
    assert found == dict(zip(["thing (0)", "thing (1)", "thing (2)"], result.per_class["f2"].values()))


def test_undefined_and_infinite_values_come_back_from_strict_json(tmp_path):
    result = gcx.Profile({"a": np.nan, "b": np.inf, "c": -np.inf, "d": 5e-324}, gcx.profile(X, Y, "mfe").info)
    json.loads(result.to_json(), parse_constant=fail_with(AssertionError))
    assert_same(reloaded(result, tmp_path), result)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "result.json").write_text("old")
    monkeypatch.setattr(os, "fsync", fail_with(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        gcx.profile(X, Y, "mfe").save(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_write_protected_file_is_not_replaced(tmp_path, monkeypatch):
    (path := tmp_path / "result.json").write_text("old")
    path.chmod(0o444)
    result = gcx.profile(X, Y, "mfe")
    monkeypatch.setattr(os, "access", lambda file, _: os.stat(file).st_mode & 0o200)  # root may write anywhere
    with pytest.raises(PermissionError, match="result"):
        result.save(path)
    assert path.read_text() == "old"


def test_files_of_format_version_1_open():
    """Every release must pass this on these very files: never write them anew."""
    profile, survey, comparison = (gcx.load(SAVED / f"{kind}-1.json") for kind in ("profile", "survey", "comparison"))
    assert profile["mst"] == 0.375
    assert list(profile.per_class["f2"]) == [datetime.date(2001, 7, 2), datetime.date(2001, 7, 4)]
    assert list(profile.baseline) == ["mst", "f2"]
    assert [line.tolist() for line in survey.features] == [[0, 1], [2], [0, 2]]
    assert survey.rows[2].tolist() == [0, 0, 3, 4, 7]
    assert np.isnan(survey["f2"]).tolist() == [False, True, False]
    assert (list(survey.per_class["f2"]), survey.baseline.n_subsets) == (["a", "b"], 3)
    assert list(comparison) == [("bagging", "1 v 2"), ("bagging", "1 v 3"), ("bagging", "2 v 3")]
    assert comparison["bagging", "1 v 3"].info.class_counts == {1: 3, 3: 2}


def test_a_study_of_format_version_1_opens():
    """As above, this file is never written anew."""
    study = gcx.load(SAVED / "reduction_study-1.json")
    assert study.dimensions == {"original": 2, "pca": 1, "ica": 2, "projection": 1, "tree": 2}
    assert study.test_rows.tolist() == [2, 4, 6, 7]
    assert study.summary()["mst"].tolist() == [0.2, 0.3, 0.2, 0.1, 0.2]
    assert study.tables["Clusters"].loc[("pca", "mixture"), "k"] == 3
    assert study.tables["Tree selection"]["feature"].tolist() == ["size", "weight"]
    assert study.tables["Network"]["test loss"].isna().all()
    assert len(study.plot(Figure()).axes) == 12


def test_diagnoses_of_other_tasks_in_format_version_1_open():
    """As above."""
    numeric, several = (gcx.load(SAVED / f"{task}_diagnosis-1.json") for task in ("regression", "multilabel"))
    assert numeric.summary()["value"].tolist() == pytest.approx([0.193172, 0, 0.617508, 1.00473, 0.030805], abs=1e-6)
    assert (numeric.suspects["target"].to_dict(), numeric.rows.index.name) == ({"r3": 3.32}, "id")
    assert numeric.features.loc["a"].tolist()[:2] == pytest.approx([0.9268, 0.909799], abs=1e-6)
    assert not numeric.features["leaks"].any()
    assert [finding.topic for finding in numeric.details] == ["verdict", "model", "rows", "targets"]
    assert several.summary()["error"].to_dict() == {"calm": 0.05, "angry": 0.075}
    assert several["calm"].rows["label"].head(4).tolist() == [1, 1, 1, 0]
    assert all(one.heading().splitlines()[0] in render(one) for one in (numeric, several))


def test_infinite_values_of_a_study_come_back_as_numbers(tmp_path):
    study = gcx.load(SAVED / "reduction_study-1.json")
    study.tables["Complexity"].loc["pca", "mst"] = np.inf
    pd.testing.assert_frame_equal(reloaded(study, tmp_path).to_frame(), study.to_frame())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"dimensions": [2, 1,', '"dimensions": [2, 3,'),
        ('"dimensions": [2, 1,', '"dimensions": [2, null,'),
        ('"mst": [0.2,', '"mst": ["x",'),
        ('"mst": [0.2,', '"mst": [[0.2],'),
        ('"k=3"', '"k=4"'),
        ('"ICA"', '"PCA"'),
        ('"index": ["k"]', '"index": ["k", "k"]'),
        ('"cumulative"', '"sum"'),
        ('"clusters", "original + clusters"', '"clusters", "clusters"'),
        ('"test_rows": [2,', '"test_rows": [2.5,'),
    ],
)
def test_a_study_whose_tables_do_not_fit_together_is_refused(old, new, tmp_path):
    (tmp_path / "f").write_text((SAVED / "reduction_study-1.json").read_text().replace(old, new))
    with pytest.raises(gcx.InputError, match="not a whole"):
        gcx.load(tmp_path / "f")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a whole"),
        (b"a,b\n1,2\n", "not a whole"),
        (b"[" * 100_000, "not a whole"),
        (b"\x80\x04K\x01.", "not a whole"),
        (b'{"format_version": 1, "kind": "backend_info"}', "not a whole"),
        (b'{"format_version": 2, "kind": "profile"}', "newer gpucomplexity"),
    ],
    ids=range(6),
)
def test_other_files_are_refused(content, cause, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(gcx.InputError, match=cause):
        gcx.load(tmp_path / "file")


ODD = [None, True, -1, 0, 3, 2**63, 10**400, 0.5, 1e308, np.nan, np.inf, "", "x", "inf", "\ud800", "\0", "$\\frac$"]
ODD += [[], {}, [[]], [None], [0], [[0, 1]], {"x": 1}, json.loads("[" * 400 + "]" * 400)]
ODD += [{name: parts} for name in ("Decimal", "Timestamp", "Period", "float") for parts in (["sNaN"], ["nan"], [], [1])]


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list) and not any(node[key] is odd for odd in ODD):
            yield from places(node[key])


def mutated(content, rng):
    """The file with a few bytes changed, or with parts lost, doubled, renamed, moved or replaced."""
    if rng.random() < 0.2:
        at = rng.randrange(len(content))
        return content[:at] + bytes(rng.choices(b'0159-.e"[]{},\xff', k=rng.randrange(3))) + content[at + 1 :]
    data = json.loads(content)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        (node, key), (other, there) = rng.choices(list(places(data)), k=2)
        match rng.randrange(5):
            case 0:
                del node[key]
            case 1 if isinstance(node, list):
                node.append(node[key])
            case 1:
                node[rng.choice(["", "x", "mst", "value", "\ud800"])] = node.pop(key)
            case 2:
                node[key] = json.loads(json.dumps(other[there]))
            case _:
                node[key] = rng.choice(ODD)
    return json.dumps(data).encode()


def loads_and_works(path):
    try:
        result = gcx.load(path)
    except gcx.InputError:
        return False
    for text in (repr(result), result._repr_html_(), result.to_frame().to_csv(), result.summary().to_string()):
        text.encode()
    result.save(path)
    assert gcx.load(path).to_json() == result.to_json()
    return True


@pytest.mark.parametrize("kind", ["profile", "survey", "comparison", "reduction_study"])
def test_a_damaged_file_is_refused_or_else_prints_and_saves(kind, tmp_path):
    rng, content, path, outcomes = random.Random(0), (SAVED / f"{kind}-1.json").read_bytes(), tmp_path / "f", set()
    for _ in range(100):
        path.write_bytes(mutated(content, rng))
        outcomes.add(loads_and_works(path))
    assert outcomes == {True, False}
