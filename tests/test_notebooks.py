"""The notebooks run top to bottom on the CPU, with no network."""

import os
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import gpucomplexity as gcx

ROOT = Path(__file__).resolve().parents[1]
PICTURES = {"1_quick_start": 4, "2_paper": 6, "3_reduction_study": 1, "4_large_survey": 2, "5_clean_images": 2}
PICTURES |= {"6_check_and_clean": 1, "7_large_embeddings": 1}
OFFLINE = """
import sys

def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", "localhost"):
        raise OSError(f"the notebook looked up {arguments[0]}")

sys.addaudithook(refuse_other_hosts)
"""


def read(name):
    return nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)


def code(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def run(notebook, folder):
    """The outputs of all cells, from a kernel of this interpreter that works in `folder`."""
    notebook.cells.insert(0, nbformat.v4.new_code_cell(OFFLINE))
    client = NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}})
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = sys.executable
    env = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    client.execute(env=env | {"CUDA_VISIBLE_DEVICES": "", "IPYTHONDIR": str(folder / "ipython")})
    return [output for cell in code(notebook) for output in cell.outputs]


def test_notebooks_keep_their_outputs_and_begin_alike():
    assert sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb")) == list(PICTURES)
    notebooks = [read(name) for name in PICTURES]
    assert len({code(notebook)[0].source for notebook in notebooks}) == 1
    for name, notebook in zip(PICTURES, notebooks):
        nbformat.validate(notebook)
        outputs = [output for cell in code(notebook) for output in cell.outputs]
        assert sum("image/png" in output.get("data", {}) for output in outputs) == PICTURES[name], "run refresh.py"
        assert len(text := nbformat.writes(notebook)) < 300_000
        assert not re.search(r"[\s\"']/(tmp|home|root|work|Users)/", text)


@pytest.mark.parametrize("source", ["gpucomplexity", "git+file:///srv/gpucomplexity"])
def test_first_cell_never_asks_an_index_for_the_name(source, monkeypatch, tmp_path):
    cell = code(read("1_quick_start"))[0].source.replace('%pip install --quiet "{where}"', "installed.append(where)")
    monkeypatch.chdir(tmp_path)
    exec(cell, {"installed": (installed := [])})
    assert installed == []
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [])
    with pytest.raises(RuntimeError, match="set SOURCE"):
        exec(cell, {})
    exec(cell.replace('SOURCE = ""', f"SOURCE = {source!r}"), {"installed": installed})
    assert installed == [source if source.startswith("git+") else tmp_path.resolve() / source]


@pytest.mark.slow
@pytest.mark.parametrize("name", PICTURES)
def test_notebook_runs(name, tmp_path):
    outputs = run(read(name), tmp_path)
    assert sum("image/png" in output.get("data", {}) for output in outputs) == PICTURES[name]
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
    if name in ("5_clean_images", "6_check_and_clean"):
        before, after = map(int, re.findall(r"(\d+) wrong labels", "".join(out.get("text", "") for out in outputs)))
        assert after < before / 3
    if name == "7_large_embeddings":
        assert "Expect an error" in (tmp_path / "report.html").read_text("utf-8")
        assert 250 < len((tmp_path / "suspects.csv").read_text().splitlines()) < 600
    if name == "4_large_survey":
        effects = gcx.plots.feature_effects(gcx.load(tmp_path / "large_survey.json"))
        assert set(effects.index[:6]) == {f"x{j}" for j in range(6)}


@pytest.mark.slow
def test_quick_start_on_a_users_file(tmp_path):
    rows = [f"{at * 7 % 23},{at % 5}.5,{['red', 'blue'][at % 3 == 0]},{'ab'[at * 7 % 23 > 9]}" for at in range(40)]
    (tmp_path / "mine.csv").write_text("\n".join(["cost $^$,_size,colour,class", *rows]))
    notebook = read("1_quick_start")
    for cell in code(notebook):
        cell.source = cell.source.replace('FILE = ""', 'FILE = "mine.csv"')
    run(notebook, tmp_path)
    assert "mine.csv: 40 rows, 3 features" in (tmp_path / "complexity_report.html").read_text("utf-8")
