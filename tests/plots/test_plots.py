"""Each picture shows the result's own numbers, and users' text as text."""

import io
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import matplotlib
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from scipy.stats import linregress
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale

import gpucomplexity as gcx
from gpucomplexity import plots
from gpucomplexity.plots import maps
from gpucomplexity.plots.style import Sheet
from support.awkward import LABELS, NAMES, awkward_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X, y = awkward_table()
QUICK = {"backend": "array_api"}


@pytest.fixture(scope="module")
def profile():
    return gcx.profile(X, y, ["mst", "f3"], baseline=True, per_class=True, **QUICK)


@pytest.fixture(scope="module")
def survey():
    return gcx.survey(X, y, gcx.RandomSubspace(30, 2), ["mst", "f3"], baseline=True, per_class=True, **QUICK)


@pytest.fixture(scope="module")
def comparison():
    methods = {"_$two^$": gcx.RandomSubspace(4, 2), "four": gcx.RandomSubspace(4, 4)}
    return gcx.compare(X, y, methods, ["mst", "mfe"], problems="one_vs_rest", baseline=True, **QUICK)


@pytest.fixture(scope="module")
def hardness():
    return gcx.hardness(X, y, **QUICK)


def drawn_text(drawn):
    """Every piece of text, as it comes out of the renderer."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        drawn.figure.savefig(buffer := io.StringIO(), format="svg")
    return {text.get_text() for text in BeautifulSoup(buffer.getvalue().partition('dtd">')[2], "html.parser")("text")}


def with_values(result, **values):
    return replace(result, _values=values, per_class={}, baseline=None)


def test_profile_shows_values_baseline_and_classes(profile):
    ax = profile.plot(Sheet())
    assert [bar.get_width() for bar in ax.patches] == list(profile.values())
    _, ticks, classes = ax.collections
    assert [segment[0, 0] for segment in ticks.get_segments()] == list(profile.baseline.values())
    assert classes.get_offsets()[:, 0].tolist() == list(profile.per_class["f3"].values())
    assert {f"class {label}" for label in LABELS} | {"labels shuffled"} <= drawn_text(ax)


def test_profile_prints_what_the_axis_cannot_hold(profile):
    ax = with_values(profile, t2=12.5, f2_log=-7.25, mfe=np.nan, f2=3e-9).plot(Sheet())
    assert {"12.5", "-7.250", "n/a", "3e-09"} <= drawn_text(ax)
    assert [line.get_marker() for line in ax.lines] == [">", "<"]


@pytest.mark.parametrize("count", [3, 9])
def test_profiles_side_by_side_may_differ_in_measures(profile, count):
    named = {f"_${at}^$": with_values(profile, mst=at / 10) for at in range(count - 1)} | {"both": profile}
    text = drawn_text(plots.plot(named, Sheet()))
    assert set(named) <= text
    assert {"0.100", f"{profile['f3']:.3f}", "n/a"} <= {piece.split(" (")[0] for piece in text}


@pytest.mark.parametrize("ends", [["a"] * 8, list("abababab")])
def test_long_names_that_differ_in_the_middle_stay_apart(profile, ends):
    named = {f"{end}{'folder/' * 9}{at}{'/more' * 9}{end}": profile for at, end in enumerate(ends)}
    labels = {label.get_text() for label in plots.plot(named, Sheet()).get_yticklabels()}
    assert len(labels) == 8
    assert max(map(len, labels)) < 40


def test_survey_counts_every_subset_once(survey):
    figure = survey.plot(Sheet())
    for ax, name in zip(figure.axes, survey, strict=True):
        for patch, values in zip(ax.patches, (survey.baseline[name], survey[name]), strict=True):
            counts, edges, _ = patch.get_data()
            assert counts.tolist() == [sum(a <= v < b for v in values) for a, b in pairwise(edges)]
            assert counts.sum() == 30
    assert f"{survey['mst'].mean():.3f} ± {survey['mst'].std(ddof=1):.3f}" in drawn_text(figure)


@pytest.mark.parametrize("steps", [7, 50, 113])
def test_evenly_spread_counts_show_no_false_peaks(survey, steps):
    (ax,) = with_values(survey, mst=np.repeat(np.arange(steps), 3) / 178).plot(Sheet()).axes
    counts = ax.patches[0].get_data().values
    assert len(set(counts[:-1]) - {0}) == 1


def test_survey_with_gaps_and_constants(survey):
    gaps = np.where(np.arange(30) < 4, np.nan, survey["mst"])
    odd = with_values(survey, mst=gaps, mfe=np.full(30, np.nan), t2=np.full(30, 3 / 178), f2=np.logspace(-300, -9, 30))
    assert {"undefined on 4 of 30", "undefined", "0.017 ± 0.000"} <= drawn_text(odd.plot(Sheet()))


@pytest.mark.parametrize("seed", range(3))
def test_feature_effects_are_regressions_on_membership(seed):
    rng = np.random.default_rng(seed)
    lists = [[0, *rng.choice([2, 3, 4], rng.integers(1, 3), replace=False)] for _ in range(20)]
    found = gcx.survey(X, y, gcx.Subsets(features=lists), "mfe", drop=[1], **QUICK)
    values = np.r_[np.nan, rng.random(19)]
    effects = plots.feature_effects(with_values(found, mfe=values))
    assert set(effects.index) == set(NAMES[2:])
    for column in (2, 3, 4):
        has = [float(column in line) for line in lists[1:]]
        line = linregress(has, values[1:])
        assert effects.loc[NAMES[column]].tolist() == pytest.approx([line.slope, line.stderr, sum(has)])


def test_features_keep_their_names_and_the_clearest_are_kept(survey):
    text = drawn_text(plots.plot_features(survey, Sheet()))
    assert set(NAMES[:4]) <= text
    assert any("…" in piece and piece.endswith("end") for piece in text)
    assert [label.get_text() for label in plots.plot_features(survey, Sheet(), top=1).get_yticklabels()] == NAMES[:1]


def test_comparison_shows_mean_least_and_greatest(comparison):
    figure = comparison.plot(Sheet())
    ax = figure.axes[1]
    for m, method in enumerate(comparison.methods):
        values = [comparison[method, problem]["mfe"] for problem in comparison.problems]
        assert [list(line[:, 0]) for line in ax.collections[m].get_segments()] == [[min(v), max(v)] for v in values]
        assert ax.lines[2 * m].get_xdata() == pytest.approx(np.mean(values, axis=1))
    assert {"_$two^$", "_private v rest", "$\\frac{$ v rest"} <= drawn_text(figure)


def test_comparison_says_when_it_leaves_problems_out(comparison):
    hardest = comparison.to_frame()["mst"].groupby("problem").mean().idxmax()
    text = drawn_text(comparison.plot(Sheet(), top=1))
    assert [label for label in LABELS if any(piece.startswith(label[:8]) for piece in text)] == [hardest[:-7]]
    assert any("1 hardest of 3 problems" in piece for piece in text)


def test_sizes_show_mean_and_deviation(comparison):
    surveys = [comparison[method, "_private v rest"] for method in comparison.methods]
    for subject in (comparison, surveys[::-1]):
        means, deviations = plots.plot_sizes(subject, Sheet(), measures="mst").axes
        assert means.lines[-1].get_xydata() == pytest.approx(np.c_[[2, 4], [s["mst"].mean() for s in surveys]])
        assert deviations.lines[-1].get_ydata() == pytest.approx([s["mst"].std(ddof=1) for s in surveys])
    assert "_private v rest" in drawn_text(plots.plot_sizes(comparison, Sheet()))


def dots(figure):
    heat = figure.axes[1].collections[0]
    return np.asarray(np.c_[heat.get_offsets(), heat.get_array()])


def test_map_is_the_principal_components(hardness):
    figure = plots.plot_hardness(hardness, X, Sheet(), column="n2")
    expected = np.c_[PCA(2).fit_transform(minmax_scale(X)), hardness["n2"]][np.argsort(hardness["n2"].to_numpy())]
    assert np.abs(dots(figure)) == pytest.approx(np.abs(expected))
    assert set(LABELS) <= drawn_text(figure)


@pytest.mark.parametrize("as_frame", [True, False])
def test_map_follows_sorted_and_filtered_rows(as_frame):
    table = X.iloc[:, :2].set_axis(range(90, 0, -2)) if as_frame else X.to_numpy()[:, :2]
    found = gcx.hardness(table, y, **QUICK)
    hardest = np.argsort(found["n2"].to_numpy())[-10:]
    figure = plots.plot_hardness(found.nlargest(10, "n2"), table, Sheet(), column="n2")
    assert dots(figure).tolist() == np.c_[np.asarray(table), found["n2"]][hardest].tolist()


def test_map_of_a_table_with_gaps_categories_and_an_identifier():
    table = X.assign(id=[f"row {at}" for at in range(45)], colour=list("rgb") * 15)
    table.iloc[3, 0] = np.nan
    with pytest.warns(gcx.DataWarning):
        found = gcx.hardness(table, y, missing="drop", **QUICK)
    assert len(dots(plots.plot_hardness(found, table, Sheet()))) == 44


def test_many_rows_are_averaged_over_cells(hardness):
    corners = np.random.default_rng(0).integers(2, size=(maps.MAX_DOTS + 1, 2))
    scores = np.random.default_rng(1).random(len(corners)) * corners[:, 0]
    frame = pd.DataFrame({"label": np.arange(len(corners)) % 14, "kdn": scores})
    frame.attrs = hardness.attrs
    figure = plots.plot_hardness(frame, corners, Sheet())
    cells = figure.axes[1].images[0].get_array()
    assert cells.count() == 4
    assert cells[0, -1] == pytest.approx(scores[(corners == [1, 0]).all(axis=1)].mean())
    assert "4 more" in drawn_text(figure)


def test_one_far_row_does_not_squeeze_the_others_into_a_cell(hardness):
    points = np.r_[np.random.default_rng(0).random((maps.MAX_DOTS, 2)), [[1e9, 1e9]]]
    frame = pd.DataFrame({"label": 0, "kdn": points[:, 0] % 1})
    frame.attrs = hardness.attrs
    assert plots.plot_hardness(frame, points, Sheet()).axes[1].images[0].get_array().count() > 5000


def test_callers_own_axes_and_figure_are_used_and_keep_their_size(profile, survey, comparison):
    figure = Figure((12, 9), layout="constrained")
    top, bottom = figure.subfigures(2)
    left, right = top.subplots(1, 2)
    assert profile.plot(left, measures="mst") is left
    assert survey.plot(right, measures="mst") is top
    assert comparison.plot(bottom) is bottom
    figure.draw_without_rendering()
    assert (len(figure.axes), figure.get_size_inches().tolist()) == (4, [12, 9])


def test_bad_arguments_are_named(profile, survey, hardness):
    samples = gcx.survey(X, y, gcx.Bootstrap(3), "mfe", **QUICK)
    for call, message in [
        (lambda: plots.plot(3), "result is of type int"),
        (lambda: plots.plot({"a": survey}), "profiles must be"),
        (lambda: profile.plot("bars"), "ax is of type str"),
        (lambda: survey.plot(Figure().add_subplot()), "needs a Figure"),
        (lambda: survey.plot(measures="clc"), "clc, which the result lacks"),
        (lambda: plots.plot_survey(profile), "needs a Survey"),
        (lambda: plots.plot_features(samples), "all have the same features"),
        (lambda: plots.plot_sizes([profile]), "surveys must be"),
        (lambda: plots.plot_hardness(X, X), "hardness must be"),
        (lambda: plots.plot_hardness(hardness, X, column="knd"), "did you mean 'kdn'"),
        (lambda: plots.plot_hardness(hardness, X[:20]), "cannot be matched"),
        (lambda: plots.plot_hardness(hardness.set_axis(range(44, -1, -1)), X.to_numpy()), "cannot be matched"),
        (lambda: plots.plot_hardness(hardness, X.iloc[:, :3]), "X has 3 columns"),
    ]:
        with pytest.raises(gcx.InputError, match=message):
            call()


def test_jupyter_table_holds_the_numbers_and_text(profile, comparison):
    page = BeautifulSoup(profile._repr_html_(), "html.parser")
    assert [cell.text for cell in page("th")[3:6]] == [f"class {label}" for label in sorted(LABELS)]
    assert [cell.text for cell in page("td")[:2]] == [f"{profile['mst']:.4f}", f"{profile.baseline['mst']:.4f}"]
    assert "mathjax_ignore" in page.div["class"]
    page = BeautifulSoup(comparison._repr_html_(), "html.parser")
    assert not page("img")
    assert len(page.tbody("tr")) == len(comparison.summary())


@pytest.mark.slow
def test_tables_need_no_matplotlib_and_reports_no_pyplot():
    script = """
import sys, gpucomplexity as gcx
p = gcx.profile([[0], [1], [3], [7]], list("aabb"), "mst")
assert "0.2500" in p._repr_html_() and "matplotlib" not in sys.modules
from gpucomplexity.report import render
assert "<img" in render(p) and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
