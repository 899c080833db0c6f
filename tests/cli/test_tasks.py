"""Files with a numeric target or several labels, through `read_table` and the commands."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gpucomplexity as gcx
from gpucomplexity.cli import main

RNG = np.random.default_rng(0)
X, Y, PRICE = RNG.normal(size=(30, 2)).round(3), RNG.integers(0, 2, (30, 3)), RNG.normal(size=30).round(3)
FRAME = pd.DataFrame(X, columns=["a", "b"]).join(pd.DataFrame(Y, columns=["flag", "calm", "angry"]))
XML = '<labels xmlns="http://mulan.sourceforge.net/labels"><label name="calm"><label name="angry"/></label></labels>'


def arff(relation):
    kinds = [f"@attribute {name} {'numeric' if name in 'ab' else '{0,1}'}" for name in FRAME]
    return "\n".join([f"@relation '{relation}'", *kinds, "@data", FRAME.to_csv(index=False, header=False)])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    texts = {"meka.arff": arff("toy: -C -2"), "mulan.arff": arff("toy"), "mulan.xml": XML, "bare.arff": arff("toy")}
    texts |= {"all.csv": FRAME.to_csv(index=False), "x.csv": FRAME.iloc[:, :3].to_csv(index=False)}
    texts |= {"y.csv": FRAME.iloc[:, 3:].to_csv(index=False)}
    texts |= {"houses.csv": FRAME.iloc[:, :2].assign(price=PRICE).to_csv(index=False)}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)

    def call(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        return capsys.readouterr()[status > 0]

    return call


@pytest.mark.parametrize(
    "source",
    ["meka.arff", "mulan.arff", "bare.arff --labels mulan.xml", "all.csv -t calm,angry", "x.csv --labels y.csv"],
)
def test_several_labels_from_each_kind_of_file(run, source):
    found = json.loads(run(f"profile {source} --task multilabel -m mst,n3 -f json"))
    assert found["values"] == dict(gcx.profile(FRAME.iloc[:, :3], Y[:, 1:], "mst n3", task="multilabel"))
    assert [name for name, _ in found["info"]["class_counts"]] == ["calm", "angry"]


@pytest.mark.parametrize("source", ["meka.arff", "mulan.arff", "all.csv", "all.csv -t calm,angry"])
def test_several_labels_without_the_task_name_it(run, source):
    assert "--task multilabel" in run(f"profile {source}", 1)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_list_of_targets_under_another_task_is_named(run, task):
    assert "names several columns" in run(f"profile all.csv -t 'calm, angry' --task {task}", 1)


def test_labels_and_numbers_are_not_guessed(run):
    assert "which columns are the labels?" in run("profile bare.arff --task multilabel", 1)
    assert "--task multilabel" in run("profile bare.arff", 1)
    assert "the label 'a' holds" in run("profile all.csv --task multilabel -t a,calm", 1)
    assert "--task regression" in run("profile houses.csv -t price", 1)
    assert "--target" in run("profile houses.csv --task regression", 1)


@pytest.mark.parametrize("flags", ["--task regression", "-m regression"])
def test_regression_from_a_file(run, flags):
    found = json.loads(run(f"profile houses.csv -t price {flags} -f json"))
    assert found["values"] == dict(gcx.profile(X, PRICE, "regression"))


def test_the_hardest_rows_of_a_regression(run):
    hardest = gcx.hardness(X, PRICE, task="regression")["s3"].idxmax()
    assert run("hardness houses.csv -t price --task regression --top 1 -f csv").split()[1].startswith(f"{hardest},")


def test_the_hardest_rows_under_several_labels(run):
    x, y, line = FRAME.iloc[:, :3], FRAME.iloc[:, 3:], "hardness meka.arff --task multilabel --top 2 -f json"
    rows = json.loads(run(line))["rows"]
    assert [row["row"] for row in rows] == gcx.hardness(x, y, task="multilabel").nsmallest(2, "rank").index.tolist()
    rows = json.loads(run(f"{line} --per-class"))["rows"]
    known = [(name, at) for name in y for at in gcx.hardness(x, y[name]).nsmallest(2, "rank").index]
    assert [(row["target"], row["row"]) for row in rows] == known


def test_the_map_of_a_regression_shows_targets_and_misses():
    rows = gcx.hardness(X, PRICE, task="regression")
    left, right = (ax.collections[0] for ax in gcx.plots.plot(rows, X, Figure()).axes[:2])
    assert right.get_array().tolist() == sorted(rows["s3"])
    assert left.get_offsets()[left.get_facecolors()[:, 1].argmax()].tolist() == X[PRICE.argmax()].tolist()


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("survey houses.csv -t price -m reg_l2", "a numeric target"),
        ("profile meka.arff --task multilabel", "2 labels"),
        ("profile meka.arff --task multilabel --per-class", "By label"),
        ("hardness houses.csv -t price --task regression", "How far its target is from the mean of its nearest"),
        ("hardness meka.arff --task multilabel", "By hardest label"),
    ],
)
def test_reports(run, tmp_path, line, text):
    run(f"{line} -o page.html")
    assert text in (tmp_path / "page.html").read_text(encoding="utf-8")
