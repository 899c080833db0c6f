"""`diagnose` on large real tables, beside LightGBM and CatBoost.

    pip install lightgbm catboost
    OMP_NUM_THREADS=1 python benchmarks/diagnose_tables.py --data FOLDER [--cache FOLDER] [TABLE ...]

All three run on the folds of `diagnose(cv=5)`. LightGBM has 63 leaves and early stopping. CatBoost has its defaults,
and is so slow that on most tables it runs on the first fold alone: its error is compared with ours on that fold, and
its time is multiplied by five.
Times are CPU seconds on one thread, and ours is the whole diagnosis. The output is Markdown.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.model_selection import train_test_split

import gpucomplexity as gcx
from timing import row, table

CLASSIFICATION = {
    "adult": ("tables/adult.csv.xz", "income"),
    "amazon": ("tables/amazon_access.csv.xz", "ACTION"),
    "bank": ("tables/bank.csv.xz", "y"),
    "connect4": ("tables/connect4.csv.xz", "target"),
    "diamonds": ("tables/diamonds.csv.xz", "cut"),
    "electricity": ("tables/electricity.csv.xz", "class"),
    "hotel": ("tables/hotel_bookings.csv.xz", "is_canceled"),
    "letter": ("files/letter-recognition.data", 0),
    "magic": ("files/magic04.data", 10),
}
REGRESSION = {
    "elevators": ("tables/elevators.arff.xz", -1),
    "diamonds' price": ("tables/diamonds.csv.xz", "price"),
    "ames": ("tables/ames.csv.xz", "SalePrice"),
}
QUICK_FOR_CATBOOST = ("electricity", "magic")
LEAKS_AND_IDENTIFIERS = ["reservation_status", "reservation_status_date", "Order", "PID"]


def load(name, folder):
    """A frame and its target, without repeated rows, leaks or identifiers. Amazon's codes are categories."""
    path, target = (CLASSIFICATION | REGRESSION)[name]
    if ".arff" in path:
        found = gcx.read_table(folder / path, target=target, task="regression")
        return found.X, found.y.to_numpy()
    cells = pd.read_csv(folder / path, na_values="?", low_memory=False, header=None if isinstance(target, int) else 0)
    cells = cells.drop(columns=LEAKS_AND_IDENTIFIERS, errors="ignore")
    cells = cells[~cells.drop(columns=target).duplicated()].reset_index(drop=True)
    X = cells.drop(columns=target).rename(columns=str)
    y = cells[target].to_numpy(float) if name in REGRESSION else pd.factorize(cells[target], sort=True)[0]
    return X.astype("category") if name == "amazon" else X, y


def for_peers(X):
    """Text as the codes of categories, under names that both libraries accept."""
    codes = {name: pd.Categorical(pd.factorize(X[name])[0] + 1) for name in X.select_dtypes(exclude="number")}
    return X.assign(**codes).set_axis([f"c{at}" for at in range(X.shape[1])], axis=1)


def lightgbm(X, y, splits):
    """The predictions of the splits' test rows, and the CPU seconds."""
    import lightgbm as lgb

    start = time.process_time()
    settings = {"learning_rate": 0.1, "num_leaves": 63, "feature_fraction": 0.7, "lambda_l2": 1}
    settings |= {"verbose": -1, "num_threads": 1}
    if y.dtype.kind == "i":
        settings["min_sum_hessian_in_leaf"] = 0.1
        settings |= {"objective": "binary"} if y.max() == 1 else {"objective": "multiclass", "num_class": y.max() + 1}
    predicted = np.empty(len(y))
    for train, test in splits:
        parts = train_test_split(train, test_size=0.08, random_state=0)
        fit, stop = (lgb.Dataset(X.iloc[rows], y[rows]) for rows in parts)
        model = lgb.train(settings, fit, 1000, valid_sets=[stop], callbacks=[lgb.early_stopping(25, verbose=False)])
        found = model.predict(X.iloc[test], num_threads=1)
        predicted[test] = found if y.dtype.kind == "f" else found.argmax(axis=1) if found.ndim == 2 else found > 0.5
    return predicted, time.process_time() - start


def catboost(X, y, train, test):
    """The same for one split."""
    from catboost import CatBoostClassifier

    start = time.process_time()
    categories = X.select_dtypes("category").columns.tolist()
    model = CatBoostClassifier(thread_count=1, verbose=0, cat_features=categories, allow_writing_files=False)
    return model.fit(X.iloc[train], y[train]).predict(X.iloc[test]).ravel(), time.process_time() - start


def diagnosed(X, y, **options):
    start = time.process_time()
    d = gcx.diagnose(X, y, cv=5, n_jobs=1, backend="numpy", **options)
    return d, [tuple(split) for split in d.cv.split()], time.process_time() - start


def classification(names, args):
    errors = "ours", "LightGBM", "CatBoost's folds: ours", "CatBoost", "ours less the better"
    table("Error in %, and seconds", "table", "rows", *errors, "seconds: ours", "LightGBM", "CatBoost")
    lines = []
    for name in names:
        X, y = load(name, args.data)
        d, splits, seconds = diagnosed(X, y)
        some_splits = splits if name in QUICK_FOR_CATBOOST else splits[:1]
        first = np.concatenate([test for _, test in some_splits])
        light, light_seconds = args.cached(lightgbm)(for_peers(X), y, splits)
        parts, cat_seconds = zip(*(args.cached(catboost)(for_peers(X), y, *split) for split in some_splits))
        cat = np.concatenate(parts)
        wrong = d.rows["predicted"].to_numpy(int) != y
        figures = 100 * np.array([wrong.mean(), np.mean(light != y), wrong[first].mean(), np.mean(cat != y[first])])
        gap = max(figures[0] - figures[1], figures[2] - figures[3])
        lines.append([*figures, gap, seconds, light_seconds, 5 * np.mean(cat_seconds)])
        row(name, f"{len(y):,}", *map(format, lines[-1], [".2f"] * 4 + ["+.2f"] + [".1f"] * 3))
    row("**mean**", "", *map(format, np.mean(lines, axis=0), [".2f"] * 4 + ["+.2f"] + [".1f"] * 3))


def regression(names, args):
    table("Unexplained variance in %, and seconds", "table", "rows", "ours", "LightGBM", "ratio", "seconds", "LightGBM")
    for name in names:
        X, y = load(name, args.data)
        d, splits, seconds = diagnosed(X, y, task="regression")
        light, light_seconds = args.cached(lightgbm)(for_peers(X), y, splits)
        ours, theirs = (100 * np.mean((each - y) ** 2) / y.var() for each in (d.rows["predicted"], light))
        figures = ours, theirs, ours / theirs, seconds, light_seconds
        row(name, f"{len(y):,}", *map(format, figures, [".2f"] * 3 + [".1f"] * 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", default=[*CLASSIFICATION, *REGRESSION])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", help="a folder that keeps the peers' results between runs")
    args = parser.parse_args()
    args.cached = Memory(args.cache, verbose=0).cache
    warnings.simplefilter("ignore")
    for width in 4, 40, 400:  # so that no table is charged for loading the kernels
        diagnosed(np.random.default_rng(0).normal(size=(1000, width)), np.arange(1000) % 2)
    for part, known in (classification, CLASSIFICATION), (regression, REGRESSION):
        if names := [name for name in args.tables if name in known]:
            part(names, args)


if __name__ == "__main__":
    main()
