"""The tables and subsets that the benchmark times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from sklearn.datasets import make_classification

import gpucomplexity as gcx


@dataclass(frozen=True)
class Workload:
    name: str
    make: Callable
    """From a seed to (X, y)."""
    subsets: object
    ties: bool = False
    """Tied distances let a peer pick another tree."""
    quick: bool = False


def standard(rows, seed, width=64, classes=3):
    return make_classification(
        rows, width, n_informative=32, n_redundant=0, n_classes=classes, n_clusters_per_class=2, random_state=seed
    )


def narrow(rows, width, seed):
    X, y = standard(rows, seed)
    return np.ascontiguousarray(X[:, :width]), y


def binary(rows, seed):
    X, y = standard(rows, seed)
    return (X > 0).astype(float), y


def with_outlier(rows, seed):
    X, y = standard(rows, seed)
    X[rows // 2] = 1e6
    return X, y


def embeddings(rows, width, classes, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    return rng.normal(size=(classes, width))[y] + rng.normal(size=(rows, width)), y


def documents(rows=11_314, words=130_107, length=160, seed=0):
    """Sparse rows of the size of 20 Newsgroups: words by Zipf's law, shifted for each of 20 topics."""
    rng = np.random.default_rng(seed)
    y, shape = rng.integers(0, 20, rows), (rows, int(1.27 * length))  # about a fifth of the draws are repeats
    word = (words ** rng.random(shape)).astype(int) - 1
    word = np.where(rng.random(shape) < 0.1, (word + 1000 * y[:, None]) % words, word)
    cells = rng.random(word.size), (np.repeat(np.arange(rows, dtype=np.int32), shape[1]), word.ravel().astype(np.int32))
    return csr_array(cells, shape=(rows, words)), y


def from_file(path, target, seed):
    table = gcx.read_table(path, target=target)
    return table.X.to_numpy(float), np.unique(table.y, return_inverse=True)[1]


def shape(rows, d, count, quick=False):
    make = partial(standard, rows, width=max(64, 2 * d))
    return Workload(f"{rows:,} x {d} x {count:,}", make, gcx.RandomSubspace(count, d), quick=quick)


def workloads(data_folder=None):
    """Names give rows x features x subsets."""
    whole, subspaces = gcx.RandomSubspace(1, 1.0), gcx.RandomSubspace
    windows = gcx.Subsets(rows=[np.arange(start, start + 300) for start in range(2500)])
    found = [
        shape(178, 5, 50, quick=True),
        shape(2000, 5, 50, quick=True),
        shape(2000, 16, 50, quick=True),
        shape(20_000, 2, 10),
        shape(20_000, 5, 10, quick=True),
        shape(20_000, 8, 10),
        shape(20_000, 16, 4),
        shape(20_000, 32, 4),
        shape(100_000, 5, 10),
        shape(5000, 384, 2),
        Workload("one subset, 178 x 13", partial(narrow, 178, 13), whole, quick=True),
        Workload("one subset, 2,000 x 16", partial(narrow, 2000, 16), whole),
        Workload("one subset, 200,000 x 5", partial(narrow, 200_000, 5), whole),
        Workload("one subset, 30,000 x 24", partial(narrow, 30_000, 24), whole),
        Workload("tiny subspaces, 60 x 4 x 2,000", partial(standard, 60), subspaces(2000, 4)),
        Workload("windows, 300 x 8 x 2,500", partial(narrow, 2800, 8), windows),
        Workload("bootstrap, 10,000 x 8 x 10", partial(narrow, 10_000, 8), gcx.Bootstrap(10), quick=True),
        Workload("binary, 20,000 x 5 x 10", partial(binary, 20_000), subspaces(10, 5), ties=True, quick=True),
        Workload("binary, 20,000 x 16 x 4", partial(binary, 20_000), subspaces(4, 16), ties=True),
        Workload("far outlier, 20,000 x 8 x 10", partial(with_outlier, 20_000), subspaces(10, 8)),
        Workload("26 classes, 20,000 x 8 x 4", partial(standard, 20_000, classes=26), subspaces(4, 8)),
        Workload("1,000 classes, 10,000 x 64 x 2", partial(embeddings, 10_000, 128, 1000), subspaces(2, 64)),
    ]
    if data_folder:
        letter = partial(from_file, data_folder / "files/letter-recognition.data", 0)
        magic = partial(from_file, data_folder / "files/magic04.data", -1)
        found += [
            Workload("letter-recognition, 20,000 x 8 x 10", letter, subspaces(10, 8), ties=True),
            Workload("letter-recognition, 20,000 x 16 x 1", letter, whole, ties=True),
            Workload("magic04, 19,020 x 5 x 50", magic, subspaces(50, 5), ties=True),
        ]
    return found
