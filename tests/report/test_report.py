"""The HTML pages: what they hold, and what a real browser makes of them."""

import base64
import json
import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import matplotlib
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import gpucomplexity as gcx
from gpucomplexity.measures import MEASURES
from gpucomplexity.paper import reproduce
from gpucomplexity.report import render
from support.awkward import LABELS, NAMES, awkward_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ABOUT = "</p><script>window.ran=1</script> & 数据.csv"
PICTURES = {"profile": 1, "profiles": 1, "survey": 2, "comparison": 1, "hardness": 1, "study": 1, "frame": 0}
TAGS = "html head meta title style body main header footer section h1 h2 p img div details summary"
TAGS += " dl dt dd table thead tbody tr th td"


@pytest.fixture(scope="module")
def subjects():
    X, y = awkward_table()
    X["温度\x01"] = X.iloc[:, 2] ** 2
    options = {"backend": "array_api", "baseline": True, "per_class": True, "measures": ["mst", "f3"]}
    profile = gcx.profile(X, y, **options)
    return X, {
        "profile": profile,
        "profiles": dict.fromkeys(NAMES, profile),
        "survey": gcx.survey(X, y, gcx.RandomSubspace(12, 2), **options),
        "comparison": gcx.compare(X, y, {NAMES[2]: gcx.Bootstrap(3)}, problems="pairs", **options),
        "hardness": gcx.hardness(X.set_axis([f"<b>{at}" for at in range(45)]), y, backend="array_api"),
        "study": gcx.reduction_study(X, y, stages="complexity", measures="mst", backend="array_api"),
        "frame": X.assign(label=y).rename_axis("<i>"),
    }


@pytest.fixture(scope="module")
def pages(subjects):
    X, results = subjects
    X = X.set_axis(results["hardness"].index)
    return {name: render(subject, about=ABOUT, X=X) for name, subject in results.items()}


def rows_of(html):
    return [[cell.text for cell in row(["th", "td"])] for row in BeautifulSoup(html, "html.parser")("tr")]


def test_profile_page_has_numbers_baselines_meanings_and_settings(subjects, pages):
    profile, rows = subjects[1]["profile"], rows_of(pages["profile"])
    for name, value in profile.items():
        assert [name, f"{value:.4f}", f"{profile.baseline[name]:.4f}", MEASURES[name].meaning] in rows
    assert "<dt>scale</dt><dd>auto</dd>" in pages["profile"]
    assert [LABELS[1], "15", "0.3333"] in rows


def test_hardness_page_starts_with_the_hardest_row_and_explains_each_column(subjects, pages):
    frame, firsts = subjects[1]["hardness"], [row[0] for row in rows_of(pages["hardness"])]
    assert [first for first in firsts if first.startswith("<b>")] == list(frame.sort_values("rank").index)
    assert set(frame.columns) <= set(firsts)
    assert "<img" not in render(frame)


@pytest.mark.parametrize("columns", ["n2", "type", "rank neighbour_label"])
def test_hardness_page_of_a_few_columns(columns):
    X, y = awkward_table()
    frame = gcx.hardness(X, y, columns=columns, backend="array_api")
    assert set(frame.columns) <= {row[0] for row in rows_of(render(frame, X=X))}


def test_hardness_page_keeps_labels_of_mixed_types_apart():
    X, y = [[at] for at in (0, 1, 2, 3, 4, 5, 20, 21, 22)], [1, "1", 1, "1", 1, 1, 2.5, 2.5, 2.5]
    frame = gcx.hardness(X, y, k=2, backend="array_api")
    rows = [(row[0], row[1], row[-1]) for row in rows_of(render(frame, X=X)) if len(row) == 7]
    assert rows[1:] == [("'1'", "2", "1.0000"), ("1", "4", "0.6250"), ("2.5", "3", "0.0000")]


@pytest.mark.parametrize("name", PICTURES)
def test_users_text_adds_no_markup(pages, name):
    page = BeautifulSoup(pages[name], "html.parser")
    assert {tag.name for tag in page()} <= set(TAGS.split())
    assert [image["src"][:10] for image in page("img")] == ["data:image"] * PICTURES[name]
    assert ABOUT in page.text
    assert NAMES[2] in page.text


def test_pictures_carry_any_script_as_text(pages):
    source = BeautifulSoup(pages["survey"], "html.parser")("img")[1]["src"]
    assert ">温度<" in base64.b64decode(source.partition(",")[2]).decode()


def test_rendering_repeats_exactly_and_changes_no_setting(subjects, pages):
    before = matplotlib.rcParams.copy()
    assert render(subjects[1]["profile"], about=ABOUT) == pages["profile"]
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_long_table_says_that_it_was_cut():
    html = render(pd.DataFrame({"n": range(1500)}))
    assert rows_of(html)[-1] == ["999"]
    assert "The first 1,000 of 1,500 rows." in html


def test_other_subjects_are_refused():
    with pytest.raises(gcx.InputError, match="subject is of type list"):
        render([0.5])


@pytest.mark.slow
def test_paper_page_has_every_table_figure_and_finding():
    paper = reproduce(backend="array_api")
    html = render(paper)
    page = BeautifulSoup(html, "html.parser")
    assert [image["alt"][:8] for image in page("img")] == [f"Figure {number}" for number in range(2, 8)]
    assert set(paper.tables) <= {heading.text for heading in page("h2")}
    for finding, outcome, holds in paper.findings.itertuples(index=False):
        assert [finding, outcome, "yes" if holds else "NO"] in rows_of(html)


PROBE = """<script>
onload = () => document.querySelector("pre").textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(
  ({contentWindow: view, contentDocument: page}) => ({
    ran: "ran" in view,
    pictures: [...page.images].map(image => image.naturalWidth > 0),
    overflows: page.documentElement.scrollWidth > view.innerWidth,
    styled: view.getComputedStyle(page.querySelector("section")).borderRadius,
    text: page.body.textContent,
  })))
</script><pre></pre>"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_pages_in_a_browser(pages, tmp_path):
    """Each page is opened at a phone's width, without its content policy, so that escaping alone has to hold."""
    for name, html in pages.items():
        (tmp_path / f"{name}.html").write_text(html.replace("Content-Security-Policy", "none"), "utf-8")
    (tmp_path / "guarded.html").write_text(pages["survey"], "utf-8")
    pictures = PICTURES | {"guarded": PICTURES["survey"]}
    frames = "".join(f'<iframe width="400" src="{name}.html"></iframe>' for name in pictures)
    (tmp_path / "index.html").write_text(f'<meta charset="utf-8"><link rel="icon" href="data:,">{PROBE}{frames}')
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), "--disable-sync", "--dump-dom"]
    command += [f"--user-data-dir={tmp_path / 'browser'}", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    command += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}/"
            dom = subprocess.run([*command, address], capture_output=True, check=True, timeout=120).stdout.decode()
        finally:
            server.shutdown()

    assert set(asked) == {"/", *(f"/{name}.html" for name in pictures)}
    for (name, count), seen in zip(
        pictures.items(), json.loads(BeautifulSoup(dom, "html.parser").pre.text), strict=True
    ):
        text = seen.pop("text")
        assert seen == {"ran": False, "pictures": [True] * count, "overflows": False, "styled": "10px"}, name
        assert ABOUT in text
        assert NAMES[2] in text
