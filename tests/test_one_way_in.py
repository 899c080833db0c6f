"""A table gives the same answer, or the same refusal, in whatever form it comes."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import gpucomplexity as gcx
from gpucomplexity.study import ICA, PCA, GaussianMixture, KMeans, RandomProjection, TreeSelection

pytestmark = pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning")

N = 36
FEATURES = {
    "real": lambda rng: rng.normal(size=N).tolist(),
    "single": lambda rng: rng.random(N, np.float32).tolist(),
    "wild": lambda rng: [99999.0, *rng.random(N - 1).tolist()],
    "count": lambda rng: rng.integers(0, 9, N).tolist(),
    "platelets": lambda rng: rng.integers(200_000, 400_000, N).tolist(),
    "flag": lambda rng: (rng.random(N) < 0.5).tolist(),
    "word": lambda rng: rng.choice(["red", "green", "Blue", "é"], N).tolist(),
    "doors": lambda rng: rng.choice(["2", "more", "many"], N).tolist(),
    "typed": lambda rng: [f"{value:.2f}" for value in rng.normal(size=N)],
    "grouped": lambda rng: [f"{value:,}" for value in rng.integers(10**6, 10**7, N)],
    "price": lambda rng: [f"${value:,.2f}" for value in 9999 * rng.random(N)],
}
CODES = {
    "grade": lambda rng: rng.choice([1, 2, 10], N).tolist(),
    "long": lambda rng: (617700169958293503 + rng.integers(0, 3, N)).tolist(),
    "version": lambda rng: rng.choice(["3.1", "3.10", "3.2"], N).tolist(),
}
IDENTIFIERS = {
    "id": lambda rng: rng.permutation(N).tolist(),
    "line": lambda rng: list(range(N)),
    "remark": lambda rng: [f"said {at}" for at in range(N)],
}
FAULTS = {
    "dose": (lambda rng: [f"{value:.2f} mg" for value in 99 * rng.random(N)], "unit or sign"),
    "trace": (lambda rng: [*map(str, rng.random(N - 1)), "<0.1"], "'<0.1'"),
    "endless": (lambda rng: [*rng.random(N - 1).tolist(), np.inf], "infinite"),
}


def draw(seed):
    """Some columns of each sort in any order, a few of them with gaps; and labels."""
    rng, columns = np.random.default_rng(seed), {}
    for kinds, count in (FEATURES, 4), (CODES, seed % 3), (IDENTIFIERS, seed % 2):
        for name in rng.choice(list(kinds), count, replace=False).tolist():
            gaps = rng.random(N) < 0.1 * (kinds is not IDENTIFIERS and rng.random() < 0.4)
            columns[name] = [None if gap else cell for cell, gap in zip(kinds[name](rng), gaps)]
    return {name: columns[name] for name in rng.permutation(list(columns)).tolist()}, rng.choice(["a", "b"], N).tolist()


def forms(columns, y, folder):
    """By name, a function that gives (X, y, keywords)."""
    names, arrow = list(columns), pa.table(columns)
    declared = {"categorical": [name for name in names if name in CODES]}
    frame = pd.DataFrame({name: pd.array(cells) for name, cells in columns.items()})
    by_position = {
        "categorical": [j for j, name in enumerate(names) if name in CODES],
        "drop": [j for j, name in enumerate(names) if name in IDENTIFIERS],
    }

    def file(name, write):
        write(folder / name)
        table = gcx.read_table(folder / name, target="class", **declared)
        return table.X, table.y, {}

    labelled = frame.assign(**{"class": y})
    return {
        "pandas": lambda: (frame, pd.Series(y), declared),
        "pandas objects": lambda: (pd.DataFrame(columns, dtype=object), y, declared),
        "Polars": lambda: (pl.DataFrame(columns), pl.Series(y), declared),
        "lazy Polars": lambda: (pl.LazyFrame(columns), y, declared),
        "Arrow": lambda: (arrow, pa.array(y), declared),
        "Dask": lambda: (dd.from_pandas(frame, 2), dd.from_pandas(pd.Series(y), 2), declared),
        "array": lambda: (np.array(list(columns.values()), dtype=object).T, np.array(y), by_position),
        "CSV": lambda: file("a.csv", lambda path: labelled.to_csv(path, index=False)),
        "Parquet": lambda: file(
            "a.parquet", lambda path: pa.parquet.write_table(arrow.append_column("class", [y]), path)
        ),
    }


def fitted(kind, method):
    return lambda X, y, **options: getattr(kind(2, **options).fit(X, y), method)(X).tolist()


CALLS = {
    "profile": lambda X, y, **options: dict(gcx.profile(X, y, "paper n2 f1 hubs", n_init=2, **options)),
    "survey": lambda X, y, **options: gcx.survey(X, y, gcx.RandomSubspace(3), "mst", **options)["mst"].tolist(),
    "hardness": lambda X, y, **options: gcx.hardness(X, y, **options)["n2"].tolist(),
    "silhouette": gcx.silhouette,
    "PCA": fitted(PCA, "transform"),
    "ICA": fitted(ICA, "transform"),
    "projection": fitted(RandomProjection, "transform"),
    "tree": fitted(TreeSelection, "transform"),
    "k-means": fitted(KMeans, "predict"),
    "mixture": fitted(GaussianMixture, "predict"),
}


@pytest.mark.parametrize("seed", range(12))
def test_every_form_gives_the_same_answer(seed, tmp_path):
    calls = {name: CALLS[name] for name in ["profile", *list(CALLS)[1 + seed % 3 :: 3]]}
    expected = {}
    for form, make in forms(*draw(seed), tmp_path).items():
        X, y, options = make()
        for name, call in calls.items():
            found = call(X, y, **options)
            first = expected.setdefault(name, found)
            if name in ("PCA", "ICA", "projection"):  # BLAS rounds by the layout in memory
                np.testing.assert_allclose(found, first, rtol=1e-6, atol=1e-6, err_msg=f"{name} of {form}")
            else:
                assert found == first, f"{name} of {form}"


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["profile", "silhouette", "PCA", "k-means"])
def test_every_form_gives_the_same_refusal(name, fault, tmp_path):
    (columns, y), (make_column, cause) = draw(len(name)), FAULTS[fault]
    columns[fault] = make_column(np.random.default_rng(0))

    def call(make):
        X, labels, options = make()
        CALLS[name](X, labels, **options)

    for make in forms(columns, y, tmp_path).values():
        with pytest.raises(gcx.InputError, match=cause):
            call(make)
