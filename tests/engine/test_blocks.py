"""One table in blocks of rows gives what it gives whole, from a checkpoint too. test_dask.py has it on a cluster."""

import numpy as np
import pytest
from scipy import sparse

import gpucomplexity as gcx
from gpucomplexity.data import sparsity
from gpucomplexity.engine import blocks
from gpucomplexity.measures import ROW_SCORES
from support.samples import sample


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "MIN_BLOCK_ROWS", 8)
    monkeypatch.setattr(blocks, "MAX_PAIRED_BLOCKS", 5)


def check(X, y, queries, folder, **options):
    whole = gcx.hardness(X, y, columns=list(ROW_SCORES), **options)
    assert gcx.hardness(X, y, columns=list(ROW_SCORES), checkpoint=folder / "scores", **options).equals(whole)
    for name, others in (("own", None), ("others", queries)):
        found = gcx.nearest(X, 3, others, checkpoint=folder / name, **options)
        np.testing.assert_equal(tuple(found), tuple(gcx.nearest(X, 3, others, **options)))


def test_on_every_backend(each_backend, tmp_path):
    X, y = sample("tied", 17, 2)
    check(X, y, X[:10] + 0.5, tmp_path)


@pytest.mark.parametrize(
    ("kind", "rows", "metric"),
    [("bits", 150, "manhattan"), ("duplicated", 65, "cosine"), ("constant", 40, "gower"), ("plain", 4, "euclidean")],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_ties_fall_as_in_the_whole_table(kind, rows, metric, form, tmp_path, monkeypatch):
    monkeypatch.setattr(sparsity, "SPARSE_CELLS", 1)
    monkeypatch.setattr(sparsity, "SPARSE_GAIN", 0)
    X, y = sample(kind, rows, 6, classes=2 + rows // 10)
    check(form(X), y, form(X[:20] * (np.arange(6) > 2)), tmp_path, metric=metric)


@pytest.mark.parametrize("column", ROW_SCORES)
def test_each_score_gets_the_searches_that_it_needs(column, tmp_path):
    X, y = sample("plain", 40, 3)
    options = {"columns": column, "k": 20}
    assert gcx.hardness(X, y, checkpoint=tmp_path / "run", **options).equals(gcx.hardness(X, y, **options))


def test_a_cut_checkpoint_resumes_and_another_call_is_refused(tmp_path):
    (X, y), path = sample("tied", 60, 3), tmp_path / "run"
    for call in (
        lambda: gcx.hardness(X, y, checkpoint=path),
        lambda: gcx.nearest(X, 2, X[:30], checkpoint=path).to_frame(),
    ):
        path.unlink(missing_ok=True)
        expected, records = call(), path.read_bytes().split(b"\n")
        path.write_bytes(b"\n".join(records[: len(records) * 2 // 3]))
        assert call().equals(expected)
        assert path.read_bytes().split(b"\n") == records
    with pytest.raises(gcx.InputError, match="other subsets or queries"):
        gcx.nearest(X, 2, X[1:31], checkpoint=path)
