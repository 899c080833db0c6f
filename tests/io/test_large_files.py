"""Files of embeddings keep their type, are held once, and are refused only if the memory cannot hold them."""

import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from gpucomplexity.cli import main
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.diagnosis.columns import read_input
from gpucomplexity.errors import InputError
from gpucomplexity.io import read_table, source
from gpucomplexity.io.raw_table import ReadOptions
from gpucomplexity.io.read import read_cells, read_like
from gpucomplexity.io.whole_frame import column_choices, whole_frame
from gpucomplexity.options import Cleaning

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")

LARGE = (6000, 384)
"""In float16, just large enough to be mapped."""


def sample(dtype="float32", shape=(90, 20)):
    return np.random.default_rng(0).standard_normal(shape, np.float32).astype(dtype), np.arange(shape[0]) % 3


def lists(X, y, kind=pa.list_):
    column = pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])
    column = column if kind is None else column.cast(kind(column.type.value_type))
    return pa.table({"id": np.arange(len(y)), "e": column, "label": y})


def columns(X, y):
    return pa.table({"id": np.arange(len(y)), **{f"x{j}": x for j, x in enumerate(X.T)}, "label": y})


def parts(table, path):
    path.mkdir()
    pq.write_table(table.slice(0, 40), path / "part-9.parquet")
    pq.write_table(table.slice(40), path / "part-10.parquet")


def stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 40)


def npy(X, y, path):
    with path.open("wb") as file:
        np.save(file, X)
    pd.DataFrame({"label": y}).to_csv(path.with_name("y.csv"), index=False)
    return {"labels": path.with_name("y.csv")}


def npz(save):
    def write(X, y, path):
        with path.open("wb") as file:
            save(file, X=X, y=y)

    return write


FORMS = {
    "npy": npy,
    "npz": npz(np.savez),
    "compressed npz": npz(np.savez_compressed),
    "parquet lists": lambda X, y, path: pq.write_table(lists(X, y), path, row_group_size=len(y) // 2 + 1),
    "parquet large lists": lambda X, y, path: pq.write_table(lists(X, y, pa.large_list), path),
    "parquet fixed lists": lambda X, y, path: pq.write_table(lists(X, y, None), path),
    "parquet columns": lambda X, y, path: pq.write_table(columns(X, y), path),
    "parts of lists": lambda X, y, path: parts(lists(X, y), path),
    "parts of columns": lambda X, y, path: parts(columns(X, y), path),
    "feather lists": lambda X, y, path: pa.feather.write_feather(lists(X, y), path, chunksize=40),
    "feather in one batch": lambda X, y, path: pa.feather.write_feather(lists(X, y), path, "uncompressed"),
    "feather columns": lambda X, y, path: pa.feather.write_feather(columns(X, y), path),
    "stream of lists": lambda X, y, path: stream(lists(X, y), path),
}


def saved(form, X, y, tmp_path):
    """The file, and the keywords that read it."""
    return tmp_path / "t", FORMS[form](X, y, tmp_path / "t") or {}


def peak_of(call):
    """The result, and the most that NumPy held meanwhile."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("form", FORMS)
def test_a_small_file_gives_its_values_in_their_type(form, dtype, tmp_path):
    X, y = sample(dtype)
    path, options = saved(form, X, y, tmp_path)
    table = read_table(path, **options)
    np.testing.assert_array_equal(table.X.to_numpy(), X, strict=True)
    assert table.y.tolist() == y.tolist()
    table.X.iloc[0, 0] = 7
    assert read_table(path, **options).X.iloc[0, 0] == X[0, 0]


@pytest.mark.parametrize("form", [form for form in FORMS if form != "compressed npz"])
def test_a_large_file_reaches_a_diagnosis_as_one_row_major_matrix(form, tmp_path):
    X, y = sample("float16" if "np" in form else "float32", LARGE)
    path, options = saved(form, X, y, tmp_path)

    def as_the_command_does():
        table = read_table(path, aside=True, **options)
        return table, read_input(whole_frame(table), table.y, Cleaning(**column_choices(table, None))).dataset

    (table, dataset), peak = peak_of(as_the_command_does)
    np.testing.assert_array_equal(dataset.values, X, strict=True)
    assert dataset.values.flags.c_contiguous
    assert np.shares_memory(dataset.values, table.X.to_numpy())
    is_mapped = form in ("npy", "feather in one batch")
    assert peak < X.nbytes * (0.3 if is_mapped else 1.3)


def test_arrow_holds_only_a_batch_of_a_parquet_column(tmp_path):
    X, y = sample(shape=(30_000, 384))
    path, _ = saved("parquet large lists", X, y, tmp_path)
    usual = pa.default_memory_pool()
    pa.set_memory_pool(COUNTING_POOL)
    try:
        read_table(path)
    finally:
        pa.set_memory_pool(usual)
    assert 0 < COUNTING_POOL.max_memory() < 0.3 * X.nbytes


COUNTING_POOL = pa.proxy_memory_pool(pa.default_memory_pool())
"""It must outlive what it allocated."""


def test_a_mapped_file_is_never_written_to(tmp_path):
    X, y = sample(shape=LARGE)
    X[5, 5] = np.nan
    X[:, 0] = y
    path, options = saved("npy", X, y, tmp_path)
    before = path.read_bytes()
    table = read_table(path, categorical=0, **options)
    assert np.isfinite(check_dataset(table.X, table.y, compact=True).values).all()
    with pytest.raises(ValueError, match="read-only"):
        table.X["x1"].to_numpy()[0] = 7
    assert path.read_bytes() == before


def test_an_output_does_not_replace_the_mapped_input(tmp_path, capsys):
    path, _ = saved("npy", *sample(shape=LARGE), tmp_path)
    before = path.read_bytes()
    (tmp_path / "link").symlink_to(path)
    assert main(["nearest", str(path), "--output", str(tmp_path / "link")]) != 0
    assert "would overwrite" in capsys.readouterr().err
    assert path.read_bytes() == before


@pytest.mark.parametrize("form", ["parquet lists", "parts of lists", "feather lists"])
def test_missing_lists_and_numbers_are_nan(form, tmp_path):
    X, y = sample()
    rows = [None if at < 50 or at == 70 else row for at, row in enumerate(X.tolist())]
    rows[60][3] = None
    table = pa.table({"e": pa.array(rows, pa.list_(pa.float32())), "label": y})
    writers = {"parquet lists": pq.write_table, "parts of lists": parts, "feather lists": pa.feather.write_feather}
    writers[form](table, tmp_path / "t")
    X[:50] = X[70] = X[60, 3] = np.nan
    np.testing.assert_array_equal(read_table(tmp_path / "t").X.to_numpy(), X, strict=True)
    assert read_cells(tmp_path / "t", ReadOptions()).frame["e"].isna().sum() == 51


def test_lists_that_change_their_length_in_a_later_part_are_refused(tmp_path):
    rows = [[0.5] * (2 if at < 40 else 3) for at in range(90)]
    parts(pa.table({"e": rows, "size": np.arange(90) / 7, "label": np.arange(90) % 3}), tmp_path / "t")
    with pytest.raises(InputError, match="'e' holds lists that are no vectors of one length"):
        read_table(tmp_path / "t")
    assert list(read_table(tmp_path / "t", drop="e").X) == ["size"]


def test_parts_of_two_types_get_the_wider(tmp_path):
    X, y = sample("float64")
    X[:40] = X[:40].astype(np.float32)
    (tmp_path / "t").mkdir()
    pq.write_table(lists(X[:40].astype(np.float32), y[:40]), tmp_path / "t" / "0.parquet")
    pq.write_table(lists(X[40:], y[40:]), tmp_path / "t" / "1.parquet")
    np.testing.assert_array_equal(read_table(tmp_path / "t").X.to_numpy(), X, strict=True)


def test_other_columns_stand_beside_an_embedding_in_the_files_order(tmp_path):
    X, y = sample()
    others = {"town": ["a", "b"] * 45, "price": np.arange(90) / 7, "few": X[:, 0] + 1}
    table = lists(X, y).add_column(0, "town", [others["town"]])
    table = table.append_column("price", [others["price"]]).append_column("few", [others["few"]])
    pq.write_table(table, tmp_path / "t")
    found = read_table(tmp_path / "t")
    assert list(found.X) == ["town", *(f"e[{j}]" for j in range(20)), "price", "few"]
    assert [dtype.name for dtype in found.X.dtypes] == ["category", *["float32"] * 20, "float64", "float64"]
    expected = np.column_stack([np.arange(90) % 2, X, others["price"], others["few"]])
    np.testing.assert_array_equal(check_dataset(found.X, found.y, compact=True).values, expected)
    pq.write_table(table.select(table.column_names[::-1]), tmp_path / "again")
    pd.testing.assert_frame_equal(read_like(tmp_path / "again", found, ReadOptions()).X, found.X)


@pytest.mark.parametrize("form", ["npy", "npz", "parquet lists", "parquet columns", "feather in one batch"])
def test_a_large_file_that_is_cut_short_is_named_as_such(form, tmp_path):
    path, options = saved(form, *sample(shape=LARGE), tmp_path)
    path.write_bytes(path.read_bytes()[:-100_000])
    with pytest.raises(InputError, match="damaged or cut short"):
        read_table(path, **options)


def test_a_large_npy_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "t.npy", np.array([str(row) * 2000 for row in range(1000)], dtype=object))
    with pytest.raises(InputError, match="can run code"):
        read_table(tmp_path / "t.npy")


@pytest.mark.parametrize("form", ["npy", "npz", "parquet lists", "parts of columns", "feather lists"])
def test_the_memory_at_hand_is_the_limit(form, tmp_path, set_memory):
    X, y = sample(shape=LARGE)
    path, options = saved(form, X, y, tmp_path)
    set_memory(X.nbytes * 5 // 4)
    assert read_table(path, **options).X.shape == X.shape
    set_memory(5 * 10**6)
    with pytest.raises(InputError, match=r"would need 9\.\d MB of memory, and the limit here is 5\.0 MB"):
        read_table(path, **options)


def test_what_unpacks_without_end_is_refused_before_the_memory_is_full(read, monkeypatch):
    monkeypatch.setattr(source, "ANY_RATIO_BYTES", 2**21)
    text = b"a,class\n" + b"1.5,0\n2.5,1\n" * 2**21
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", text)
    for content in gzip.compress(text), zipped.getvalue():
        with pytest.raises(InputError, match="100 times its size"):
            read(content)
    X, y = sample(shape=LARGE)
    np.savez_compressed(packed := io.BytesIO(), X=X, y=y)
    assert read(packed.getvalue()).X.shape == X.shape
