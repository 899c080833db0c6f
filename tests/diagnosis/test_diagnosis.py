"""What `diagnose` takes and returns: its tables, files, pictures, page and command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.preprocessing import minmax_scale

import gpucomplexity as gcx
from gpucomplexity.cli import main
from gpucomplexity.diagnosis import transferability
from gpucomplexity.report import render

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.DataWarning")

HOSTILE = "<b>$^$=x"
RNG, N = np.random.default_rng(0), 90
CODES = np.arange(N) % 3
POINTS = RNG.normal(size=(N, 3)) + 6 * np.eye(3)[CODES]
POINTS[80], POINTS[11, 0] = POINTS[2], 60
X = pd.DataFrame(POINTS, columns=["a", "b", HOSTILE], index=[f"r{at}" for at in range(N)]).rename_axis("key")
Y = pd.Series(np.array(["ash", "elm", HOSTILE])[CODES], index=X.index, dtype=object)
Y["r3"], Y["r5"] = "elm", None


@pytest.fixture(scope="module")
def d():
    return gcx.diagnose(X, Y, X_test=X[:9], y_test=Y[:9], scale="none")


def test_rows_are_in_the_inputs_order_with_exact_neighbours(d):
    assert d.rows.index.equals(X.index)
    assert d.suspects["suggested_label"].to_dict() == {"r3": "ash"}
    assert d.rows["duplicate_of"].dropna().to_dict() == {"r80": 2}
    assert d.rows.loc["r11", "outlier"]
    assert d.rows.loc["r5"].drop(["suspect", "disputed", "outlier", "synthetic"]).isna().all()
    distances = cdist(POINTS, POINTS) + np.diag(np.full(N, np.inf))
    distances[:, 5] = np.inf
    kept = d.rows.drop("r5")
    np.testing.assert_allclose(kept["distance"], np.delete(distances.min(axis=1), 5))
    np.testing.assert_allclose(kept["distance"], distances[np.delete(np.arange(N), 5), kept["nearest"].to_numpy(int)])
    assert d.baseline_error == 1 - 31 / 89
    assert d.balanced_error == pytest.approx(np.mean(1 - np.diag(d.confusion) / d.confusion.sum(axis=1)))
    assert len(repr(d).splitlines()) <= 24


def test_neither_the_order_of_rows_nor_threads_matter(d):
    order = np.random.default_rng(1).permutation(N)
    other = gcx.diagnose(X.iloc[order], Y.iloc[order], scale="none", n_jobs=1)
    np.testing.assert_allclose(other.rows.loc[X.index, "p_wrong"], d.rows["p_wrong"], atol=1e-6)


def test_an_array_on_the_gpu_gives_the_cpus_answer(cupy):
    options = {"X_test": POINTS[:5] + 1, "n_jobs": 1}
    host, device = (gcx.diagnose(points, CODES, **options) for points in (POINTS, cupy.asarray(POINTS)))
    assert device.info.backend == "cupy"
    pd.testing.assert_frame_equal(device.rows, host.rows)
    pd.testing.assert_frame_equal(device.test_rows, host.test_rows)


@pytest.mark.parametrize("metric", [None, "cosine"])
def test_sparse_words_stay_sparse(metric, monkeypatch):
    monkeypatch.setattr("gpucomplexity.data.sparsity.SPARSE_CELLS", 1)
    words = (np.random.default_rng(2).random((N, 400)) < 0.01) * 1.0
    words[:, :12] = np.repeat(np.eye(3)[CODES], 4, axis=1)
    found = gcx.diagnose(sparse.csr_array(words), CODES, X_test=sparse.csr_array(words[:4]), metric=metric)
    assert found.error < 0.05
    assert found.test_rows["distance"].tolist() == [0] * 4
    assert found.features["constant"].tolist() == (~words.any(axis=0)).tolist()
    assert "<td>" in render(found, X=sparse.csr_array(words))


def test_many_categories_stay_sparse(monkeypatch):
    monkeypatch.setattr("gpucomplexity.data.sparsity.SPARSE_CELLS", 1)
    frame = pd.DataFrame({"town": [f"t{at % 45}" for at in range(N)], "size": POINTS[:, 0]})
    found = gcx.diagnose(frame, CODES == 0, X_test=frame[:2].assign(town=["t0", "new"]), scale="none")
    assert found.test_rows["duplicate_of"].fillna(-1).tolist() == [0, -1]


@pytest.mark.parametrize(
    ("points", "labels"),
    [
        (np.ones((12, 2)), np.arange(12) % 2),
        (np.arange(10.0), [0] * 9 + [1]),
        (POINTS[:20] * 1e-200, [*range(10), *range(10)]),
    ],
    ids=["constant", "a lone row", "pairs"],
)
def test_degenerate_tables_have_nothing_to_learn(points, labels):
    found = gcx.diagnose(points, labels, X_test=points[:1])
    assert "nothing to learn" in found.findings[0]
    assert found.rows["p_wrong"].between(0, 1).all()


def test_the_callers_probabilities_join_the_pool():
    truth = pd.DataFrame(np.eye(3)[CODES] * 0.85 + 0.05, columns=[0, 1, 2])[[2, 0, 1]]
    found = gcx.diagnose(np.random.default_rng(3).normal(size=(N, 2)), CODES, probabilities=truth)
    assert found.error == found.models.loc["yours", "error"] == 0
    assert found.findings[0].startswith("Your probabilities may not be out of fold")


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"groups": [1] * N}, "one value"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"groups": "a"}, "pass the column itself"),
        ({"groups": [None, *range(N - 1)]}, "no value for 1 row, first row 0"),
        ({"groups": pd.Series(CODES, X.index[::-1])}, "different orders"),
        ({"y_test": Y}, "without X_test"),
        ({"X_test": X[["a"]]}, "lack 'b'"),
        ({"X_test": X, "y_test": CODES}, "none of the classes"),
        ({"probabilities": np.ones((N, 2))}, "has shape"),
        ({"probabilities": POINTS}, "does not sum to 1"),
        ({"X": X[:4], "y": Y[:4]}, "at least 10"),
    ],
)
def test_bad_input_is_named(keywords, cause):
    with pytest.raises(gcx.InputError, match=cause):
        gcx.diagnose(**{"X": X, "y": Y} | keywords)


def test_it_saves_and_loads_whole_and_refuses_damage(d, tmp_path):
    d.save(path := tmp_path / "d.json")
    loaded = gcx.load(path)
    for name, value in vars(d).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(loaded, name), value)
        else:
            np.testing.assert_equal(getattr(loaded, name), value)
    saved = json.loads(path.read_text())
    for damage in (
        {"findings": []},
        {"error": 7},
        {"confusion": [[1]]},
        {"rows": saved["rows"] | {"columns": [{"dtype": "bool", "values": [True]}]}},
    ):
        path.write_text(json.dumps(saved | damage))
        with pytest.raises(gcx.InputError, match="not a whole"):
            gcx.load(path)


def test_the_page_opens_with_the_verdict_and_shows_the_suspects_own_cells(d):
    page = BeautifulSoup(render(d, X=X.assign(remark=[f"<i>said {at}" for at in range(N)])), "html.parser")
    assert page.h2.text.startswith("Expect an error of about")
    suspect, partner = page.find("h2", string="Suspect labels").parent.tbody.find_all("tr")
    assert {"r3", "elm", "ash", "<i>said 3", f"{POINTS[3, 0]:.4g}"} <= {cell.text for cell in suspect}
    assert f"<i>said {d.rows.loc['r3', 'nearest']}" in partner.text
    assert not page.find_all(["b", "i", "script"])
    assert "<b>$" not in d._repr_html_()
    curve = d.plot(Figure()).axes[0].lines[0]
    assert curve.get_xydata().tolist() == d.learning_curve.to_numpy().tolist()


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = X.assign(id=[f"00{at}" for at in range(N)], site=np.arange(N) % 7, label=Y)
    table.to_csv("train.csv", index=False)
    table[["b", "a", HOSTILE, "id"]][:4].to_csv("test.csv", index=False)
    assert main(["diagnose", "train.csv", "--groups", "site", "--test", "test.csv", "-o", "rows.csv"]) == 0
    rows = pd.read_csv("rows.csv", dtype={"id": str}, index_col=["part", "row"])
    expected = gcx.diagnose(X, Y, groups=table["site"])
    np.testing.assert_allclose(rows.loc["train", "p_wrong"], expected.rows["p_wrong"], atol=1e-6)
    assert rows.loc["test", "duplicate_of"].tolist() == [0, 1, 2, 3]
    assert rows.loc["test", "id"].tolist() == ["000", "001", "002", "003"]
    assert main(["diagnose", "train.csv", "--groups", "sight"]) == 1
    assert "--groups: no column is named 'sight'; did you mean 'site'?" in capsys.readouterr().err
    assert main(["diagnose", "train.csv", "--test", "test.csv", "-o", "test.csv"]) == 1
    assert Path("test.csv").read_text().startswith("b,a,")


def test_views_share_their_folds_and_their_copies():
    rng = np.random.default_rng(4)
    noise, y = rng.normal(size=(60, 4)), rng.integers(0, 2, 60)
    twice, labels = np.tile(noise, (2, 1)), np.tile(y, 2)
    views = {
        "copies": twice,
        "blurred": twice + 0.15 * rng.normal(size=(120, 4)),
        "signal": twice + 4 * labels[:, None],
    }
    found = gcx.compare_views(views, labels)
    assert found.index[0] == found["h_score"].idxmax() == found["logme"].idxmax() == "signal"
    assert found["clearly_worse"].tolist() == [False, True, True]
    assert found.loc["blurred", "error"] > 0.3
    with pytest.raises(gcx.InputError, match="view 'short': X has 60 rows"):
        gcx.compare_views({"short": noise}, labels)


def test_h_score_and_logme_are_the_published_ones():
    """The values are transformer-ranker 0.2.0's."""
    points, y = load_wine(return_X_y=True)
    assert transferability.h_score(minmax_scale(points), y, 13) == pytest.approx(1.682154, abs=1e-6)
    assert transferability.logme(minmax_scale(points), y) == pytest.approx(0.040437, abs=1e-5)
    wide, y = points[::20], y[::20]
    narrow = transferability._narrowed(wide)
    assert transferability.h_score(narrow, y, 13) == pytest.approx(transferability.h_score(wide, y, 13))


@pytest.mark.parametrize("bad", [POINTS[:0], X[:0], POINTS[None], POINTS * 1j, [[1, 2, 3], [1]], "rows"])
def test_faults_of_the_test_rows_are_not_laid_to_x(bad):
    with pytest.raises(gcx.InputError, match="X_test"):
        gcx.diagnose(POINTS, CODES, X_test=bad)
    with pytest.raises(gcx.InputError, match="X_test"):
        gcx.knn_shapley(POINTS, CODES, bad, [])
    with pytest.raises(gcx.InputError, match="queries"):
        gcx.nearest(POINTS, queries=bad)
