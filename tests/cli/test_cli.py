"""The commands give the library's numbers, in each format."""

import csv
import dataclasses
import io
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpucomplexity as gcx
from gpucomplexity.api import verbs
from gpucomplexity.cli import gpucomplexity, main, run
from gpucomplexity.measures import MEASURES
from gpucomplexity.options import Cleaning, Resources, Settings
from support.samples import sample

X, CODES = sample("plain", 36, 4)
Y = np.array(["ash", "elm", "oak"])[CODES]
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(label=Y)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUCOMPLEXITY_BACKEND", "array_api")
    FRAME.to_csv("trees.csv", index=False)
    Path("line.csv").write_text("x,class\n0.5,a\n1.5,a\n3.5,b\n7.5,b\n")


@pytest.fixture
def cli(capsys):
    """Run a command line that must succeed, and give its stdout."""

    def succeed(line, *more):
        status, (out, err) = main([*line.split(), *more]), capsys.readouterr()
        assert status == 0, err
        return out

    return succeed


@pytest.fixture
def refused(capsys):
    """Run a command line that must fail with one line, and give that."""

    def fail(line, *more):
        status, (out, err) = main([*line.split(), *more]), capsys.readouterr()
        assert (status in (1, 2), out) == (True, "")
        [message] = [line for line in err.splitlines() if " rows, " not in line or line.startswith("error")]
        assert message.startswith("error: ")
        return message

    return fail


def frame_of(text):
    return pd.read_csv(io.BytesIO(text.encode()), engine="pyarrow")


def test_results_go_to_stdout_and_notes_to_stderr(capsys):
    Path("gap.csv").write_text("id,x,class\n1,0.5,a\n2,1.5,a\n3,?,b\n4,7.5,b\n5,9.5,b\n")
    assert main(["profile", "gap.csv", "-m", "mst", "--format", "json", "--progress"]) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["format_version"], list(json.loads(out)["values"])) == (1, ["mst"])
    read, left_out, warning, *bar = err.splitlines()
    assert read.startswith("gap.csv: 5 rows, 1 feature; target 'class' with 2 classes")
    assert ("'id'" in left_out, warning.startswith("warning: "), "%|" in "".join(bar)) == (True, True, True)


def test_a_known_profile_in_each_format(cli):
    assert cli("profile line.csv -m mst").split("\n\n")[0].splitlines()[-1].split() == ["mst", "0.2500"]
    assert cli("profile line.csv -m mst -m mfe -f csv") == "measure,value\nmst,0.25\nmfe,0.0\n"
    assert cli("profile line.csv -m mst,mfe -o out.JSON") == ""
    assert gcx.load("out.JSON") == {"mst": 0.25, "mfe": 0.0}


@pytest.mark.parametrize(
    ("flags", "method"),
    [
        ("", gcx.RandomSubspace(50, 0.5)),
        ("--features 1 --subsets 5", gcx.RandomSubspace(5, 1)),
        ("--features 1.0 --subsets 2", gcx.RandomSubspace(2, 4)),
        ("--method bootstrap --subsets 4", gcx.Bootstrap(4)),
        ("--method split --subsets 5 --parts 2 --no-stratify", gcx.DataSplit(2, 3, stratify=False)),
    ],
)
def test_survey(cli, flags, method):
    cli(f"survey trees.csv {flags} --seed 3 --scale standard --epsilon 0.4 --n-init 2 --memory-limit 1GB -o run.json")
    assert gcx.load("run.json") == gcx.survey(X, Y, method, random_state=3, scale="standard", epsilon=0.4, n_init=2)


def test_a_surveys_csv_has_every_subset(cli):
    found = frame_of(cli("survey trees.csv --subsets 6 --features 2 -m mst --baseline -f csv --drop a"))
    wanted = gcx.survey(X[:, 1:], Y, gcx.RandomSubspace(6, 2), "mst", baseline=True)
    assert found["mst"].tolist() == wanted["mst"].tolist()
    assert found["mst baseline"].tolist() == wanted.baseline["mst"].tolist()
    assert found["features"].tolist() == [", ".join("bcd"[j] for j in line) for line in wanted.features]


def test_compare(cli):
    cli("compare trees.csv -m mst --subsets 3 --problems pairs -o run.json")
    methods = {"subspace": gcx.RandomSubspace(3), "bootstrap": gcx.Bootstrap(3), "split": gcx.DataSplit(3)}
    assert dict(gcx.load("run.json")) == dict(gcx.compare(X, Y, methods, "mst", problems="pairs"))
    sizes = frame_of(cli("compare trees.csv -m mst --subsets 2 --methods subspace --features 1,3 -f csv"))
    assert sizes["method"].tolist() == ["1 features"] * 2 + ["3 features"] * 2


def test_reading_flags(cli):
    FRAME.assign(extra=1 - X[:, 0] ** 2).to_csv(
        "odd", sep="~", decimal=",", header=False, index=False, encoding="cp500"
    )
    flags = "--delimiter ~ --decimal , --no-header --encoding cp500 --target -2 --drop 5"
    assert cli(f"profile odd {flags} -f csv") == cli("profile trees.csv -f csv")
    with pd.ExcelWriter("two.xlsx") as book:
        FRAME.to_excel(book, sheet_name="all", index=False)
        pd.read_csv("line.csv").to_excel(book, sheet_name="line", index=False)
    assert cli("profile two.xlsx --sheet line -f csv") == cli("profile line.csv -f csv")


def test_lists_of_columns(cli):
    FRAME.rename(columns={"a": "a, cm"}).assign(id=range(36), code=CODES * 7 % 5).to_csv("wide.csv", index=False)
    cli("profile wide.csv -o out.json --keep id --categorical code --drop b,c --drop", '"a, cm"')
    same = FRAME[["d"]].assign(id=range(36), code=CODES * 7 % 5)
    assert gcx.load("out.json") == gcx.profile(same, Y, keep="id", categorical="code")


def test_standard_input_and_a_file_of_labels(cli, monkeypatch):
    wanted = cli("profile trees.csv -f csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("trees.csv").read_bytes())))
    assert cli("profile - -f csv") == wanted
    np.save("X.npy", X)
    np.save("y.npy", Y)
    assert cli("profile X.npy --labels y.npy -f csv") == wanted


def test_categorical_codes_are_told_apart_as_written(cli):
    codes = np.array(["3.1", "3.10", "3.2", "4"])[np.arange(36) % 4]
    FRAME.assign(code=codes).to_csv("codes.csv", index=False)
    cli("profile codes.csv --categorical -1 -o out.json")
    assert gcx.load("out.json") == gcx.profile(FRAME.drop(columns="label").assign(code=codes), Y, categorical="code")


def test_a_folder_that_refuses_new_files_is_tried_once(refused, monkeypatch):
    """On Windows such a folder looks writable, and `tempfile` keeps trying other names."""
    tried = []

    def deny(path, *_, **__):
        tried.append(path)
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", deny)
        assert "cannot be written: Permission denied" in refused("survey trees.csv -o out.csv")
    assert len(tried) == 1


def test_one_bad_file_loses_no_other(capsys, monkeypatch):
    def fussy(X, y, real=verbs.profile, **options):
        if len(X) == 5:
            raise MemoryError
        return real(X, y, **options)

    monkeypatch.setattr(verbs, "profile", fussy)
    FRAME[::8].to_csv("big.csv", index=False)
    files = ["line.csv", "absent.csv", "big.csv", "trees.csv"]
    assert main(["profile", *files, "-m", "mst", "-f", "csv"]) == 1
    out, err = capsys.readouterr()
    found = frame_of(out)
    assert found["file"].tolist() == files
    assert found.iloc[[0, 3], 1:6].to_numpy().tolist() == [[4, 1, 2, 0.25, "class"], [36, 4, 3, gcx.mst(X, Y), "label"]]
    assert found["failure"].str.extract("(cannot be opened|out of memory)")[0].notna().tolist() == [0, 1, 1, 0]
    assert [line.split(": ")[1] for line in err.splitlines() if line.startswith("error")] == files[1:3]
    assert main(["profile", *files[:2], "-f", "json"]) == 1
    document = json.loads(capsys.readouterr().out)
    assert (document["profiles"]["line.csv"]["values"]["mst"], document["failed"]) == (0.25, ["absent.csv"])


def test_hardness(cli):
    wanted = gcx.hardness(X, Y, k=3)
    hardest = wanted.sort_values("rank", kind="stable").index.tolist()
    assert [int(line.split()[0]) for line in cli("hardness trees.csv --k 3").splitlines()[4:]] == hardest[:20]
    assert frame_of(cli("hardness trees.csv --k 3 --top 4 -f csv"))["row"].tolist() == hardest[:4]
    cli("hardness trees.csv --k 3 -o rows.csv")
    found = frame_of(Path("rows.csv").read_text())
    assert found.to_dict("list") == {"row": list(range(36)), **wanted.to_dict("list")}
    assert [row["n2"] for row in json.loads(cli("hardness trees.csv -f json"))["rows"]] == wanted["n2"].tolist()


def test_hardness_of_some_columns(cli, refused):
    assert list(frame_of(cli("hardness trees.csv --columns kdn,n1 -f csv --checkpoint run"))) == [
        "row",
        "label",
        "kdn",
        "n1",
    ]
    assert list(frame_of(cli("hardness trees.csv --columns f1 --top 2 -f csv"))) == ["row", "label", "f1", "rank"]
    assert "did you mean 'kdn'" in refused("hardness trees.csv --columns kdm")
    assert "leave out --columns" in refused("hardness trees.csv --columns kdn -o rows.html")


def test_nearest(cli):
    assert frame_of(cli("nearest trees.csv --k 2 -f csv")).to_dict() == gcx.nearest(X, 2).to_frame().to_dict()
    FRAME.drop(columns="label")[5:8].to_csv("new.csv", index=False)
    assert frame_of(cli("nearest trees.csv --queries new.csv --k 1 -f csv"))["neighbour"].tolist() == [5, 6, 7]


def test_hardness_keeps_the_place_of_a_row_without_a_label(cli):
    Path("gap.csv").write_text("x,class\n0.5,1\n1.5,1\n2.5,?\n3.5,2\n7.5,2\n")
    rows = json.loads(cli("hardness gap.csv -f json"))["rows"]
    assert [row["label"] for row in rows] == [1, 1, None, 2, 2]
    assert set(rows[2].values()) == {2, None}
    assert [line[:4] for line in cli("hardness gap.csv -f csv").splitlines()[2:4]] == ["1,1,", "2,,,"]
    assert cli("hardness gap.csv").startswith("The 4 hardest rows\nof 4 rows, 1 feature")


def test_reduce(cli):
    cli("reduce trees.csv --stages reduction,complexity --dimensions pca=2,ica=3 -m mst -o study.json")
    wanted = gcx.reduction_study(
        X, Y, stages=["reduction", "complexity"], dimensions={"pca": 2, "ica": 3}, measures="mst"
    )
    pd.testing.assert_frame_equal(gcx.load("study.json").summary(), wanted.summary())
    FRAME.drop(columns="label").to_csv("bare.csv", index=False)
    views = frame_of(cli("reduce bare.csv --stages reduction -f csv")).query("table == 'Views'")
    assert set(views["row"]) == {"original", "pca", "ica", "projection"}


def test_measures_and_info(cli):
    assert [line.split()[0] for line in cli("measures").splitlines()[1:]] == list(MEASURES)
    assert MEASURES["mst"].source in cli("measures MST")
    assert frame_of(cli("measures paper -f csv"))["formula"][2] == MEASURES["mfe"].formula
    assert json.loads(cli("info -f json"))["backend"] == "array_api"
    assert gcx.__version__ in cli("info")


def test_every_keyword_is_a_flag_and_every_flag_is_in_the_manual():
    names = {field.name for group in (Cleaning, Settings, Resources) for field in dataclasses.fields(group)}
    assert names <= {param.name for param in gpucomplexity.commands["survey"].params}
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    params = [param for command in gpucomplexity.commands.values() for param in command.params]
    assert {param.opts[0] for param in params if param.opts[0][0] == "-" and param.opts[0] not in manual} == set()


@pytest.mark.parametrize(
    "line", ["profile trees.csv line.csv", "survey trees.csv --subsets 3 -m mst", "hardness trees.csv", "info"]
)
def test_a_report_says_what_was_read(cli, line):
    cli(f"{line} --output report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert page.lower().startswith("<!doctype html>")
    assert ("array_api" if line == "info" else "trees.csv: 36 rows, 4 features") in page
    assert "shuffled" in page or line.split()[0] in ("hardness", "info")


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "x;=1+1"])
def test_users_text_stays_text_in_csv(cli, text):
    FRAME.rename(columns={"a": text}).replace({"ash": text}).to_csv("=odd.csv", index=False)
    for line in [
        "profile =odd.csv line.csv --per-class -m n1",
        "compare =odd.csv --problems all --features 1 --subsets 8 -m mst",
        "hardness =odd.csv",
    ]:
        cells = [cell for row in csv.reader(io.StringIO(cli(f"{line} -f csv"))) for cell in row]
        assert any(text in cell.replace("'", "") for cell in cells)
        assert not [part for cell in cells for part in cell.split(";") if part.startswith(tuple("=+-@"))]


def test_negative_labels_stay_numbers_and_escapes_stay_off_the_terminal(cli):
    FRAME.assign(label=CODES - 1).to_csv("signed.csv", index=False)
    assert frame_of(cli("hardness signed.csv -f csv"))["label"].tolist() == (CODES - 1).tolist()
    FRAME.replace({"ash": "a\x1b[2Jsh"}).to_csv("escape.csv", index=False)
    assert "a\\x1b[2Jsh" in cli("hardness escape.csv --top 36")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("servey trees.csv", "servey"),
        ("survey", "FILE"),
        ("survey absent.csv", "absent.csv: cannot be opened"),
        ("survey .", "cannot be opened"),
        ("survey trees.csv --feature 2", "--features"),
        ("survey trees.csv --features 9", "the table's 4"),
        ("survey trees.csv --features 1.5", "--features is 1.5"),
        ("survey trees.csv --features 1,2", "compare"),
        ("survey trees.csv --method bootstrap --features 2", "subspace"),
        ("survey trees.csv --subsets many", "--subsets is 'many'"),
        ("survey trees.csv --seed -1", "--seed is -1"),
        ("survey trees.csv --memory-limit lots", "--memory-limit"),
        ("survey trees.csv --scale log", "minmax"),
        ("survey trees.csv -m mts", "did you mean 'mst'"),
        ("survey trees.csv --target lable", "did you mean 'label'"),
        ("survey trees.csv --drop a,e", "no column is named 'e'"),
        ("survey trees.csv --labels line.csv", "line.csv: it has 4 labels under the header 'x', 'class' for 36 rows"),
        ("survey trees.csv --scheduler=", "--scheduler is empty"),
        ("compare trees.csv --methods bagging", "bootstrap"),
        ("hardness trees.csv --top 0", "--top is 0"),
        ("reduce trees.csv --dimensions 3", "VIEW=N"),
        ("reduce trees.csv --stages all", "clustering"),
        ("profile trees.csv line.csv --targets label", "FILE=COLUMN"),
        ("profile . --targets tree.csv=label", "--targets names 'tree.csv', which is none of the files; did you mean"),
        ("profile . --output trees.csv", "would overwrite"),
        ("survey trees.csv --subsets 99999999", "--subsets is 99,999,999"),
        ("survey trees.csv --categorical y=1", "--categorical: no column is named 'y=1'"),
        ("measures nothing", "no measure"),
    ],
)
def test_bad_input_gives_one_line(refused, line, cause):
    assert cause in refused(line)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o absent/out.csv", "cannot be written"),
        ("-o trees.csv/out.csv", "cannot be written"),
        ("-o .", "is a folder"),
        ("-o ./trees.csv", "would overwrite"),
        ("-o link.csv", "would overwrite"),
        ("--labels line.csv -o line.csv", "would overwrite"),
        ("-o out.xlsx", "cannot write .xlsx"),
        ("-o out.csv -f json", "does not go with"),
        ("--checkpoint trees.csv", "would overwrite"),
        ("--checkpoint out.json -o out.json", "would overwrite"),
    ],
)
def test_a_bad_output_is_refused_before_the_file_is_read(refused, monkeypatch, flags, cause):
    Path("link.csv").hardlink_to("trees.csv")
    monkeypatch.delattr(run.Run, "read")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in refused(f"survey trees.csv {flags}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "out of memory"),
        (gcx.BackendError("no\nGPU"), "no GPU"),
        (OSError(28, "No space left", "kept"), "kept: No space left"),
        (KeyError("slip"), "unexpected KeyError"),
        (KeyboardInterrupt(), "interrupted"),
    ],
)
def test_a_failure_gives_one_line_and_leaves_the_old_output(capsys, monkeypatch, error, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(verbs, "survey", fail)
    Path("out.csv").write_text("old")
    assert main(["survey", "trees.csv", "-o", "out.csv"]) == (130 if message == "interrupted" else 1)
    [_, line] = filter(None, capsys.readouterr().err.splitlines())
    assert (message in line, Path("out.csv").read_text()) == (True, "old")


@pytest.mark.parametrize("line", ["info", "profile trees.csv line.csv", "paper"])
def test_a_bad_backend_in_the_environment(refused, monkeypatch, line):
    monkeypatch.setenv("GPUCOMPLEXITY_BACKEND", "gpu")
    assert "GPUCOMPLEXITY_BACKEND is 'gpu'" in refused(line)


def test_a_checkpoint_resumes_its_own_run_only(cli, refused):
    line = "survey trees.csv --subsets 4 -f csv"
    assert cli(f"{line} --checkpoint kept") == cli(f"{line} --checkpoint kept") == cli(line)
    assert "other settings" in refused(f"{line} --checkpoint kept --seed 1")


@pytest.mark.slow
def test_a_scheduler(cli, refused, monkeypatch):
    distributed = pytest.importorskip("distributed")
    line = "survey trees.csv --subsets 4 -f csv"
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        address = cluster.scheduler_address
        assert cli(f"{line} --scheduler {address}") == cli(line)
        assert cluster.scheduler.n_tasks > 0
    monkeypatch.setattr(run, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for wrong in (address, address.replace("tcp", "http"), f"127.0.0.1:{silent.getsockname()[1]}"):
            assert f"no Dask scheduler answers at {wrong}" in refused(f"{line} --scheduler {wrong}")


@pytest.mark.slow
def test_help_loads_nothing_heavy():
    code = (
        "import sys; from gpucomplexity.cli import main, gpucomplexity as group; main([])\n"
        "for name in group.commands: main([name, '--help'])\n"
        "sys.exit(' '.join({'pandas', 'numba', 'scipy', 'sklearn', 'matplotlib', 'dask'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr, done.stdout.count("Usage: gpucomplexity")) == (0, "", 12)


@pytest.mark.slow
def test_a_closed_pipe(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "gpucomplexity", "measures"], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == "error: stdout did not take the whole result: Broken pipe\n"
    assert process.returncode == 1
