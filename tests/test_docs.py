"""The docs' examples run, their links lead somewhere, and their generated parts are current."""

import re
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import gpucomplexity as gcx
from gpucomplexity.diagnosis.checks import CHECKS
from gpucomplexity.diagnosis.learners import LEARNERS

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLES = {page: re.findall(r"^```python\n(.*?)^```", text, re.M | re.S) for page, text in PAGES.items()}


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLES[page]], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(EXAMPLES[page]), str(page), "exec"), {"__name__": "__main__"})


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!https?:)([^)#]+)", text) for page, text in PAGES.items()}
    assert [(page.name, link) for page in links for link in links[page] if not (page.parent / link).exists()] == []
    assert {ROOT / link for link in links[ROOT / "README.md"]} >= set(ROOT.glob("docs/*.md"))


def test_generated_parts_are_current():
    for page, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]():
        assert PAGES[page] == text, "run python docs/generate.py"


def test_the_recipes_add_a_learner_and_a_check_to_diagnose():
    recipes = {}
    exec("\n".join(EXAMPLES[ROOT / "docs/development.md"]), recipes)
    LEARNERS.append(recipes["NaiveBayes"]())
    CHECKS.append(recipes["FewRows"]())
    try:
        y = np.arange(30) % 2
        X = np.random.default_rng(0).normal(size=(30, 40)) + 2 * y[:, None]
        d = gcx.diagnose(X, y, X_test=X[:3] + 0.5, cv=3)
    finally:
        del LEARNERS[-1], CHECKS[-1]
    assert d.models.loc["naive Bayes", "error"] == 0
    assert [one.numbers for one in d.details if one.topic == "few rows"] == [{"rows": 30}]
