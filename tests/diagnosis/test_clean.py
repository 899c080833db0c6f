"""`Diagnosis.clean` and `--cleaned` undo the faults that were put into a table, and touch nothing else."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gpucomplexity as gcx
from gpucomplexity.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")
N = 240
OTHER = {"no": "yes", "yes": "no"}


def faulty():
    """Rows 0 to 19 come three times, and the first of rows 0 to 2 is outvoted. Row 30 has a wrong label."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 5)), columns=list("abcde"))
    y = pd.Series(np.where(X["a"] + 0.7 * rng.normal(size=N) > 0, "yes", "no"), name="label")
    rows = np.r_[:N, :20, :20]
    X, y = X.iloc[rows].reset_index(drop=True), y.iloc[rows].reset_index(drop=True)
    y.iloc[[0, 1, 2, 30]] = y.iloc[[0, 1, 2, 30]].map(OTHER)
    return X, y


KEPT = [*range(3, N), N, N + 1, N + 2]


@pytest.fixture(scope="module")
def diagnosed(tmp_path_factory):
    X, y = faulty()
    X.index = y.index = [f"r{at}" for at in range(len(X))]
    path = tmp_path_factory.mktemp("saved") / "d.json"
    gcx.diagnose(X, y, checked={"r30": OTHER[y["r30"]], "r31": y["r31"]}).save(path)
    return X, y, gcx.load(path)


@pytest.fixture(scope="module")
def leaky():
    X, y = (part[:N] for part in faulty())
    X.insert(2, "paid", (y == "yes") * (100 + X["e"].abs() * 10))
    return X, y, gcx.diagnose(X, y)


def test_duplicates_are_settled_by_their_vote_and_checked_labels_put_in_place(diagnosed):
    X, y, d = diagnosed
    before = y.copy()
    with pytest.warns(gcx.DataWarning, match=r"^Dropped 40 duplicates\. In 3 sets .* Gave 1 row the label") as caught:
        found = d.clean(X, y)
    wanted = y.iloc[KEPT].copy()
    wanted["r30"] = OTHER[y["r30"]]
    pd.testing.assert_frame_equal(found.X, X.iloc[KEPT])
    pd.testing.assert_series_equal(found.y, wanted)
    pd.testing.assert_series_equal(y, before)
    assert (found.kept.tolist(), found.dropped_columns, " ".join(found.changes)) == (KEPT, [], str(caught[0].message))
    assert pickle.loads(pickle.dumps(found)).changes == found.changes


@pytest.mark.filterwarnings("error::gpucomplexity.DataWarning")
def test_with_every_step_off_nothing_changes_and_nothing_is_said(diagnosed):
    X, y, d = diagnosed
    X_clean, y_clean = d.clean(X, y, duplicates=False, checked=False)
    assert X_clean.equals(X)
    assert y_clean.equals(y)


def test_a_checked_label_outvotes_its_duplicates():
    X, y = faulty()
    found = gcx.diagnose(X, y, checked={0: y[0], 5: OTHER[y[5]]}).clean(X, y, suspects="drop")
    assert found.y[[0, 5]].tolist() == [y[0], OTHER[y[5]]]
    assert not {N, N + 5, N + 20, N + 25} & set(found.kept)


def test_suspects_are_dropped_or_relabelled_on_request(leaky):
    X, y = leaky[0].drop(columns="paid"), leaky[1].copy()
    sure = X["a"].abs().nlargest(3).index
    y[sure] = y[sure].map(OTHER)
    d = gcx.diagnose(X, y)
    assert set(sure) <= set(d.suspects.index)
    assert d.clean(X, y).y.equals(y)
    assert set(X.index) - set(d.clean(X, y, suspects="drop").X.index) == set(d.suspects.index)
    assert set(y.index[d.clean(X, y, suspects="relabel").y != y]) == set(d.suspects.index)


def test_a_leak_is_dropped_and_named(leaky):
    X, y, d = leaky
    with pytest.warns(gcx.DataWarning, match="Dropped 'paid', which gives the target away.* honest rule"):
        assert list(d.clean(X, y).X) == list("abcde")
    assert d.clean(X, y, leaks=False).X.equals(X)
    with pytest.raises(gcx.InputError, match="no column 'paid'"):
        d.clean(X.drop(columns="paid"), y)


def holders():
    polars = pytest.importorskip("polars")
    import array_api_strict
    import pyarrow as pa

    return {
        "array": (pd.DataFrame.to_numpy, lambda y: y.to_numpy(str)),
        "lists": (lambda X: X.to_numpy().tolist(), list),
        "sparse": (lambda X: sparse.coo_array(X.to_numpy()), lambda y: pd.Categorical(y)),
        "polars": (polars.from_pandas, lambda y: polars.Series(list(y))),
        "arrow": (lambda X: pa.table(X.reset_index(drop=True)), lambda y: pa.array(list(y))),
        "array API": (lambda X: array_api_strict.asarray(X.to_numpy()), pd.Series.to_frame),
    }


@pytest.mark.parametrize("kind", ["array", "lists", "sparse", "polars", "arrow", "array API"])
def test_each_kind_of_table_keeps_its_kind(kind, diagnosed, leaky):
    as_X, as_y = holders()[kind]
    for X, y, d in diagnosed, leaky:
        wanted = d.clean(X, y)
        found = d.clean(as_X(X), as_y(y))
        assert (type(found.X), type(found.y)) == (type(as_X(X)), type(as_y(y)))
        assert np.array_equal(found.X.toarray() if kind == "sparse" else np.asarray(found.X), wanted.X)
        assert np.asarray(found.y).ravel().tolist() == wanted.y.tolist()


@pytest.mark.gpu
def test_a_table_on_the_gpu_stays_there(cupy, leaky):
    X, y, d = leaky
    found = d.clean(cupy.asarray(X.to_numpy()), cupy.asarray((y == "yes").to_numpy()))
    assert np.array_equal(found.X.get(), X.drop(columns="paid"))
    assert np.array_equal(found.y.get(), y == "yes")


def test_another_table_is_refused(diagnosed):
    X, y, d = diagnosed
    for wrong, cause in [
        ((X[1:], y[1:]), "X has 279 rows"),
        ((X[::-1], y), "another order"),
        ((X.to_numpy()[::-1], y.to_numpy()[::-1]), "y is not the target"),
    ]:
        with pytest.raises(gcx.InputError, match=cause):
            d.clean(*wrong)
    with pytest.raises(gcx.InputError, match="keep, drop, relabel"):
        d.clean(X, y, suspects=True)


def test_rows_that_repeat_by_chance_stay():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(300, 3))
    y = X[:, 0] + rng.normal(size=300) > 1
    assert gcx.diagnose(X, y).clean(X, y).kept.tolist() == list(range(300))


def test_interpolated_rows_go():
    X, y = (part[:N] for part in faulty())
    X, y = X.to_numpy(), (X["a"] > 0.8).to_numpy()
    rng = np.random.default_rng(0)
    rare = X[y]
    nearest = np.argsort(((rare[:, None] - rare) ** 2).sum(axis=2), axis=1)[:, 1:6]
    start = rng.integers(len(rare), size=140)
    made = rare[start] + rng.random((140, 1)) * (rare[nearest[start, rng.integers(5, size=140)]] - rare[start])
    X, y = np.vstack([X, made]), np.append(y, [True] * 140)
    d = gcx.diagnose(X, y)
    assert d.clean(X, y).kept.tolist() == list(range(N))
    assert len(d.clean(X, y, synthetic=False, duplicates=False).kept) == len(X)


def test_of_duplicates_with_a_numeric_target_the_median_stays():
    X, _ = faulty()
    y = 3 * X["a"] + np.sin(50 * X["b"])
    y[[0, N]] += [40, -1]
    y[7] = np.nan
    d = gcx.diagnose(X, y, task="regression")
    assert d.clean(X, y).kept.tolist() == [*range(1, N), N + 7, N + 20]
    with pytest.raises(gcx.InputError, match="needs classes"):
        d.clean(X, y, suspects="relabel")
    with pytest.raises(gcx.InputError, match="y is not the target"):
        d.clean(X, -y)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("folder")
def test_the_command_writes_the_files_own_lines(capsys):
    X, y = faulty()
    cells = X.map("{:+.4f}".format).apply(lambda column: column.str.replace(".", ","))
    cells.insert(0, "id", [f"{at * 7919 % 1000:05d}" for at in range(len(X))])
    cells["c"] = cells["c"].mask(X["c"] > 2, "NA")
    cells["town"] = np.where(X["d"] > 0, '"Köln; Deutz"', "=Bonn")
    lines = [";".join([*cells, "label"]), *map(";".join, cells.assign(label=y).to_numpy())]
    Path("in.csv").write_text("\n".join(lines) + "\n", "utf-8")
    assert main(["diagnose", "in.csv", "--cleaned", "out.csv", "-o", "d.json"]) == 0
    assert Path("out.csv").read_text("utf-8").splitlines() == [lines[0], *(lines[1 + at] for at in KEPT)]
    said = capsys.readouterr().err
    headlines = [each.headline for each in gcx.load("d.json").details]
    assert len(headlines) > 1
    assert [line for line in [*headlines, "Dropped 40 duplicates", "240 of the 280 rows"] if line not in said] == []


@pytest.mark.usefixtures("folder")
def test_the_command_keeps_the_types_of_parquet_and_drops_what_leaks(leaky, capsys):
    X, y, _ = leaky
    table = X.assign(label=y, outcome=y.str.upper(), vector=list(X[["d", "e"]].to_numpy() ** 2))
    table.to_parquet("in.parquet")
    assert main(["diagnose", "in.parquet", "-t", "label", "--cleaned", "out.parquet"]) == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), table.drop(columns=["paid", "outcome"]))
    assert "Dropped 'paid', 'outcome', which give the target away" in capsys.readouterr().err


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cleaned ./in.csv", "would overwrite"),
        ("--cleaned test.csv --test test.csv", "would overwrite"),
        ("--cleaned test.csv --labels test.csv", "would overwrite"),
        ("--cleaned out.csv -o out.csv", "would overwrite"),
        ("--cleaned out.xlsx", "must end in"),
        ("--cleaned out.parquet", "as text"),
        ("--cleaned out.csv --task multilabel", "does not go with"),
        ("--suspects drop", "add --cleaned"),
    ],
)
def test_the_command_refuses_before_any_work(flags, cause, capsys):
    text = "x,class\n0.5,a\n1.5,a\n3.5,b\n7.5,b\n"
    for name in "in.csv", "test.csv":
        Path(name).write_text(text)
    assert main(["diagnose", "in.csv", *flags.split()]) in (1, 2)
    assert cause in capsys.readouterr().err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"in.csv": text, "test.csv": text}


def test_a_reordered_frame_is_refused_though_its_index_was_the_default():
    X, y = faulty()
    with pytest.raises(gcx.InputError, match="another order than the diagnosis"):
        gcx.diagnose(X, y).clean(X.sort_values("b"), y.to_numpy())


def test_a_frame_that_was_diagnosed_as_an_array_needs_only_the_order_of_y():
    X, y = faulty()
    X = X.sort_values("b")
    y = y[X.index]
    d = gcx.diagnose(X.to_numpy(), y.to_numpy())
    assert not d.clean(X, y).X.duplicated().any()
    with pytest.raises(gcx.InputError, match="another order than that of y"):
        d.clean(X.sort_values("c"), y)


@pytest.mark.usefixtures("folder")
def test_near_duplicates_are_counted_apart(capsys):
    X, y = faulty()
    X.loc[[N + 5, N + 25, N + 6], "b"] += 1e-4  # the first two equal each other, and not the row that stays
    said = "Dropped 40 duplicates. Of those, 3 are near the row that stays and not equal to it; "
    assert gcx.diagnose(X, y).clean(X, y).changes[0].startswith(f"{said}duplicates=False keeps")
    X.assign(label=y).to_csv("in.csv", index=False)
    assert main(["diagnose", "in.csv", "--cleaned", "out.csv"]) == 0
    assert f"{said}--skip duplicates keeps" in capsys.readouterr().err
