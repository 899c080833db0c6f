"""Seconds and peak memory from a file of embeddings to the checked table, each in a new process.

    python benchmarks/reading.py [ROWS] [FEATURES]

Memory is what the call adds to the process, Arrow's allocations included, as a multiple of a float32 X. It is read from
Linux's /proc. The pages of a mapped file count once they are touched, though the system can drop them at any time.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

from timing import duration, row, table

MEASURE = """
import sys, time
import pyarrow.dataset, pyarrow.parquet
from gpucomplexity.data.validation import check_dataset
from gpucomplexity.io import read_table

def status(field):
    return 1024 * int(open("/proc/self/status").read().split(field + ":")[1].split()[0])

before = status("VmRSS")
start = time.perf_counter()
table = read_table(sys.argv[1], labels=sys.argv[2] or None)
read = time.perf_counter()
print(read - start, status("VmHWM") - before)
dataset = check_dataset(table.X, table.y, compact=True)
print(time.perf_counter() - read, status("VmHWM") - before, dataset.values.dtype)
"""


def lists(X, y):
    offsets = np.arange(len(X) + 1) * X.shape[1]
    return pa.table({"embedding": pa.LargeListArray.from_arrays(offsets, X.ravel()), "label": y})


def columns(X, y):
    return pa.table({**{f"x{j}": column for j, column in enumerate(X.T)}, "label": y})


def folder(X, y, path):
    path.mkdir()
    for k, rows in enumerate(np.array_split(np.arange(len(X)), 4)):
        pyarrow.parquet.write_table(lists(X[rows], y[rows]), path / f"part-{k}.parquet")


def one_batch(X, y, path):
    pyarrow.feather.write_feather(lists(X, y), path, "uncompressed", chunksize=len(X))


FORMS = {
    "npy": ("X.npy", lambda X, y, path: np.save(path, X)),
    "npz": ("t.npz", lambda X, y, path: np.savez(path, X=X, y=y)),
    "Parquet, a column of lists": ("t.parquet", lambda X, y, path: pyarrow.parquet.write_table(lists(X, y), path)),
    "Parquet, a column each": ("t.parquet", lambda X, y, path: pyarrow.parquet.write_table(columns(X, y), path)),
    "Parquet, lists in four parts": ("parts", folder),
    "Feather, lists in one batch": ("t.feather", one_batch),
    "Feather, lists, compressed": ("t.feather", lambda X, y, path: pyarrow.feather.write_feather(lists(X, y), path)),
    "Feather, a column each": ("t.feather", lambda X, y, path: pyarrow.feather.write_feather(columns(X, y), path)),
}


def measure(name, write, X, y):
    """The five figures that `MEASURE` prints, as text."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, name)
        labels = Path(scratch, "y.npy")
        write(X, y, path)
        np.save(labels, y)
        command = [sys.executable, "-c", MEASURE, path, labels if path.suffix == ".npy" else ""]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def main(n_rows=200_000, n_features=384):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), np.float32)
    y = rng.integers(0, 1000, n_rows)
    title = f"{n_rows:,} x {n_features:,}"
    table(title, "file", "type", "`read_table`", "peak memory", "the checks", "peak memory of both")
    for form, (name, write) in FORMS.items():
        for dtype in ("float32", "float16") if form in ("npy", "Parquet, a column of lists") else ("float32",):
            reading, read_peak, checking, peak, kept = measure(name, write, X.astype(dtype, copy=False), y)
            shares = [f"{int(size) / X.nbytes:.2f}x" for size in (read_peak, peak)]
            row(form, kept, duration(float(reading)), shares[0], duration(float(checking)), shares[1])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
