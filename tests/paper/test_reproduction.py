"""The paper's experiments, against its tables and against figures computed without this library."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import gpucomplexity as gcx
from gpucomplexity import paper
from gpucomplexity.cli import main
from gpucomplexity.paper import findings, published, tables
from gpucomplexity_backends import cpu, selector

WINE = load_wine(return_X_y=True)
ROWS = np.array([178, 178, 178, 178, 130, 107, 119])
CROSSINGS = [45, 15, 38, 37, 11, 10, 32]
OVERLAPPING = [42, 75, 49, 27, 0, 30]


def whole_cases(measures, **options):
    found = gcx.compare(*WINE, {"": gcx.Subsets(features=[range(13)])}, measures, problems="all", **options)
    return found.to_frame()


def table(result, name):
    [found] = [table for title, table in result.tables.items() if title.startswith(f"{name}:")]
    return found


@pytest.fixture(scope="module")
def result():
    """As on a fresh install, where no kernel has been compiled."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(selector.OVERRIDE, raising=False)
        patch.setattr(selector, "_process", selector._Process())
        patch.setattr(cpu, "kernels_on_disk", lambda _: False)
        found = paper.reproduce()
        assert not selector._process.cpu_started, "a first run must not wait for the compiler"
    return found


def test_table_2(each_backend):
    found = whole_cases("paper", scale="none")
    assert found["mst"].tolist() == (CROSSINGS / ROWS).tolist()
    assert found["mfe"].tolist()[1:] == (OVERLAPPING / ROWS[1:]).tolist()
    np.testing.assert_allclose(100 * found["adh"], 100, atol=1)
    np.testing.assert_allclose(100 * found["clc"], [28, 9, 26, 21, 8, 11, 34], atol=1.5)


def test_adh_by_highest_order():
    found = whole_cases("adh", scale="none", growth="highest_order")
    assert (100 * found["adh"]).round(1).tolist() == [93.3, 78.1, 93.3, 87.6, 71.5, 68.2, 99.2]


def test_table_2_has_each_case_in_its_place(result):
    found = table(result, "Table 2")
    np.testing.assert_allclose(found["mst"], 100 * np.array(CROSSINGS) / ROWS)
    assert found["clc"].round(1).tolist() == [27.6, 8.2, 26.4, 20.0, 8.3, 10.7, 33.8]
    assert found.loc["G", ["problem", "mst published", "mfe published"]].tolist() == ["2 v 3", 27, 25]
    assert 'scale="none"' in repr(result)


def test_the_tables_and_figures_hold_the_surveys_of_their_cases(result):
    X, y = WINE
    alone = gcx.survey(X[y > 0], y[y > 0], gcx.RandomSubspace(50, 5), "mst", scale="none")["mst"]
    for survey in (result.comparison["subspace", "G"], result.by_size["5 features", "G"]):
        assert survey["mst"].tolist() == alone.tolist()
    figures = 100 * np.array([alone.mean(), alone.std(ddof=1), alone.min(), alone.max()])
    np.testing.assert_allclose(table(result, "Figure 3").loc["subspace", "G"], figures)
    np.testing.assert_allclose(table(result, "Table 3").loc["mst", "G"], [figures[0], 18, figures[1], 10])
    np.testing.assert_allclose(table(result, "Figure 7").loc[("mst", "G"), ["mean 5", "std 5"]], figures[:2])
    assert [survey.features.shape[1] for (_, case), survey in result.by_size.items() if case == "A"] == [5, 7, 9, 11]


def test_mst_varies_as_an_independent_run_found(result):
    spread = table(result, "Figure 3")["std"]
    for method, least, most in [("subspace", 4.5, 11), ("split", 3, 7), ("bootstrap", 1, 3)]:
        assert spread[method].between(least, most).all()
    redundant = table(result, "Table 4").loc["mst"]
    np.testing.assert_allclose(redundant["5 of 26"], [7.7, 3.3, 6.3, 8.2, 3.3, 6.3, 9.9], atol=2.5)
    np.testing.assert_allclose(redundant["13 of 26"], [5.6, 1.4, 5.3, 5.0, 1.5, 2.8, 8.0], atol=2.5)


def test_figure_2_is_a_circle_in_five_gaussians(result):
    X, y = result.figure2
    assert ((X[:, 0] - 1) ** 2 + (X[:, 1] - 2) ** 2 < 4).tolist() == (y == 1).tolist()
    parts = X.reshape(5, -1, 2)
    np.testing.assert_allclose(parts.mean(axis=1), [(0, 0), (2, 3), (0, 4), (3, 1), (2, 4)], atol=0.25)
    assert parts.var(axis=1).mean() == pytest.approx(0.4, abs=0.06)
    assert table(result, "Figure 2").loc["mst"].tolist() == [100 * gcx.mst(X, y, scale="none"), 12]


@pytest.mark.parametrize("as_published", [True, False])
def test_each_finding_follows_from_the_numbers(as_published):
    def figures(mean, std):
        ours = pd.DataFrame({"mean": mean, "std": std}, tables.ROWS)
        return ours if as_published else ours.assign(mean=0.0, std=1.0)

    mean, std = tables.column(published.SUBSPACE_MEAN), tables.column(published.SUBSPACE_STD) + 1
    shrinking = {"split": 0.5, "bootstrap": 0.2, "5 of 26": 0.9, "13 of 26": 0.5}
    found = {name: figures(mean, (share * std).fillna(share)) for name, share in shrinking.items()}
    found |= {f"{n} features": figures(mean + 1 - 5 / n, (std * 5 / n).fillna(5 / n)) for n in tables.SIZES}
    found["whole"] = figures(tables.column(published.WHOLE), 0.0)
    verdicts = findings.judge(found, pd.Series(published.GAUSSIANS) * as_published)
    assert verdicts["reproduced"].tolist() == [as_published] * 19


def test_the_published_fall_with_redundant_features_does_not_reproduce(result):
    verdicts = result.findings.set_index("finding")["reproduced"]
    assert verdicts.filter(like="Table 4").tolist() == [False, True]
    assert verdicts.filter(regex="Table 2|Figure 3").all()


def test_settings_are_the_papers():
    with pytest.raises(TypeError, match="'scale'"):
        paper.reproduce(scale="minmax")


class TestCommand:
    @pytest.fixture(autouse=True)
    def computed_once(self, result, monkeypatch):
        monkeypatch.setattr(paper, "reproduce", lambda: result)

    def test_each_format(self, result, capsys):
        assert main(["paper"]) == 0
        assert capsys.readouterr().out == f"{result!r}\n"
        assert main(["paper", "--format", "json"]) == 0
        document = json.loads(capsys.readouterr().out)
        first = document["tables"]["Table 2: the whole data set, %"][0]
        assert (document["format_version"], document["settings"]["scale"]) == (1, "none")
        assert (first["case"], first["mst published"], first["mfe published"]) == ("A", 25, None)
        assert main(["paper", "--format", "csv"]) == 0
        cells = pd.read_csv(io.StringIO(capsys.readouterr().out))
        assert cells["table"].unique().tolist() == [*result.tables, "Findings"]

    def test_a_folder_gets_every_table_and_figure(self, result, tmp_path):
        folder = tmp_path / "new" / "paper"
        assert main(["paper", "--output", str(folder)]) == 0
        figures = [f"figure{number}" for number in range(2, 8)]
        assert {path.stem for path in folder.glob("*.csv")} == {"table2", "table3", "table4", "findings", *figures}
        assert [path.read_bytes()[:4] for path in folder.glob("*.png")] == [b"\x89PNG"] * len(figures)
        written = pd.read_csv(folder / "table3.csv", index_col=["measure", "case"])
        pd.testing.assert_frame_equal(written, table(result, "Table 3"))
