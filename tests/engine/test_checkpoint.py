import errno
import json
import os
import random
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.engine import checkpoint
from support.samples import sample
from support.troubles import after, count_values, fail_with, numbers_of, python, sends_signals, watch_batches

X, Y = sample("plain", 40, 5)
SMALL = {"backend": "array_api", "n_jobs": 1, "memory_limit": "250kB"}
SUBSETS = gcx.RandomSubspace(12, 3)
CALLS = {
    "survey": lambda **options: gcx.survey(X, Y, gcx.Bootstrap(9), "mst f2", baseline=True, per_class=True, **options),
    "compare": lambda **options: gcx.compare(
        X, Y, {"a": gcx.DataSplit(3), "b": gcx.RandomSubspace(3)}, "mst", problems="pairs", baseline=True, **options
    ),
}


def survey(path, x=X, y=Y, subsets=SUBSETS, measures="mst mfe", **options):
    return gcx.survey(x, y, subsets, measures, checkpoint=path, **SMALL | options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("resources", [SMALL, {"backend": "numpy", "n_jobs": 3}], ids=["same", "other"])
def test_a_resumed_call_does_only_the_rest_and_equals_an_unbroken_one(call, resources, path, monkeypatch):
    whole = watch_batches(monkeypatch.setattr)
    expected = numbers_of(call(**SMALL))
    first = watch_batches(monkeypatch.setattr, after(len(whole) // 2, fail_with(KeyboardInterrupt)))
    with pytest.raises(KeyboardInterrupt):
        call(checkpoint=path, **SMALL)
    rest = watch_batches(monkeypatch.setattr)
    found = call(checkpoint=path, **resources)
    assert 0 < count_values(rest) == count_values(whole) - count_values(first) < count_values(whole)
    assert numbers_of(found) == expected

    content = path.read_bytes()
    watch_batches(monkeypatch.setattr, fail_with(AssertionError))
    assert call(checkpoint=str(path), **resources).to_json() == found.to_json()
    assert path.read_bytes() == content


def test_a_profile_resumes_at_the_measure_it_had_reached(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["gpucomplexity.measures.clc"], "kmeans", fail_with(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            gcx.profile(X, Y, checkpoint=path, **SMALL)
    rest = watch_batches(monkeypatch.setattr)
    found = gcx.profile(X, Y, checkpoint=path, **SMALL)
    assert rest == [([0], ("clc",))]
    assert found == gcx.profile(X, Y, **SMALL)


@pytest.mark.parametrize(("records", "left"), [(10, 0), (8, 4), (5, 6), (3, 9)])
def test_a_checkpoint_of_the_first_release_resumes_with_its_baseline(records, left, path, monkeypatch):
    def call(**options):
        x, y = [[i * 7 % 5, i * 3 % 4] for i in range(30)], [i % 3 for i in range(30)]
        subsets = gcx.Subsets(rows=[range(30), range(25), range(5, 30)])
        return gcx.survey(x, y, subsets, "mst n1", baseline=True, per_class=True, scale="minmax", **options)

    expected, saved = numbers_of(call()), Path(__file__).with_name("baseline-1.checkpoint").read_bytes()
    path.write_bytes(b"\n".join(saved.splitlines()[: 1 + records]))
    rest = watch_batches(monkeypatch.setattr)
    assert numbers_of(call(checkpoint=path)) == expected
    assert count_values(rest) == left


def test_undefined_values_count_as_found(path, monkeypatch):
    subsets = gcx.Subsets(rows=[np.flatnonzero(Y == 0), range(40)])
    with pytest.warns(gcx.DataWarning):
        first = survey(path, subsets=subsets)
    watch_batches(monkeypatch.setattr, fail_with(AssertionError))
    with pytest.warns(gcx.DataWarning):
        assert survey(path, subsets=subsets) == first


def test_the_layout_of_the_table_and_the_order_of_measures_do_not_matter(path, monkeypatch):
    first = survey(path)
    watch_batches(monkeypatch.setattr, fail_with(AssertionError))
    assert survey(path, np.asfortranarray(X), measures="mfe mst") == first


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": np.where(X.max() == X, np.nextafter(X.max(), 9), X)}, "other data"),
        ({"y": np.roll(Y, 1)}, "other data"),
        ({"scale": "none"}, r"other settings \(it has scale='auto'\)"),
        ({"random_state": 1}, "random_state=0"),
        ({"measures": "mst"}, "other measures"),
        ({"subsets": gcx.RandomSubspace(12, 2)}, "other subsets"),
        ({"subsets": gcx.Bootstrap(12)}, "other subsets"),
        ({"baseline": True}, "baseline"),
    ],
)
def test_another_call_is_refused_and_the_file_left_alone(change, cause, path):
    survey(path)
    path.write_bytes(content := path.read_bytes()[:-20])
    with pytest.raises(gcx.InputError, match=cause):
        survey(path, **change)
    assert path.read_bytes() == content


def test_a_comparison_that_differs_in_a_later_method_is_refused(path):
    gcx.compare(X, Y, {"a": SUBSETS, "b": gcx.Bootstrap(3)}, "mfe", checkpoint=path)
    content = path.read_bytes()
    with pytest.raises(gcx.InputError, match="other subsets"):
        gcx.compare(X, Y, {"a": SUBSETS, "b": gcx.DataSplit(3)}, "mfe", checkpoint=path)
    assert path.read_bytes() == content


def test_a_later_release_is_refused(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "__version__", "0.100.0")
        survey(path)
    with pytest.raises(gcx.InputError, match=r"a later release .*'0\.100\.0'"):
        survey(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,b\n1,2\n", "not a checkpoint"),
        (b"\n", "not a checkpoint"),
        (b"\x80\x04\x95" * 999, "not a checkpoint"),
        (b'{"format_version": 1, "kind": "survey"}', "not a checkpoint"),
        (b"gpucomplexity checkpoint, format 12\n", "newer"),
    ],
)
def test_another_file_is_refused_and_left_alone(content, cause, path):
    path.write_bytes(content)
    with pytest.raises(gcx.InputError, match=cause):
        survey(path)
    assert path.read_bytes() == content


def test_a_path_that_cannot_be_written_is_refused_before_any_work(tmp_path, monkeypatch):
    watch_batches(monkeypatch.setattr, fail_with(AssertionError))
    (tmp_path / "file").touch()
    for bad in (tmp_path, tmp_path / "no" / "folder", tmp_path / "file" / "below", tmp_path / ("x" * 999), "", True):
        with pytest.raises(gcx.InputError, match="checkpoint"):
            survey(bad)


def test_a_file_cut_off_or_damaged_anywhere_resumes(path, monkeypatch):
    expected, rng = survey(path), random.Random(0)
    content = path.read_bytes()
    damaged = [content[:cut] for cut in (0, 5, 33, 34, 35, *rng.sample(range(len(content)), 10))]
    damaged += [content[:at] + b"7" + content[at + 1 :] for at in rng.sample(range(40, len(content)), 15)]
    for broken in [*damaged, content[:-9] + bytes(4096)]:
        path.write_bytes(broken)
        watch_batches(monkeypatch.setattr)
        assert survey(path) == expected
        watch_batches(monkeypatch.setattr, fail_with(AssertionError))
        assert survey(path) == expected


def test_the_format_is_as_documented(path):
    expected = survey(path, measures="mst")["mst"]
    first, *lines = path.read_text().splitlines()
    assert first == "gpucomplexity checkpoint, format 1"
    assert all(int(line[:8], 16) == zlib.crc32(line[9:].encode()) for line in lines)
    job, *entries = (json.loads(line[9:]) for line in lines)
    assert (job["job"], job["measures"]) == (0, ["mst"])
    assert {at: value for e in entries for at, value in zip(e["subsets"], e["values"])} == dict(enumerate(expected))
    with pytest.raises(gcx.InputError, match="is a checkpoint"):
        gcx.load(path)


def test_a_full_disk_costs_one_warning_and_not_the_run(path, monkeypatch):
    expected, full = survey(None), fail_with(OSError(errno.ENOSPC, "No space left on device"))
    with monkeypatch.context() as patch:
        watch_batches(patch.setattr, after(1, lambda: patch.setattr(os, "open", full)))
        with pytest.warns(RuntimeWarning, match="No space left") as caught:
            assert survey(path) == expected
    assert len(caught) == 1
    assert survey(path) == expected


@pytest.mark.slow
@sends_signals
def test_a_killed_process_resumes(path, monkeypatch):
    killed = python(
        "import os, signal, sys; from engine import test_checkpoint; from support import troubles\n"
        "troubles.watch_batches(setattr, troubles.after(2, lambda: os.kill(os.getpid(), signal.SIGKILL)))\n"
        "test_checkpoint.survey(sys.argv[1])",
        path,
    )
    assert killed.returncode == -9, killed.stderr
    whole = watch_batches(monkeypatch.setattr)
    expected = survey(None)
    rest = watch_batches(monkeypatch.setattr)
    assert survey(path).to_json() == expected.to_json()
    assert count_values(rest) == count_values(whole[2:]) > 0
