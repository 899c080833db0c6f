"""`profile_many` gives what `profile` gives for each data set, wherever and whenever that was measured."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpucomplexity as gcx
from gpucomplexity.api import verbs
from gpucomplexity.cli import main
from gpucomplexity.many import pools, run
from support.samples import sample

NAMES = ["a.csv", "b.csv", "c.csv"]


def frame(n_rows):
    X, y = sample("plain", n_rows, 3)
    return pd.DataFrame(X, columns=list("uvw")).assign(side=np.where(X[:, 0] > np.median(X[:, 0]), "l", "r"), label=y)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUCOMPLEXITY_BACKEND", "array_api")
    Path("data").mkdir()
    for name, n_rows in zip(NAMES, (30, 36, 42)):
        frame(n_rows).to_csv(f"data/{name}", index=False)


@pytest.fixture
def measured(monkeypatch):
    """The number of rows of each table that this process measures."""
    sizes = []

    def noting(X, y, real=verbs.profile, **options):
        sizes.append(len(X))
        return real(X, y, **options)

    monkeypatch.setattr(verbs, "profile", noting)
    return sizes


def test_a_folder_gives_each_files_profile():
    for clutter in "README.md", ".DS_Store", "a.names", "~$open.xlsx":
        Path("data", clutter).write_text("no table")
    Path("data/old").mkdir()
    found = gcx.profile_many("data", "mst n1", targets={"b": "side"}, baseline=True, per_class=True, drop="w")
    assert found.index.tolist() == NAMES
    assert found["target"].tolist() == ["label", "side", "label"]
    assert found["failure"].isna().all()
    table = gcx.read_table("data/b.csv", target="side", drop="w")
    wanted = gcx.profile(table.X, table.y, "mst n1", baseline=True, per_class=True)
    row = found.loc["b.csv"]
    assert row[["rows", "features", "classes", "mst", "n1"]].tolist() == [36, 3, 2, *wanted.values()]
    assert (row["mst baseline"], row["n1[l]"]) == (wanted.baseline["mst"], wanted.per_class["n1"]["l"])


def test_a_mapping_takes_paths_tables_and_pairs_and_records_failures():
    X, y = sample("plain", 30, 3)
    holed = X.copy()
    holed[0, 0] = np.nan
    sources = {"path": Path("data/a.csv"), "table": gcx.read_table("data/a.csv"), "pair": (X, y), "holed": (holed, y)}
    with pytest.warns(gcx.DataWarning) as caught:
        found = gcx.profile_many(sources | {"short": (X, y[:5]), "absent": "no.csv"}, "mst")
    assert [str(each.message)[:15] for each in caught] == ["holed: Filled 1", "2 of 6 data set"]
    assert found.loc["path", "mst"] == found.loc["table", "mst"]
    assert found.loc["pair", "mst"] == gcx.mst(X, y)
    assert found["failure"].notna().tolist() == found["mst"].isna().tolist() == [False] * 4 + [True] * 2
    assert "cannot be opened" in found.loc["absent", "failure"]


@pytest.mark.parametrize(
    ("sources", "keywords", "cause"),
    [
        ([], {}, "empty"),
        ((np.eye(2), [0, 1]), {}, "ndarray where a path belongs"),
        ({"one": np.eye(3)}, {}, "pair"),
        ("data", {"targets": {"d.csv": "side"}}, "none of the files"),
        ("data", {"targets": "side"}, "use target="),
        ("data", {"measures": "mts"}, "did you mean 'mst'"),
        ("data", {"scale": "log"}, "minmax"),
        ("data", {"client": "somewhere"}, "distributed.Client"),
        ("data", {"checkpoint": "data/a.csv"}, "not a checkpoint"),
        (".", {}, "without data files"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(sources, keywords, cause, measured):
    with pytest.raises(gcx.InputError, match=cause):
        gcx.profile_many(sources, **keywords)
    assert measured == []


def test_an_interrupted_call_loses_no_finished_file(monkeypatch, measured):
    wanted = gcx.profile_many("data", "mst n1", baseline=True, per_class=True)

    def call():
        measured.clear()
        return gcx.profile_many("data", "mst n1", baseline=True, per_class=True, checkpoint="data/kept")

    def interrupted(X, y, real=verbs.profile, **options):
        if len(X) == 42:
            raise KeyboardInterrupt
        return real(X, y, **options)

    with monkeypatch.context() as patch:
        patch.setattr(verbs, "profile", interrupted)
        with pytest.raises(KeyboardInterrupt):
            call()
    pd.testing.assert_frame_equal(call(), wanted, check_exact=True)
    assert measured == [42]
    os.truncate("data/kept", os.path.getsize("data/kept") - 10)
    pd.testing.assert_frame_equal(call(), wanted, check_exact=True)
    assert measured == [42]


def test_what_has_changed_is_measured_again(measured):
    def sizes(measures="mst", **keywords):
        measured.clear()
        gcx.profile_many("data", measures, checkpoint="kept", **keywords)
        return measured

    assert sizes() == [30, 36, 42]
    assert sizes(n_jobs=1, memory_limit="1GB") == []
    before = os.stat("data/b.csv")
    Path("data/b.csv").write_text(Path("data/b.csv").read_text().replace(",l,", ",r,", 1))
    os.utime("data/b.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sizes() == [36]
    assert sizes(targets={"c.csv": "side"}) == [42]
    assert sizes(scale="none") == [30, 36, 42]
    assert sizes("n1") == [30, 36, 42]
    assert sizes() == []


def test_parquet_parts_are_one_table_and_other_parquet_files_are_many():
    for folder in "parts", "tables":
        Path(folder).mkdir()
        frame(30).to_parquet(f"{folder}/0.parquet")
        frame(36).drop(columns=["u"] if folder == "tables" else []).to_parquet(f"{folder}/1.parquet")
    Path("parts/_SUCCESS").touch()
    assert gcx.profile_many("parts", "mst")["rows"].to_dict() == {"parts": 66}
    assert gcx.profile_many("tables", "mst")["rows"].to_dict() == {"0.parquet": 30, "1.parquet": 36}
    assert main(["profile", "parts", "-o", "one.json"]) == 0
    assert gcx.load("one.json").info.n_rows == 66


def test_the_error_is_that_of_diagnose():
    dated = frame(42)
    dated.insert(0, "day", pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * np.arange(42) + dated["label"], "D"))
    dated.to_csv("dated.csv", index=False)
    found = gcx.profile_many(["dated.csv"], "mst", with_error=True, random_state=3)
    assert main(["diagnose", "dated.csv", "--seed", "3", "-o", "d.json"]) == 0
    assert "day" in gcx.load("d.json").features.index
    assert found["error"].to_dict() == {"dated.csv": gcx.load("d.json").error}


def test_a_numeric_target():
    found = gcx.profile_many("data", task="regression", target="u")
    table = gcx.read_table("data/a.csv", task="regression", target="u")
    wanted = gcx.profile(table.X, table.y, task="regression")
    assert found.loc["a.csv", list(wanted)].to_dict() == dict(wanted)


def test_the_command_gives_the_same_table_and_resumes(measured, capsys):
    line = ["profile", "data", "-m", "mst", "--targets", "b.csv=side", "--checkpoint", "kept", "-o"]
    assert main([*line, "out.csv"]) == main([*line, "out.json"]) == 0
    assert measured == [30, 36, 42]
    assert main([*line, "out.html"]) == 0
    assert "c.csv" in Path("out.html").read_text("utf-8")
    wanted = gcx.profile_many("data", "mst", targets={"b.csv": "side"})
    found = pd.read_csv("out.csv", index_col="file")
    assert found[["rows", "target"]].to_dict() == wanted[["rows", "target"]].to_dict()
    assert found["mst"].tolist() == pytest.approx(wanted["mst"].tolist())
    assert json.loads(Path("out.json").read_text())["targets"] == wanted["target"].to_dict()


@pytest.mark.slow
def test_processes_share_the_small_tables_and_leave_the_large(monkeypatch, measured):
    sources = {name: f"data/{name}" for name in NAMES} | {"absent": "no.csv", "large": sample("plain", 60, 3)}
    with pytest.warns(gcx.DataWarning):
        wanted = gcx.profile_many(sources, n_jobs=1)
    monkeypatch.setattr(run, "START_SECONDS", 0)
    monkeypatch.setattr(run, "MAX_SMALL_ROWS", 50)
    for here in [30, 60], []:
        measured.clear()
        with pytest.warns(gcx.DataWarning):
            pd.testing.assert_frame_equal(gcx.profile_many(sources, n_jobs=2, checkpoint="kept"), wanted)
        assert measured == here


@pytest.mark.slow
def test_the_tables_of_a_process_that_dies_are_measured_here(monkeypatch):
    wanted = gcx.profile_many("data", n_jobs=1)
    monkeypatch.setattr(run, "START_SECONDS", 0)
    monkeypatch.setattr(pools.Work, "using", lambda *_, **__: type("Fatal", (), {"__reduce__": _exit})())
    pd.testing.assert_frame_equal(gcx.profile_many("data", n_jobs=2), wanted)


def _exit(_):
    return os._exit, (1,)


@pytest.mark.slow
def test_a_cluster_shares_the_data_sets(measured):
    distributed = pytest.importorskip("distributed")
    X, y = sample("plain", 30, 3)
    X[0, 0] = np.nan
    sources = {name: f"data/{name}" for name in NAMES} | {"holed": (X, y), "short": (X, y[:5])}
    with pytest.warns(gcx.DataWarning) as here:
        wanted = gcx.profile_many(sources)
    measured.clear()
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as local,
        local.get_client() as client,
        pytest.warns(gcx.DataWarning) as there,
    ):
        found = gcx.profile_many(sources, client=client, checkpoint="kept")
    pd.testing.assert_frame_equal(found, wanted)
    assert [str(each.message) for each in there if each.category is gcx.DataWarning] == [str(w.message) for w in here]
    assert measured == []
    assert len(Path("kept").read_text().splitlines()) == 1 + 4
