"""LIBSVM files that stay sparse."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale, normalize

import gpucomplexity as gcx
from gpucomplexity.cli import main

Y = np.arange(60) % 2
X = sparse.random(60, 200, 0.03, random_state=0).toarray().round(3)
X[:, 6], X[0, -1], X[40:, 150:] = Y, 1, 0


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gpucomplexity.data.sparsity.SPARSE_CELLS", 1000)
    for name, rows in {"all": slice(60), "train": slice(40), "test": slice(38, 60)}.items():
        dump_svmlight_file(X[rows], Y[rows], f"{name}.svm", zero_based=False)


def run(line, capsys):
    assert main([*line.split(), "-f", "json"]) == 0, capsys.readouterr().err
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "options", [{}, {"drop": ["x1", -1], "aside": True}, {"target": "x7"}, {"target": "x7", "task": "multilabel"}]
)
def test_the_matrix_holds_what_the_frame_does(options):
    frame, matrix = (gcx.read_table("all.svm", sparse=choice, **options) for choice in (None, True))
    assert isinstance(frame.X, pd.DataFrame)
    assert (matrix.X.format, matrix.feature_names) == ("csr", tuple(frame.X))
    assert matrix.X.toarray().tolist() == X[:, [int(name[1:]) - 1 for name in frame.X]].tolist()
    assert matrix.y.equals(frame.y)
    assert matrix.aside is None or matrix.aside.equals(frame.aside)
    assert matrix.describe().replace(" (sparse)", "") == frame.describe()


def test_results_have_the_files_names():
    table = gcx.read_table("all.svm", sparse=True)
    assert gcx.profile(table.X, table.y, "mst", drop="x1").info.feature_names[1] == "x2"
    study = gcx.reduction_study(table.X, table.y, stages="reduction", dimensions={"ica": 2})
    assert study.tables["Tree selection"]["feature"].iloc[0] == "x7"


def test_categories_make_it_a_frame():
    assert gcx.read_table("all.svm", sparse=True, categorical="x7").categorical == ["x7"]


def test_a_table_past_the_dense_limit_is_read_in_little_memory(tmp_path, set_memory):
    set_memory(8 * 10**9)
    (tmp_path / "wide.svm").write_text("".join(f"{row % 2} {row + 1}:1 50000:2\n" for row in range(12_000)))
    tracemalloc.start()
    table = gcx.read_table("wide.svm")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (table.X.shape, table.X.nnz, peak < 1e8) == ((12_000, 50_000), 24_000, True)
    for options in {"sparse": False}, {"categorical": "x1"}:
        with pytest.raises(gcx.InputError, match=r"12,000 x 50,001 .* the limit here is 8.0 GB"):
            gcx.read_table("wide.svm", **options)


def test_the_command_gives_the_dense_tables_values(capsys):
    assert run("profile all.svm -m mst,n2,f1", capsys)["values"] == dict(gcx.profile(X, Y, "mst n2 f1"))


@pytest.mark.parametrize("kind", ["sparse", "dense", "csv"])
def test_queries_get_the_tables_columns(kind, capsys, monkeypatch):
    dump_svmlight_file(X[40:], Y[40:], "queries", zero_based=False)
    if kind == "csv":
        pd.DataFrame(X[40:], columns=range(1, 201)).add_prefix("x").iloc[:, ::-1].to_csv("queries", index=False)
    if kind == "dense":
        monkeypatch.setattr("gpucomplexity.data.sparsity.SPARSE_CELLS", 10**6)
    rows = run("nearest train.svm --queries queries --k 1 --scale none", capsys)["rows"]
    assert [row["distance"] for row in rows] == pytest.approx(cdist(X[40:], X[:40]).min(axis=1))


def test_a_diagnosis_with_test_rows_and_its_page(tmp_path, capsys):
    assert main(["diagnose", "train.svm", "--test", "test.svm", "-o", "page.html"]) == 0
    assert "200 features (sparse)" in capsys.readouterr().err
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "2 of its 22 rows have a duplicate" in page
    assert ">x7</th>" in page.partition("The test rows")[2]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_map_of_sparse_rows_is_on_their_principal_components(metric):
    x = X + 5 * np.outer(np.arange(60) % 3 == 0, np.arange(200) < 3)
    scaled = normalize(x) if metric == "cosine" else minmax_scale(x)
    rows = gcx.hardness(sparse.csr_array(x), Y, columns="n2", metric=metric, scale="minmax")
    drawn = gcx.plots.plot_hardness(rows, sparse.csr_array(x), Figure()).axes[1].collections[0].get_offsets()
    known = PCA(2, svd_solver="full").fit_transform(scaled)[np.argsort(rows["n2"], kind="stable")]
    np.testing.assert_allclose(drawn, known, atol=1e-9)
