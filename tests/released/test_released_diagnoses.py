"""Diagnoses in format version 1 are migrated whole: every value of the file is in the result."""

import json
from pathlib import Path

import pandas as pd
import pytest

import gpucomplexity as gcx
from gpucomplexity.report import render

PATHS = sorted((Path(__file__).parent / "0.2.0").glob("*diagnosis.json"))
TABLES = {"models", "features", "complexity", "learning_curve", "rows", "test_rows"}


def cells(column):
    return column.to_numpy(object, na_value=None).tolist()


def assert_table_holds(frame, saved):
    frame = frame.reset_index() if frame.index.name in saved else frame
    for name, expected in saved.items():
        if name == "index" and expected:
            assert cells(frame.index) == [expected["values"][code] for code in expected["codes"]]
        elif name in ("label", "suggested_label"):
            assert cells(frame[name]) == [None if code < 0 else saved["classes"][code] for code in expected]
        elif name in ("nearest", "duplicate_of"):
            assert cells(frame[name].fillna(-1)) == expected
        elif name not in ("index", "classes"):
            assert cells(frame[name]) == expected


def assert_holds(d, saved):
    figures = d.summary()["value"].to_dict() | {"error_interval": list(d.error_interval), "test_error": d.test_error}
    for name, expected in saved.items():
        if name in TABLES and expected:
            assert_table_holds(getattr(d, name), expected)
        elif name == "findings":
            assert [{part: getattr(one, part) for part in expected[0]} for one in d.details] == expected
        elif name == "confusion":
            assert d.confusion.to_numpy().tolist() == expected
        elif name == "info":
            assert json.loads(json.dumps(d.info.to_dict())) == expected
        elif name not in {"format_version", "kind", *TABLES}:
            assert (None if figures[name] != figures[name] else figures[name]) == expected


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_it_opens_whole_and_saves_again_without_loss(path, tmp_path):
    saved = json.loads(path.read_text())
    gcx.load(path).save(tmp_path / "again.json")
    for d in gcx.load(path), gcx.load(tmp_path / "again.json"):
        assert d.kind == saved["kind"]
        pairs = zip(d.values(), saved["diagnoses"], strict=True) if "diagnoses" in saved else [(d, saved)]
        for one, part in pairs:
            assert_holds(one, part)
            assert isinstance(one.suspects, pd.DataFrame)
    assert d.heading().splitlines()[0] in render(d)


def test_an_old_finding_gets_the_severity_of_its_topic():
    severities = {one.topic: one.severity for one in gcx.load(PATHS[0]).details}
    assert (severities["test leak"], severities["copies"], severities["verdict"]) == ("alarm", "warning", "note")
