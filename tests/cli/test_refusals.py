"""Refusals that name their cause and the way on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpucomplexity as gcx
from gpucomplexity.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "kind"), [("check a.csv b.csv", "check"), ("profile a.csv b.csv -m n3", "profiles")]
)
def test_load_names_the_kind_of_json_that_is_no_result(command, kind):
    rng = np.random.default_rng(0)
    for name in "a.csv", "b.csv":
        pd.DataFrame(rng.normal(size=(60, 2)), columns=["u", "v"]).assign(label=[0, 1] * 30).to_csv(name, index=False)
    main([*command.split(), "-o", "out.json"])
    with pytest.raises(gcx.InputError, match=rf"of kind '{kind}', not a result; use json\.load"):
        gcx.load("out.json")
    Path("out.json").write_text('{"format_version": 1, "kind": "profile"}')
    with pytest.raises(gcx.InputError, match="not a whole"):
        gcx.load("out.json")


def test_a_file_of_only_text_is_sent_to_diagnose(capsys):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["late", "parcel", "broken", "thanks", "refund"], 12)) for _ in range(60)]
    pd.DataFrame({"text": texts, "label": [0, 1] * 30}).to_csv("t.csv", index=False)
    assert main(["profile", "t.csv", "--with-error"]) == 1
    said = capsys.readouterr().err
    assert "the measures leave out 'text'" in said
    assert "'diagnose' reads text" in said
